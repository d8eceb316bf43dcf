package raftlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// Each test here provokes one defect of hashicorp/raft v1.7.3, and fails without our remedy for it.

// script plays node 1 towards a real node 2, one request at a time.
type script struct {
	*quorum
	transport *raft.NetworkTransport
	from, to  token
	founding  founding
}

// scriptStream dials as node 1 would, and accepts nothing.
type scriptStream struct {
	net.Listener
	script *script
}

func (s scriptStream) Dial(raft.ServerAddress, time.Duration) (net.Conn, error) {
	c, err := s.script.net.dialer("script")(s.script.Context(), "tcp", s.script.voters[s.script.to.node()])
	if err == nil {
		s.script.Cleanup(func() { _ = c.Close() })
		err = writePreamble(c, hello{Cluster: "test", From: s.script.from, To: s.script.to, Founding: &s.script.founding})
	}
	if err == nil {
		_, err = readPreamble[answer](c)
	}
	return c, err
}

func (q *quorum) impersonate(from token, to NodeID) *script {
	s := &script{quorum: q, from: from, to: q.nodes[to].self, founding: q.nodes[to].member.Load().founding}
	s.transport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: scriptStream{q.net.listen("script"), s}, Logger: hclog.NewNullLogger(), Timeout: time.Minute,
	})
	q.Cleanup(func() { _ = s.transport.Close() })
	return s
}

// inScript leaves node 2 running alone, and gives the index of its last entry, which is of term 1.
func inScript(t *testing.T, test func(s *script, last uint64)) {
	t.Helper()
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		q.leader()
		time.Sleep(time.Second)
		s := q.impersonate(q.nodes[1].self, 2)
		q.kill(1)
		q.kill(3)
		test(s, uint64(q.nodes[2].Status().LastIndex))
	})
}

func (s *script) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(s.from), Addr: []byte(s.from)}
}

// append sends entries of the given term, and reports whether they were accepted.
func (s *script) append(term, after, afterTerm, commit uint64, data ...string) bool {
	s.Helper()
	req := &raft.AppendEntriesRequest{RPCHeader: s.header(), Term: term, PrevLogEntry: after, PrevLogTerm: afterTerm, LeaderCommitIndex: commit}
	for i, text := range data {
		req.Entries = append(req.Entries, &raft.Log{Index: after + 1 + uint64(i), Term: term, Data: []byte(text), Extensions: mark{term: Term(term)}.bytes()})
	}
	var resp raft.AppendEntriesResponse
	s.must(s.transport.AppendEntries("", "node", req, &resp))
	synctest.Wait()
	return resp.Success
}

func (s *script) installWith(term, index uint64, size int, state io.Reader) error {
	var membership raft.Configuration
	for _, voter := range s.founding.Voters {
		membership.Servers = append(membership.Servers, voter.server(raft.Voter, ""))
	}
	var resp raft.InstallSnapshotResponse
	err := s.transport.InstallSnapshot("", "node", &raft.InstallSnapshotRequest{
		RPCHeader: s.header(), SnapshotVersion: 1, Term: term, LastLogIndex: index, LastLogTerm: term,
		Configuration: raft.EncodeConfiguration(membership), ConfigurationIndex: 1, Size: int64(size),
	}, &resp, state)
	if err == nil && !resp.Success {
		return errors.New("refused")
	}
	return err
}

func (s *script) install(term, index uint64, entries ...string) {
	s.Helper()
	state, err := json.Marshal(entries)
	s.must(err)
	s.must(s.installWith(term, index, len(state), bytes.NewReader(state)))
}

func (s *script) wantApplied(want ...string) {
	s.Helper()
	if got := s.journals[2].all(); !slices.Equal(got, want) {
		s.Errorf("applied %q, want %q", got, want)
	}
}

func (s *script) wantNoStaleEntries() {
	s.Helper()
	if status := s.nodes[2].Status(); status.LastIndex != 0 {
		s.Errorf("entries %d to %d outlived the snapshot, and a leader would hand them out", status.FirstIndex, status.LastIndex)
	}
}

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
		q.nodes[id].member.Load().raft.Apply([]byte("diverges"), 0)
		synctest.Wait()
		if q.nodes[id].Status().LastIndex != before {
			q.Error("it appended an entry that its successor does not have")
		}
	})
}

func TestAStaleTailDoesNotSurviveASnapshot(t *testing.T) {
	inScript(t, func(s *script, last uint64) {
		s.append(2, last, 1, last, "uncommitted")
		s.install(3, last+10, "committed")
		s.wantApplied("committed")
		s.wantNoStaleEntries()
	})
}

func TestNorDoesItSurviveACrashBeforeTheWipe(t *testing.T) {
	for name, tail := range map[string]int{"ends before the snapshot": 1, "has another term there": 20} {
		t.Run(name, func(t *testing.T) {
			inScript(t, func(s *script, last uint64) {
				s.append(2, last, 1, last, slices.Repeat([]string{"uncommitted"}, tail)...)
				s.append(3, 0, 0, 0)
				path := filepath.Join(s.dir(2), boltFile)
				unwiped := s.files(path)[path]
				s.install(3, last+10, "committed")
				s.kill(2)
				s.must(os.WriteFile(path, []byte(unwiped), 0o600))
				s.start(2)
				s.wantNoStaleEntries()
				s.append(3, last+10, 3, last+11, "next")
				s.wantApplied("committed", "next")
			})
		})
	}
}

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

func TestALateSnapshotErasesNoAcknowledgedEntry(t *testing.T) {
	inScript(t, func(s *script, last uint64) {
		s.append(2, last, 1, last, "a", "b", "c")
		s.install(2, last+1, "a")
		if got := s.nodes[2].Status().LastIndex; got != Index(last+3) {
			s.Errorf("the log ends at %d, and entry %d was acknowledged", got, last+3)
		}
	})
}

func TestTheCommitIndexCoversOnlyWhatTheLeaderHasVouchedFor(t *testing.T) {
	inScript(t, func(s *script, last uint64) {
		s.append(2, last, 1, last, "uncommitted")
		s.append(3, last, 1, last+1) // the new leader has committed another entry at that index
		s.wantApplied()
	})
}

func TestALeaderThatVanishesDuringASnapshotDoesNotWedgeTheFollower(t *testing.T) {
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

func TestAnEntryAppendedInALaterTermThanItWasProposedForIsSkipped(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.startAll()
		_, old := q.leader()
		q.kill(1)
		q.startAll()
		q.leader()
		q.nodes[1].member.Load().raft.ApplyLog(raft.Log{Data: []byte("stale"), Extensions: mark{term: old.Term()}.bytes()}, 0)
		q.write(1, 0)
		q.converge(0)
	})
}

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

func TestAFollowerThatFailsAppendsUnderLoadKeepsUp(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		leader, _ := q.leader()
		if _, err := q.nodes[leader].member.Load().transport.AppendEntriesPipeline("", ""); !errors.Is(err, raft.ErrPipelineReplicationNotSupported) {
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

// Raft drops, half of the time, an entry that is committed but still queued for the state machine.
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
			calls.Wait() // a call that hung would be a deadlock, which synctest reports
		})
	}
}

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

func TestAnIsolatedFollowerCostsNoTerms(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		_, leadership := q.leader()
		isolated := q.voters[q.follower()]
		q.net.setCut(isolated, true)
		time.Sleep(time.Minute)
		q.net.setCut(isolated, false)
		time.Sleep(5 * time.Second)
		q.must(leadership.Barrier(q.Context()))
	})
}

func TestAppendsAndTheCacheAreBoundedInBytes(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		follower := q.follower()
		q.kill(follower)
		q.write(12, 600_000)
		leader, _ := q.leader()
		store := q.nodes[leader].store
		store.mu.Lock()
		if store.cached > cacheBytes {
			q.Errorf("%d bytes are cached", store.cached)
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
