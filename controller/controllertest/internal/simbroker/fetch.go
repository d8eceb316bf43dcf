package simbroker

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// IsReplication tells a follower's fetch from a client's request.
func IsReplication(request kmsg.Request) bool {
	fetch, ok := request.(*kmsg.FetchRequest)
	return ok && fetch.Version == replicationVersion && fetch.ReplicaState.ID >= 0
}

// fetch waits until it has MinBytes to return, or MaxWaitMillis have passed. It creates no fetch sessions, so a
// client sends the whole request each time.
func (b *Broker) fetch(ctx context.Context, req *kmsg.FetchRequest) *kmsg.FetchResponse {
	// Epoch 0 asks for a session and -1 for none. Any other continues one.
	if req.SessionEpoch != 0 && req.SessionEpoch != -1 {
		return &kmsg.FetchResponse{ErrorCode: kerr.FetchSessionIDNotFound.Code}
	}
	ctx, cancel := context.WithTimeout(ctx, time.Duration(req.MaxWaitMillis)*time.Millisecond)
	defer cancel()
	for first := true; ; first = false {
		resp, size, urgent := b.readAll(req, first)
		if urgent || size >= int(req.MinBytes) || ctx.Err() != nil {
			return resp
		}
		b.await(ctx)
	}
}

// readAll reads every partition of a request once. urgent means that the response must be sent however small it
// is.
func (b *Broker) readAll(req *kmsg.FetchRequest, first bool) (resp *kmsg.FetchResponse, size int, urgent bool) {
	resp = kmsg.NewPtrFetchResponse()
	image := b.agent.Image()
	for _, asked := range req.Topics {
		topic, known := image.Topic(asked.Topic)
		if req.Version >= 13 {
			topic, known = image.TopicByID(asked.TopicID)
		}
		topicResult := kmsg.FetchResponseTopic{Topic: asked.Topic, TopicID: asked.TopicID}
		for _, p := range asked.Partitions {
			result := kmsg.NewFetchResponseTopicPartition()
			result.Partition = p.Partition
			result.HighWatermark = -1
			result.RecordBatches = []byte{}
			r, err := b.led(topic, p.Partition, p.CurrentLeaderEpoch)
			switch {
			case !known && req.Version >= 13:
				err = kerr.UnknownTopicID
			case err == nil:
				err = b.checkFetch(r, req, &p, first, &result)
			}
			result.ErrorCode = protocol.ErrorCode(err)
			if err != nil || result.DivergingEpoch.EndOffset >= 0 {
				urgent = true
			} else {
				limit := r.HighWatermark
				if IsReplication(req) {
					limit = r.End
					// A follower must hear at once that the leader has deleted records which it still has.
					urgent = urgent || isr.LogOffset(p.LogStartOffset) < min(r.Start, isr.LogOffset(p.FetchOffset))
				}
				maxBytes := min(int(p.PartitionMaxBytes), int(req.MaxBytes)-size)
				if req.IsolationLevel == readCommitted && !IsReplication(req) {
					b.readStable(r, isr.LogOffset(p.FetchOffset), maxBytes, size == 0, &result)
				} else {
					result.RecordBatches = r.Read(isr.LogOffset(p.FetchOffset), limit, maxBytes, size == 0)
				}
				size += len(result.RecordBatches)
			}
			topicResult.Partitions = append(topicResult.Partitions, result)
		}
		resp.Topics = append(resp.Topics, topicResult)
	}
	return resp, size, urgent
}

// announceWatermarks wakes consumers' fetches, whether a follower's progress or a smaller ISR has moved the watermark.
func (b *Broker) announceWatermarks(r *replica, announced isr.LogOffset) {
	for {
		reached, err := r.leader.AwaitHighWatermark(r.role.Context, announced)
		if err != nil {
			return
		}
		announced = reached
		b.mu.Lock()
		b.announce()
		b.mu.Unlock()
	}
}

// checkFetch checks that the sender's log agrees with the leader's. It notes a follower's progress only the first
// time, when the request arrives, and not again while the request waits.
func (b *Broker) checkFetch(
	r *replica, req *kmsg.FetchRequest, p *kmsg.FetchRequestTopicPartition, first bool, result *kmsg.FetchResponseTopicPartition,
) error {
	offset := isr.LogOffset(p.FetchOffset)
	result.LogStartOffset = int64(r.Start)
	diverged, err := r.Epochs.Check(metadata.LeaderEpoch(p.LastFetchedEpoch), offset, r.Start, r.End)
	if err != nil {
		return err
	}
	if diverged.Set {
		result.DivergingEpoch.Epoch = int32(diverged.Value.Epoch)
		result.DivergingEpoch.EndOffset = int64(diverged.Value.End)
	} else if IsReplication(req) && first {
		err = r.leader.Fetched(isr.Fetch{
			Replica: req.ReplicaState.ID, BrokerEpoch: metadata.BrokerEpoch(req.ReplicaState.Epoch),
			LeaderEpoch: metadata.LeaderEpoch(p.CurrentLeaderEpoch), Offset: offset,
		})
		if err == nil {
			r.fetched[req.ReplicaState.ID] = offset
		}
		if start := isr.LogOffset(p.LogStartOffset); err == nil && start > r.starts[req.ReplicaState.ID] {
			r.starts[req.ReplicaState.ID] = start
			b.announce()
		}
		r.refresh()
	}
	result.HighWatermark = int64(r.HighWatermark)
	result.LastStableOffset = int64(r.LastStable())
	return err
}
