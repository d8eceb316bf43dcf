package client

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// Committed returns an offset that covers every write acknowledged before the call.
//
// Kafka's own controllers do not answer Sync, so their leader is asked for its high watermark. That is weaker: one
// that was deposed a moment ago, and has not yet noticed, gives an older offset.
func (l *Link) Committed(ctx context.Context) (metadata.Offset, error) {
	_, committed, err := l.Do(ctx, new(protocol.SyncRequest))
	if !errors.Is(err, kerr.UnsupportedVersion) {
		return committed, err
	}
	for {
		committed, err := l.highWatermark(ctx)
		switch {
		case errors.Is(err, kerr.NotLeaderForPartition):
			l.searchAgain()
		case err != nil || committed >= 0: // a new leader has none until it has committed a record of its own
			return committed, err
		}
		pause(ctx, retryBackoff)
	}
}

func (l *Link) highWatermark(ctx context.Context) (metadata.Offset, error) {
	response, _, err := l.Do(ctx, protocol.NewDescribeQuorum())
	if err != nil {
		return 0, err
	}
	resp := response.(*kmsg.DescribeQuorumResponse)
	if err := protocol.ErrorFrom(resp.ErrorCode, resp.ErrorMessage); err != nil {
		return 0, err
	}
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return 0, errors.New("the controller's response does not match the request")
	}
	quorum := resp.Topics[0].Partitions[0]
	return metadata.Offset(quorum.HighWatermark), protocol.ErrorFrom(quorum.ErrorCode, quorum.ErrorMessage)
}

// searchAgain is for a controller of Kafka's that has stopped leading. It says so only within its responses, and
// not in their headers, where [Link.Do] looks.
func (l *Link) searchAgain() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retarget("")
}
