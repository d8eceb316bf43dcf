package admin

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/groups"
	"github.com/gokraft/gokraft/metadata"
)

// ErrNoGroups means that the brokers do not coordinate groups at all.
var ErrNoGroups = errors.New("these brokers keep no groups: their service does not answer DescribeGroups")

// Groups describes the named groups, or all. Unlike the rest it reaches every broker that coordinates one.
func (c *Cluster) Groups(ctx context.Context, ids ...string) (described []groups.Group, err error) {
	err = c.withCoordinators(ctx, func(brokers *kgo.Client) error {
		described, err = groups.Describe(ctx, brokers, ids...)
		return err
	})
	return described, err
}

// Offsets are a group's committed offsets, by topic.
type Offsets = map[string]map[metadata.PartitionID]int64

// Committed returns the offsets of groups that Groups has returned.
func (c *Cluster) Committed(ctx context.Context, described []groups.Group) (map[string]Offsets, error) {
	committed := map[string]Offsets{}
	asked := map[metadata.NodeID][]kmsg.OffsetFetchRequestGroup{}
	for _, g := range described {
		group := kmsg.NewOffsetFetchRequestGroup()
		group.Group = g.ID
		asked[g.Coordinator.Value] = append(asked[g.Coordinator.Value], group)
	}
	if len(asked) == 0 {
		return committed, nil
	}
	return committed, c.withCoordinators(ctx, func(brokers *kgo.Client) error {
		for coordinator, groups := range asked {
			resp, err := fetchOffsets(ctx, brokers, coordinator, &kmsg.OffsetFetchRequest{Groups: groups})
			if err != nil {
				return err
			}
			for _, group := range resp.Groups {
				if committed[group.Group], err = offsetsOf(group); err != nil {
					return fmt.Errorf("the offsets of %q: %w", group.Group, err)
				}
			}
		}
		return nil
	})
}

// byTopicName keeps OffsetFetch to the versions whose answer names the topics.
type byTopicName struct{ *kmsg.OffsetFetchRequest }

func (byTopicName) MaxVersion() int16 { return 9 }

// fetchOffsets goes straight to the coordinator, since the client might ask a broker that is down where that is.
func fetchOffsets(
	ctx context.Context, brokers *kgo.Client, coordinator metadata.NodeID, req *kmsg.OffsetFetchRequest,
) (*kmsg.OffsetFetchResponse, error) {
	resp, err := ask[*kmsg.OffsetFetchResponse](ctx, brokers.Broker(int(coordinator)), byTopicName{req})
	if err == nil && resp.Version < 8 {
		// These versions take one group at a time, and the client splits the request for them.
		return req.RequestWith(ctx, brokers)
	}
	return resp, err
}

func offsetsOf(group kmsg.OffsetFetchResponseGroup) (Offsets, error) {
	offsets := Offsets{}
	for _, topic := range group.Topics {
		offsets[topic.Topic] = map[metadata.PartitionID]int64{}
		for _, p := range topic.Partitions {
			if err := errorOf(p.ErrorCode, nil); err != nil {
				return nil, err
			}
			if p.Offset >= 0 {
				offsets[topic.Topic][metadata.PartitionID(p.Partition)] = p.Offset
			}
		}
	}
	return offsets, errorOf(group.ErrorCode, nil)
}

// withCoordinators gives use a client that can reach every broker.
func (c *Cluster) withCoordinators(ctx context.Context, use func(brokers *kgo.Client) error) error {
	if c.brokers == nil {
		other, err := c.toBrokers(ctx)
		if err != nil {
			return errors.Join(errors.New("groups are kept by the brokers, and none could be asked"), err)
		}
		defer other.Close()
		c = other
		if c.brokers == nil {
			return errors.New("a broker has registered the address of a controller: see `gokraft brokers list`")
		}
	}
	coordinates, err := c.answers(ctx, kmsg.DescribeGroups)
	if err != nil {
		return err
	}
	if !coordinates {
		return ErrNoGroups
	}
	if err := use(c.brokers); err != nil {
		return fmt.Errorf("asking the brokers about groups: %w", causeOf(ctx, err))
	}
	return nil
}
