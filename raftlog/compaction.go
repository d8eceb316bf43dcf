package raftlog

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hashicorp/raft"
)

// snapshotIsDue goes by bytes. Raft's own trigger counts entries, which differ in size a thousandfold.
func (l *Log) snapshotIsDue() bool {
	threshold := l.config.Tuning.SnapshotBytes
	if last := l.snapshots.latest(); last != nil {
		threshold = max(threshold, last.Size)
	}
	return l.machine.logged.Load() >= threshold
}

func (l *Log) compactWhenDue(r *raft.Raft) {
	for {
		select {
		case <-l.snapshotDue:
			l.withSnapshotTurn(func() { l.compact(r) })
		case outcome := <-l.snapshotAsked:
			l.withSnapshotTurn(func() { outcome <- l.takeSnapshot(r) })
		case <-l.running.Done():
			return
		}
	}
}

func (l *Log) compact(r *raft.Raft) {
	if l.snapshotIsDue() {
		_ = l.takeSnapshot(r) // a failed disk has stopped the node; any other refusal passes, and the next entry asks again
	}
}

// Compact takes a snapshot now, due or not, and drops the entries that it covers but for
// [Tuning.TrailingEntries]. One that has begun goes on if ctx ends.
func (l *Log) Compact(ctx context.Context) error {
	if l.member.Load() == nil {
		return fmt.Errorf("there is nothing to compact: %v", l.Status())
	}
	for ask, outcome := l.snapshotAsked, make(chan error, 1); ; {
		select {
		case ask <- outcome:
			ask = nil
		case err := <-outcome:
			return cmp.Or(l.Err(), err)
		case <-l.running.Done():
			return l.Err()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (l *Log) takeSnapshot(r *raft.Raft) error {
	if l.machine.committed.Load() <= l.snapshots.covered() {
		return nil
	}
	logged := l.machine.logged.Load()
	if err := r.Snapshot().Error(); err != nil {
		return err
	}
	l.machine.logged.Add(-logged)
	l.config.Logger.Debug("took a snapshot", "index", l.snapshots.covered())
	l.announce()
	return nil
}

// withSnapshotTurn keeps taking a snapshot apart from installing the leader's. Raft would run
// both at once, and go by whichever ends last, even if that is the older.
func (l *Log) withSnapshotTurn(do func()) {
	select {
	case l.snapshotTurn <- struct{}{}:
		defer func() { <-l.snapshotTurn }()
		do()
	case <-l.running.Done():
	}
}

// OpenSnapshot returns the newest snapshot, or [ErrNoSnapshot].
func (l *Log) OpenSnapshot() (*Snapshot, error) {
	for l.Err() == nil {
		newest := l.snapshots.latest()
		if newest == nil {
			return nil, ErrNoSnapshot
		}
		_, snapshot, err := readSnapshot(l.snapshots.shelf, newest.ID)
		if err == nil || outOfDescriptors(err) {
			return snapshot, err
		}
		l.snapshots.unreadable(newest.ID, err)
	}
	return nil, l.Err()
}

// FirstIndex returns the oldest index that is still in the log, or 0 if the log is empty.
func (l *Log) FirstIndex() Index {
	first, _ := l.store.bounds()
	return Index(first)
}
