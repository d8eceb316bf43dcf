package groups

import (
	"cmp"
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func describeClassic(ctx context.Context, client kmsg.Requestor, ids []string) (groups []Group, _ error) {
	resp, err := (&kmsg.DescribeGroupsRequest{Groups: ids}).RequestWith(ctx, client)
	for _, g := range cmp.Or(resp, new(kmsg.DescribeGroupsResponse)).Groups {
		group := Group{ID: g.Group, State: g.State, ProtocolType: g.ProtocolType, Protocol: g.Protocol, Err: kerr.ErrorForCode(g.ErrorCode)}
		for _, m := range g.Members {
			member := Member{ID: m.MemberID, InstanceID: text(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost}
			if g.ProtocolType == "consumer" { // other groups, such as Kafka Connect's, put other things in these bytes
				member.Err = cmp.Or(member.readMetadata(m.ProtocolMetadata), member.readAssignment(m.MemberAssignment))
			}
			group.Members = append(group.Members, member)
		}
		groups = append(groups, group)
	}
	return groups, err
}

// readMetadata reads a later version than it knows as far as it can: versions only add fields.
func (m *Member) readMetadata(encoded []byte) error {
	if len(encoded) == 0 {
		return nil
	}
	var subscription kmsg.ConsumerMemberMetadata
	if err := subscription.ReadFrom(encoded); err != nil {
		return fmt.Errorf("its subscription is malformed: %w", err)
	}
	m.Metadata = &MemberMetadata{Topics: subscription.Topics, UserData: subscription.UserData, Owned: Partitions{}}
	for _, owned := range subscription.OwnedPartitions {
		m.Metadata.Owned.add(owned.Topic, owned.Partitions)
	}
	return nil
}

func (m *Member) readAssignment(encoded []byte) error {
	if len(encoded) == 0 {
		return nil
	}
	var assignment kmsg.ConsumerMemberAssignment
	if err := assignment.ReadFrom(encoded); err != nil {
		return fmt.Errorf("its assignment is malformed: %w", err)
	}
	m.Assignment = Partitions{}
	for _, topic := range assignment.Topics {
		m.Assignment.add(topic.Topic, topic.Partitions)
	}
	return nil
}
