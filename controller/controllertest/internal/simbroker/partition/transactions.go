package partition

import (
	"encoding/binary"
	"math"
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// A marker's key is a version and one of these types, in two bytes each.
const (
	abortType  = 0
	commitType = 1
)

// Marker ends a producer's transaction in one partition.
type Marker struct {
	Producer Producer
	Commit   bool
	// CoordinatorEpoch is the leader epoch of the coordinator that sent it.
	CoordinatorEpoch metadata.LeaderEpoch
}

// Batch returns the marker as Kafka's control batch.
func (m Marker) Batch() *Batch {
	key := []byte{0, 0, 0, abortType}
	if m.Commit {
		key = []byte{0, 0, 0, commitType}
	}
	value := kmsg.EndTxnMarker{CoordinatorEpoch: int32(m.CoordinatorEpoch)}
	header := NewBatch(Record{Key: key, Value: value.AppendTo(nil)}).InTransactionOf(m.Producer).header
	header.Attributes |= control
	return seal(header)
}

// InTransactionOf returns a copy of the batch that belongs to a producer's transaction.
func (b *Batch) InTransactionOf(p Producer) *Batch {
	header := b.header
	header.Attributes |= transactional
	header.ProducerID = p.ID
	header.ProducerEpoch = p.Epoch
	return seal(header)
}

// IsMarker reports whether the batch ends a transaction.
func (b *Batch) IsMarker() bool { return b.header.Attributes&control != 0 }

// Marker decodes a batch for which IsMarker holds.
func (b *Batch) Marker() Marker {
	m := Marker{Producer: b.Producer()}
	for _, record := range b.Records() {
		var value kmsg.EndTxnMarker
		_ = value.ReadFrom(record.Value) // Only brokers write markers.
		m.Commit = binary.BigEndian.Uint16(record.Key[2:]) == commitType
		m.CoordinatorEpoch = metadata.LeaderEpoch(value.CoordinatorEpoch)
	}
	return m
}

// Transaction is the part of an ended transaction that lies in one log.
type Transaction struct {
	ProducerID int64
	// First is the offset of its first record, and Marker that of the marker which ended it.
	First, Marker isr.LogOffset
	Aborted       bool
}

// transactionIndex knows where the transactions of a log begin and end. It follows from the batches alone, so
// every replica has it, and it is built again after a truncation.
type transactionIndex struct {
	// open has the first offset of each producer id's open transaction.
	open map[int64]isr.LogOffset
	// ended is in the order of the markers.
	ended []Transaction
}

func (x *transactionIndex) note(b *Batch) {
	id := b.Producer().ID
	switch first, open := x.open[id]; {
	case b.IsMarker():
		if open {
			delete(x.open, id)
			x.ended = append(x.ended, Transaction{ProducerID: id, First: first, Marker: b.Base(), Aborted: !b.Marker().Commit})
		}
	case b.Transactional() && !open:
		if x.open == nil {
			x.open = map[int64]isr.LogOffset{}
		}
		x.open[id] = b.Base()
	}
}

// endedFrom returns the transactions whose markers are at or after an offset.
func (x *transactionIndex) endedFrom(offset isr.LogOffset) []Transaction {
	return x.ended[sort.Search(len(x.ended), func(i int) bool { return x.ended[i].Marker >= offset }):]
}

// LastStable returns the offset below which every transaction is decided. A read_committed consumer stops there.
func (l *Log) LastStable() isr.LogOffset {
	stable := l.HighWatermark
	for _, first := range l.transactions.open {
		stable = min(stable, first)
	}
	// A marker that is not replicated yet may still be truncated away.
	for _, t := range l.transactions.endedFrom(l.HighWatermark) {
		stable = min(stable, t.First)
	}
	return max(stable, l.Start)
}

// Aborted returns the aborted transactions that overlap the offsets from one up to another.
func (l *Log) Aborted(from, end isr.LogOffset) []Transaction {
	return slices.DeleteFunc(slices.Clone(l.transactions.endedFrom(from)), func(t Transaction) bool {
		return !t.Aborted || t.First >= end
	})
}

// InTransaction reports whether a producer has a transaction open in this log, in its present epoch.
func (l *Log) InTransaction(p Producer) bool {
	_, open := l.transactions.open[p.ID]
	return open && l.producers[p.ID].last.Producer() == p
}

// LastMarker returns a producer id's last marker, or nil.
func (l *Log) LastMarker(id int64) *Batch { return l.producers[id].marker }

// CheckMarker refuses a marker that comes too late. bumped is whether the coordinator raised the producer's epoch
// for it, as it does since KIP-890. An open transaction with the marker's own epoch is then a later one.
func (l *Log) CheckMarker(m Marker, bumped bool) error {
	if err := l.checkEpoch(m.Producer); err != nil {
		return err
	}
	if bumped && l.InTransaction(m.Producer) && m.Producer.Epoch < math.MaxInt16 {
		return protocol.Errorf(kerr.InvalidProducerEpoch, "producer %d has begun its next transaction", m.Producer.ID)
	}
	if last := l.LastMarker(m.Producer.ID); last != nil && m.CoordinatorEpoch < last.Marker().CoordinatorEpoch {
		return protocol.Errorf(kerr.TransactionCoordinatorFenced, "producer %d has a newer coordinator", m.Producer.ID)
	}
	return nil
}
