package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// assemble makes an image from what a broker tells any client. Its directories are made up, and its only epochs are leader epochs.
func (c *Cluster) assemble(ctx context.Context, scope Scope) (*metadata.Image, error) {
	records, err := c.brokerRecords(ctx)
	if err != nil {
		return nil, err
	}
	partitions, err := c.partitions(ctx, scope.Topics)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(partitions, func(a, b metadata.Partition) int {
		return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.ID, b.ID))
	})
	if scope.Moves {
		if err := c.markMoves(ctx, partitions); err != nil {
			return nil, err
		}
	}
	for _, p := range partitions {
		if p.ID == 0 {
			records = append(records, &metadata.TopicRecord{Name: p.Topic, ID: p.TopicID})
		}
		records = append(records, p.Record())
	}
	return extend(new(metadata.Image), records)
}

func (c *Cluster) partitions(ctx context.Context, topics []string) ([]metadata.Partition, error) {
	topics = slices.Compact(slices.Sorted(slices.Values(topics)))
	paged, err := c.answers(ctx, kmsg.DescribeTopicPartitions)
	if err != nil {
		return nil, err
	}
	if paged {
		return c.pagedPartitions(ctx, topics)
	}
	return c.metadataPartitions(ctx, topics)
}

func (c *Cluster) pagedPartitions(ctx context.Context, topics []string) (partitions []metadata.Partition, _ error) {
	req := kmsg.NewPtrDescribeTopicPartitionsRequest()
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: name})
	}
	for {
		resp, err := ask[*kmsg.DescribeTopicPartitionsResponse](ctx, c.to, req)
		if err != nil {
			return nil, err
		}
		for _, topic := range resp.Topics {
			name := textOf(topic.Topic)
			if err := topicError(name, topic.ErrorCode); err != nil {
				return nil, err
			}
			for _, p := range topic.Partitions {
				partitions = append(partitions, metadata.Partition{
					Topic: name, TopicID: topic.TopicID, ID: metadata.PartitionID(p.Partition),
					Leader: p.LeaderID, LeaderEpoch: metadata.LeaderEpoch(p.LeaderEpoch),
					Replicas: metadata.NodesOf(p.Replicas...), ISR: metadata.NodesOf(p.ISR...),
					ELR: metadata.NodesOf(p.EligibleLeaderReplicas...), LastKnownELR: metadata.NodesOf(p.LastKnownELR...),
					Directories: directoriesOf(p.Replicas, p.OfflineReplicas),
				})
			}
		}
		if resp.NextCursor == nil {
			return partitions, nil
		}
		req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: resp.NextCursor.Topic, Partition: resp.NextCursor.Partition}
	}
}

// metadataPartitions is for brokers that are older than DescribeTopicPartitions, and so than the ELR.
func (c *Cluster) metadataPartitions(ctx context.Context, topics []string) (partitions []metadata.Partition, _ error) {
	req := kmsg.NewPtrMetadataRequest()
	req.AllowAutoTopicCreation = false
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	resp, err := ask[*kmsg.MetadataResponse](ctx, c.to, req)
	if err != nil {
		return nil, err
	}
	for _, topic := range resp.Topics {
		name := textOf(topic.Topic)
		if err := topicError(name, topic.ErrorCode); err != nil {
			return nil, err
		}
		for _, p := range topic.Partitions {
			partitions = append(partitions, metadata.Partition{
				Topic: name, TopicID: topic.TopicID, ID: metadata.PartitionID(p.Partition),
				Leader: p.Leader, LeaderEpoch: metadata.LeaderEpoch(p.LeaderEpoch),
				Replicas: metadata.NodesOf(p.Replicas...), ISR: metadata.NodesOf(p.ISR...),
				Directories: directoriesOf(p.Replicas, p.OfflineReplicas),
			})
		}
	}
	return partitions, nil
}

// soundDirectory stands for all that a broker has online. A client is told only which replicas are offline.
func soundDirectory() metadata.DirectoryID { return metadata.DirectoryID{1} }

func directoriesOf(replicas, offline []metadata.NodeID) metadata.Directories {
	directories := make([]metadata.DirectoryID, len(replicas))
	for i, id := range replicas {
		directories[i] = soundDirectory()
		if slices.Contains(offline, id) {
			directories[i] = metadata.DirectoryID{2}
		}
	}
	return metadata.DirectoriesOf(directories...)
}

// topicError passes over a topic that does not exist: it is simply not in the image.
func topicError(name string, code int16) error {
	if code == 0 || code == kerr.UnknownTopicOrPartition.Code || code == kerr.InvalidTopicException.Code {
		return nil
	}
	return fmt.Errorf("describing topic %q: %w", name, errorOf(code, nil))
}

// markMoves adds the reassignments in progress to the partitions, which must be sorted.
func (c *Cluster) markMoves(ctx context.Context, partitions []metadata.Partition) error {
	resp, err := ask[*kmsg.ListPartitionReassignmentsResponse](ctx, c.to, kmsg.NewPtrListPartitionReassignmentsRequest())
	if err == nil {
		err = errorOf(resp.ErrorCode, resp.ErrorMessage)
	}
	if err != nil {
		return fmt.Errorf("listing reassignments, which needs an active controller: %w", err)
	}
	for _, topic := range resp.Topics {
		for _, move := range topic.Partitions {
			at, found := slices.BinarySearchFunc(partitions, metadata.PartitionID(move.Partition), func(p metadata.Partition, id metadata.PartitionID) int {
				return cmp.Or(cmp.Compare(p.Topic, topic.Topic), cmp.Compare(p.ID, id))
			})
			if found {
				p := &partitions[at]
				offline := slices.DeleteFunc(p.Replicas.Slice(), func(id metadata.NodeID) bool { return p.Directory(id) == soundDirectory() })
				p.Directories = directoriesOf(move.Replicas, offline)
				p.Replicas = metadata.NodesOf(move.Replicas...) // This list comes from the controller, so it is the newer one.
				p.Adding = metadata.NodesOf(move.AddingReplicas...)
				p.Removing = metadata.NodesOf(move.RemovingReplicas...)
			}
		}
	}
	return nil
}

func textOf(nullable *string) string { return *cmp.Or(nullable, new("")) }
