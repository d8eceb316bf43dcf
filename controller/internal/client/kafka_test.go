package client_test

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/client"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/statemachine"
	"github.com/gokraft/gokraft/metadata"
)

// kafkaLeader does what Kafka's controller does and ours never: it has no Sync, and serves records that are not
// committed, in a slice of its log that may end within a batch.
type kafkaLeader struct {
	mu            sync.Mutex
	batches       [][]byte // of one record each
	highWatermark int64
	// deposed lasts until a client has looked for the leader again.
	deposed bool
}

func (k *kafkaLeader) set(edit func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	edit()
}

func (k *kafkaLeader) answer(_ context.Context, _ protocol.Header, request kmsg.Request) (kmsg.Response, protocol.Outcome, error) {
	time.Sleep(time.Millisecond)
	k.mu.Lock()
	defer k.mu.Unlock()
	var code int16
	if k.deposed {
		code = kerr.NotLeaderForPartition.Code
	}
	var response kmsg.Response
	switch req := request.(type) {
	case *kmsg.ApiVersionsRequest:
		response = kafkaVersions().Answer(0, new(metadata.Image))
	case *kmsg.DescribeClusterRequest:
		k.deposed = false
		response = &kmsg.DescribeClusterResponse{ClusterID: "test", Brokers: []kmsg.DescribeClusterResponseBroker{{Host: "java", Port: 9093}}}
	case *kmsg.DescribeQuorumRequest:
		response = &kmsg.DescribeQuorumResponse{Topics: []kmsg.DescribeQuorumResponseTopic{{
			Partitions: []kmsg.DescribeQuorumResponseTopicPartition{{ErrorCode: code, HighWatermark: k.highWatermark}},
		}}}
	case *kmsg.FetchRequest:
		fetched := kmsg.NewFetchResponseTopicPartition()
		fetched.ErrorCode = code
		fetched.HighWatermark = k.highWatermark
		fetched.CurrentLeader.LeaderEpoch = 1
		for _, batch := range k.batches[req.Topics[0].Partitions[0].FetchOffset:] {
			fetched.RecordBatches = append(fetched.RecordBatches, batch...)
		}
		fetched.RecordBatches = fetched.RecordBatches[:min(len(fetched.RecordBatches), len(k.batches[0])*5/2)]
		response = &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Partitions: []kmsg.FetchResponseTopicPartition{fetched}}}}
	}
	return response, protocol.Outcome{}, nil
}

func kafkaVersions() protocol.Versions {
	versions := protocol.ControllerVersions()
	delete(versions, protocol.SyncKey)
	return versions
}

func TestOnlyWhatKafkasControllerHasCommittedIsShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		leader := &kafkaLeader{highWatermark: -1}
		for offset := range metadata.Offset(6) {
			batch, err := metadata.Batch{BaseOffset: offset, Epoch: 1, Records: []metadata.Record{new(metadata.NoOpRecord)}}.AppendBinary(nil)
			if err != nil {
				t.Fatal(err)
			}
			leader.batches = append(leader.batches, batch)
		}
		link := client.New(client.Config{
			Addrs: []string{"java:9093"}, LocalAddr: "java:9093", ProbeTimeout: time.Second,
			Local: func(ctx context.Context, frame []byte) ([]byte, error) {
				return protocol.Handle(ctx, frame, kafkaVersions(), leader.answer)
			},
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()

		leader.deposed = true
		time.AfterFunc(time.Second, func() { leader.set(func() { leader.highWatermark = 4 }) })
		if committed, err := link.Committed(ctx); committed != 4 || err != nil {
			t.Fatalf("the committed offset is %d: %v", committed, err)
		}
		leader.set(func() { leader.deposed = true })
		if committed, err := link.Committed(ctx); committed != 4 || err != nil {
			t.Fatalf("after a failover the committed offset is %d: %v", committed, err)
		}

		feed := statemachine.NewFeed()
		var following sync.WaitGroup
		defer following.Wait()
		defer cancel()
		following.Go(func() {
			if err := client.Follow(ctx, feed, link, metadata.VoterKey{ID: -1}); ctx.Err() == nil {
				t.Error(err)
			}
		})
		for _, committed := range []int64{4, 5} {
			leader.set(func() { leader.deposed, leader.highWatermark = true, committed })
			time.Sleep(time.Second)
			if got := feed.Image().NextOffset(); int64(got) != committed {
				t.Errorf("the image ends at %d, and what is committed at %d", got, committed)
			}
		}
	})
}
