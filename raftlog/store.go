package raftlog

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// cacheBytes bounds the newest entries, which are kept in memory for the followers to be sent.
const cacheBytes = 4 << 20

// entryOverhead is roughly what an entry costs beyond its data.
const entryOverhead = 128

// store is the backend as Raft sees it.
//
// Raft panics when it cannot write a term or read a committed entry. So on any failure the
// store first stops the node, which cuts every connection, and then tells Raft whatever lets it
// wind down quietly. Nothing that Raft does from then on can leave the node.
type store struct {
	db          backend
	path        string
	diskTimeout time.Duration
	running     context.Context
	stop        func(error)
	// appending is told of entries just before they are written.
	appending func([]*raft.Log)
	// mayOverlap reports whether their write may go on while they are sent to the followers.
	mayOverlap func([]*raft.Log) bool
	early      atomic.Pointer[earlyWrite]

	mu          sync.Mutex
	first, last uint64 // both 0 if the log is empty
	cache       []*raft.Log
	cached      int
	ghosts      span
}

// span is the indexes above after, up to and including through.
type span struct{ after, through uint64 }

// IsMonotonic makes Raft wipe the log when it installs a snapshot. Otherwise uncommitted
// entries from before the snapshot survive, and are handed out once this node leads.
func (*store) IsMonotonic() bool { return true }

func (s *store) bounds() (first, last uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.first, s.last
}

func (s *store) FirstIndex() (uint64, error) {
	first, _ := s.bounds()
	return first, nil
}

func (s *store) LastIndex() (uint64, error) {
	_, last := s.bounds()
	return last, nil
}

// read returns raft.ErrLogNotFound for an index outside the log. Any other error has stopped the node.
func (s *store) read(index uint64, entry *raft.Log) error {
	if s.readCached(index, entry) {
		return nil
	}
	if !s.holds(index) {
		return raft.ErrLogNotFound
	}
	s.awaitDisk(index)
	err := guard(func() error { return getEntry(s.db, index, entry) })
	if err == nil {
		return nil
	}
	if !s.holds(index) {
		return raft.ErrLogNotFound // compacted meanwhile
	}
	s.stop(damaged(s.path, err))
	return context.Cause(s.running)
}

func (s *store) holds(index uint64) bool {
	first, last := s.bounds()
	return first != 0 && first <= index && index <= last
}

func (s *store) readCached(index uint64, entry *raft.Log) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.cache) == 0 || index < s.cache[0].Index || index > s.cache[len(s.cache)-1].Index {
		return false
	}
	*entry = *s.cache[index-s.cache[0].Index]
	return true
}

func (s *store) GetLog(index uint64, entry *raft.Log) error {
	err := s.read(index, entry)
	if err != nil && (s.running.Err() != nil || s.isGhost(index)) {
		*entry = raft.Log{Index: index, Type: raft.LogNoop} // of term 0, which matches no real entry
		return nil                                          //nolint:nilerr // Raft would panic; see store
	}
	return err
}

// haunt covers for entries that a snapshot wiped, but which Raft still believes it has. It
// would look for them to compare with the leader's, find nothing, and ask for the snapshot
// again, for ever. Shown a ghost of another term, it overwrites them as it should.
func (s *store) haunt(after, through uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ghosts = span{after, max(through, s.ghosts.through)}
}

func (s *store) isGhost(index uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ghosts.after < index && index <= s.ghosts.through
}

func (s *store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *store) StoreLogs(entries []*raft.Log) error {
	s.appending(entries)
	if s.mayOverlap(entries) {
		s.beginWrite(entries)
	} else if err := s.write(func() error { return putEntries(s.db, entries) }); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.first == 0 {
		s.first = entries[0].Index
	}
	if entries[0].Index != s.last+1 {
		s.cache, s.cached = nil, 0
	}
	s.last, s.ghosts = entries[len(entries)-1].Index, span{}
	for _, entry := range entries {
		s.cache, s.cached = append(s.cache, entry), s.cached+len(entry.Data)+entryOverhead
	}
	for s.cached > cacheBytes {
		s.cached -= len(s.cache[0].Data) + entryOverhead
		s.cache[0], s.cache = nil, s.cache[1:]
	}
	return nil
}

// DeleteRange removes the oldest entries, the newest, or all.
func (s *store) DeleteRange(from, through uint64) error {
	s.mu.Lock()
	switch {
	case from <= s.first && through >= s.last:
		s.first, s.last = 0, 0
	case from <= s.first:
		s.first = max(s.first, through+1)
	default:
		s.last = min(s.last, from-1)
	}
	s.cache, s.cached = nil, 0
	s.mu.Unlock()
	return s.write(func() error { return s.db.DeleteRange(from, through) })
}

func (s *store) write(change func() error) error {
	s.finishWrite()
	return s.writeNow(change)
}

func (s *store) writeNow(change func() error) error {
	if s.running.Err() != nil {
		return context.Cause(s.running)
	}
	// A leader with a stalled disk keeps sending heartbeats, so nobody would replace it.
	stalled := time.AfterFunc(s.diskTimeout, func() {
		s.stop(fmt.Errorf("a write to %s has taken more than %v: check the disk, then start the node again", s.path, s.diskTimeout))
	})
	defer stalled.Stop()
	if err := guard(change); err != nil {
		s.stop(writeFailed(s.path, err))
		return err
	}
	return nil
}

func writeFailed(path string, cause error) error {
	return fmt.Errorf("cannot write %s: %w; make room or repair the disk, then start the node again", path, cause)
}

func (s *store) Set(key, value []byte) error {
	return s.write(func() error { return setValue(s.db, string(key), value) })
}

func (s *store) Get(key []byte) (value []byte, err error) {
	err = guard(func() error {
		value, err = getValue(s.db, string(key))
		return err
	})
	if err != nil {
		s.stop(damaged(s.path, err))
	}
	return value, err
}

// SetUint64 writes terms, so it reports no failure; see store.
func (s *store) SetUint64(key []byte, value uint64) error {
	_ = s.Set(key, binary.BigEndian.AppendUint64(nil, value))
	return nil
}

func (s *store) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if len(value) != 8 {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

// dropStaleLog finishes the work of a node that crashed between installing a snapshot and
// wiping the log that it replaces.
func (s *store) dropStaleLog(snapshot *raft.SnapshotMeta) error {
	first, last := s.bounds()
	if snapshot == nil || first == 0 || first > snapshot.Index || s.has(snapshot.Index, snapshot.Term) {
		return nil
	}
	return s.DeleteRange(first, last)
}

func (s *store) has(index, term uint64) bool {
	var entry raft.Log
	return s.read(index, &entry) == nil && entry.Term == term
}
