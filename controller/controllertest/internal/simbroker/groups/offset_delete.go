package groups

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups/consumer"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// DeleteOffsets answers OffsetDelete. A group keeps the offsets of the topics that its members subscribe to.
func (s *Server) DeleteOffsets(ctx context.Context, req *kmsg.OffsetDeleteRequest) *kmsg.OffsetDeleteResponse {
	resp, err := s.deleteOffsets(ctx, req)
	if err != nil {
		return &kmsg.OffsetDeleteResponse{ErrorCode: protocol.ErrorCode(err)}
	}
	return resp
}

func (s *Server) deleteOffsets(ctx context.Context, req *kmsg.OffsetDeleteRequest) (*kmsg.OffsetDeleteResponse, error) {
	c, err := s.coordinatorOf(req.Group)
	if err != nil {
		return nil, err
	}
	subscribes, err := c.subscriptionsOf(req.Group)
	if err != nil {
		return nil, err
	}
	resp := kmsg.NewPtrOffsetDeleteResponse()
	var tombstones []partition.Record
	for _, topic := range req.Topics {
		topicResult := kmsg.OffsetDeleteResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			result := kmsg.OffsetDeleteResponseTopicPartition{Partition: p.Partition}
			switch _, exists := s.broker.Image().Partition(topic.Topic, metadata.PartitionID(p.Partition)); {
			case !exists:
				result.ErrorCode = kerr.UnknownTopicOrPartition.Code
			case subscribes(topic.Topic):
				result.ErrorCode = kerr.GroupSubscribedToTopic.Code
			default:
				tombstones = append(tombstones, partition.Record{Key: offsetKey(req.Group, topic.Topic, p.Partition)})
			}
			topicResult.Partitions = append(topicResult.Partitions, result)
		}
		resp.Topics = append(resp.Topics, topicResult)
	}
	if len(tombstones) == 0 {
		return resp, nil
	}
	return resp, c.store(ctx, tombstones...)
}

// subscriptionsOf returns a test of whether a group's members subscribe to a topic.
func (c *Coordinator) subscriptionsOf(id string) (func(topic string) bool, error) {
	if g := c.consumers[id]; g != nil {
		topics := g.Topics()
		return func(topic string) bool { return slices.Contains(topics, topic) }, nil
	}
	g := c.existing(id)
	switch {
	case g == nil:
		return nil, kerr.GroupIDNotFound
	case g.state != empty && g.protocolType != consumer.ProtocolType: // only a consumer's subscription can be read
		return nil, kerr.NonEmptyGroup
	}
	return g.mayRead, nil
}

// mayRead reports whether a member subscribes to a topic, or has a subscription that cannot be read.
func (g *group) mayRead(topic string) bool {
	return slices.ContainsFunc(g.members, func(m *member) bool {
		var subscription kmsg.ConsumerMemberMetadata
		return subscription.ReadFrom(m.Subscription) != nil || slices.Contains(subscription.Topics, topic)
	})
}
