// Package partition is one replica's log in a simulated broker: the record batches, the state of idempotent
// producers and of their transactions, retention, compaction, and lookups by time. It knows nothing of leaders,
// locks or the network.
package partition

import (
	"slices"
	"sort"

	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// Key identifies a partition, even across re-creating its topic.
type Key struct {
	Topic metadata.TopicID
	ID    metadata.PartitionID
}

// KeyOf returns a partition's key.
func KeyOf(p metadata.Partition) Key { return Key{p.TopicID, p.ID} }

// Contents is a log at one moment.
type Contents struct {
	Start, HighWatermark, End isr.LogOffset
	Batches                   []*Batch
	LastStable                isr.LogOffset
	compacted                 isr.LogOffset
}

// Holds reports whether the log has a batch or what compaction has left of it, or has removed it on purpose.
func (c Contents) Holds(b *Batch) bool {
	i := indexOf(c.Batches, b.Base())
	if b.End() <= c.Start || i == len(c.Batches) || c.Batches[i].Base() >= b.End() {
		return b.End() <= max(c.Start, c.compacted)
	}
	held := c.Batches[i]
	return held.Equal(b) || ((held.cleaned() || b.cleaned()) && held.Base() == b.Base() && held.Epoch() == b.Epoch())
}

// Log is one replica's copy of a partition. The zero value is empty. It is not safe for concurrent use.
type Log struct {
	// Consumers may read from Start up to HighWatermark. End is the offset that the next record gets.
	// The broker sets HighWatermark, and only the methods change the other two.
	Start, HighWatermark, End isr.LogOffset
	// Epochs records where each leader epoch begins.
	Epochs isr.Epochs

	// flushed is the offset below which records survive a power cut.
	flushed isr.LogOffset
	// compacted is the offset below which compaction, here or on a leader, may have left gaps.
	compacted isr.LogOffset
	batches   []*Batch
	// producers holds the last batches of each idempotent producer.
	// Followers keep it too, so that a new leader recognizes a retry.
	producers    map[int64]producerState
	transactions transactionIndex
	// attempts holds, on a leader, the producers that have tried to open a transaction and have yet to succeed.
	attempts map[int64]attempt
}

// Contents returns the log as it is now. Later changes do not affect the result.
func (l *Log) Contents() Contents {
	return Contents{l.Start, l.HighWatermark, l.End, slices.Clip(l.batches), l.LastStable(), l.compacted}
}

// indexOf returns the position of the batch that holds an offset, or of the next.
func indexOf(batches []*Batch, offset isr.LogOffset) int {
	return sort.Search(len(batches), func(i int) bool { return batches[i].End() > offset })
}

// Append adds a batch that already has its offsets and its leader epoch.
func (l *Log) Append(b *Batch) {
	l.Epochs.Begin(b.Epoch(), b.Base())
	if b.Base() > l.End {
		l.compacted = b.Base()
	}
	l.batches = append(l.batches, b)
	l.End = b.End()
	l.noteProducer(b)
}

// TruncateTo removes the records from an offset on. If the offset lies inside a batch, that whole batch goes.
func (l *Log) TruncateTo(offset isr.LogOffset) {
	if offset >= l.End {
		l.Epochs.TruncateTo(offset)
		return
	}
	kept := indexOf(l.batches, offset)
	if kept < len(l.batches) {
		offset = min(offset, l.batches[kept].Base())
	}
	// The batches are copied because an earlier Contents may share the array.
	l.batches = slices.Clone(l.batches[:kept])
	l.End = offset
	l.Start = min(l.Start, offset)
	l.HighWatermark = min(l.HighWatermark, offset)
	l.flushed = min(l.flushed, offset)
	l.compacted = min(l.compacted, offset)
	l.Epochs.TruncateTo(offset)
	clear(l.producers)
	l.transactions = transactionIndex{}
	for _, b := range l.batches {
		l.noteProducer(b)
	}
}

// RestartAt empties the log and makes it begin at an offset. A follower needs this when the leader has deleted the
// records that it would fetch next.
func (l *Log) RestartAt(offset isr.LogOffset) {
	*l = Log{Start: offset, HighWatermark: offset, End: offset, flushed: offset}
}

// DeleteBefore deletes the records below an offset, but never one at or above the high watermark.
func (l *Log) DeleteBefore(offset isr.LogOffset) {
	l.Start = max(l.Start, min(offset, l.HighWatermark))
	l.batches = l.batches[indexOf(l.batches, l.Start):]
	l.transactions.ended = l.transactions.endedFrom(l.Start)
}

// Read returns whole batches, from the one that holds an offset up to a limit. With atLeastOne, the first batch
// may exceed maxBytes.
func (l *Log) Read(from, limit isr.LogOffset, maxBytes int, atLeastOne bool) []byte {
	out := []byte{}
	for _, b := range l.batches[indexOf(l.batches, from):] {
		fits := len(out)+len(b.bytes) <= maxBytes || (atLeastOne && len(out) == 0)
		if b.End() > limit || !fits {
			break
		}
		out = append(out, b.bytes...)
	}
	return out
}

// Size returns how many bytes the batches take.
func (l *Log) Size() (size int64) {
	for _, b := range l.batches {
		size += int64(len(b.bytes))
	}
	return size
}

// Flush makes every record survive a power cut.
func (l *Log) Flush() { l.flushed = l.End }

// Unflushed returns how many records a power cut would lose.
func (l *Log) Unflushed() int64 { return int64(l.End - l.flushed) }

// LoseUnflushed removes what a power cut would lose.
func (l *Log) LoseUnflushed() { l.TruncateTo(max(l.flushed, l.Start)) }

// Between returns the batches from the one that holds the offset from, up to the last that lies wholly below end.
func (c Contents) Between(from, end isr.LogOffset) []*Batch {
	return c.Batches[indexOf(c.Batches, from):indexOf(c.Batches, max(from, end))]
}
