package simbroker

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/server/describe"
	"github.com/gokraft/gokraft/metadata"
)

const acksAll = -1

type dieAfterAppendKey struct{}

// DieAfterAppend marks a Produce request: the broker appends its records, and crashes before any follower can fetch them.
func DieAfterAppend(ctx context.Context) context.Context {
	return context.WithValue(ctx, dieAfterAppendKey{}, true)
}

// write is the outcome of an append: the batch in the leader's log, or the reason why it was refused.
type write struct {
	to    *replica
	batch *partition.Batch
	err   error
	// repeated is set if the batch was in the log already.
	repeated bool
}

// produce appends the batches for all partitions first, and then waits for each to be replicated.
func (b *Broker) produce(ctx context.Context, request broker.Request) (kmsg.Response, error) {
	req := request.Body.(*kmsg.ProduceRequest)
	b.mu.Lock()
	defer b.mu.Unlock()
	offers := b.offersIn(req)
	b.enrolProduced(ctx, req, offers)
	var writes []write
	for _, o := range offers {
		writes = append(writes, b.checkAndAppend(req, o))
	}
	if ctx.Value(dieAfterAppendKey{}) != nil {
		b.die(ErrStopped)
		return nil, ErrStopped
	}

	ctx, cancel := context.WithTimeout(ctx, time.Duration(req.TimeoutMillis)*time.Millisecond)
	defer cancel()
	resp := kmsg.NewPtrProduceResponse()
	var failures error
	for _, topic := range req.Topics {
		topicResult := kmsg.ProduceResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			w := writes[0]
			result := kmsg.NewProduceResponseTopicPartition()
			writes = writes[1:]
			if w.err == nil && req.Acks == acksAll {
				w.err = b.replicate(ctx, w)
			}
			result.Partition = p.Partition
			result.BaseOffset = -1
			if w.err == nil {
				result.BaseOffset, result.LogStartOffset = int64(w.batch.Base()), int64(w.to.Start)
				// Kafka gives a repeated batch its own timestamp here, whatever the topic's message.timestamp.type.
				if w.batch.HasLogAppendTime() || w.repeated {
					result.LogAppendTime = w.batch.MaxTimestamp()
				}
			}
			result.ErrorCode, result.ErrorMessage = protocol.ErrorFields(w.err)
			topicResult.Partitions = append(topicResult.Partitions, result)
			failures = errors.Join(failures, w.err)
		}
		resp.Topics = append(resp.Topics, topicResult)
	}
	if req.Acks == 0 {
		// A producer with acks=0 reads no reply. Closing the connection is the only way to tell it of an error.
		return nil, failures
	}
	return resp, b.Err()
}

// offer is what a producer has sent for one partition. Its checks come in Kafka's order: the batch's framing, then
// its transaction, and last the leader's own.
type offer struct {
	topic     string
	partition int32
	batch     *partition.Batch
	err       error
}

func (b *Broker) offersIn(req *kmsg.ProduceRequest) (offers []*offer) {
	lacksID := false
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			o := &offer{topic: topic.Topic, partition: p.Partition}
			o.batch, o.err = partition.FromProducer(p.Records)
			switch _, exists := b.agent.Image().Partition(o.topic, metadata.PartitionID(o.partition)); {
			case req.Version < 3:
				o.err = kerr.UnsupportedVersion
			case !exists:
				o.err = kerr.UnknownTopicOrPartition
			case o.err == nil && o.batch.UsesZstd() && req.Version < 7:
				o.err = kerr.UnsupportedCompressionType
			}
			lacksID = lacksID || (req.TransactionID == nil && partition.BeginsWithTransaction(p.Records))
			offers = append(offers, o)
		}
	}
	if lacksID {
		for _, o := range offers {
			o.err = protocol.Errorf(kerr.TransactionalIDAuthorizationFailed, "the request has no transactional id")
		}
	}
	return offers
}

func (b *Broker) checkAndAppend(req *kmsg.ProduceRequest, o *offer) write {
	r, err := b.ledByName(o.topic, o.partition, -1)
	var batch *partition.Batch
	switch {
	case o.err != nil:
		err = o.err
	case req.Acks < acksAll || req.Acks > 1:
		err = kerr.InvalidRequiredAcks
	case describe.IsInternal(o.topic):
		err = protocol.Errorf(kerr.InvalidTopicException, "only brokers write to %s", o.topic)
	case err == nil:
		batch, err = o.batch.Validate(b.batchRules(o.topic), time.Now())
	}
	if err != nil {
		return write{err: err}
	}
	return b.append(r, batch, req.Acks == acksAll)
}

// append adds a batch to the leader's log. If the batch is a retry, it adds nothing and returns the earlier one.
func (b *Broker) append(r *replica, batch *partition.Batch, needsMinISR bool) write {
	if needsMinISR {
		if err := r.leader.Admit(); err != nil {
			return write{err: err}
		}
	}
	p := r.role.Partition
	repeated, err := r.CheckSequence(batch)
	if errors.Is(err, kerr.OutOfOrderSequenceNumber) {
		b.logger.Debug("a batch is out of sequence",
			"topic", p.Topic, "partition", p.ID, "leaderEpoch", p.LeaderEpoch, "timestamp", batch.MaxTimestamp(), "cause", err)
	}
	if repeated != nil || err != nil {
		return write{to: r, batch: repeated, err: err, repeated: true}
	}
	if b.topicConfig(p.Topic, "message.timestamp.type") == "LogAppendTime" {
		batch = batch.WithLogAppendTime(time.Now())
	}
	batch = batch.At(r.End, p.LeaderEpoch)
	r.Append(batch)
	b.flushIfDue(r)
	if batch.Transactional() {
		b.config.Witness.Appended(p, batch)
	}
	r.leader.Appended(r.End)
	b.announce()
	return write{to: r, batch: batch}
}

// replicate waits, without the lock, until every in-sync replica has a write.
func (b *Broker) replicate(ctx context.Context, w write) (err error) {
	b.unlocked(func() { err = w.to.leader.Await(ctx, w.batch.End()) })
	if err == nil {
		w.to.refresh()
		b.config.Witness.Acknowledged(w.to.role.Partition, w.batch, w.to.Start)
	}
	return err
}
