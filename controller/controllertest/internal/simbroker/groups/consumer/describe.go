package consumer

import (
	"iter"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// The types of member in a description.
const (
	classicMember  = 0
	consumerMember = 1
)

// Describe fills in the answer to ConsumerGroupDescribe.
func (g *Group) Describe(image *metadata.Image, result *kmsg.ConsumerGroupDescribeResponseGroup) {
	result.State = g.State()
	result.Epoch = int32(g.epoch)
	result.AssignmentEpoch = int32(g.targetEpoch)
	result.AssignorName = g.assignor()
	for _, m := range g.Members() {
		// A member has a partition until it has confirmed that it gave it up.
		held := slices.AppendSeq(slices.Collect(maps.Keys(m.assigned)), maps.Keys(m.revoking))
		shown := kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID:             m.ID,
			InstanceID:           m.InstanceID,
			RackID:               m.rack,
			MemberEpoch:          int32(m.Epoch),
			ClientID:             m.ClientID,
			ClientHost:           m.ClientHost,
			SubscribedTopics:     m.topics,
			SubscribedTopicRegex: &m.pattern,
			Assignment:           kmsg.Assignment{TopicPartitions: named(image, slices.Values(held))},
			TargetAssignment:     kmsg.Assignment{TopicPartitions: named(image, slices.Values(m.target))},
			MemberType:           consumerMember,
		}
		if m.Classic != nil {
			shown.MemberType = classicMember
		}
		result.Members = append(result.Members, shown)
	}
}

// named leaves out the topics that have been deleted.
func named(image *metadata.Image, partitions iter.Seq[Partition]) (topics []kmsg.AssignmentTopicPartition) {
	for _, t := range byTopic(partitions) {
		if topic, exists := image.TopicByID(t.topic); exists {
			topics = append(topics, kmsg.AssignmentTopicPartition{TopicID: t.topic, Topic: topic.Name(), Partitions: t.ids})
		}
	}
	return topics
}
