package simbroker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// What ListOffsets takes in place of a timestamp.
const (
	latest       = -1
	earliest     = -2
	maxTimestamp = -3
)

func (b *Broker) listOffsets(_ context.Context, req *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	resp := kmsg.NewPtrListOffsetsResponse()
	named := map[controller.TopicPartition]int{}
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			named[controller.TopicPartition{Topic: topic.Topic, Partition: metadata.PartitionID(p.Partition)}]++
		}
	}
	for _, topic := range req.Topics {
		topicResult := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			result := kmsg.ListOffsetsResponseTopicPartition{Partition: p.Partition, Timestamp: -1, Offset: -1, LeaderEpoch: -1}
			r, err := b.ledByName(topic.Topic, p.Partition, p.CurrentLeaderEpoch)
			name := controller.TopicPartition{Topic: topic.Topic, Partition: metadata.PartitionID(p.Partition)}
			switch {
			case named[name] == 0:
				continue
			case named[name] > 1:
				// It is refused, and only once.
				named[name] = 0
				err = kerr.InvalidRequest
			case p.Timestamp < maxTimestamp || (p.Timestamp == maxTimestamp && req.Version < 7):
				err = kerr.UnsupportedVersion
			}
			if err == nil {
				err = r.findOffset(p.Timestamp, req.IsolationLevel == readCommitted, &result)
			}
			result.ErrorCode = protocol.ErrorCode(err)
			if result.ErrorCode == kerr.OffsetNotAvailable.Code && req.Version < 5 {
				result.ErrorCode = kerr.LeaderNotAvailable.Code
			}
			topicResult.Partitions = append(topicResult.Partitions, result)
		}
		resp.Topics = append(resp.Topics, topicResult)
	}
	return resp
}

// findOffset answers ListOffsets for one partition.
func (r *replica) findOffset(timestamp int64, stableOnly bool, result *kmsg.ListOffsetsResponseTopicPartition) error {
	var record partition.Record
	var found bool
	switch timestamp {
	case latest:
		result.LeaderEpoch = int32(r.role.Partition.LeaderEpoch)
		offset, err := r.leader.LatestOffset()
		if stableOnly {
			offset = r.LastStable()
		}
		if err == nil {
			result.Offset = int64(offset)
		}
		return err
	case earliest:
		result.Offset = int64(r.Start)
		result.LeaderEpoch = int32(r.role.Partition.LeaderEpoch)
		if batches := r.Contents().Batches; len(batches) > 0 {
			result.LeaderEpoch = int32(batches[0].Epoch())
		}
		return nil
	case maxTimestamp:
		record, found = r.Newest()
	default:
		record, found = r.FirstAtOrAfter(timestamp)
	}
	if found && (!stableOnly || record.Offset < r.LastStable()) {
		result.Offset = int64(record.Offset)
		result.Timestamp = record.Time.UnixMilli()
		result.LeaderEpoch = int32(record.LeaderEpoch)
	}
	return nil
}

func (b *Broker) offsetForLeaderEpoch(
	_ context.Context, req *kmsg.OffsetForLeaderEpochRequest,
) *kmsg.OffsetForLeaderEpochResponse {
	resp := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, topic := range req.Topics {
		topicResult := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			r, err := b.ledByName(topic.Topic, p.Partition, p.CurrentLeaderEpoch)
			result := kmsg.OffsetForLeaderEpochResponseTopicPartition{
				Partition:   p.Partition,
				ErrorCode:   protocol.ErrorCode(err),
				LeaderEpoch: -1,
				EndOffset:   -1,
			}
			if err == nil {
				if end, known := r.Epochs.EndOf(metadata.LeaderEpoch(p.LeaderEpoch), r.End); known {
					result.LeaderEpoch = int32(end.Epoch)
					result.EndOffset = int64(end.End)
				}
			}
			topicResult.Partitions = append(topicResult.Partitions, result)
		}
		resp.Topics = append(resp.Topics, topicResult)
	}
	return resp
}
