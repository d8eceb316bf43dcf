package simbroker

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/transactions"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// readCommitted is the isolation level of a consumer that sees only what is committed.
const readCommitted = 1

// transactionHost implements transactions.Broker.
type transactionHost struct{ *Broker }

func (h transactionHost) Image() *metadata.Image { return h.agent.Image() }
func (h transactionHost) Crash()                 { h.die(ErrStopped) }

func (h transactionHost) NewProducerID(ctx context.Context) (_ int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var id metadata.ProducerID
	h.unlocked(func() { id, err = h.agent.NewProducerID(ctx) })
	if err != nil {
		// There is no quorum. Kafka answers with this error, so that the client tries again.
		return 0, kerr.CoordinatorLoadInProgress
	}
	return int64(id), nil
}

func (h transactionHost) Send(ctx context.Context, to metadata.NodeID, req kmsg.Request) (kmsg.Response, error) {
	return h.send(ctx, to, req)
}

func (h transactionHost) Go(task func()) {
	if h.alive.Err() == nil {
		h.tasks.Go(func() {
			h.mu.Lock()
			defer h.mu.Unlock()
			task()
		})
	}
}

func (h transactionHost) Coordinator(p metadata.Partition) *transactions.Coordinator {
	r := h.replicas[partition.KeyOf(p)]
	if r == nil || !h.inRole(r) || h.failedDirs[r.dir] {
		return nil
	}
	return r.transactions
}

func (h transactionHost) Coordinators() (all []*transactions.Coordinator) {
	for _, r := range h.sortedReplicas() {
		if c := h.Coordinator(r.role.Partition); c != nil {
			all = append(all, c)
		}
	}
	return all
}

// coordinateTransactions starts the coordinator of a partition of the state topic. It stops at once if the broker
// dies, without waiting for the agent to end the role.
func (b *Broker) coordinateTransactions(r *replica) {
	role := r.role
	ctx, cancel := context.WithCancel(b.alive)
	context.AfterFunc(role.Context, cancel)
	role.Context = ctx
	r.transactions = transactions.NewCoordinator(transactionHost{b}, ledPartition{b.mu, b, r}, role)
}

func (p ledPartition) Reached(id string, state transactions.State, at isr.LogOffset) {
	p.broker.config.Witness.Reached(p.replica.role.Partition, id, state, at)
}

// Decisions returns the transactions that this broker has yet to complete, as the coordinator of a partition.
func (b *Broker) Decisions(p metadata.Partition) []transactions.Decision {
	b.mu.Lock()
	defer b.mu.Unlock()
	if c := (transactionHost{b}).Coordinator(p); c != nil {
		return c.Decisions()
	}
	return nil
}

// writeMarkers appends all the markers first, and then waits for each to be replicated.
func (b *Broker) writeMarkers(ctx context.Context, req *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
	resp := kmsg.NewPtrWriteTxnMarkersResponse()
	var writes []write
	var codes []*int16
	for _, asked := range req.Markers {
		result := kmsg.WriteTxnMarkersResponseMarker{ProducerID: asked.ProducerID}
		for _, topic := range asked.Topics {
			answers := make([]kmsg.WriteTxnMarkersResponseMarkerTopicPartition, len(topic.Partitions))
			for i, id := range topic.Partitions {
				answers[i].Partition = id
				writes = append(writes, b.appendMarker(asked, topic.Topic, id))
				codes = append(codes, &answers[i].ErrorCode)
			}
			result.Topics = append(result.Topics, kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: topic.Topic, Partitions: answers})
		}
		resp.Markers = append(resp.Markers, result)
	}
	ctx, cancel := context.WithTimeout(ctx, socketTimeout)
	defer cancel()
	for i, w := range writes {
		if w.err == nil {
			w.err = b.replicate(ctx, w)
		}
		*codes[i] = protocol.ErrorCode(w.err)
	}
	return resp
}

func (b *Broker) appendMarker(asked kmsg.WriteTxnMarkersRequestMarker, topic string, id int32) write {
	marker := partition.Marker{
		Producer:         partition.Producer{ID: asked.ProducerID, Epoch: asked.ProducerEpoch},
		Commit:           asked.Committed,
		CoordinatorEpoch: metadata.LeaderEpoch(asked.CoordinatorEpoch),
	}
	r, err := b.ledByName(topic, id, -1)
	if err == nil {
		err = r.CheckMarker(marker, transactions.Bumped(asked))
	}
	if err != nil {
		return write{err: err}
	}
	return b.append(r, marker.Batch(), true)
}

// readStable answers a read_committed fetch. The aborted records are sent too, with a list by which the consumer
// leaves them out.
func (b *Broker) readStable(r *replica, from isr.LogOffset, maxBytes int, atLeastOne bool, result *kmsg.FetchResponseTopicPartition) {
	result.RecordBatches = r.Read(from, r.LastStable(), maxBytes, atLeastOne)
	result.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
	sent := r.Contents().Between(from, r.End)
	count := 0
	for size := 0; size < len(result.RecordBatches); count++ {
		size += sent[count].Size()
	}
	if count == 0 {
		return
	}
	for _, t := range r.Aborted(from, sent[count-1].End()) {
		result.AbortedTransactions = append(result.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{
			ProducerID:  t.ProducerID,
			FirstOffset: int64(t.First),
		})
	}
	b.config.Witness.Served(r.role.Partition, sent[:count], result.AbortedTransactions)
}

func (b *Broker) describeProducers(_ context.Context, req *kmsg.DescribeProducersRequest) *kmsg.DescribeProducersResponse {
	resp := kmsg.NewPtrDescribeProducersResponse()
	for _, asked := range req.Topics {
		topic, _ := b.agent.Image().Topic(asked.Topic)
		topicResult := kmsg.DescribeProducersResponseTopic{Topic: asked.Topic}
		for _, id := range asked.Partitions {
			result := kmsg.DescribeProducersResponseTopicPartition{Partition: id}
			_, err := b.led(topic, id, -1)
			if protocol.CheckTopicName(asked.Topic) != nil {
				err = kerr.InvalidTopicException
			}
			// A follower answers too.
			if r := b.replicas[partition.Key{Topic: topic.ID(), ID: metadata.PartitionID(id)}]; r != nil && !b.failedDirs[r.dir] {
				result.ActiveProducers = r.DescribeProducers()
			} else {
				result.ErrorCode = protocol.ErrorCode(err)
			}
			topicResult.Partitions = append(topicResult.Partitions, result)
		}
		resp.Topics = append(resp.Topics, topicResult)
	}
	return resp
}
