package raftlog

import (
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
)

// Each test here provokes a defect of hashicorp/raft v1.7.3. Other files have more, beside the tests of their subject.

// Remedy heartbeats-in-main-loop: without it, the heartbeat changes the term while the main loop still acts as the leader.
func TestADeposedLeaderAppendsNothingUnderItsSuccessorsTerm(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		id, leadership := q.leader()
		time.Sleep(time.Second)
		other := q.follower()
		s := q.impersonate(q.nodes[other].self, id)
		q.kill(other)
		q.kill(6 - id - other)
		before := q.nodes[id].Status().LastIndex

		s.append(uint64(leadership.Term())+1, 0, 0, 0)
		// This stands for a proposal that was past our own checks when the heartbeat came.
		q.nodes[id].membership.member().raft.Apply([]byte("diverges"), 0)
		synctest.Wait()
		if q.nodes[id].Status().LastIndex != before {
			q.Error("it appended an entry that its successor does not have")
		}
	})
}

// Remedy wipe-log-on-install: without it, the uncommitted entry stays.
func TestAStaleTailDoesNotSurviveASnapshot(t *testing.T) {
	inScript(t, func(s *script, last uint64) {
		s.append(2, last, 1, last, "uncommitted")
		s.install(3, last+10, "committed")
		s.wantApplied("committed")
		s.wantNoStaleEntries()
	})
}

// Remedy drop-stale-log: without it, the restarted node keeps the uncommitted entries.
func TestAStaleTailDoesNotSurviveACrashBeforeTheWipe(t *testing.T) {
	for name, tail := range map[string]int{"ends before the snapshot": 1, "has another term there": 20} {
		t.Run(name, func(t *testing.T) {
			inScript(t, func(s *script, last uint64) {
				s.append(2, last, 1, last, slices.Repeat([]string{"uncommitted"}, tail)...)
				s.append(3, 0, 0, 0)
				s.installAndCrashBeforeTheWipe(3, last+10, "committed")
				s.start(2)
				s.wantNoStaleEntries()
				s.append(3, last+10, 3, last+11, "next")
				s.wantApplied("committed", "next")
			})
		})
	}
}

// Remedy skip-covered-entries: without it, a tail that reaches the snapshot has the next append refused.
// Remedy placeholders: without it, so does a tail that goes beyond the snapshot.
func TestAStaleTailThatReachesTheSnapshotCausesNoInstallLoop(t *testing.T) {
	for _, tail := range []int{9, 10, 11, 100} {
		inScript(t, func(s *script, last uint64) {
			s.append(2, last, 1, last, slices.Repeat([]string{"uncommitted"}, tail)...)
			s.install(3, last+10, "committed")
			if !s.append(3, last+10, 3, last+11, "next") || !s.append(3, last+11, 3, last+12, "more") {
				s.Errorf("tail of %d: the entries after the snapshot were refused, so it would be sent again", tail)
			}
			s.wantApplied("committed", "next", "more")
		})
	}
}

// Remedy drop-late-snapshot: without it, the log is wiped.
func TestALateSnapshotErasesNoAcknowledgedEntry(t *testing.T) {
	inScript(t, func(s *script, last uint64) {
		s.append(2, last, 1, last, "a", "b", "c")
		s.install(2, last+1, "a")
		if got := s.nodes[2].Status().LastIndex; got != Index(last+3) {
			s.Errorf("the log ends at %d, and entry %d was acknowledged", got, last+3)
		}
	})
}

// Remedy cap-commit-index: without it, the former leader's entry is applied.
func TestAFollowerCommitsNothingBeyondTheRequestsLastEntry(t *testing.T) {
	inScript(t, func(s *script, last uint64) {
		s.append(2, last, 1, last, "uncommitted")
		s.append(3, last, 1, last+1) // The new leader has committed another entry at that index.
		s.wantApplied()
	})
}

// Remedy receive-deadline: without it, the follower waits for the rest of the snapshot, and answers nobody.
func TestALeaderThatVanishesDuringASnapshotDoesNotBlockTheFollower(t *testing.T) {
	inScript(t, func(s *script, last uint64) {
		state, stalled := io.Pipe()
		defer stalled.Close()
		go func() { _, _ = stalled.Write(make([]byte, 300_000)) }()
		go func() { _ = s.installWith(2, last+10, 1_000_000, state) }()
		synctest.Wait()
		s.append(3, last, 1, last+1, "alive")
		s.wantApplied("alive")
	})
}

// Remedy term-in-entry: without it, the stale entry is applied.
func TestAnEntryAppendedInALaterTermThanItWasProposedForIsSkipped(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.startAll()
		_, old := q.leader()
		q.kill(1)
		q.startAll()
		q.leader()
		q.nodes[1].membership.member().raft.ApplyLog(raft.Log{Data: []byte("stale"), Extensions: stamp{term: old.Term()}.bytes()}, 0)
		q.write(1, 0)
		q.converge(0)
	})
}

// Remedy timeout-now-from-leader: without it, the follower stands and deposes the leader.
func TestOnlyTheLeaderCanCallAnElection(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		leader, leadership := q.leader()
		follower := q.follower()
		s := q.impersonate(q.nodes[6-leader-follower].self, follower)
		err := s.transport.TimeoutNow("", "node", &raft.TimeoutNowRequest{RPCHeader: s.header()}, new(raft.TimeoutNowResponse))
		q.wantError(err, "only the leader")
		time.Sleep(time.Second)
		q.must(leadership.Barrier(q.Context()))
	})
}

// Remedy no-pipeline: without it, the transport offers Raft a pipeline.
func TestAFollowerThatFailsAppendsUnderLoadKeepsUp(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		leader, _ := q.leader()
		// The deadlock needs an unlucky order of events, so first check that it cannot arise at all.
		_, err := q.nodes[leader].membership.member().transport.AppendEntriesPipeline("", "")
		if !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
			q.Errorf("the pipeline, which deadlocks, is on: %v", err)
		}
		flaky := q.voters[q.follower()]
		for round := range 30 {
			var fault sync.WaitGroup
			fault.Go(func() { q.net.setCut(flaky, round%2 == 0) })
			q.write(5, 0)
			fault.Wait()
		}
		q.converge(time.Second)
	})
}

// Remedy no-futures: half of the time, Raft never resolves the future of an entry that is committed
// but still queued for the state machine.
func TestNoCallOutlivesAShutdown(t *testing.T) {
	for range 12 {
		inQuorum(t, 1, func(q *quorum) {
			q.tuning.SnapshotBytes = 1000
			q.startAll()
			_, leadership := q.leader()
			busy := make(chan struct{})
			q.journals[1].capturing = func() { <-busy }
			q.write(1, 1000)
			synctest.Wait()

			var calls sync.WaitGroup
			calls.Go(func() {
				if _, err := leadership.Propose(q.Context(), []byte("queued")); !errors.Is(err, ErrOutcomeUnknown) {
					q.Error(err)
				}
			})
			synctest.Wait()
			calls.Go(func() { q.kill(1) })
			synctest.Wait()
			close(busy)
			calls.Wait() // A call that hung would be a deadlock, which synctest reports.
		})
	}
}

// Remedy retry-appends: without it, the follower waits for seconds.
func TestAFollowerRejoinsAtOnceAfterALongAbsence(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		follower := q.follower()
		for _, absence := range []time.Duration{31 * time.Second, 36 * time.Second} {
			q.kill(follower)
			q.write(1, 0)
			time.Sleep(absence)
			q.start(follower)
			q.converge(300 * time.Millisecond)
		}
	})
}

// Remedy cache-by-bytes: without it, all twelve entries are cached.
// Remedy append-by-bytes: without it, they travel together.
func TestAppendsAndTheCacheAreBoundedInBytes(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		follower := q.follower()
		q.kill(follower)
		q.write(12, 600_000)
		leader, _ := q.leader()
		store := q.nodes[leader].store
		store.mu.Lock()
		if store.cache.bytes > cacheBytes {
			q.Errorf("%d bytes are cached", store.cache.bytes)
		}
		store.mu.Unlock()
		disk := new(faultyDisk)
		q.start(follower, disk.install)
		q.converge(time.Second)
		if writes := disk.writes.Load(); writes < 12 {
			q.Errorf("12 entries of 600 kB came in %d appends", writes)
		}
	})
}

// Remedy snapshot-turn: without it, the node's own snapshot ends last and undoes the leader's newer one.
func TestASlowSnapshotOfItsOwnDoesNotReplaceTheLeadersNewerOne(t *testing.T) {
	inScript(t, func(s *script, last uint64) {
		s.append(2, last, 1, last+1, "old")
		slow := make(chan struct{})
		s.journals[2].writing = func() { <-slow }
		var compactErr, installErr error
		var both sync.WaitGroup
		both.Go(func() { compactErr = s.nodes[2].Compact(s.patience()) })
		synctest.Wait()
		const state = `["old", "new"]`
		both.Go(func() { installErr = s.installWith(2, last+10, len(state), strings.NewReader(state)) })
		synctest.Wait()
		close(slow)
		both.Wait()
		s.must(errors.Join(compactErr, installErr))

		s.kill(2)
		s.start(2)
		s.wantApplied("old", "new")
	})
}
