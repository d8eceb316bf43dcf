package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// Outcome is how a change went for one partition.
type Outcome struct {
	controller.TopicPartition
	Err error
}

// Elect holds a preferred or an unclean election for each partition. With an error it returns the outcomes that are known.
func (c *Cluster) Elect(ctx context.Context, mode isr.Mode, partitions []controller.TopicPartition) ([]Outcome, error) {
	return inBatches(partitions, func(p controller.TopicPartition) string { return p.Topic }, func(topics [][]controller.TopicPartition) (outcomes []Outcome, _ error) {
		req := kmsg.NewPtrElectLeadersRequest()
		if mode == isr.Unclean {
			req.ElectionType = 1
		}
		for _, partitions := range topics {
			topic := kmsg.ElectLeadersRequestTopic{Topic: partitions[0].Topic}
			for _, p := range partitions {
				topic.Partitions = append(topic.Partitions, int32(p.Partition))
			}
			req.Topics = append(req.Topics, topic)
		}
		resp, err := change[*kmsg.ElectLeadersResponse](ctx, c.to, req)
		if err != nil {
			return nil, err
		}
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				outcomes = append(outcomes, outcome(topic.Topic, p.Partition, p.ErrorCode, p.ErrorMessage))
			}
		}
		return outcomes, outcomeOf(resp.ErrorCode, nil)
	})
}

// Reassign starts each move, or cancels it if it has no replicas. With an error it returns the outcomes that are known.
func (c *Cluster) Reassign(ctx context.Context, moves []controller.Reassignment) ([]Outcome, error) {
	return inBatches(moves, func(m controller.Reassignment) string { return m.Topic }, func(topics [][]controller.Reassignment) (outcomes []Outcome, _ error) {
		req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
		for _, moves := range topics {
			topic := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: moves[0].Topic}
			for _, move := range moves {
				topic.Partitions = append(topic.Partitions,
					kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: int32(move.Partition), Replicas: move.Replicas})
			}
			req.Topics = append(req.Topics, topic)
		}
		resp, err := change[*kmsg.AlterPartitionAssignmentsResponse](ctx, c.to, req)
		if err != nil {
			return nil, err
		}
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				outcomes = append(outcomes, outcome(topic.Topic, p.Partition, p.ErrorCode, p.ErrorMessage))
			}
		}
		return outcomes, outcomeOf(resp.ErrorCode, resp.ErrorMessage)
	})
}

func outcome(topic string, partition int32, code int16, message *string) Outcome {
	return Outcome{controller.TopicPartition{Topic: topic, Partition: metadata.PartitionID(partition)}, outcomeOf(code, message)}
}

// inBatches sends no more at a time than a controller decides at once, grouped by topic, and stops at a request that fails as a whole.
func inBatches[Item any](items []Item, topicOf func(Item) string, send func(topics [][]Item) ([]Outcome, error)) (all []Outcome, _ error) {
	items = slices.SortedStableFunc(slices.Values(items), func(a, b Item) int { return cmp.Compare(topicOf(a), topicOf(b)) })
	for batch := range slices.Chunk(items, metadata.MaxBatchRecords) {
		var topics [][]Item
		for i, item := range batch {
			if i == 0 || topicOf(item) != topicOf(batch[i-1]) {
				topics = append(topics, nil)
			}
			topics[len(topics)-1] = append(topics[len(topics)-1], item)
		}
		outcomes, err := send(topics)
		if err != nil || len(outcomes) != len(batch) {
			return all, cmp.Or(err, errMismatch)
		}
		all = append(all, outcomes...)
	}
	slices.SortFunc(all, func(a, b Outcome) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return all, nil
}
