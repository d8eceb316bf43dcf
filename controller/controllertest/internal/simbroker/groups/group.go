package groups

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
)

// groupState is the state of a group, as Kafka names it.
type groupState string

const (
	empty      groupState = "Empty"
	preparing  groupState = "PreparingRebalance"
	completing groupState = "CompletingRebalance"
	stable     groupState = "Stable"
	dead       groupState = "Dead"
)

// group follows Kafka's classic protocol: all members join, one of them works out the assignment, and all sync to
// get their part.
type group struct {
	*Coordinator
	id                     string
	state                  groupState
	generation             int32
	protocolType, protocol string
	members                []*member // the first is the leader
	// invited holds the member ids that have been handed out and have not joined yet.
	invited map[string]bool

	// deadline ends the present phase of a rebalance. gathering is set during the first rebalance of an empty group,
	// which waits until the deadline for more members.
	deadline  *time.Timer
	gathering bool
}

type member struct {
	kmsg.GroupMetadataValueMember
	protocols []kmsg.JoinGroupRequestProtocol
	// joined is set while it waits for the others to join, and syncing while it waits for the leader.
	// It need not heartbeat then.
	joined, syncing bool
	session         *time.Timer
}

// group returns a classic group, which it makes if need be. It returns nil if a consumer group has the id.
func (c *Coordinator) group(id string) *group {
	if c.groups[id] == nil && c.consumers[id] == nil {
		c.groups[id] = c.newGroup(id)
	}
	return c.groups[id]
}

func (c *Coordinator) newGroup(id string) *group {
	return &group{Coordinator: c, id: id, state: empty, invited: map[string]bool{}}
}

// existing returns a classic group, or nil. A group that has only committed offsets is one too.
func (c *Coordinator) existing(id string) *group {
	if len(c.offsets[id]) > 0 {
		return c.group(id)
	}
	return c.groups[id]
}

// retire ends a group whose id has passed to a consumer group. Members that are waiting are told to join again.
func (g *group) retire() {
	g.stopTimers()
	g.state = dead
	delete(g.groups, g.id)
	g.partition.Announce()
}

func (g *group) stopTimers() {
	stop(&g.deadline)
	for _, m := range g.members {
		stop(&m.session)
	}
}

// heardFrom restarts a member's session.
func (g *group) heardFrom(m *member) {
	g.after(&m.session, m.SessionTimeoutMillis, func() {
		if m.joined || m.syncing {
			g.heardFrom(m)
			return
		}
		g.noteDrop(g.id, m.MemberID, sessionOver)
		g.remove(m)
	})
}

func (g *group) find(id string, instance *string) (*member, error) {
	for _, m := range g.members {
		sameInstance := instance != nil && m.InstanceID != nil && *instance == *m.InstanceID
		switch {
		case sameInstance && id != "" && id != m.MemberID:
			return nil, kerr.FencedInstanceID
		case sameInstance || (instance == nil && id == m.MemberID):
			return m, nil
		}
	}
	return nil, kerr.UnknownMemberID
}

func (g *group) forget(m *member) {
	stop(&m.session)
	g.members = slices.DeleteFunc(g.members, func(other *member) bool { return other == m })
}

func (g *group) remove(m *member) {
	g.forget(m)
	g.rebalance()
}

// rebalance asks all members to join again, and moves on as soon as they have.
func (g *group) rebalance() {
	if g.state != preparing {
		wait := g.rebalanceTimeout()
		g.gathering = g.state == empty
		if g.gathering {
			wait = min(wait, millis(g.settings.JoinDelay))
		}
		g.state = preparing
		g.after(&g.deadline, wait, g.beginGeneration)
	}
	if !g.gathering && !slices.ContainsFunc(g.members, func(m *member) bool { return !m.joined }) {
		g.beginGeneration()
	}
	g.partition.Announce()
}

func (g *group) rebalanceTimeout() (longest int32) {
	for _, m := range g.members {
		longest = max(longest, m.RebalanceTimeoutMillis)
	}
	return longest
}

// beginGeneration ends the joining phase. It drops the members that have not joined, and waits for the leader's
// assignment.
func (g *group) beginGeneration() {
	for _, m := range slices.Clone(g.members) {
		if !m.joined {
			g.forget(m)
		}
	}
	stop(&g.deadline)
	g.generation++
	g.gathering = false
	if len(g.members) == 0 {
		g.state = empty
		g.protocol = ""
		// If this record is lost, the next coordinator loads the old members, and their sessions time out.
		_ = g.append(g.record())
		return
	}
	g.state = completing
	g.protocol = g.vote()
	for _, m := range g.members {
		m.joined = false
		m.Subscription = m.protocols[m.rank(g.protocol)].Metadata
		g.heardFrom(m)
	}
	// A leader that never sends the assignment is removed.
	g.after(&g.deadline, g.rebalanceTimeout(), func() { g.remove(g.members[0]) })
}

func (m *member) rank(protocol string) int {
	return slices.IndexFunc(m.protocols, func(p kmsg.JoinGroupRequestProtocol) bool { return p.Name == protocol })
}

// common returns the names of those protocols that every member supports. A member that joins again counts
// with the protocols that it had before.
func (g *group) common(protocols []kmsg.JoinGroupRequestProtocol) (names []string) {
	for _, p := range protocols {
		if !slices.ContainsFunc(g.members, func(m *member) bool { return m.rank(p.Name) < 0 }) {
			names = append(names, p.Name)
		}
	}
	return names
}

// vote chooses the protocol. Each member votes for the first on its list that all support.
func (g *group) vote() string {
	votes := map[string]int{}
	for _, m := range g.members {
		votes[g.common(m.protocols)[0]]++
	}
	return slices.MaxFunc(g.common(g.members[0].protocols), func(a, b string) int { return cmp.Compare(votes[a], votes[b]) })
}

func (g *group) key() []byte {
	return (&kmsg.GroupMetadataKey{Version: groupKeyVersion, Group: g.id}).AppendTo(nil)
}

func (g *group) record() partition.Record {
	value := kmsg.GroupMetadataValue{
		Version:               valueVersion,
		ProtocolType:          g.protocolType,
		Generation:            g.generation,
		CurrentStateTimestamp: time.Now().UnixMilli(),
	}
	for _, m := range g.members {
		value.Protocol = &g.protocol
		value.Leader = &g.members[0].MemberID
		value.Members = append(value.Members, m.GroupMetadataValueMember)
	}
	return partition.Record{Key: g.key(), Value: value.AppendTo(nil)}
}

// restore lets the members carry on under a new coordinator, without a rebalance.
func (g *group) restore(encoded []byte) {
	var value kmsg.GroupMetadataValue
	_ = value.ReadFrom(encoded) // only coordinators write this topic
	g.protocolType = value.ProtocolType
	g.generation = value.Generation
	for _, stored := range value.Members {
		g.state = stable
		g.protocol = *value.Protocol
		m := &member{
			GroupMetadataValueMember: stored,
			protocols:                []kmsg.JoinGroupRequestProtocol{{Name: g.protocol, Metadata: stored.Subscription}},
		}
		g.members = append(g.members, m)
		g.heardFrom(m)
	}
}
