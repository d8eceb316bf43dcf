package raftlog

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// Entry is a committed entry.
type Entry struct {
	Index Index
	Term  Term
	// Data must not be changed.
	Data []byte
}

// StateMachine is what the log keeps up to date. Its methods are called one at a time. An error
// or a panic from any of them stops the node, since it could only go on with a wrong state.
type StateMachine interface {
	// Apply takes the next entry. It must come to the same result on every node.
	Apply(Entry) error
	// Snapshot captures the state at once, and returns a function that writes it out. That
	// function runs while further entries are applied.
	Snapshot() func(io.Writer) error
	// Restore replaces the state with a snapshot: at Open, or when the node has fallen far behind.
	Restore(io.Reader) error
}

// mark is stored with each entry that we propose.
type mark struct {
	// term is that of the Leadership that proposed it. Raft would append it in a later term just
	// as well, although it was worked out from a state that another leader may have changed since.
	term     Term
	sequence uint64
	barrier  bool
}

const markSize = 17

func (m mark) bytes() []byte {
	encoded := binary.BigEndian.AppendUint64(make([]byte, 0, markSize), uint64(m.term))
	encoded = binary.BigEndian.AppendUint64(encoded, m.sequence)
	if m.barrier {
		return append(encoded, 1)
	}
	return append(encoded, 0)
}

// markOf reports false for an entry that is Raft's own, or was appended in the wrong term.
func markOf(entry *raft.Log) (mark, bool) {
	raw := entry.Extensions
	if entry.Type != raft.LogCommand || len(raw) != markSize {
		return mark{}, false
	}
	m := mark{Term(binary.BigEndian.Uint64(raw)), binary.BigEndian.Uint64(raw[8:]), raw[16] == 1}
	return m, m.term == Term(entry.Term)
}

// machine is the StateMachine as Raft sees it.
type machine struct {
	log   *Log
	inner StateMachine
	// committed is the last index handed to Apply, or restored.
	committed atomic.Uint64
	// logged counts the bytes applied since the last snapshot.
	logged atomic.Int64
}

// call runs the user's code, unless the node has stopped: from then on the store's answers are not to be trusted.
func (m *machine) call(doing func() string, user func() error) error {
	if m.log.running.Err() == nil {
		if err := guard(user); err != nil {
			m.log.stop(fmt.Errorf("%s: %w", doing(), err))
		}
	}
	return m.log.Err()
}

func (m *machine) Apply(entry *raft.Log) any {
	m.log.store.awaitDisk(entry.Index)
	mark, valid := markOf(entry)
	err := m.call(func() string { return fmt.Sprint("applying entry ", entry.Index) }, func() error {
		m.committed.Store(entry.Index)
		if !valid || mark.barrier {
			return nil
		}
		return m.inner.Apply(Entry{Index(entry.Index), Term(entry.Term), entry.Data})
	})
	if err != nil {
		return nil
	}
	if flight := m.log.flight.Load(); valid && flight != nil && flight.mark == mark {
		flight.applied <- Index(entry.Index)
	}
	m.logged.Add(int64(len(entry.Data)) + entryOverhead)
	if m.log.snapshotIsDue() {
		nudge(m.log.snapshotDue)
	}
	return nil
}

// StoreConfiguration is how Raft tells that a change of voters is committed.
func (m *machine) StoreConfiguration(uint64, raft.Configuration) { m.log.announce() }

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	captured := &capturedState{machine: m}
	return captured, m.call(func() string { return "taking a snapshot" }, func() error {
		captured.write = m.inner.Snapshot()
		return nil
	})
}

func (m *machine) Restore(snapshot io.ReadCloser) error {
	return m.call(func() string { return "restoring a snapshot" }, func() error {
		m.committed.Store(m.log.snapshots.covered())
		m.logged.Store(0)
		return m.inner.Restore(snapshot)
	})
}

type capturedState struct {
	machine *machine
	write   func(io.Writer) error
}

func (c *capturedState) Persist(sink raft.SnapshotSink) error {
	return c.machine.call(func() string { return "writing a snapshot" }, func() error { return c.write(sink) })
}

func (*capturedState) Release() {}

// Read returns an entry that the state machine has been given, or [ErrCompacted].
func (l *Log) Read(index Index) (Entry, error) {
	if l.running.Err() != nil {
		return Entry{}, context.Cause(l.running)
	}
	if uint64(index) > l.machine.committed.Load() {
		return Entry{}, fmt.Errorf("entry %d is not known to be committed", index)
	}
	var entry raft.Log
	if l.store.read(uint64(index), &entry) != nil {
		if err := l.Err(); err != nil {
			return Entry{}, err
		}
		return Entry{}, ErrCompacted
	}
	if mark, valid := markOf(&entry); !valid || mark.barrier {
		return Entry{}, fmt.Errorf("entry %d is the log's own, and holds no data", index)
	}
	return Entry{index, Term(entry.Term), entry.Data}, nil
}
