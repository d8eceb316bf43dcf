package transactions

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/isr"
)

const (
	// requestTimeout is request.timeout.ms.
	requestTimeout = 30 * time.Second
	// valueVersion is the first version of the state's record that has the fields of KIP-890.
	valueVersion = 1
	// noEpoch and noProducerID stand for none.
	noEpoch      = -1
	noProducerID = -1
)

// State is what the log says of one transactional id.
type State = kmsg.TxnMetadataValue

// Partition is a partition of the state topic that this broker leads, as its coordinator needs it.
type Partition interface {
	// Contents returns the log, with the current high watermark.
	Contents() partition.Contents
	// Replicate writes records, and releases the lock until every in-sync replica has them.
	// It fails with kerr.NotEnoughReplicas if it has written nothing.
	Replicate(ctx context.Context, records []partition.Record) error
	// Await releases the lock until something changes in the broker, or ctx ends.
	Await(ctx context.Context)
	Announce()
	// Notef adds a line about this broker to the timeline.
	Notef(format string, args ...any)
	// Reached tells the audit of a state that is replicated.
	Reached(id string, state State, at isr.LogOffset)
}

// Coordinator holds the transactional ids of one partition of the state topic, for one leader epoch.
type Coordinator struct {
	broker    Broker
	partition Partition
	// role's context ends with the leader epoch, or with the broker.
	role         broker.Role
	transactions map[string]*transaction
	// The log has been read below applied. inherited is where it ended when this coordinator took over.
	applied, inherited isr.LogOffset
	loaded             bool
}

// transaction is one transactional id. Its state changes only when a replicated record is read from the log.
type transaction struct {
	*Coordinator
	now State
	id  string
	// at is the offset of the record that holds the state.
	at isr.LogOffset
	// changing is set from when a change begins until its record is replicated. Other changes are refused meanwhile.
	changing bool
	// lastEpoch is the epoch before the last bump, if its owner may still ask for that bump again.
	// As in Kafka it is not in the log, so a new coordinator does not know it.
	lastEpoch int16
	// abandoned is set if a partition has refused a marker for good.
	abandoned bool
	// crashWhenPrepared is a test's fault.
	crashWhenPrepared bool
}

// NewCoordinator starts a coordinator, which runs until the role's context ends.
func NewCoordinator(b Broker, p Partition, role broker.Role) *Coordinator {
	c := &Coordinator{broker: b, partition: p, role: role, transactions: map[string]*transaction{}, inherited: p.Contents().End}
	b.Go(c.run)
	return c
}

func (c *Coordinator) run() {
	for c.leading() {
		untilCheck, cancel := context.WithTimeout(c.role.Context, c.broker.Time(TimeoutCheckConfig, 10*time.Second))
		for untilCheck.Err() == nil {
			_ = c.catchUp() // It fails only while loading, and the next change tries again.
			c.partition.Await(untilCheck)
		}
		cancel()
		for _, t := range c.sorted() {
			c.broker.Go(t.abortIfTimedOut)
		}
	}
}

func (c *Coordinator) leading() bool { return c.role.Context.Err() == nil }

func (c *Coordinator) transaction(id string) *transaction {
	if c.transactions[id] == nil {
		c.transactions[id] = &transaction{Coordinator: c, id: id, now: kmsg.NewTxnMetadataValue(), lastEpoch: noEpoch}
		c.transactions[id].now.ProducerID = noProducerID
	}
	return c.transactions[id]
}

// sorted returns the ids that have a producer, in order.
func (c *Coordinator) sorted() (all []*transaction) {
	for _, id := range slices.Sorted(maps.Keys(c.transactions)) {
		if t := c.transactions[id]; t.exists() {
			all = append(all, t)
		}
	}
	return all
}

// catchUp applies the records that have been replicated since the last call. It fails until those of the
// coordinators before this one are among them, since nothing may be done about a record that could still be lost.
func (c *Coordinator) catchUp() error {
	if !c.leading() {
		return kerr.NotCoordinator
	}
	log := c.partition.Contents()
	if log.HighWatermark < c.inherited {
		return kerr.CoordinatorLoadInProgress
	}
	var changed []*transaction
	for _, batch := range log.Between(c.applied, log.HighWatermark) {
		for _, record := range batch.Records() {
			changed = append(changed, c.apply(record))
		}
		c.applied = batch.End()
	}
	inherits := !c.loaded
	if inherits {
		c.loaded = true
		changed = c.sorted()
	}
	for _, t := range changed {
		switch {
		case !t.prepared():
		case t.crashWhenPrepared:
			c.partition.Notef("has prepared to %s the transaction of %q, and dies", t.outcome(), t.id)
			c.broker.Crash()
			return kerr.NotCoordinator
		case inherits:
			c.partition.Notef("finds the transaction of %q prepared to %s, and sends its markers", t.id, t.outcome())
			fallthrough
		default:
			c.broker.Go(t.complete)
		}
	}
	return nil
}

func (c *Coordinator) apply(record partition.Record) *transaction {
	// Only coordinators write this topic, so its records can be read.
	var key kmsg.TxnMetadataKey
	_ = key.ReadFrom(record.Key)
	t := c.transaction(key.TransactionalID)
	t.now = State{}
	_ = t.now.ReadFrom(record.Value)
	t.at = record.Offset
	t.changing = false
	c.partition.Reached(t.id, t.now, t.at)
	return t
}

// store writes the next state, and waits until it is in force. After an error it may still come into force.
func (t *transaction) store(ctx context.Context, next State) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	next.Version = valueVersion
	next.LastUpdateTimestamp = time.Now().UnixMilli()
	key := kmsg.TxnMetadataKey{TransactionalID: t.id}
	t.changing = true
	err := t.partition.Replicate(ctx, []partition.Record{{Key: key.AppendTo(nil), Value: next.AppendTo(nil)}})
	switch {
	case err == nil:
		return t.catchUp()
	case errors.Is(err, kerr.NotEnoughReplicas):
		t.changing = false
	case errors.Is(err, kerr.NotLeaderForPartition):
		return kerr.NotCoordinator
	}
	return kerr.CoordinatorNotAvailable
}

// newProducerID keeps other changes out while it waits for the controller.
func (t *transaction) newProducerID(ctx context.Context) (int64, error) {
	t.changing = true
	defer func() { t.changing = false }()
	return t.broker.NewProducerID(ctx)
}

func (t *transaction) exists() bool { return t.now.ProducerID != noProducerID }

func (t *transaction) ongoing() bool { return t.now.State == kmsg.TransactionStateOngoing }

func (t *transaction) prepared() bool {
	return t.now.State == kmsg.TransactionStatePrepareCommit || t.now.State == kmsg.TransactionStatePrepareAbort
}

func (t *transaction) commits() bool {
	return t.now.State == kmsg.TransactionStatePrepareCommit || t.now.State == kmsg.TransactionStateCompleteCommit
}

func (t *transaction) outcome() string {
	if t.commits() {
		return "commit"
	}
	return "abort"
}

// exhausted reports whether the producer needs a new id. The very last epoch is kept for fencing it.
func (t *transaction) exhausted() bool { return t.now.ProducerEpoch >= math.MaxInt16-1 }
