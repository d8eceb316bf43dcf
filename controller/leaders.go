package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/fault"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// TopicPartition names a partition.
type TopicPartition struct {
	Topic     string
	Partition metadata.PartitionID
}

func (p TopicPartition) String() string { return fmt.Sprintf("%s-%d", p.Topic, p.Partition) }

// ElectLeaders holds an election for each partition: [isr.Preferred] gives it back to its first
// replica, and [isr.Unclean] revives it if it is offline, even at the cost of acknowledged data
// and whatever its topic's config says.
//
// Partitions succeed or fail one by one, and the error joins the failures. One that needs no election is no failure.
func (c *Client) ElectLeaders(ctx context.Context, mode isr.Mode, partitions ...TopicPartition) error {
	req := kmsg.NewPtrElectLeadersRequest()
	if mode == isr.Unclean {
		req.ElectionType = 1
	} else if mode != isr.Preferred {
		return fault.New(kerr.InvalidRequest, "only a preferred or an unclean election can be asked for")
	}
	var failures []error
	for some := range slices.Chunk(partitions, metadata.MaxBatchRecords) {
		req.Topics = nil
		for _, p := range some {
			if last := len(req.Topics) - 1; last < 0 || req.Topics[last].Topic != p.Topic {
				req.Topics = append(req.Topics, kmsg.ElectLeadersRequestTopic{Topic: p.Topic})
			}
			topic := &req.Topics[len(req.Topics)-1]
			topic.Partitions = append(topic.Partitions, int32(p.Partition))
		}
		resp, err := send[*kmsg.ElectLeadersResponse](ctx, c, req)
		if err != nil {
			return errors.Join(append(failures, err)...)
		}
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				if p.ErrorCode != kerr.ElectionNotNeeded.Code {
					failures = append(failures, fault.From(p.ErrorCode, p.ErrorMessage))
				}
			}
		}
	}
	return errors.Join(failures...)
}

// UnregisterBroker removes a broker that is gone for good. It stays in the replica lists that name it until they are reassigned.
func (c *Client) UnregisterBroker(ctx context.Context, id metadata.NodeID) error {
	_, err := c.Request(ctx, &kmsg.UnregisterBrokerRequest{BrokerID: id})
	return err
}
