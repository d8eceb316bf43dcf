package consumer

import (
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// While a team rolls its consumers from one protocol to the other, their group has members of both kinds. To a
// classic member the group looks like one in which somebody else is always the leader: its JoinGroup does the work of
// a heartbeat, its generation is its epoch, and its SyncGroup fetches its partitions.

// ProtocolType is what consumers, unlike other users of groups, say that they are.
const ProtocolType = "consumer"

// newestAssignment is the latest version of an assignment in the classic protocol.
const newestAssignment = 3

// Classic is what a member has said in its JoinGroup.
type Classic struct {
	SessionTimeoutMillis int32
	Protocols            []kmsg.JoinGroupRequestProtocol
}

// ClassicMember is a member as a classic group keeps it.
type ClassicMember struct {
	kmsg.GroupMetadataValueMember
	Protocols []kmsg.JoinGroupRequestProtocol
}

// FromClassic converts a classic group. Its members keep their partitions.
func FromClassic(image *metadata.Image, id string, generation int32, members []ClassicMember) (*Group, error) {
	refuse := func(why string) error {
		return protocol.Errorf(kerr.GroupIDNotFound, "group %q cannot change to the consumer protocol while it has members: %s", id, why)
	}
	g := New(id)
	g.epoch = Epoch(generation)
	g.targetEpoch = g.epoch
	for _, old := range members {
		var subscription kmsg.ConsumerMemberMetadata
		var assignment kmsg.ConsumerMemberAssignment
		if subscription.ReadFrom(old.Subscription) != nil || (len(old.Assignment) > 0 && assignment.ReadFrom(old.Assignment) != nil) {
			return nil, refuse("a member's subscription or assignment is malformed")
		}
		if len(assignment.UserData) > 0 {
			return nil, refuse("its assignor sends data of its own, which would be lost")
		}
		assigned := claim{}
		for _, t := range assignment.Topics {
			assigned.addByName(image, t.Topic, t.Partitions)
		}
		g.put(Member{
			ID:                     old.MemberID,
			InstanceID:             old.InstanceID,
			rack:                   rackIn(subscription),
			ClientID:               old.ClientID,
			ClientHost:             old.ClientHost,
			RebalanceTimeoutMillis: old.RebalanceTimeoutMillis,
			topics:                 sortedSet(subscription.Topics),
			Classic:                &Classic{old.SessionTimeoutMillis, old.Protocols},
			Epoch:                  g.epoch,
			previousEpoch:          g.epoch,
			assigned:               heldSince(g.epoch, maps.Keys(assigned)),
			target:                 slices.SortedFunc(maps.Keys(assigned), comparePartitions),
		})
	}
	g.topicsHash = g.hashTopics(image)
	g.writeEpochs()
	return g, nil
}

func (c claim) addByName(image *metadata.Image, name string, ids []int32) {
	if topic, exists := image.Topic(name); exists {
		c.add(topic.ID(), ids)
	}
}

func rackIn(subscription kmsg.ConsumerMemberMetadata) *string {
	if subscription.Rack == nil || *subscription.Rack == "" {
		return nil
	}
	return subscription.Rack
}

// AllClassic reports whether the group has members, and all speak the classic protocol. It then becomes a classic group.
func (g *Group) AllClassic() bool {
	for _, m := range g.members {
		if m.Classic == nil {
			return false
		}
	}
	return !g.Empty()
}

// ToClassic is the reverse of FromClassic. settled is false if the members must rebalance.
func (g *Group) ToClassic(image *metadata.Image) (generation int32, members []ClassicMember, settled bool) {
	for _, m := range g.Members() {
		members = append(members, ClassicMember{kmsg.GroupMetadataValueMember{
			MemberID:               m.ID,
			InstanceID:             m.InstanceID,
			ClientID:               m.ClientID,
			ClientHost:             m.ClientHost,
			RebalanceTimeoutMillis: m.RebalanceTimeoutMillis,
			SessionTimeoutMillis:   m.Classic.SessionTimeoutMillis,
			Assignment:             m.classicAssignment(image, slices.Values(m.target)),
		}, m.Classic.Protocols})
	}
	return int32(g.epoch), members, g.State() == "Stable" && !g.abandoned
}

// classicAssignment writes partitions in the version of the member's subscription.
func (m Member) classicAssignment(image *metadata.Image, partitions iter.Seq[Partition]) []byte {
	var subscription kmsg.ConsumerMemberMetadata
	_ = subscription.ReadFrom(m.Classic.Protocols[0].Metadata) // It was read when the member joined.
	assignment := kmsg.ConsumerMemberAssignment{Version: min(subscription.Version, newestAssignment)}
	for _, t := range named(image, partitions) {
		assignment.Topics = append(assignment.Topics, kmsg.ConsumerMemberAssignmentTopic{Topic: t.Topic, Partitions: t.Partitions})
	}
	return assignment.AppendTo(nil)
}

// CheckProtocols refuses a classic member that would have no protocol in common with the others.
func (g *Group) CheckProtocols(req *kmsg.JoinGroupRequest) error {
	members := g.Members()
	common := func(p kmsg.JoinGroupRequestProtocol) bool {
		return !slices.ContainsFunc(members, func(m Member) bool {
			return m.Classic != nil &&
				!slices.ContainsFunc(m.Classic.Protocols, func(own kmsg.JoinGroupRequestProtocol) bool { return own.Name == p.Name })
		})
	}
	if req.ProtocolType != ProtocolType || !slices.ContainsFunc(req.Protocols, common) {
		return kerr.InconsistentGroupProtocol
	}
	return nil
}

// Join answers a JoinGroup that has passed CheckProtocols. id is the member's, or a new one if it has sent none.
func (g *Group) Join(around Surroundings, from Sender, id string, req *kmsg.JoinGroupRequest) (Member, error) {
	before, err := g.Find(id, req.InstanceID)
	if req.InstanceID == nil || req.MemberID == "" {
		before = g.admit(id, req.InstanceID)
	} else if err != nil {
		return before, err
	}
	var subscription kmsg.ConsumerMemberMetadata
	if subscription.ReadFrom(req.Protocols[0].Metadata) != nil {
		return before, protocol.Errorf(kerr.UnknownServerError, "the member's subscription is malformed")
	}
	m := before.updatedBy(from, &kmsg.ConsumerGroupHeartbeatRequest{
		InstanceID:             req.InstanceID,
		RackID:                 rackIn(subscription),
		RebalanceTimeoutMillis: req.RebalanceTimeoutMillis,
		SubscribedTopicNames:   append([]string{}, subscription.Topics...),
		SubscribedTopicRegex:   new(""),
	})
	m.Classic = &Classic{req.SessionTimeoutMillis, req.Protocols}
	owned := claim{}
	for _, t := range subscription.OwnedPartitions {
		owned.addByName(around.Image, t.Topic, t.Partitions)
	}
	return g.update(around, before, m, owned), nil
}

// FindClassic is Find for a classic member's heartbeat or sync.
func (g *Group) FindClassic(id string, instance *string, generation int32) (Member, error) {
	m, err := g.Find(id, instance)
	switch {
	case err != nil:
	case m.Classic == nil:
		err = kerr.UnknownMemberID
	case Epoch(generation) != m.Epoch:
		err = kerr.IllegalGeneration
	}
	return m, err
}

// Sync returns a classic member's partitions.
func (g *Group) Sync(image *metadata.Image, m Member, req *kmsg.SyncGroupRequest) ([]byte, error) {
	switch {
	case req.ProtocolType != nil && *req.ProtocolType != ProtocolType,
		req.Protocol != nil && *req.Protocol != m.Classic.Protocols[0].Name:
		return nil, kerr.InconsistentGroupProtocol
	case m.Epoch < g.targetEpoch && m.progress != unrevoked:
		return nil, kerr.RebalanceInProgress
	}
	return m.classicAssignment(image, maps.Keys(m.assigned)), nil
}

// MustRejoin reports whether a JoinGroup would take a classic member nearer to its target.
func (g *Group) MustRejoin(m Member) bool {
	awaited := func(p Partition) bool {
		_, has := m.assigned[p]
		return !has && g.holders[p] > 0
	}
	return m.Epoch < g.targetEpoch || m.progress == unrevoked ||
		(m.progress == unreleased && !slices.ContainsFunc(m.target, awaited))
}
