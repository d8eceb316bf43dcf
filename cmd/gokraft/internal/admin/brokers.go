package admin

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// Brokers returns an image that holds the brokers. It may lack the topics.
func (c *Cluster) Brokers(ctx context.Context) (*metadata.Image, error) {
	if c.controllers != nil {
		return c.controllers.Latest(ctx)
	}
	records, err := c.brokerRecords(ctx)
	if err != nil {
		return nil, err
	}
	return extend(new(metadata.Image), records)
}

func (c *Cluster) brokerRecords(ctx context.Context) (records []metadata.Record, _ error) {
	req := kmsg.NewPtrDescribeClusterRequest()
	req.IncludeFencedBrokers = true
	resp, err := ask[*kmsg.DescribeClusterResponse](ctx, c.to, req)
	if err != nil {
		return nil, err
	}
	if err := errorOf(resp.ErrorCode, resp.ErrorMessage); err != nil {
		return nil, fmt.Errorf("listing brokers: %w", err)
	}
	for _, b := range resp.Brokers {
		records = append(records, &metadata.RegisterBrokerRecord{
			Broker: b.NodeID, Endpoints: []metadata.Endpoint{{Host: b.Host, Port: uint16(b.Port)}},
			Rack: metadata.Some(textOf(b.Rack)), Fenced: b.IsFenced, Directories: metadata.DirectoriesOf(soundDirectory()),
		})
	}
	return records, nil
}
