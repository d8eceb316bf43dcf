package simbroker

// Before a leader takes the first write of a transaction, it asks the coordinator whether the partition is enrolled
// in that transaction (KIP-890). Otherwise a late write would open a transaction that no marker ever ends.

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/transactions"
	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// Kafka's add.partitions.to.txn.retry.backoff.ms and add.partitions.to.txn.retry.backoff.max.ms.
const (
	enrolBackoff  = 20 * time.Millisecond
	enrolPatience = 100 * time.Millisecond
)

// IsEnrolment tells a leader's question to a transaction's coordinator from a client's request.
func IsEnrolment(request kmsg.Request) bool {
	return request.Key() == kmsg.AddPartitionsToTxn.Int16() && request.GetVersion() >= transactions.BrokersVersion
}

// enrolment is the question about one producer's transaction, for some of the replicas that this broker leads.
type enrolment struct {
	id       string
	producer partition.Producer
	// adds is whether the producer leaves it to the broker to add partitions.
	adds bool
	// knowsAbortable is whether the producer knows the error TRANSACTION_ABORTABLE.
	knowsAbortable bool
}

// enrol returns for each replica why the producer may not write to it, or nil. It may release the lock, and its
// answer holds only until the lock is next released.
func (b *Broker) enrol(ctx context.Context, e enrolment, replicas []*replica) map[*replica]error {
	verdicts := map[*replica]error{}
	markers := map[*replica]*partition.Batch{}
	var unknown []*replica
	for _, r := range replicas {
		markers[r] = r.LastMarker(e.producer.ID)
		if !r.InTransaction(e.producer) {
			unknown = append(unknown, r)
		}
	}
	// The markers of the producer's last transaction are often still on their way.
	for began := time.Now(); len(unknown) > 0; transactions.Pause(ctx, b.await, enrolBackoff) {
		for _, r := range unknown {
			markers[r] = r.LastMarker(e.producer.ID)
		}
		verdicts = b.askCoordinator(ctx, e, unknown)
		busy := errors.Is(verdicts[unknown[0]], kerr.ConcurrentTransactions)
		if !e.adds || !busy || time.Since(began) >= enrolPatience || ctx.Err() != nil {
			break
		}
	}
	for _, r := range replicas {
		marker := r.LastMarker(e.producer.ID)
		switch {
		case verdicts[r] != nil:
		case !b.inRole(r):
			verdicts[r] = kerr.NotLeaderForPartition
		case marker != nil && marker.Producer().Epoch > e.producer.Epoch:
			verdicts[r] = kerr.InvalidProducerEpoch
		case marker != markers[r] && !e.adds:
			// An older producer keeps its epoch, so only the marker itself shows that the answer is out of date.
			verdicts[r] = protocol.Errorf(kerr.InvalidTxnState, "the transaction has ended")
		default:
			verdicts[r] = nil
		}
	}
	return verdicts
}

func (b *Broker) askCoordinator(ctx context.Context, e enrolment, replicas []*replica) map[*replica]error {
	asked := kmsg.AddPartitionsToTxnRequestTransaction{
		TransactionalID: e.id,
		ProducerID:      e.producer.ID,
		ProducerEpoch:   e.producer.Epoch,
		VerifyOnly:      !e.adds,
	}
	for _, r := range replicas {
		asked.Topics = append(asked.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic{
			Topic:      r.role.Partition.Topic,
			Partitions: []int32{int32(r.role.Partition.ID)},
		})
	}
	var answers []kmsg.AddPartitionsToTxnResponseTransaction
	if p, exists := transactions.PartitionOf(b.agent.Image(), e.id); exists {
		req := &kmsg.AddPartitionsToTxnRequest{Version: transactions.BrokersVersion}
		req.Transactions = append(req.Transactions, asked)
		if resp, err := b.send(ctx, p.Leader, req); err == nil {
			answers = resp.(*kmsg.AddPartitionsToTxnResponse).Transactions
		}
	}
	verdicts := map[*replica]error{}
	for i, r := range replicas {
		err := error(kerr.CoordinatorNotAvailable)
		if len(answers) > 0 {
			err = kerr.ErrorForCode(answers[0].Topics[i].Partitions[0].ErrorCode)
		}
		switch {
		case errors.Is(err, kerr.ProducerFenced):
			err = kerr.InvalidProducerEpoch
		case errors.Is(err, kerr.TransactionAbortable) && !e.knowsAbortable:
			err = protocol.Errorf(kerr.InvalidTxnState, "the partition was not added to the transaction")
		}
		verdicts[r] = err
	}
	return verdicts
}

// enrolProduced enrols the partitions that are offered a transactional batch, and refuses the offers that fail.
func (b *Broker) enrolProduced(ctx context.Context, req *kmsg.ProduceRequest, offers []*offer) {
	e := enrolment{adds: req.Version >= 12, knowsAbortable: req.Version >= 11}
	asking := map[*offer]*replica{}
	var replicas []*replica
	producers := map[partition.Producer]bool{}
	for _, o := range offers {
		if o.err != nil || !o.batch.AsksForTransaction() {
			continue
		}
		e.id = *req.TransactionID
		e.producer = o.batch.Producer()
		producers[e.producer] = true
		if asking[o], o.err = b.ledByName(o.topic, o.partition, -1); o.err == nil {
			o.err = asking[o].NoteAttempt(o.batch, e.adds)
		}
		if o.err == nil {
			replicas = append(replicas, asking[o])
		}
	}
	if len(producers) > 1 {
		for _, o := range offers {
			o.err = protocol.Errorf(kerr.InvalidProducerIDMapping, "the request has batches of several producers")
		}
		return
	}
	verdicts := b.enrol(ctx, e, replicas)
	for o, r := range asking {
		switch code := protocol.ErrorCode(verdicts[r]); {
		case o.err != nil:
		case code == kerr.ConcurrentTransactions.Code && !e.adds, code == kerr.CoordinatorNotAvailable.Code,
			code == kerr.CoordinatorLoadInProgress.Code, code == kerr.NotCoordinator.Code:
			// Kafka answers so because every producer retries after this error.
			o.err = protocol.Errorf(kerr.NotEnoughReplicas, "the transaction's coordinator cannot be asked: %v", verdicts[r])
		default:
			o.err = verdicts[r]
		}
	}
}

func (p ledPartition) Enrol(ctx context.Context, req *kmsg.TxnOffsetCommitRequest) error {
	e := enrolment{
		id:             req.TransactionalID,
		producer:       partition.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch},
		adds:           req.Version >= 5,
		knowsAbortable: req.Version >= 4,
	}
	err := p.broker.enrol(ctx, e, []*replica{p.replica})[p.replica]
	switch {
	case errors.Is(err, kerr.NotLeaderForPartition):
		return kerr.NotCoordinator
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		// The transaction's coordinator has yet to hear of the offsets topic.
		return kerr.CoordinatorNotAvailable
	}
	return err
}
