// Package consumer is a group that speaks the consumer protocol of KIP-848, as pure rules.
//
// Such a group never stops as a whole to rebalance. Three epochs follow one another instead:
//
//  1. The group's epoch rises when a member comes or goes, or a subscription or a topic changes (heartbeat.go).
//  2. An assignor then gives each member a target, and the target epoch catches up (assignors.go).
//  3. Each member moves to its target through its own heartbeats, and then takes that epoch. It first gives up what it
//     loses, and gets a partition only when nobody else holds it (reconcile.go).
//
// Every change becomes records for the offsets topic (records.go). The caller stores them, and keeps the timers.
package consumer

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// Epoch numbers the changes of a group. It takes the place of the classic protocol's generation.
type Epoch int32

// The epochs with which a heartbeat says that its member comes or goes.
const (
	Joining Epoch = 0
	Leaving Epoch = -1
	// Away is a static member that will be back. It keeps its partitions until its session ends.
	Away Epoch = -2
)

// Surroundings is all that a change depends on, besides the group and the request.
type Surroundings struct {
	Image *metadata.Image
	Now   time.Time
	// AssignmentInterval is the least time between two runs of the assignor.
	AssignmentInterval time.Duration
}

// Sender is the client behind a request.
type Sender struct {
	ClientID, Host string
	// MayDescribe limits the topics that a regular expression finds.
	MayDescribe func(topic string) bool
}

// Group is the state of one group.
type Group struct {
	id    string
	epoch Epoch
	// topicsHash covers the ids and sizes of the subscribed topics, so that it shows when they change.
	topicsHash  int64
	targetEpoch Epoch
	assignedAt  time.Time
	members     map[string]Member
	patterns    map[string]resolution
	// abandoned is set when a removal leaves only classic members.
	abandoned bool

	// These follow from the members, and index keeps them so.
	static       map[string]string // member ids by instance id
	holders      map[Partition]int
	votes        map[string]int // by assignor
	patternUsers map[string]int

	// These are the images that topicsHash and patterns were last checked against.
	hashed, searched *metadata.Image
	journal
}

// New returns a group without members.
func New(id string) *Group {
	g := Load(id, map[string][]byte{})
	g.writeEpochs()
	return g
}

// ID returns the group's name.
func (g *Group) ID() string { return g.id }

// Empty reports whether the group has no members.
func (g *Group) Empty() bool { return len(g.members) == 0 }

// Member looks a member up by its id.
func (g *Group) Member(id string) (Member, bool) {
	m, exists := g.members[id]
	return m, exists
}

// Members returns the members in the order of their ids.
func (g *Group) Members() (members []Member) {
	for _, id := range slices.Sorted(maps.Keys(g.members)) {
		members = append(members, g.members[id])
	}
	return members
}

// State returns Kafka's name for how far the group has got.
func (g *Group) State() string {
	switch {
	case g.Empty():
		return "Empty"
	case g.targetEpoch < g.epoch:
		return "Assigning"
	case slices.ContainsFunc(g.Members(), func(m Member) bool { return !g.atTarget(m) }):
		return "Reconciling"
	}
	return "Stable"
}

// Find returns the member that a request speaks for. A static member is known by its instance id.
func (g *Group) Find(id string, instance *string) (Member, error) {
	if instance == nil {
		m, exists := g.members[id]
		if !exists {
			return m, protocol.Errorf(kerr.UnknownMemberID, "group %q has no member %q", g.id, id)
		}
		return m, nil
	}
	m, exists := g.Static(*instance)
	switch {
	case !exists:
		return m, protocol.Errorf(kerr.UnknownMemberID, "group %q has no member with the instance id %q", g.id, *instance)
	case m.ID != id:
		return m, protocol.Errorf(kerr.FencedInstanceID, "the instance id %q has passed to member %q", *instance, m.ID)
	}
	return m, nil
}

// Static looks a member up by its instance id.
func (g *Group) Static(instance string) (Member, bool) {
	id, exists := g.static[instance]
	return g.members[id], exists
}

// Remove takes members out of the group, which frees their partitions at once.
func (g *Group) Remove(around Surroundings, ids ...string) {
	for _, id := range ids {
		g.drop(id)
	}
	g.forgetUnusedPatterns()
	// The epoch becomes the classic group's generation. If it rose, the members could not commit before they rejoin.
	g.abandoned = g.AllClassic()
	if !g.abandoned {
		g.raiseEpoch(around.Image)
	}
}

// put adds or replaces a member.
func (g *Group) put(m Member) {
	g.index(g.members[m.ID], -1)
	g.members[m.ID] = m
	g.index(m, +1)
	g.writeMember(m)
}

func (g *Group) drop(id string) {
	g.index(g.members[id], -1)
	delete(g.members, id)
	g.eraseMember(id)
}

// index counts a member in, with a step of +1, or out again, with -1.
func (g *Group) index(m Member, step int) {
	for _, partitions := range []holdings{m.assigned, m.revoking} {
		for p := range partitions {
			count(g.holders, p, step)
		}
	}
	if m.assignor != nil {
		count(g.votes, *m.assignor, step)
	}
	if m.pattern != "" {
		count(g.patternUsers, m.pattern, step)
	}
	switch {
	case m.InstanceID == nil:
	case step > 0:
		g.static[*m.InstanceID] = m.ID
	default:
		delete(g.static, *m.InstanceID)
	}
}

func count[Key comparable](counts map[Key]int, key Key, step int) {
	counts[key] += step
	if counts[key] == 0 {
		delete(counts, key)
	}
}
