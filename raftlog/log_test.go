package raftlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestAcknowledgedEntriesSurviveAnyMinorityAndARestartOfAll(t *testing.T) {
	for _, size := range []NodeID{3, 5} {
		inQuorum(t, size, func(q *quorum) {
			q.tuning = Tuning{SnapshotBytes: 2000, TrailingEntries: 4}
			q.startAll()
			for first := NodeID(1); first <= size; first++ {
				for second := first; second <= size && (second == first || size == 5); second++ {
					q.write(2, 0)
					for id := range map[NodeID]bool{first: true, second: true} {
						q.kill(id)
					}
					q.write(2, 0)
					q.converge(time.Second)
					for id := range map[NodeID]bool{first: true, second: true} {
						q.start(id)
					}
				}
			}
			q.write(1, 0)
			q.killAll()
			q.startAll()
			q.converge(time.Minute)
		})
	}
}

func TestMemoryOutlivesTheLog(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.tuning = Tuning{SnapshotBytes: 1000, TrailingEntries: 2}
		inMemory := inMemory()
		q.start(1, inMemory)
		q.write(30, 0)
		synctest.Wait()
		q.wantError(q.tryStart(1, inMemory), "in use")
		q.kill(1)
		q.wantError(q.tryStart(1, inMemory, func(c *Config) { c.ClusterID = "other" }), `"test"`, `"other"`)
		q.start(1, inMemory)
		q.converge(0)
		if q.journals[1].restored() != 1 {
			q.Error("no snapshot was restored")
		}
	})
}

func TestALaggingFollowerCatchesUpThroughASnapshot(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.tuning = Tuning{SnapshotBytes: 2000, TrailingEntries: 4}
		q.startAll()
		lagging := q.follower()
		q.kill(lagging)
		q.write(100, 10)
		q.start(lagging)
		q.converge(time.Second)
		if q.journals[lagging].restored() == 0 {
			q.Error("it restored no snapshot")
		}
		q.kill(lagging)
		q.start(lagging)
		q.write(1, 0)
		q.converge(time.Second)
	})
}

// Remedy snapshot-by-bytes: without it, one large entry causes no snapshot.
func TestSnapshotsGoByBytesAndCompactTheLog(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.tuning = Tuning{SnapshotBytes: 50_000, TrailingEntries: 2}
		q.startAll()
		node := q.nodes[1]
		_, leadership := q.leader()
		first, err := leadership.Propose(q.Context(), []byte("first"))
		q.must(err)
		q.write(50, 0)
		synctest.Wait()
		if entry, err := node.Read(first); err != nil || string(entry.Data) != "first" || entry.Term != leadership.Term() {
			q.Errorf("read %v, %v", entry, err)
		}
		if _, err := node.OpenSnapshot(); !errors.Is(err, ErrNoSnapshot) {
			q.Errorf("after many small entries: %v", err)
		}

		q.write(1, 50_000)
		synctest.Wait()
		if _, err := node.Read(first); !errors.Is(err, ErrCompacted) {
			q.Errorf("after one large entry: %v", err)
		}
		snapshot, err := node.OpenSnapshot()
		q.must(err)
		defer snapshot.Close()
		replaced := node.Status().SnapshotIndex
		q.write(1, 200_000)
		synctest.Wait()
		if node.Status().SnapshotIndex == replaced {
			q.Error("no second snapshot")
		}
		if state, err := io.ReadAll(snapshot); err != nil || !strings.HasPrefix(string(state), `["first",`) {
			q.Errorf("the replaced snapshot reads as %.20s, %v", state, err)
		}
		_, err = node.Read(node.Status().LastIndex + 1)
		q.wantError(err, "not known to be committed")
	})
}

func TestACutOffLeaderSaysWhichEntriesMayYetBeApplied(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		q.write(1, 0)
		id, leadership := q.leader()
		q.net.setCut(q.voters[id], true)

		var barrier sync.WaitGroup
		barrier.Go(func() {
			time.Sleep(time.Millisecond)
			if err := leadership.Barrier(q.Context()); !errors.Is(err, ErrNotLeader) {
				q.Errorf("barrier: %v", err)
			}
		})
		if _, err := leadership.Propose(q.Context(), []byte("lost")); !errors.Is(err, ErrOutcomeUnknown) {
			q.Errorf("in flight: %v", err)
		}
		barrier.Wait()
		if _, valid := leadership.Lease(); valid {
			q.Error("the lease outlived the leadership")
		}
		if _, err := leadership.Propose(q.Context(), []byte("never")); !errors.Is(err, ErrNotLeader) {
			q.Errorf("afterwards: %v", err)
		}
		ctx, cancel := context.WithTimeout(q.Context(), 5*time.Second)
		defer cancel()
		_, err := q.nodes[id].Lead(ctx)
		q.wantError(err, "deadline exceeded", "is missing: no route to host")

		q.write(1, 0)
		q.net.setCut(q.voters[id], false)
		q.converge(time.Second)
	})
}

// Remedy barrier-for-reads: without it, a barrier passes the entry that is still being applied.
func TestConcurrentBarriersShareAnEntry(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.startAll()
		_, leadership := q.leader()
		release := make(chan struct{})
		q.journals[1].before = func(Entry) error {
			<-release
			return nil
		}
		var calls sync.WaitGroup
		calls.Go(func() { _, _ = leadership.Propose(q.Context(), []byte("slow")) })
		synctest.Wait()
		before := q.nodes[1].Status().LastIndex
		for range 50 {
			calls.Go(func() {
				if err := leadership.Barrier(q.Context()); err != nil || len(q.journals[1].all()) != 1 {
					q.Errorf("the barrier passed an unapplied entry: %v", err)
				}
			})
		}
		synctest.Wait()
		close(release)
		calls.Wait()
		if used := q.nodes[1].Status().LastIndex - before; used != 1 {
			q.Errorf("50 barriers took %d entries", used)
		}
	})
}

// Remedy announce-commit: without it, they apply each entry only when the next one comes.
func TestFollowersApplyAtOnce(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		for range 10 {
			q.write(1, 0)
			synctest.Wait()
			q.converge(-1)
		}
	})
}

// Remedy transfer-to-live-voter: without it, writes stop while Raft tries the dead voter.
func TestCloseHandsLeadershipToALiveVoter(t *testing.T) {
	for dead := NodeID(1); dead <= 2; dead++ {
		inQuorum(t, 5, func(q *quorum) {
			q.startAll()
			q.write(1, 0)
			leader, _ := q.leader()
			q.kill((leader+dead-1)%5 + 1)
			began := time.Now()
			q.must(q.nodes[leader].Close())
			if err := q.nodes[leader].Err(); !errors.Is(err, ErrClosed) {
				q.Error(err)
			}
			delete(q.nodes, leader)
			q.write(1, 0)
			if took := time.Since(began); took > 100*time.Millisecond {
				q.Errorf("writes stopped for %v of virtual time", took)
			}
		})
	}
}

func TestAnotherProtocolSharesThePort(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.start(1, func(c *Config) { c.Serve = func(c net.Conn, _ PeerFunc) { _, _ = io.Copy(c, c) } })
		c, err := q.net.dialer("client")(q.Context(), "tcp", q.voters[1])
		q.must(err)
		go fmt.Fprint(c, "\x00hello")
		echo := make([]byte, 6)
		if _, err := io.ReadFull(c, echo); err != nil || string(echo) != "\x00hello" {
			q.Errorf("got %q, %v", echo, err)
		}
		q.kill(1)
		if _, err := c.Read(echo); err == nil {
			q.Error("the connection outlived the node")
		}
	})
}

func TestAFailingStateMachineStopsOnlyItsNode(t *testing.T) {
	for want, fail := range map[string]func(Entry) error{
		"out of ideas": func(Entry) error { return errors.New("out of ideas") },
		"panic: a bug": func(Entry) error { panic("a bug") },
	} {
		inQuorum(t, 3, func(q *quorum) {
			q.startAll()
			victim := q.follower()
			q.journals[victim].before = fail
			q.write(1, 0)
			<-q.nodes[victim].Done()
			q.wantError(q.nodes[victim].Close(), "applying entry", want)
			q.write(1, 0)
			q.start(victim)
			q.converge(time.Second)
		})
	}
}

func TestInvalidConfigsAreRefused(t *testing.T) {
	for want, edit := range map[string]func(*Config){
		"NodeID is -1":                    func(c *Config) { c.NodeID = -1 },
		`ClusterID is ""`:                 func(c *Config) { c.ClusterID = "" },
		`ClusterID is "a\nb"`:             func(c *Config) { c.ClusterID = "a\nb" },
		"no Dir is set":                   func(c *Config) { c.Dir = "" },
		"and Memory are set":              func(c *Config) { c.Memory = new(Memory) },
		"and Listener are set":            func(c *Config) { c.Listen = "node1:1" },
		"7 is not among the Voters [1]":   func(c *Config) { c.NodeID, c.Listener = 7, nil },
		`voter 2 has the address "c2"`:    func(c *Config) { c.Voters[2] = "c2" },
		`the address "0.0.0.0:9093"`:      func(c *Config) { c.Voters[1] = "0.0.0.0:9093" },
		`the address "c2:70000"`:          func(c *Config) { c.Voters[2] = "c2:70000" },
		"voters 1 and 2 both have":        func(c *Config) { c.Voters[2] = c.Voters[1] },
		"the id -2":                       func(c *Config) { c.Voters[-2] = "c:1" },
		"ElectionTimeout (500ns)":         func(c *Config) { c.Tuning.ElectionTimeout = 500 },
		"LeaseTimeout is 2s":              func(c *Config) { c.Tuning.LeaseTimeout = 2 * time.Second },
		"SnapshotBytes (-1)":              func(c *Config) { c.Tuning.SnapshotBytes = -1 },
		`clients cannot dial "[::]:9093"`: func(c *Config) { c.Voters, c.Listener.(*pipeListener).addr = nil, "[::]:9093" },
	} {
		inQuorum(t, 1, func(q *quorum) {
			q.wantError(q.tryStart(1, edit), "invalid configuration", want)
			if left := q.files(q.root); len(left) > 0 {
				q.Errorf("%s: left %v behind", want, left)
			}
		})
	}
}

func TestHandOverGoesToTheChosenVoterOrLeavesTheLeaderLeading(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		disk := new(faultyDisk)
		q.start(1)
		q.start(2, disk.install)
		q.start(3)
		handOver := func(to NodeID) error {
			ctx, cancel := context.WithTimeout(q.Context(), 5*time.Second)
			defer cancel()
			leader, _ := q.leader()
			return q.nodes[leader].HandOver(ctx, to)
		}
		for _, to := range []NodeID{3, 2, 2, 1} {
			q.must(handOver(to))
			if leader, _ := q.leader(); leader != to {
				q.Errorf("node %d leads, not %d", leader, to)
			}
		}
		q.wantError(handOver(9), "not a voter")

		// Node 2 acknowledges the last entry, and then fails to store the term for its election.
		time.Sleep(time.Second)
		synctest.Wait()
		disk.failFrom.Store(disk.writes.Load() + 2)
		q.wantError(handOver(2), "deadline exceeded")
		q.write(1, 0)
		q.wantError(handOver(2), "voter 2 at node2:9093 is missing")
		q.write(1, 0)
	})
}

// Remedy close-connections: without it, the node goes on reading from the peer, and Kill waits for that.
func TestKillCutsThePeersConnections(t *testing.T) {
	inScript(t, func(s *script, _ uint64) {
		_, err := scriptStream{script: s}.Dial("", 0) // The connection stays open and idle.
		s.must(err)
		synctest.Wait()
		began := time.Now()
		s.kill(2)
		if took := time.Since(began); took > 0 {
			s.Errorf("Kill took %v of virtual time", took)
		}
	})
}
