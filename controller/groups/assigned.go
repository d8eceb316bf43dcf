package groups

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// In these three types of group the coordinator assigns the partitions. Each has a request of its own that describes it.

func describeConsumer(ctx context.Context, client kmsg.Requestor, ids []string) (groups []Group, _ error) {
	partitionsIn := func(assignment kmsg.Assignment) Partitions {
		partitions := Partitions{}
		for _, t := range assignment.TopicPartitions {
			partitions.add(t.Topic, t.Partitions)
		}
		return partitions
	}
	resp, err := (&kmsg.ConsumerGroupDescribeRequest{Groups: ids}).RequestWith(ctx, client)
	for _, g := range cmp.Or(resp, new(kmsg.ConsumerGroupDescribeResponse)).Groups {
		group := Group{ID: g.Group, State: g.State, ProtocolType: "consumer", Protocol: g.AssignorName, Err: kerr.ErrorForCode(g.ErrorCode)}
		for _, m := range g.Members {
			group.Members = append(group.Members, Member{
				ID: m.MemberID, InstanceID: text(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost,
				Metadata:   &MemberMetadata{Topics: m.SubscribedTopics, Pattern: text(m.SubscribedTopicRegex)},
				Assignment: partitionsIn(m.Assignment),
				Target:     partitionsIn(m.TargetAssignment),
			})
		}
		groups = append(groups, group)
	}
	return groups, err
}

func describeShare(ctx context.Context, client kmsg.Requestor, ids []string) (groups []Group, _ error) {
	resp, err := (&kmsg.ShareGroupDescribeRequest{GroupIDs: ids}).RequestWith(ctx, client)
	for _, g := range cmp.Or(resp, new(kmsg.ShareGroupDescribeResponse)).Groups {
		group := Group{ID: g.GroupID, State: g.GroupState, ProtocolType: "share", Protocol: g.Assignor, Err: kerr.ErrorForCode(g.ErrorCode)}
		for _, m := range g.Members {
			member := Member{
				ID: m.MemberID, ClientID: m.ClientID, Host: m.ClientHost,
				Metadata: &MemberMetadata{Topics: m.SubscribedTopicNames}, Assignment: Partitions{},
			}
			for _, t := range m.Assignment.TopicPartitions {
				member.Assignment.add(t.Topic, t.Partitions)
			}
			group.Members = append(group.Members, member)
		}
		groups = append(groups, group)
	}
	return groups, err
}

func describeStreams(ctx context.Context, client kmsg.Requestor, ids []string) (groups []Group, _ error) {
	resp, err := (&kmsg.StreamsGroupDescribeRequest{Groups: ids}).RequestWith(ctx, client)
	for _, g := range cmp.Or(resp, new(kmsg.StreamsGroupDescribeResponse)).Groups {
		groups = append(groups, streamsGroup(g))
	}
	return groups, err
}

// streamsGroup shows a member's active tasks as the partitions that they read.
func streamsGroup(g kmsg.StreamsGroupDescribeResponseGroup) Group {
	sources := map[string][]string{}
	var topics []string
	for _, part := range cmp.Or(g.Topology, new(kmsg.StreamsGroupDescribeResponseGroupTopology)).Subtopologies {
		sources[part.SubtopologyID] = slices.Clone(part.SourceTopics)
		for _, internal := range part.RepartitionSourceTopics {
			sources[part.SubtopologyID] = append(sources[part.SubtopologyID], internal.Topic)
		}
		topics = append(topics, sources[part.SubtopologyID]...)
	}
	slices.Sort(topics)
	readBy := func(assignment kmsg.StreamsAssignment) Partitions {
		partitions := Partitions{}
		for _, tasks := range assignment.ActiveTasks {
			for _, topic := range sources[tasks.SubtopologyID] {
				partitions.add(topic, tasks.Partitions)
			}
		}
		return partitions
	}
	group := Group{ID: g.Group, State: g.State, ProtocolType: "streams", Protocol: text(g.AssignorName), Err: kerr.ErrorForCode(g.ErrorCode)}
	for _, m := range g.Members {
		group.Members = append(group.Members, Member{
			ID: m.MemberID, InstanceID: text(m.InstanceID), ClientID: m.ClientID, Host: m.ClientHost,
			Metadata:   &MemberMetadata{Topics: slices.Clone(topics)},
			Assignment: readBy(m.Assignment),
			Target:     readBy(m.TargetAssignment),
		})
	}
	return group
}
