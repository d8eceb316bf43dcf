package raftlog

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gokraft/gokraft/raftlog/internal/disk"
)

// writer makes every write to the store, and lets a leader's write overlap with sending the entry.
//
// Remedy overlapped-write: Raft has a leader finish writing an entry before it sends it to anyone,
// so a commit waits for two disks in a row. The Raft thesis (10.2.1) lets them work at once,
// provided that the leader does not count its own copy too early. So Raft is told that the write
// is done when it has only begun, and this file holds back all that could follow from that belief:
//
//   - The state machine does not get the entry, so nothing is acknowledged (awaitFlushed).
//   - Followers are not told that it is committed (limitToFlushed).
//   - Nobody looks for it on the disk (awaitReadable).
//   - No other write begins, whether of an entry (beginOverlapped) or of a term or a vote (write).
//   - The store is not closed (close).
//
// Entries that take effect without being committed are not overlapped at all (mayOverlap).
type writer struct {
	life    *lifetime
	disk    *disk.Store
	timeout time.Duration
	// leadsIn reports whether this node is the leader of a term.
	leadsIn func(Term) bool

	latest atomic.Pointer[overlappedWrite]
}

// overlappedWrite is a leader's write that Raft believes to be done.
type overlappedWrite struct {
	firstIndex uint64
	// done is closed when the entries are on disk, or the node has stopped.
	done chan struct{}
}

// append is called by Raft's main loop or, before Raft runs, by the founder.
func (w *writer) append(entries []*raft.Log) error {
	if w.mayOverlap(entries) {
		w.beginOverlapped(entries)
		return nil
	}
	return w.write(func() error { return w.disk.PutEntries(entries) })
}

// mayOverlap is true of entries that this node has proposed as the leader. A follower's
// answer promises that the entries are on its disk, so it must finish the write first.
//
// Remedy voter-change-not-overlapped: Raft goes by a new set of voters as soon as it believes that to be stored.
func (w *writer) mayOverlap(entries []*raft.Log) bool {
	return !slices.ContainsFunc(entries, func(entry *raft.Log) bool {
		return entry.Type != raft.LogCommand || !w.leadsIn(Term(entry.Term))
	})
}

// beginOverlapped returns while the write is under way.
//
// Remedy one-overlapped-write: it waits for the one before. Otherwise a later entry could be
// flushed and acknowledged first, and a crash would leave a gap in the log.
func (w *writer) beginOverlapped(entries []*raft.Log) {
	w.awaitLatest()
	write := &overlappedWrite{firstIndex: entries[0].Index, done: make(chan struct{})}
	w.latest.Store(write)
	go func() {
		defer close(write.done)
		_ = w.writeNow(func() error { return w.disk.PutEntries(entries) }) // A failure has stopped the node.
	}()
}

// write makes a change to the store, and returns when that is on disk.
//
// Remedy writes-wait-for-overlap: a later term, a vote or a truncation must not reach the disk
// before the entries that Raft stored earlier. They would be written over what came after them.
func (w *writer) write(change func() error) error {
	w.awaitLatest()
	return w.writeNow(change)
}

// awaitFlushed returns when an entry is on this node's disk, or the node has stopped.
//
// Remedy apply-waits-for-flush: Raft counts the leader's copy towards the majority, so the applier calls this first.
func (w *writer) awaitFlushed(index uint64) {
	if write := w.latest.Load(); write != nil && write.firstIndex <= index {
		<-write.done
	}
}

// limitToFlushed lowers a commit index to the last entry that is on this node's disk.
//
// Remedy commit-waits-for-flush: a follower that was told more would apply an entry that only a minority has.
func (w *writer) limitToFlushed(commitIndex uint64) uint64 {
	write := w.latest.Load()
	if write == nil {
		return commitIndex
	}
	select {
	case <-write.done:
		return commitIndex
	default:
		return min(commitIndex, write.firstIndex-1)
	}
}

// awaitReadable is called before an entry is read from the disk.
//
// Remedy read-waits-for-flush: an entry too large for the cache would not be found, and the store taken for damaged.
func (w *writer) awaitReadable(index uint64) { w.awaitFlushed(index) }

// close is called when Raft has shut down.
//
// Remedy close-waits-for-flush: the write must not outlive the lock on the directory.
func (w *writer) close() { w.awaitLatest() }

func (w *writer) awaitLatest() {
	if write := w.latest.Load(); write != nil {
		<-write.done
	}
}

// writeNow stops the node if the write fails.
//
// Remedy disk-timeout: it also does so if the write takes too long. A leader with a stalled disk
// keeps sending heartbeats, so nobody would replace it.
func (w *writer) writeNow(change func() error) error {
	if err := w.life.err(); err != nil {
		return err
	}
	stalled := time.AfterFunc(w.timeout, func() { w.life.stop(disk.Stalled(w.disk.Path, w.timeout)) })
	defer stalled.Stop()
	if err := disk.CatchPanic(change); err != nil {
		w.life.stop(disk.WriteFailed(w.disk.Path, err))
		return err
	}
	return nil
}
