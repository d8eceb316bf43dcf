// Package groups describes consumer groups, with what each member subscribes to and is assigned.
//
// Groups are the brokers' state, not the controller's, so it works through any Kafka client that
// can send a kmsg request to the right broker, such as franz-go's, and against any Kafka cluster.
package groups

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// Group is a group of the classic protocol.
type Group struct {
	ID string
	// State is Kafka's word: Empty, PreparingRebalance, CompletingRebalance, Stable, or Dead if there is no such group.
	State string
	// ProtocolType is "consumer" for a consumer group, and Protocol then names its assignor.
	ProtocolType, Protocol string
	Members                []Member
	// Err is why the group could not be described.
	Err error
}

// Member is one member of a group.
type Member struct {
	ID, InstanceID, ClientID, Host string
	// Metadata and Assignment are nil unless the group is a consumer group, and has sent them.
	Metadata   *MemberMetadata
	Assignment Partitions
	// Err is why one of those two could not be read. It concerns this member alone.
	Err error
}

// MemberMetadata is what a consumer told the group when it joined.
type MemberMetadata struct {
	Topics []string
	// UserData is the assignor's own.
	UserData []byte
	// Owned is what it held before the rebalance. Subscriptions of version 0 do not say.
	Owned Partitions
}

// Partitions lists partitions by topic.
type Partitions map[string][]metadata.PartitionID

func (p Partitions) add(topic string, ids []int32) {
	for _, id := range ids {
		p[topic] = append(p[topic], metadata.PartitionID(id))
	}
	slices.Sort(p[topic])
}

// Describe returns the named groups, or all if none is named, in order of id.
func Describe(ctx context.Context, client kmsg.Requestor, ids ...string) ([]Group, error) {
	if len(ids) == 0 {
		listed, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, client)
		if err == nil {
			err = kerr.ErrorForCode(listed.ErrorCode)
		}
		if err != nil {
			return nil, fmt.Errorf("listing groups: %w", err)
		}
		for _, group := range listed.Groups {
			ids = append(ids, group.Group)
		}
	}
	if len(ids) == 0 {
		return nil, nil
	}
	resp, err := (&kmsg.DescribeGroupsRequest{Groups: ids}).RequestWith(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("describing groups: %w", err)
	}
	var groups []Group
	for _, g := range resp.Groups {
		group := Group{ID: g.Group, State: g.State, ProtocolType: g.ProtocolType, Protocol: g.Protocol, Err: kerr.ErrorForCode(g.ErrorCode)}
		for _, m := range g.Members {
			member := Member{ID: m.MemberID, InstanceID: *cmp.Or(m.InstanceID, new("")), ClientID: m.ClientID, Host: m.ClientHost}
			if g.ProtocolType == "consumer" { // other groups, such as Kafka Connect's, put other things in these bytes
				member.Err = cmp.Or(member.readMetadata(m.ProtocolMetadata), member.readAssignment(m.MemberAssignment))
			}
			group.Members = append(group.Members, member)
		}
		groups = append(groups, group)
	}
	slices.SortFunc(groups, func(a, b Group) int { return cmp.Compare(a.ID, b.ID) })
	return groups, nil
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
