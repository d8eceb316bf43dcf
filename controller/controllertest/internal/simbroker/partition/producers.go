package partition

import (
	"maps"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// rememberedBatches is how many of a producer's last batches a retry is compared with. Kafka keeps five too.
const rememberedBatches = 5

// Producer is one incarnation of an idempotent or transactional producer. A higher epoch fences the lower ones.
type Producer struct {
	ID    int64
	Epoch int16
}

// Producer returns who wrote the batch. The id is negative unless the producer is idempotent.
func (b *Batch) Producer() Producer { return Producer{b.header.ProducerID, b.header.ProducerEpoch} }

// FirstSequence returns the producer's number for the first record. It is negative in a batch that a broker wrote.
func (b *Batch) FirstSequence() int32 { return b.header.FirstSequence }

func (b *Batch) lastSequence() int32 {
	return int32((int64(b.header.FirstSequence) + int64(b.header.LastOffsetDelta)) % (math.MaxInt32 + 1))
}

// producerState is what a log knows of one producer id.
type producerState struct {
	// last is its last batch of any kind, and marker its last marker, if it has one.
	last, marker *Batch
	// recent holds the last batches that it has sent in its present epoch.
	recent []*Batch
}

func (l *Log) noteProducer(b *Batch) {
	producer := b.Producer()
	if producer.ID < 0 {
		return
	}
	if l.producers == nil {
		l.producers = map[int64]producerState{}
	}
	state := l.producers[producer.ID]
	if state.last != nil && state.last.Producer() != producer {
		state.recent = nil
	}
	state.last = b
	if b.IsMarker() {
		state.marker = b
	} else if b.FirstSequence() >= 0 {
		state.recent = append(state.recent[max(len(state.recent)+1-rememberedBatches, 0):], b)
	}
	l.producers[producer.ID] = state
	l.transactions.note(b)
	// With KIP-890, the marker of one transaction has the epoch in which the producer may be trying the next.
	tried := l.attempts[producer.ID]
	forNext := b.IsMarker() && tried.bumps && tried.epoch == producer.Epoch
	if b.Transactional() && !forNext {
		delete(l.attempts, producer.ID)
	}
}

// attempt is the earliest batch with which a producer has tried to open a transaction.
type attempt struct {
	epoch    int16
	sequence int32
	// bumps is whether the producer gets a new epoch for each transaction, and so begins each at sequence 0.
	bumps bool
}

// NoteAttempt is called before the coordinator is asked about a batch. If the batch is then refused, one that was
// sent after it must not overtake it. NoteAttempt fails if the producer has been fenced.
func (l *Log) NoteAttempt(b *Batch, bumps bool) error {
	producer := b.Producer()
	if err := l.checkEpoch(producer); err != nil || l.InTransaction(producer) {
		return err
	}
	tried, again := l.attempts[producer.ID]
	switch {
	case !again:
		tried = attempt{producer.Epoch, b.FirstSequence(), bumps}
	case producer.Epoch > tried.epoch:
		tried.epoch = producer.Epoch
		tried.sequence = b.FirstSequence()
	case producer.Epoch == tried.epoch:
		tried.sequence = min(tried.sequence, b.FirstSequence())
	}
	if l.attempts == nil {
		l.attempts = map[int64]attempt{}
	}
	l.attempts[producer.ID] = tried
	return nil
}

func (l *Log) checkEpoch(p Producer) error {
	if last := l.producers[p.ID].last; last != nil && p.Epoch < last.Producer().Epoch {
		return protocol.Errorf(kerr.InvalidProducerEpoch, "producer %d is at epoch %d", p.ID, last.Producer().Epoch)
	}
	return nil
}

// CheckSequence checks a batch of an idempotent producer (KIP-98). If it is a retry, the result is the batch in
// the log that it repeats. A batch from an older producer epoch, or one that leaves a gap, is refused.
func (l *Log) CheckSequence(next *Batch) (repeated *Batch, _ error) {
	h := &next.header
	// Markers and a group's offsets come from a coordinator, which does not number them.
	if err := l.checkEpoch(next.Producer()); err != nil || h.FirstSequence < 0 {
		return nil, err
	}
	state, known := l.producers[h.ProducerID]
	var recent []*Batch
	if known && state.last.Producer() == next.Producer() {
		recent = state.recent
	}
	for _, b := range recent {
		if b.FirstSequence() == h.FirstSequence && b.lastSequence() == next.lastSequence() {
			return b, nil
		}
	}
	var expected int32
	switch tried, waiting := l.attempts[h.ProducerID]; {
	case waiting && h.FirstSequence > tried.sequence:
		expected = tried.sequence
	case !known && !tried.bumps:
		// Retention may have deleted the producer's records, so any sequence is accepted.
		expected = h.FirstSequence
	case len(recent) > 0 && recent[len(recent)-1].lastSequence() < math.MaxInt32:
		expected = recent[len(recent)-1].lastSequence() + 1
	}
	if h.FirstSequence != expected {
		return nil, protocol.Errorf(kerr.OutOfOrderSequenceNumber, "producer %d sent sequence %d, and %d is next",
			h.ProducerID, h.FirstSequence, expected)
	}
	if _, open := l.transactions.open[h.ProducerID]; open && !next.Transactional() {
		return nil, protocol.Errorf(kerr.InvalidTxnState, "producer %d has a transaction open: end it first", h.ProducerID)
	}
	return nil, nil
}

// DescribeProducers lists the producers that the log knows, in order of id.
func (l *Log) DescribeProducers() (all []kmsg.DescribeProducersResponseTopicPartitionActiveProducer) {
	for _, id := range slices.Sorted(maps.Keys(l.producers)) {
		state := l.producers[id]
		described := kmsg.DescribeProducersResponseTopicPartitionActiveProducer{
			ProducerID:            id,
			ProducerEpoch:         int32(state.last.Producer().Epoch),
			LastSequence:          -1,
			LastTimestamp:         state.last.MaxTimestamp(),
			CoordinatorEpoch:      -1,
			CurrentTxnStartOffset: -1,
		}
		if len(state.recent) > 0 {
			described.LastSequence = state.recent[len(state.recent)-1].lastSequence()
		}
		if state.marker != nil {
			described.CoordinatorEpoch = int32(state.marker.Marker().CoordinatorEpoch)
		}
		if first, open := l.transactions.open[id]; open {
			described.CurrentTxnStartOffset = int64(first)
		}
		all = append(all, described)
	}
	return all
}
