package raftlog

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// forgetful is a state machine whose state does not grow.
type forgetful struct{ applying func() }

func (f forgetful) Apply(Entry) error {
	if f.applying != nil {
		f.applying()
	}
	return nil
}

func (forgetful) Snapshot() func(io.Writer) error { return func(io.Writer) error { return nil } }

func (forgetful) Restore(io.Reader) error { return nil }

func (q *quorum) startWith(id NodeID, state StateMachine, edits ...func(*Config)) {
	q.Helper()
	config := q.config(id)
	config.Listener = q.net.listen(q.addr(id))
	config.Dial = q.net.dialer(q.addr(id))
	for _, edit := range edits {
		edit(&config)
	}
	node, err := Open(config, state)
	q.must(err)
	q.nodes[id] = node
	q.journals[id] = new(journal)
}

func (q *quorum) propose(n, size int) {
	q.Helper()
	_, leadership := q.leader()
	data := make([]byte, size)
	for range n {
		_, err := leadership.Propose(q.patience(), data)
		q.must(err)
		synctest.Wait()
	}
}

// Remedy trailing-by-bytes: without it, the file keeps all that was ever written.
func TestRewritingLargeEntriesDoesNotGrowTheLog(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.startWith(1, forgetful{})
		q.propose(35, 3_000_000)
		file, err := os.Stat(filepath.Join(q.dir(1), boltFile))
		q.must(err)
		if file.Size() > 90<<20 {
			q.Errorf("raft.db has grown to %d bytes", file.Size())
		}
	})
}

func TestTrailingEntriesAreKeptAsTheUserSays(t *testing.T) {
	for set, want := range map[int]Index{0: 5, 8: 8} {
		inQuorum(t, 1, func(q *quorum) {
			q.tuning.TrailingEntries = set
			q.startWith(1, forgetful{}, inMemory())
			q.propose(10, 3_000_000)
			q.must(q.nodes[1].Compact(q.patience()))
			if status := q.nodes[1].Status(); status.LastIndex-status.FirstIndex+1 != want {
				q.Errorf("with TrailingEntries %d, entries %d to %d stay, want %d", set, status.FirstIndex, status.LastIndex, want)
			}
		})
	}
}

// Remedy drop-in-batches: without it, all go in one transaction.
func TestCompactionDropsManyEntriesInSeveralWrites(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		disk := new(faultyDisk)
		q.startWith(1, forgetful{}, inMemory(), disk.install)
		q.propose(3*dropBatch+defaultTrailingEntries, 1)
		before := disk.writes.Load()
		q.must(q.nodes[1].Compact(q.patience()))
		if status := q.nodes[1].Status(); status.LastIndex-status.FirstIndex+1 != defaultTrailingEntries {
			q.Errorf("entries %d to %d stay", status.FirstIndex, status.LastIndex)
		}
		if writes := disk.writes.Load() - before; writes < 4 {
			q.Errorf("the snapshot and the compaction took only %d writes", writes)
		}
	})
}

// Remedy backlog-by-bytes: without it, the follower takes every entry.
func TestAFollowerThatAppliesSlowlyTakesNoMoreThanItCanHold(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.tuning.SnapshotBytes = 1 << 30
		busy, resume := io.Pipe()
		defer resume.Close()
		q.startWith(1, forgetful{}, inMemory())
		q.startWith(2, forgetful{}, inMemory())
		q.startWith(3, forgetful{applying: func() { _, _ = io.ReadAll(busy) }}, inMemory())
		q.propose(12, 4<<20)
		last := q.nodes[1].Status().LastIndex
		if q.nodes[3].Status().LastIndex >= last {
			q.Error("it holds 48 MiB that it has not applied")
		}
		q.must(resume.Close())
		q.within(time.Second, "it catches up", func() bool { return q.nodes[3].Status().LastIndex >= last })
	})
}

// Remedy bounded-intake: without it, the node reads a request of any size, and keeps any number of connections.
func TestPeersTakeBoundedMemory(t *testing.T) {
	inScript(t, func(s *script, last uint64) {
		stream := scriptStream{script: s}
		// This begins an append with one entry, and claims that its data has 1 GiB.
		const endless = "\x00\x81\xa7Entries\x91\x81\xa4Data\xdb\x40\x00\x00\x00"
		piece := make([]byte, 1<<20)
		taken := 0
		for range 2 {
			conn, err := stream.Dial("", 0)
			s.must(err)
			_, err = io.WriteString(conn, endless)
			for sent := 0; err == nil && sent < maxEntryBytes; sent += len(piece) {
				_, err = conn.Write(piece)
				taken += len(piece)
			}
		}
		if taken > intakeBytes+2*len(piece) {
			s.Errorf("it has taken %d bytes of unfinished requests", taken)
		}

		first, err := stream.Dial("", 0)
		s.must(err)
		for range maxPeerConns {
			synctest.Wait()
			_, err := stream.Dial("", 0)
			s.must(err)
		}
		synctest.Wait()
		if _, err := first.Write([]byte{0}); err == nil {
			s.Error("it has kept every connection")
		}
		s.append(2, last, 1, last+1, strings.Repeat(".", 2*smallRequest))
		s.wantApplied(strings.Repeat(".", 2*smallRequest))
	})
}

func TestASnapshotMayBeLargerThanAnyRequest(t *testing.T) {
	inScript(t, func(s *script, last uint64) {
		state := append([]byte(`["large"]`), bytes.Repeat([]byte(" "), intakeBytes+1<<20)...)
		s.must(s.installWith(2, last+10, len(state), bytes.NewReader(state)))
		s.wantApplied("large")
	})
}

func TestAnEntryPastTheLimitIsRefusedAtOnce(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.start(1, inMemory())
		_, leadership := q.leader()
		_, err := leadership.Propose(q.patience(), make([]byte, maxEntryBytes+1))
		q.wantError(err, "the limit is 67108864")
		q.write(1, 0)
		q.converge(0)
	})
}
