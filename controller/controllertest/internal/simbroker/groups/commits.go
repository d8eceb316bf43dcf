package groups

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups/consumer"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// maxOffsetMetadata is offset.metadata.max.bytes.
const maxOffsetMetadata = 4096

func offsetKey(group, topic string, id int32) []byte {
	return (&kmsg.OffsetCommitKey{Version: offsetKeyVersion, Group: group, Topic: topic, Partition: id}).AppendTo(nil)
}

// committer checks who may commit: a member of the present generation, or anyone while the group has no members.
func (s *Server) committer(req *kmsg.OffsetCommitRequest) (*Coordinator, error) {
	c, err := s.coordinatorOfAny(req.Group)
	if err != nil {
		return nil, err
	}
	if g := c.consumers[req.Group]; g != nil {
		return c, g.CheckCommit(s.broker.Image(), req)
	}
	if g := c.groups[req.Group]; req.Generation < 0 && (g == nil || g.state == empty) {
		return c, nil
	}
	if c.existing(req.Group) == nil && req.Version >= 9 {
		return nil, kerr.GroupIDNotFound
	}
	if c.existing(req.Group) == nil {
		return nil, kerr.IllegalGeneration
	}
	g, _, err := s.memberOf(req.Group, req.MemberID, req.InstanceID, req.Generation)
	if err == nil && g.state == completing {
		err = kerr.RebalanceInProgress
	}
	return c, err
}

// CommitOffsets stores offsets, and answers when they are replicated.
func (s *Server) CommitOffsets(ctx context.Context, req *kmsg.OffsetCommitRequest) *kmsg.OffsetCommitResponse {
	coordinator, err := s.committer(req)
	return s.commit(coordinator, req, err, func(records []partition.Record) error { return coordinator.store(ctx, records...) })
}

// commit passes the valid offsets to store, unless err says why the sender may commit none.
func (s *Server) commit(
	coordinator *Coordinator, req *kmsg.OffsetCommitRequest, err error, store func([]partition.Record) error,
) *kmsg.OffsetCommitResponse {
	resp := kmsg.NewPtrOffsetCommitResponse()
	var records []partition.Record
	for _, topic := range req.Topics {
		topicResult := kmsg.OffsetCommitResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			result := kmsg.OffsetCommitResponseTopicPartition{Partition: p.Partition}
			value := kmsg.OffsetCommitValue{
				Version:         valueVersion,
				Offset:          p.Offset,
				LeaderEpoch:     p.LeaderEpoch,
				Metadata:        *cmp.Or(p.Metadata, new("")),
				CommitTimestamp: time.Now().UnixMilli(),
			}
			switch _, exists := s.broker.Image().Partition(topic.Topic, metadata.PartitionID(p.Partition)); {
			case !exists:
				result.ErrorCode = kerr.UnknownTopicOrPartition.Code
			case err != nil:
			case len(value.Metadata) > maxOffsetMetadata:
				coordinator.group(req.Group) // Kafka has made the group by now
				result.ErrorCode = kerr.OffsetMetadataTooLarge.Code
			default:
				records = append(records, partition.Record{
					Key:   offsetKey(req.Group, topic.Topic, p.Partition),
					Value: value.AppendTo(nil),
				})
			}
			topicResult.Partitions = append(topicResult.Partitions, result)
		}
		resp.Topics = append(resp.Topics, topicResult)
	}
	if err == nil && len(records) > 0 {
		err = store(records)
	}
	for _, topic := range resp.Topics {
		for i := range topic.Partitions {
			topic.Partitions[i].ErrorCode = cmp.Or(topic.Partitions[i].ErrorCode, protocol.ErrorCode(err))
		}
	}
	return resp
}

// FetchOffsets returns committed offsets.
func (s *Server) FetchOffsets(_ context.Context, req *kmsg.OffsetFetchRequest) *kmsg.OffsetFetchResponse {
	resp := kmsg.NewPtrOffsetFetchResponse()
	for _, asked := range req.Groups {
		resp.Groups = append(resp.Groups, s.offsetsOf(asked, req.RequireStable))
	}
	if req.Version >= 8 {
		return resp
	}
	// The older versions say the same, for one group, in other fields.
	asked := kmsg.OffsetFetchRequestGroup{Group: req.Group, MemberEpoch: -1}
	if req.Topics != nil {
		asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, topic := range req.Topics {
		asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	group := s.offsetsOf(asked, req.RequireStable)
	resp.ErrorCode = group.ErrorCode
	for _, topic := range group.Topics {
		older := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			older.Partitions = append(older.Partitions, kmsg.OffsetFetchResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, older)
	}
	return resp
}

func (s *Server) offsetsOf(asked kmsg.OffsetFetchRequestGroup, stableOnly bool) kmsg.OffsetFetchResponseGroup {
	c, err := s.coordinatorOfAny(asked.Group)
	if err == nil && c.consumers[asked.Group] != nil {
		if err := c.consumers[asked.Group].CheckFetch(asked.MemberID, consumer.Epoch(asked.MemberEpoch)); err != nil {
			return kmsg.OffsetFetchResponseGroup{Group: asked.Group, ErrorCode: protocol.ErrorCode(err)}
		}
	}
	result := kmsg.OffsetFetchResponseGroup{Group: asked.Group, ErrorCode: protocol.ErrorCode(err)}
	var offsets committedOffsets
	if err == nil {
		offsets = c.offsets[asked.Group]
	}
	if asked.Topics == nil {
		all := map[string][]int32{}
		for p := range offsets {
			all[p.Topic] = append(all[p.Topic], int32(p.Partition))
		}
		for _, topic := range slices.Sorted(maps.Keys(all)) {
			asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{
				Topic:      topic,
				Partitions: slices.Sorted(slices.Values(all[topic])),
			})
		}
	}
	for _, topic := range asked.Topics {
		topicResult := kmsg.OffsetFetchResponseGroupTopic{Topic: topic.Topic}
		for _, id := range topic.Partitions {
			value, committed := offsets[controller.TopicPartition{Topic: topic.Topic, Partition: metadata.PartitionID(id)}]
			if !committed {
				value.Offset, value.LeaderEpoch = -1, -1
			}
			topicResult.Partitions = append(topicResult.Partitions, kmsg.OffsetFetchResponseGroupTopicPartition{
				Partition:   id,
				Offset:      value.Offset,
				LeaderEpoch: value.LeaderEpoch,
				Metadata:    &value.Metadata,
				ErrorCode:   result.ErrorCode,
			})
		}
		result.Topics = append(result.Topics, topicResult)
	}
	if err == nil && stableOnly {
		c.withholdUnstable(&result)
	}
	return result
}

// Committed returns a group's offsets, if this broker is its coordinator.
func (s *Server) Committed(group string) (map[controller.TopicPartition]isr.LogOffset, error) {
	c, err := s.coordinatorOf(group)
	if err != nil {
		return nil, err
	}
	offsets := map[controller.TopicPartition]isr.LogOffset{}
	for p, value := range c.offsets[group] {
		offsets[p] = isr.LogOffset(value.Offset)
	}
	return offsets, nil
}

// ForgetTopic deletes the offsets of a deleted topic, so that they do not apply to a new topic of the same name.
func (s *Server) ForgetTopic(topic string) {
	for _, c := range s.broker.Coordinators() {
		c.catchUp()
		tombstones := c.undecidedTombstones(func(key kmsg.OffsetCommitKey) bool { return key.Topic == topic })
		for group, offsets := range c.offsets {
			for p := range offsets {
				if p.Topic == topic {
					tombstones = append(tombstones, partition.Record{Key: offsetKey(group, topic, int32(p.Partition))})
				}
			}
		}
		if len(tombstones) > 0 {
			_ = c.partition.Append(tombstones, false) // Only the minimum of the ISR could refuse them.
		}
	}
}
