package raftlog

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"testing"
	"time"
)

// wantVoters checks whom one node takes for the voters.
func (q *quorum) wantVoters(asked NodeID, want ...NodeID) {
	q.Helper()
	var got []NodeID
	for _, voter := range q.nodes[asked].Status().Voters {
		got = append(got, voter.ID)
	}
	if !slices.Equal(got, want) {
		q.Fatalf("node %d has the voters %v, want %v", asked, got, want)
	}
}

func (q *quorum) addVoter(id NodeID) error {
	_, leadership := q.leader()
	return leadership.AddVoter(q.patience(), id, q.addr(id), DirectoryID{})
}

func (q *quorum) removeVoter(id NodeID) error {
	_, leadership := q.leader()
	return leadership.RemoveVoter(q.patience(), id, DirectoryID{})
}

func (q *quorum) awaitRole(id NodeID, role Role) {
	q.Helper()
	_, err := q.nodes[id].Wait(q.patience(), func(s Status) bool { return s.Role == role })
	q.must(err)
}

func TestAnAddedVoterGetsTheWholeLogAndVotes(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.tuning = Tuning{SnapshotBytes: 2000, TrailingEntries: 2}
		q.startAll()
		q.write(30, 10)
		for _, id := range []NodeID{2, 3} {
			q.start(id)
			q.awaitRole(id, Observer)
			q.must(q.addVoter(id))
		}
		q.must(q.addVoter(3)) // Repeating the call is harmless.
		q.converge(time.Second)
		q.wantVoters(2, 1, 2, 3)

		q.kill(1)
		q.write(1, 0)
		q.killAll() // Nodes 2 and 3 have only the log to tell them each other's address.
		q.start(2)
		q.start(3)
		q.converge(time.Minute)
	})
}

func TestARemovedVoterObservesAndIsNotNeededForAMajority(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		for _, id := range []NodeID{3, 2} {
			q.must(q.removeVoter(id))
			q.awaitRole(id, Observer)
			q.kill(id)
			q.write(1, 0)
		}
		q.wantVoters(1, 1)
		q.wantErrorIs(q.removeVoter(1), ErrRefused, "the last voter")
	})
}

func TestALeaderLeavesItsOwnRemovalToItsSuccessor(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		q.write(1, 0)
		q.wantErrorIs(q.removeVoter(1), ErrNotLeader)
		q.must(q.removeVoter(1))
		leader, _ := q.leader()
		q.wantVoters(leader, 2, 3)
	})
}

func TestAVoterWhoseDiskIsLostIsReplaced(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		q.write(3, 0)
		q.kill(3)
		q.must(os.RemoveAll(q.dir(3)))
		q.start(3)
		q.must(q.addVoter(3))
		q.wantVoters(1, 1, 2, 3)
		got, want := q.nodes[1].Status().Voters[2].Directory, q.nodes[3].Status().Directory
		if got != want {
			q.Errorf("voter 3 has the directory %v, want %v", got, want)
		}
		q.kill(2)
		q.write(1, 0)
		q.converge(time.Second)
	})
}

func TestUnsafeChangesOfVotersAreRefusedAndChangeNothing(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		_, leadership := q.leader()
		ctx := q.patience()
		anyDirectory, otherDirectory := DirectoryID{}, DirectoryID{1}
		q.wantErrorIs(leadership.AddVoter(ctx, 4, "no port", anyDirectory), ErrRefused, "cannot be a voter")
		q.wantErrorIs(q.addVoter(4), ErrRefused, "does not answer")
		q.start(4)
		q.wantErrorIs(leadership.AddVoter(ctx, 4, q.addr(4), otherDirectory), ErrRefused, "has directory")
		q.start(5, func(c *Config) { c.Voters = nil })
		q.awaitRole(5, Leader)
		q.wantErrorIs(leadership.AddVoter(ctx, 5, q.addr(5), anyDirectory), ErrRefused, "another quorum")
		q.kill(5)

		q.wantErrorIs(q.removeVoter(4), ErrNoSuchVoter)
		q.wantErrorIs(leadership.RemoveVoter(ctx, 3, otherDirectory), ErrNoSuchVoter)
		q.kill(3)
		q.wantErrorIs(q.removeVoter(2), ErrRefused, "would cost the majority")
		q.wantVoters(1, 1, 2, 3)
		q.write(1, 0)
	})
}

func TestANodeThatTheLeaderTurnsAwayGetsNoVote(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.start(1, func(c *Config) {
			c.Serve = func(conn net.Conn, peer PeerFunc) { peer(conn, errors.New("it is not a super user")) }
		})
		q.start(2)
		q.wantErrorIs(q.addVoter(2), ErrRefused, "the leader turns node 2", "it is not a super user")
		q.wantVoters(1, 1)
	})
}

func TestANodeThatCannotCatchUpGetsNoVote(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.startAll()
		q.write(1, 0)
		disk := new(faultyDisk)
		q.start(2, disk.install)
		resume := disk.stallNextWrite()
		defer resume()
		_, leadership := q.leader()
		ctx, cancel := context.WithTimeout(q.Context(), 5*time.Second)
		defer cancel()
		q.wantErrorIs(leadership.AddVoter(ctx, 2, q.addr(2), DirectoryID{}), context.DeadlineExceeded, "has not caught up")
		q.wantVoters(1, 1)
		q.write(1, 0)
	})
}

// Remedy vote-for-unknown-candidate: without it, node 3 refuses node 4, and the two elect nobody.
func TestAVoterElectsOneThatWasAddedInItsAbsence(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		q.write(1, 0)
		q.converge(time.Second)
		q.kill(3)
		q.start(4)
		q.must(q.addVoter(4))
		q.must(q.removeVoter(2))
		q.kill(2)
		q.kill(1)
		q.start(3)
		q.write(1, 0)
		q.converge(time.Second)
		q.wantVoters(3, 1, 3, 4)
	})
}

// Remedy notice-removal: without it, node 3 stays a candidate.
func TestAVoterThatWasRemovedInItsAbsenceBecomesAnObserver(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		q.write(1, 0)
		q.converge(time.Second)
		q.kill(3)
		q.must(q.removeVoter(3))
		time.Sleep(time.Minute) // By then the leader has stopped trying to tell it.
		q.start(3)
		q.awaitRole(3, Observer)

		q.must(q.addVoter(3))
		q.awaitRole(3, Follower)
	})
}
