package raftlog

import (
	"slices"

	"github.com/hashicorp/raft"
)

// Raft has a leader finish writing an entry before it sends it to anyone, so a commit waits for
// two disks in a row. The Raft thesis (10.2.1) lets them work at once, provided that the leader
// does not count its own copy too early. So the store tells Raft that the write is done when it
// has only begun, and holds back all that could follow from believing so:
//
//   - The state machine does not get the entry, so nothing is acknowledged.
//   - Followers are not told that it is committed.
//   - No other write begins, so no later term or vote is stored before it.

// earlyWrite is a leader's write that Raft believes to be done.
type earlyWrite struct {
	first uint64
	// done is closed when the entries are on disk, or the node has stopped.
	done chan struct{}
}

// proposedHere leaves out Raft's own entries: a change of voters takes effect as soon as it is stored.
func (l *Log) proposedHere(entries []*raft.Log) bool {
	elected := l.elected.Load()
	return elected != nil && !slices.ContainsFunc(entries, func(entry *raft.Log) bool {
		return entry.Type != raft.LogCommand || Term(entry.Term) != elected.term
	})
}

// beginWrite is called by Raft's main loop only.
func (s *store) beginWrite(entries []*raft.Log) {
	s.finishWrite()
	write := &earlyWrite{entries[0].Index, make(chan struct{})}
	s.early.Store(write)
	go func() {
		defer close(write.done)
		_ = s.writeNow(func() error { return putEntries(s.db, entries) }) // a failure has stopped the node
	}()
}

func (s *store) finishWrite() {
	if write := s.early.Load(); write != nil {
		<-write.done
	}
}

// awaitDisk returns when an entry is on this node's disk, or the node has stopped.
func (s *store) awaitDisk(index uint64) {
	if write := s.early.Load(); write != nil && write.first <= index {
		<-write.done
	}
}

// onDisk lowers an index to the last that is on this node's disk.
func (s *store) onDisk(index uint64) uint64 {
	write := s.early.Load()
	if write == nil {
		return index
	}
	select {
	case <-write.done:
		return index
	default:
		return min(index, write.first-1)
	}
}
