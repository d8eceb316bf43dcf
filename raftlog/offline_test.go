package raftlog

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func (q *quorum) wantReplayed(dir string, want ...string) {
	q.Helper()
	state := new(journal)
	q.must(Replay(dir, state))
	if got := state.all(); !slices.Equal(got, want) {
		q.Errorf("replayed %q, want %q", got, want)
	}
}

// stateOf returns what writes the snapshot of a journal with those entries.
func stateOf(entries ...string) func(io.Writer) error { return (&journal{entries: entries}).Snapshot() }

func TestReplayGivesTheSnapshotAndTheEntriesAfterItAndChangesNothing(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.startAll()
		q.write(3, 0)
		q.must(q.nodes[1].Compact(q.patience()))
		q.write(2, 0)
		q.wantError(Replay(q.dir(1), new(journal)), "locked by a running node")
		q.kill(1)

		before := q.files(q.root)
		q.wantReplayed(q.dir(1), q.written...)
		refusal := errors.New("not this entry")
		err := Replay(q.dir(1), &journal{before: func(Entry) error { return refusal }})
		if err == nil || err.Error() != refusal.Error() {
			q.Errorf("got %v, want only the state machine's error", err)
		}
		q.wantError(Replay(q.dir(2), new(journal)), "cannot read the data directory")
		if !maps.Equal(before, q.files(q.root)) {
			q.Error("the directory was changed")
		}
	})
}

func TestARetiredDirectoryIsReadButNotOpened(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.startAll()
		q.write(3, 0)
		q.wantErrorIs(Retire(q.dir(1)), ErrLocked)
		q.kill(1)
		for range 2 {
			q.must(Retire(q.dir(1)))
			q.wantReplayed(q.dir(1), q.written...)
			q.wantError(q.tryStart(1), "was retired", "rename gokraft.retired.format.version to gokraft.format.version")
		}
		_, err := Refound(q.config(1), new(journal), func() (func(io.Writer) error, error) { return stateOf(), nil })
		q.wantError(err, "was retired")

		// The way back that the error names.
		path := filepath.Join(q.dir(1), "meta.properties")
		q.must(os.WriteFile(path, []byte(strings.Replace(q.files(path)[path], "retired.", "", 1)), 0o600))
		q.start(1)
		q.write(1, 0)
		q.converge(time.Second)
	})
}

// Remedy drop-stale-log: without it, the uncommitted entries beyond the snapshot are replayed.
func TestReplayPassesOverALogThatASnapshotHasReplaced(t *testing.T) {
	inScript(t, func(s *script, last uint64) {
		s.append(2, last, 1, last, slices.Repeat([]string{"uncommitted"}, 20)...)
		s.installAndCrashBeforeTheWipe(3, last+10, "committed")
		s.wantReplayed(s.dir(2), "committed")
	})
}

func TestFoundBeginsAQuorumWithTheGivenState(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.wantError(Found(Config{ClusterID: "test", Memory: new(Memory)}, stateOf()), "needs a Dir")
		q.written = []string{"from", "a backup"}
		q.must(Found(q.config(1), stateOf(q.written...)))
		q.wantError(Found(q.config(1), stateOf("other")), "holds a node's state already")

		q.startAll()
		q.start(2)
		q.must(q.addVoter(2))
		q.write(1, 0)
		q.converge(time.Second)
	})
}

func TestAFoundThatFailedLeavesNothingToServe(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		broken := errors.New("the backup is cut short")
		q.wantErrorIs(Found(q.config(1), func(io.Writer) error { return broken }), broken)
		q.wantError(q.tryStart(1), "has a log but no meta.properties")
	})
}

func TestRefoundRevivesOneSurvivorAndShutsOutTheOldQuorum(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		q.write(3, 0)
		q.converge(time.Second)
		q.killAll()

		before := q.files(q.root)
		refusal := errors.New("not confirmed")
		_, err := Refound(q.config(2), new(journal), func() (func(io.Writer) error, error) { return nil, refusal })
		q.wantErrorIs(err, refusal)
		wrongNode := q.config(2)
		wrongNode.NodeID = 3
		_, err = Refound(wrongNode, new(journal), func() (func(io.Writer) error, error) { return stateOf(), nil })
		q.wantError(err, "belongs to node 2")
		if !maps.Equal(before, q.files(q.root)) {
			q.Error("a refusal has changed the directory")
		}

		state := new(journal)
		kept, err := Refound(q.config(2), state, func() (func(io.Writer) error, error) {
			return stateOf(append(state.all(), "rewritten")...), nil
		})
		q.must(err)
		q.wantReplayed(kept, q.written...)
		q.written = append(q.written, "rewritten")
		q.start(2)
		q.write(1, 0)
		q.converge(time.Second)
		q.wantVoters(2, 2)

		q.start(3)
		q.wantErrorIs(q.addVoter(3), ErrRefused, "another quorum")
		time.Sleep(10 * time.Second)
		q.wantError(fmt.Errorf("%v", q.nodes[3].Status()), "this node is candidate", "it has lost its data")
	})
}

func TestFoundOverwritesNothingThatIsLeftOfANode(t *testing.T) {
	for _, name := range []string{"00000000000000000009.snapshot", boltFile} {
		inQuorum(t, 1, func(q *quorum) {
			path := filepath.Join(q.dir(1), name)
			q.must(os.MkdirAll(q.dir(1), 0o700))
			q.must(os.WriteFile(path, []byte("the last copy"), 0o600))
			q.wantError(Found(q.config(1), stateOf()), "holds a node's state already")
			if q.files(path)[path] != "the last copy" {
				q.Errorf("%s was changed", name)
			}
		})
	}
}
