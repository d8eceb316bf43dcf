package groups

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups/consumer"
	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// A group changes its type while its members run. It becomes a consumer group with the first member that speaks that
// protocol, and a classic one again when only classic members are left. Its offsets stay.

// newConsumerGroup returns a group with the members of the classic one, if there is one. It counts once it is saved.
func (c *Coordinator) newConsumerGroup(id string) (*consumerGroup, error) {
	old := c.groups[id]
	if old == nil || old.state == empty {
		return c.run(consumer.New(id)), nil
	}
	if old.protocolType != consumer.ProtocolType {
		return nil, protocol.Errorf(kerr.GroupIDNotFound, "the members of group %q are of type %q, and not consumers", id, old.protocolType)
	}
	var members []consumer.ClassicMember
	for _, m := range old.members {
		stored := m.GroupMetadataValueMember
		stored.Subscription = m.protocols[max(m.rank(old.protocol), 0)].Metadata
		members = append(members, consumer.ClassicMember{GroupMetadataValueMember: stored, Protocols: m.protocols})
	}
	rules, err := consumer.FromClassic(c.partition.Image(), id, old.generation, members)
	return c.run(rules), err
}

// becomeClassic replaces the group by a classic one with the same members.
func (g *consumerGroup) becomeClassic() error {
	next := g.newGroup(g.ID())
	generation, members, settled := g.ToClassic(g.partition.Image())
	for _, m := range members {
		next.members = append(next.members, &member{GroupMetadataValueMember: m.GroupMetadataValueMember, protocols: m.Protocols})
	}
	if len(members) > 0 {
		next.state = stable
		next.generation = generation
		next.protocolType = consumer.ProtocolType
		next.protocol = next.vote()
	}
	for _, m := range next.members {
		m.Subscription = m.protocols[m.rank(next.protocol)].Metadata
	}
	if err := g.append(append(slices.Concat(g.Changes(), g.Tombstones()), next.record())...); err != nil {
		return err
	}
	g.retire()
	g.groups[next.id] = next
	for _, m := range next.members {
		next.heardFrom(m)
	}
	if len(members) > 0 && !settled {
		next.rebalance()
	}
	return nil
}

// mixedGroup returns the consumer group that a classic request is for, or nil if it is for none.
func (s *Server) mixedGroup(id string) *consumerGroup {
	c, err := s.coordinatorOf(id)
	if err != nil {
		return nil
	}
	return c.consumers[id]
}

func (g *consumerGroup) join(ctx context.Context, from consumer.Sender, req *kmsg.JoinGroupRequest, resp *kmsg.JoinGroupResponse) error {
	if err := g.CheckProtocols(req); err != nil {
		return err
	}
	id := cmp.Or(req.MemberID, consumer.NewMemberID())
	if needsInvitation(req) {
		resp.MemberID = id
		return kerr.MemberIDRequired
	}
	m, err := g.Join(g.surroundings(), from, id, req)
	if err := g.save(err); err != nil {
		return err
	}
	if t := g.heardFrom(id); t != nil {
		g.expelAfter(&t.deadline, m.RebalanceTimeoutMillis, id, "it has not synced within its rebalance timeout")
	}
	if err := g.awaitReplication(ctx); err != nil {
		return err
	}
	resp.MemberID = id
	resp.Generation = int32(m.Epoch)
	resp.ProtocolType = new(consumer.ProtocolType)
	resp.Protocol = &req.Protocols[0].Name
	return nil
}

func (g *consumerGroup) sync(ctx context.Context, req *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	var assignment []byte
	m, err := g.FindClassic(req.MemberID, req.InstanceID, req.Generation)
	if err == nil {
		assignment, err = g.Sync(g.partition.Image(), m, req)
	}
	if err == nil {
		stop(&g.heardFrom(m.ID).deadline)
		err = g.awaitReplication(ctx)
	}
	if err != nil {
		return &kmsg.SyncGroupResponse{ErrorCode: protocol.ErrorCode(err)}
	}
	return &kmsg.SyncGroupResponse{ProtocolType: req.ProtocolType, Protocol: req.Protocol, MemberAssignment: assignment}
}

func (g *consumerGroup) classicHeartbeat(req *kmsg.HeartbeatRequest) error {
	m, err := g.FindClassic(req.MemberID, req.InstanceID, req.Generation)
	if err != nil {
		return err
	}
	t := g.heardFrom(m.ID)
	if !g.MustRejoin(m) {
		return nil
	}
	if t.deadline == nil {
		g.expelAfter(&t.deadline, m.RebalanceTimeoutMillis, m.ID, "it has not joined again within its rebalance timeout")
	}
	return kerr.RebalanceInProgress
}

// leave also serves a tool that removes members of either kind. It may name a static one by its instance id alone.
func (g *consumerGroup) leave(ctx context.Context, req *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	var leaving []string
	resp := answerLeave(req, func(id string, instance *string) error {
		if id == "" && instance != nil {
			holder, _ := g.Static(*instance)
			id = holder.ID
		}
		_, err := g.Find(id, instance)
		if err == nil {
			leaving = append(leaving, id)
		}
		return err
	})
	if len(leaving) == 0 {
		return resp
	}
	g.Remove(g.surroundings(), leaving...)
	err := g.save(nil)
	if err == nil {
		err = g.awaitReplication(ctx)
	}
	if err != nil {
		return &kmsg.LeaveGroupResponse{ErrorCode: protocol.ErrorCode(err)}
	}
	return resp
}
