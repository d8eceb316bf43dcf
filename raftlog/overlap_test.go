package raftlog

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
)

// withFaultyLeader runs an idle quorum of three, which node 1 leads on a faulty disk.
func withFaultyLeader(t *testing.T, test func(q *quorum, disk *faultyDisk, leadership *Leadership)) {
	t.Helper()
	inQuorum(t, 3, func(q *quorum) {
		disk := new(faultyDisk)
		q.start(1, disk.install)
		q.start(2)
		q.start(3)
		q.write(1, 0)
		time.Sleep(time.Second)
		leader, leadership := q.leader()
		if leader != 1 {
			q.Fatalf("node %d leads, not the founder", leader)
		}
		test(q, disk, leadership)
	})
}

// proposeInBackground returns a channel for the outcome.
func (q *quorum) proposeInBackground(leadership *Leadership, data string) <-chan error {
	outcome := make(chan error, 1)
	ctx := q.patience()
	go func() {
		_, err := leadership.Propose(ctx, []byte(data))
		outcome <- err
	}()
	return outcome
}

// Remedy overlapped-write: without it, the follower does not get the entry while the leader's disk stalls.
// Remedy apply-waits-for-flush: without it, the leader acknowledges an entry that is on one disk of three.
// Remedy commit-waits-for-flush: without it, the follower applies that entry.
func TestAnEntryIsSentWhileTheLeaderWritesItAndCountsOnlyAfterwards(t *testing.T) {
	for _, writeFails := range []bool{false, true} {
		withFaultyLeader(t, func(q *quorum, disk *faultyDisk, leadership *Leadership) {
			q.kill(3)
			index := q.nodes[2].Status().LastIndex + 1
			resume := disk.stallNextWrite()
			defer resume()
			outcome := q.proposeInBackground(leadership, "early")
			time.Sleep(5 * time.Second)
			if last := q.nodes[2].Status().LastIndex; last != index {
				q.Fatalf("the follower's log ends at %d, want %d", last, index)
			}
			if len(outcome) > 0 || slices.Contains(q.journals[1].all(), "early") {
				q.Fatal("the leader has applied an entry that is on one disk of three")
			}
			if slices.Contains(q.journals[2].all(), "early") {
				q.Fatal("the follower has applied an entry that is on one disk of three")
			}
			if _, committed, err := q.nodes[1].Stored(index); err != nil || committed {
				q.Fatalf("Stored says committed = %v, and %v", committed, err)
			}

			disk.full.Store(writeFails)
			resume()
			if writeFails {
				q.wantErrorIs(<-outcome, ErrOutcomeUnknown)
			} else {
				q.must(<-outcome)
				q.written = append(q.written, "early")
			}
			time.Sleep(5 * time.Second)
			q.converge(0)
		})
	}
}

// Remedy writes-wait-for-overlap: without it, the new term and the successor's entries are stored
// first, and the stalled entry is then written over one of them.
func TestADeposedLeaderStoresNothingBeforeItsStalledWriteHasEnded(t *testing.T) {
	withFaultyLeader(t, func(q *quorum, disk *faultyDisk, leadership *Leadership) {
		q.net.setCut(q.voters[1], true)
		before := disk.writes.Load()
		resume := disk.stallNextWrite()
		defer resume()
		q.wantErrorIs(<-q.proposeInBackground(leadership, "never committed"), ErrOutcomeUnknown)
		q.write(1, 0)
		q.net.setCut(q.voters[1], false)
		time.Sleep(5 * time.Second)
		if overtaking := disk.writes.Load() - before - 1; overtaking != 0 {
			q.Errorf("%d writes have overtaken the stalled one", overtaking)
		}

		resume()
		q.converge(10 * time.Second)
		q.kill(1) // After a restart it goes by its disk, and not by its cache.
		q.start(1)
		q.converge(10 * time.Second)
	})
}

// Remedy one-overlapped-write: without it, the second entry is acknowledged while the log has a gap before it.
func TestALeadersWriteWaitsForTheOneBefore(t *testing.T) {
	withFaultyLeader(t, func(q *quorum, disk *faultyDisk, leadership *Leadership) {
		before := disk.writes.Load()
		resume := disk.stallNextWrite()
		defer resume()
		// A Leadership waits for each entry by itself, so this one goes past it. The writer must not depend on that.
		leadership.raft.ApplyLog(raft.Log{Extensions: stamp{term: leadership.term, barrier: true}.bytes()}, 0)
		synctest.Wait()
		outcome := q.proposeInBackground(leadership, "second")
		time.Sleep(200 * time.Millisecond)
		if overtaking := disk.writes.Load() - before - 1; overtaking != 0 || len(outcome) > 0 {
			q.Fatalf("%d writes have overtaken the stalled one, and %d proposals have ended", overtaking, len(outcome))
		}
		resume()
		q.must(<-outcome)
	})
}

// Remedy voter-change-not-overlapped: without it, the leader goes by voters that it would forget in a crash.
func TestAChangeOfVotersTakesEffectOnlyWhenItIsOnTheLeadersDisk(t *testing.T) {
	withFaultyLeader(t, func(q *quorum, disk *faultyDisk, leadership *Leadership) {
		resume := disk.stallNextWrite()
		defer resume()
		outcome := make(chan error, 1)
		ctx := q.patience()
		go func() { outcome <- leadership.RemoveVoter(ctx, 3, DirectoryID{}) }()
		q.within(time.Second, "the write begins", func() bool { return disk.stall.Load() == nil })
		q.wantVoters(1, 1, 2, 3)
		resume()
		q.must(<-outcome)
		q.wantVoters(1, 1, 2)
	})
}

// Remedy read-waits-for-flush: without it, the leader cannot find the entry to send it, and stops.
func TestAnEntryTooLargeForTheCacheIsSentWhenItIsOnDisk(t *testing.T) {
	withFaultyLeader(t, func(q *quorum, disk *faultyDisk, leadership *Leadership) {
		large := strings.Repeat(".", cacheBytes)
		resume := disk.stallNextWrite()
		defer resume()
		outcome := q.proposeInBackground(leadership, large)
		time.Sleep(200 * time.Millisecond)
		resume()
		q.must(errors.Join(<-outcome, q.nodes[1].Err()))
		q.written = append(q.written, large)
		q.converge(time.Second)
	})
}

// Remedy close-waits-for-flush: without it, Kill unlocks a directory that is still to be written.
func TestKillWaitsForTheLeadersWrite(t *testing.T) {
	withFaultyLeader(t, func(q *quorum, disk *faultyDisk, leadership *Leadership) {
		// With the followers gone the entry is not committed, so nothing else waits for the write.
		q.kill(2)
		q.kill(3)
		resume := disk.stallNextWrite()
		defer resume()
		outcome := q.proposeInBackground(leadership, "last")
		synctest.Wait()
		killed := make(chan error, 1)
		go func() { killed <- q.nodes[1].Kill() }()
		time.Sleep(time.Second)
		if len(killed) > 0 {
			q.Error("Kill has returned while a write is under way")
		}
		resume()
		q.must(<-killed)
		q.wantErrorIs(<-outcome, ErrOutcomeUnknown)
	})
}
