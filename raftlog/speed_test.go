package raftlog

import (
	"errors"
	"slices"
	"testing"
	"time"
)

// The leader's copy must not count before it is on disk, though Raft is told that it is.
func TestAnEntryIsSentWhileTheLeaderWritesItAndCountsOnlyAfterwards(t *testing.T) {
	for _, fails := range []bool{false, true} {
		inQuorum(t, 3, func(q *quorum) {
			disk := new(faultyDisk)
			q.start(1, disk.install)
			q.start(2)
			q.start(3)
			q.write(1, 0)
			q.converge(time.Second)
			_, leadership := q.leader()
			q.kill(3)

			stall, outcome, before := make(chan struct{}), make(chan error, 1), q.nodes[2].Status().LastIndex
			disk.stall.Store(&stall)
			go func() {
				_, err := leadership.Propose(q.Context(), []byte("early"))
				outcome <- err
			}()
			time.Sleep(5 * time.Second)
			if last := q.nodes[2].Status().LastIndex; last != before+1 {
				q.Errorf("the follower's log ends at %d, want %d", last, before+1)
			}
			if len(outcome) > 0 || slices.Contains(q.journals[1].all(), "early") || slices.Contains(q.journals[2].all(), "early") {
				q.Error("an entry counts that is on one disk of three")
			}

			disk.full.Store(fails)
			close(stall)
			if !fails {
				q.must(<-outcome)
				q.written = append(q.written, "early")
			} else if err := <-outcome; !errors.Is(err, ErrOutcomeUnknown) {
				q.Error(err)
			}
			time.Sleep(5 * time.Second)
			q.converge(0)
		})
	}
}

func TestALeaderWhoseProcessHasEndedIsReplacedAtOnce(t *testing.T) {
	inQuorum(t, 5, func(q *quorum) {
		q.net.refuses = true
		q.startAll()
		for range 2 {
			q.write(1, 0)
			q.converge(time.Second)
			time.Sleep(time.Second)
			leader, old := q.leader()
			q.kill(leader)
			q.within(100*time.Millisecond, "a successor", func() bool { _, next := q.leading(); return next != nil })
			if _, next := q.leader(); next.Term() != old.Term()+1 {
				q.Errorf("it took from term %d to %d", old.Term(), next.Term())
			}
		}
	})
}

func TestARestartedQuorumElectsAtOnceAndARestartedFollowerDeposesNobody(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		q.write(1, 0)
		q.killAll()
		q.startAll()
		q.converge(200 * time.Millisecond)

		_, leadership := q.leader()
		follower := q.follower()
		q.kill(follower)
		q.start(follower)
		time.Sleep(5 * time.Second)
		q.must(leadership.Context().Err())
	})
}
