package consumer

import (
	"cmp"
	"crypto/rand"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// noTimeout is the rebalance timeout of a heartbeat that leaves it as it was. Other fields are null to say that.
const noTimeout = -1

// CheckHeartbeat refuses a heartbeat that makes no sense for any group.
func CheckHeartbeat(req *kmsg.ConsumerGroupHeartbeatRequest) error {
	blank := func(s *string) bool {
		return s != nil && strings.TrimFunc(*s, func(r rune) bool { return r <= ' ' }) == ""
	}
	invalid := func(why string) error { return protocol.Errorf(kerr.InvalidRequest, "%s", why) }
	switch epoch := Epoch(req.MemberEpoch); {
	case blank(&req.MemberID) && (req.Version >= 1 || epoch > Joining || epoch == Leaving):
		return invalid("the member id is empty")
	case blank(&req.Group):
		return invalid("the group id is empty")
	case blank(req.InstanceID):
		return invalid("the instance id is empty: give one, or null")
	case blank(req.RackID):
		return invalid("the rack is empty: give one, or null")
	case epoch == Joining && req.RebalanceTimeoutMillis == noTimeout:
		return invalid("a member that joins must give its rebalance timeout")
	case epoch == Joining && (req.Topics == nil || len(req.Topics) > 0):
		return invalid("a member that joins must give an empty list of its partitions")
	case epoch == Joining && req.SubscribedTopicNames == nil && req.SubscribedTopicRegex == nil:
		return invalid("a member that joins must give its topics or a regular expression")
	case epoch == Away && req.InstanceID == nil:
		return invalid("only a member with an instance id can leave with epoch -2")
	case epoch < Away:
		return invalid("the member epoch is below -2")
	case req.ServerAssignor != nil && assignors[*req.ServerAssignor] == nil:
		return protocol.Errorf(kerr.UnsupportedAssignor, "there is no assignor %q: choose uniform or range", *req.ServerAssignor)
	}
	return nil
}

// NewMemberID is for a client that does not choose its own.
func NewMemberID() string { return rand.Text()[:22] }

// Heartbeat adds a member, moves it towards its target, or lets it go. After an error the caller must Revert.
func (g *Group) Heartbeat(
	around Surroundings, from Sender, req *kmsg.ConsumerGroupHeartbeatRequest,
) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	if req.MemberEpoch < 0 {
		return &kmsg.ConsumerGroupHeartbeatResponse{MemberID: &req.MemberID, MemberEpoch: req.MemberEpoch}, g.leave(around, req)
	}
	var owned claim
	if req.Topics != nil {
		owned = claim{}
	}
	for _, topic := range req.Topics {
		owned.add(topic.TopicID, topic.Partitions)
	}
	before, err := g.senderOf(req, owned)
	if err != nil {
		return nil, err
	}
	m := before.updatedBy(from, req)
	if m.pattern != before.pattern {
		if _, err := regexp.Compile(m.pattern); err != nil {
			return nil, protocol.Errorf(kerr.InvalidRegularExpression, "the subscription is not in RE2's syntax: %v", err)
		}
	}
	m = g.update(around, before, m, owned)
	g.resolvePatterns(around, from)

	resp := &kmsg.ConsumerGroupHeartbeatResponse{MemberID: &m.ID, MemberEpoch: int32(m.Epoch)}
	// A client sends every field when it joins, and when it may have missed an answer.
	complete := req.RebalanceTimeoutMillis != noTimeout && owned != nil &&
		(req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil)
	if complete || !maps.Equal(m.assigned, before.assigned) {
		resp.Assignment = new(kmsg.ConsumerGroupHeartbeatResponseAssignment)
		for _, t := range byTopic(maps.Keys(m.assigned)) {
			resp.Assignment.Topics = append(resp.Assignment.Topics,
				kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: t.topic, Partitions: t.ids})
		}
	}
	return resp, nil
}

// senderOf returns the member as it was before its heartbeat.
func (g *Group) senderOf(req *kmsg.ConsumerGroupHeartbeatRequest, owned claim) (Member, error) {
	epoch := Epoch(req.MemberEpoch)
	if epoch == Joining {
		if req.InstanceID != nil {
			if holder, taken := g.Static(*req.InstanceID); taken && holder.Epoch != Away && holder.Classic == nil {
				return Member{}, protocol.Errorf(kerr.UnreleasedInstanceID,
					"member %q has the instance id %q until it leaves or its session ends", holder.ID, *req.InstanceID)
			}
		}
		return g.admit(cmp.Or(req.MemberID, NewMemberID()), req.InstanceID), nil
	}
	m, err := g.Find(req.MemberID, req.InstanceID)
	// The answer with the new epoch may have been lost. That does no harm if the member reads only what it may.
	missedAnswer := epoch < m.Epoch && epoch == m.previousEpoch && owned.isWithin(m.assigned)
	if err == nil && epoch != m.Epoch && !missedAnswer {
		err = protocol.Errorf(kerr.FencedMemberEpoch, "the member's epoch is %d, not %d: give up all partitions, and join again", m.Epoch, epoch)
	}
	return m, err
}

// admit returns a member that joins. A static one takes the place and the partitions of its earlier process.
func (g *Group) admit(id string, instance *string) Member {
	if instance != nil {
		if m, exists := g.Static(*instance); exists {
			g.drop(m.ID)
			m.ID = id
			m.Epoch = Joining
			m.previousEpoch = Joining
			g.put(m)
		}
	}
	m := g.members[id]
	m.ID = id
	return m
}

func (m Member) updatedBy(from Sender, req *kmsg.ConsumerGroupHeartbeatRequest) Member {
	m.ClientID = from.ClientID
	m.ClientHost = from.Host
	m.Classic = nil
	m.InstanceID = cmp.Or(req.InstanceID, m.InstanceID)
	m.rack = cmp.Or(req.RackID, m.rack)
	m.assignor = cmp.Or(req.ServerAssignor, m.assignor)
	if req.RebalanceTimeoutMillis != noTimeout {
		m.RebalanceTimeoutMillis = req.RebalanceTimeoutMillis
	}
	if req.SubscribedTopicNames != nil {
		m.topics = sortedSet(req.SubscribedTopicNames)
	}
	if req.SubscribedTopicRegex != nil {
		m.pattern = *req.SubscribedTopicRegex
	}
	return m
}

func sortedSet(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// update takes the three steps in the package's comment, for a member that has just been heard from.
func (g *Group) update(around Surroundings, before, m Member, owned claim) Member {
	assignor := g.assignor()
	g.put(m)
	g.forgetUnusedPatterns()
	newTopics := !slices.Equal(m.topics, before.topics)
	newPattern := m.pattern != before.pattern
	// A pattern that is new to the group raises the epoch later, if it finds any topics.
	_, resolved := g.patterns[m.pattern]
	if newTopics || (newPattern && (resolved || m.pattern == "")) || assignor != g.assignor() || g.topicsChanged(around.Image) {
		g.raiseEpoch(around.Image)
	}
	if g.targetEpoch < g.epoch && around.Now.Sub(g.assignedAt) >= around.AssignmentInterval {
		g.assign(around)
	}
	m = g.reconcile(around.Image, g.members[m.ID], owned, newTopics || newPattern)
	g.put(m)
	return m
}

func (g *Group) leave(around Surroundings, req *kmsg.ConsumerGroupHeartbeatRequest) error {
	m, err := g.Find(req.MemberID, req.InstanceID)
	if err != nil {
		return err
	}
	if Epoch(req.MemberEpoch) == Leaving {
		g.Remove(around, m.ID)
		return nil
	}
	m.Epoch = Away
	m.assigned = heldSince(Joining, maps.Keys(m.assigned))
	m.revoking = nil
	g.put(m)
	return nil
}
