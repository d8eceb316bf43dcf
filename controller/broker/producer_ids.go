package broker

import (
	"context"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// producerIDs is what is left of the block of ids that the controller has last given this run.
type producerIDs struct {
	mu        sync.Mutex
	next, end metadata.ProducerID
}

// NewProducerID returns an id that no broker of the cluster has returned before, for the answer to InitProducerId.
// The controller gives them out in blocks of 1,000, so only the first call of each block needs a quorum.
func (a *Agent) NewProducerID(ctx context.Context) (metadata.ProducerID, error) {
	for {
		if id, ok := a.producerIDs.take(); ok {
			return id, nil
		}
		resp, err := a.client.Request(ctx, &kmsg.AllocateProducerIDsRequest{BrokerID: a.config.ID, BrokerEpoch: int64(a.epoch)})
		if err == nil {
			err = a.producerIDs.refill(resp.(*kmsg.AllocateProducerIDsResponse))
		}
		if err != nil {
			return 0, fmt.Errorf("asking for producer ids: %w", err)
		}
	}
}

func (p *producerIDs) take() (id metadata.ProducerID, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next == p.end {
		return 0, false
	}
	p.next++
	return p.next - 1, true
}

// refill drops what is left of a block that another caller got meanwhile. Ids need only be unique.
func (p *producerIDs) refill(block *kmsg.AllocateProducerIDsResponse) error {
	if err := kerr.ErrorForCode(block.ErrorCode); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.next = metadata.ProducerID(block.ProducerIDStart)
	p.end = p.next + metadata.ProducerID(block.ProducerIDLen)
	return nil
}
