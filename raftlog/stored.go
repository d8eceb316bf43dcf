package raftlog

import (
	"context"
	"fmt"

	"github.com/hashicorp/raft"
)

// Stored returns what this node holds at an index, and whether it knows that to be committed. An
// entry that is not may yet be overwritten, so this is for showing a log, and never for acting on one.
//
// Data is nil for the log's own entries, such as barriers. [Status] has the range of indexes.
func (l *Log) Stored(index Index) (entry Entry, committed bool, err error) {
	if l.running.Err() != nil {
		return Entry{}, false, context.Cause(l.running)
	}
	// This is read first: what is committed by now can no longer be overwritten.
	committed = uint64(index) <= l.snapshots.covered()
	if m := l.member.Load(); m != nil && uint64(index) <= l.store.onDisk(m.raft.CommitIndex()) {
		committed = true
	}
	var stored raft.Log
	if err := l.store.read(uint64(index), &stored); err != nil {
		if committed && l.Err() == nil {
			err = ErrCompacted
		}
		return Entry{}, false, fmt.Errorf("entry %d: %w", index, err)
	}
	entry = Entry{Index: index, Term: Term(stored.Term)}
	if mark, valid := markOf(&stored); valid && !mark.barrier {
		entry.Data = stored.Data
	}
	return entry, committed, nil
}
