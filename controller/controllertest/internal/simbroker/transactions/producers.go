package transactions

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
)

// InitProducerID gives a producer its id and epoch. With a transactional id, that fences the producer before it.
func (s *Server) InitProducerID(ctx context.Context, req *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	given, err := s.initProducer(ctx, req)
	if err != nil {
		given = partition.Producer{ID: noProducerID, Epoch: noEpoch}
	}
	resp := kmsg.NewPtrInitProducerIDResponse()
	resp.ErrorCode = errorCode(err, req.Version >= 4)
	resp.ProducerID = given.ID
	resp.ProducerEpoch = given.Epoch
	return resp
}

func (s *Server) initProducer(ctx context.Context, req *kmsg.InitProducerIDRequest) (given partition.Producer, err error) {
	// A producer that recovers from an error says who it was (KIP-360). A new one does not.
	was := partition.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	timeout := time.Duration(req.TransactionTimeoutMillis) * time.Millisecond
	switch {
	case req.TransactionalID == nil:
		given.ID, err = s.broker.NewProducerID(ctx)
		return given, err
	case *req.TransactionalID != "" && (timeout <= 0 || timeout > s.broker.Time(MaxTimeoutConfig, 15*time.Minute)):
		return given, kerr.InvalidTransactionTimeout
	}
	c, err := s.coordinatorOf(*req.TransactionalID)
	if err != nil {
		return given, err
	}
	t := c.transaction(*req.TransactionalID)
	switch {
	case t.changing:
		return given, kerr.ConcurrentTransactions
	case t.exists() && was.ID != noProducerID && was.ID != t.now.ProducerID && !t.ranOutOfEpochs(was):
		return given, kerr.ProducerFenced
	case t.prepared():
		return given, kerr.ConcurrentTransactions
	case t.ongoing():
		// The producer asks again, and gets its epoch once the abort is complete.
		t.partition.Notef("aborts the transaction of %q: its producer has started again", t.id)
		return given, cmp.Or[error](t.fence(ctx), kerr.ConcurrentTransactions)
	}
	return t.nextEpoch(ctx, was, req.TransactionTimeoutMillis)
}

// ranOutOfEpochs reports whether p is the last epoch of the producer id that came before the present one.
func (t *transaction) ranOutOfEpochs(p partition.Producer) bool {
	return p.ID == t.now.PreviousProducerID && p.Epoch >= math.MaxInt16-1
}

func (t *transaction) nextEpoch(ctx context.Context, was partition.Producer, timeoutMillis int32) (_ partition.Producer, err error) {
	next := t.now
	next.State = kmsg.TransactionStateEmpty
	next.TimeoutMillis = timeoutMillis
	next.StartTimestamp = -1
	owner := was.Epoch == noEpoch || was.Epoch == t.now.ProducerEpoch
	switch {
	case t.exists() && !owner && was.Epoch != t.lastEpoch:
		return was, kerr.ProducerFenced
	case !t.exists() || t.exhausted():
		next.PreviousProducerID = t.now.ProducerID
		next.ProducerEpoch = 0
		if next.ProducerID, err = t.newProducerID(ctx); err != nil {
			return was, err
		}
	case owner:
		next.ProducerEpoch++
	default:
		// The producer has missed the answer to its last bump, and gets the same epoch again.
	}
	t.lastEpoch = was.Epoch
	return partition.Producer{ID: next.ProducerID, Epoch: next.ProducerEpoch}, t.store(ctx, next)
}

// fence aborts the open transaction under a higher epoch. The markers carry that epoch to the partitions, which
// refuse the producer from then on.
func (t *transaction) fence(ctx context.Context) error {
	next := t.now
	next.State = kmsg.TransactionStatePrepareAbort
	next.ProducerEpoch++
	next.ClientTransactionVersion = int16(t.broker.Image().Feature("transaction.version"))
	t.lastEpoch = noEpoch
	if next.ClientTransactionVersion >= bumpingVersion {
		t.lastEpoch = t.now.ProducerEpoch
	}
	return t.store(ctx, next)
}

func (t *transaction) abortIfTimedOut() {
	overdue := time.Now().UnixMilli() > t.now.StartTimestamp+int64(t.now.TimeoutMillis)
	if t.leading() && t.ongoing() && !t.changing && overdue {
		t.partition.Notef("aborts the transaction of %q: it has timed out", t.id)
		_ = t.fence(t.role.Context) // The next check tries again.
	}
}
