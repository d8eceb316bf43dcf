package groups

import (
	"context"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups/consumer"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// ListGroups lists the groups that this broker coordinates.
func (s *Server) ListGroups(_ context.Context, req *kmsg.ListGroupsRequest) *kmsg.ListGroupsResponse {
	resp := kmsg.NewPtrListGroupsResponse()
	passes := func(filter []string, value string) bool {
		return len(filter) == 0 ||
			slices.ContainsFunc(filter, func(wanted string) bool { return strings.EqualFold(strings.TrimSpace(wanted), value) })
	}
	for _, c := range s.broker.Coordinators() {
		for _, g := range c.list() {
			if passes(req.StatesFilter, g.GroupState) && passes(req.TypesFilter, g.GroupType) {
				resp.Groups = append(resp.Groups, g)
			}
		}
	}
	return resp
}

func (c *Coordinator) list() (listed []kmsg.ListGroupsResponseGroup) {
	c.catchUp()
	for id := range c.offsets {
		c.group(id)
	}
	for id, g := range c.groups {
		listed = append(listed,
			kmsg.ListGroupsResponseGroup{Group: id, GroupType: "classic", ProtocolType: g.protocolType, GroupState: string(g.state)})
	}
	for id, g := range c.consumers {
		listed = append(listed,
			kmsg.ListGroupsResponseGroup{Group: id, GroupType: "consumer", ProtocolType: consumer.ProtocolType, GroupState: g.State()})
	}
	slices.SortFunc(listed, func(a, b kmsg.ListGroupsResponseGroup) int { return strings.Compare(a.Group, b.Group) })
	return listed
}

// DescribeGroups returns the state and the members of classic groups. Any other counts as dead.
func (s *Server) DescribeGroups(_ context.Context, req *kmsg.DescribeGroupsRequest) *kmsg.DescribeGroupsResponse {
	resp := kmsg.NewPtrDescribeGroupsResponse()
	for _, id := range req.Groups {
		c, err := s.coordinatorOfAny(id)
		result := kmsg.NewDescribeGroupsResponseGroup()
		result.Group = id
		result.ErrorCode = protocol.ErrorCode(err)
		result.State = string(dead)
		switch {
		case err != nil:
		case c.existing(id) != nil:
			c.existing(id).describe(&result)
		case req.Version >= 6:
			result.ErrorCode, result.ErrorMessage = protocol.ErrorFields(protocol.Errorf(kerr.GroupIDNotFound, "there is no classic group %q", id))
		}
		resp.Groups = append(resp.Groups, result)
	}
	return resp
}

// describe shows subscriptions and assignments only once they are settled, as Kafka does.
func (g *group) describe(result *kmsg.DescribeGroupsResponseGroup) {
	result.State = string(g.state)
	result.ProtocolType = g.protocolType
	for _, m := range g.members {
		shown := kmsg.DescribeGroupsResponseGroupMember{
			MemberID:   m.MemberID,
			InstanceID: m.InstanceID,
			ClientID:   m.ClientID,
			ClientHost: m.ClientHost,
		}
		if g.state == stable {
			result.Protocol = g.protocol
			shown.ProtocolMetadata = m.Subscription
			shown.MemberAssignment = m.Assignment
		}
		result.Members = append(result.Members, shown)
	}
}

// DeleteGroups deletes empty groups, with their offsets.
func (s *Server) DeleteGroups(ctx context.Context, req *kmsg.DeleteGroupsRequest) *kmsg.DeleteGroupsResponse {
	resp := kmsg.NewPtrDeleteGroupsResponse()
	for _, id := range slices.Compact(slices.Sorted(slices.Values(req.Groups))) {
		resp.Groups = append(resp.Groups, kmsg.DeleteGroupsResponseGroup{
			Group:     id,
			ErrorCode: protocol.ErrorCode(s.deleteGroup(ctx, id)),
		})
	}
	return resp
}

func (s *Server) deleteGroup(ctx context.Context, id string) error {
	coordinator, err := s.coordinatorOfAny(id)
	if err != nil {
		return err
	}
	if g := coordinator.consumers[id]; g != nil {
		if !g.Empty() {
			return kerr.NonEmptyGroup
		}
		// That deletes the records that only a consumer group has.
		if err := g.becomeClassic(); err != nil {
			return err
		}
	}
	g := coordinator.existing(id)
	switch {
	case g == nil:
		return kerr.GroupIDNotFound
	case g.state != empty:
		return kerr.NonEmptyGroup
	}
	tombstones := coordinator.undecidedTombstones(func(key kmsg.OffsetCommitKey) bool { return key.Group == id })
	tombstones = append(tombstones, partition.Record{Key: g.key()})
	for p := range coordinator.offsets[id] {
		tombstones = append(tombstones, partition.Record{Key: offsetKey(id, p.Topic, int32(p.Partition))})
	}
	if err = coordinator.store(ctx, tombstones...); err == nil && g.state == empty {
		delete(coordinator.groups, id)
	}
	return err
}
