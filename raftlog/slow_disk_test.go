package raftlog

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"
)

// slowDisk adds a latency to each write, and can pause.
type slowDisk struct {
	faultyDisk
	latency     atomic.Int64
	pausedUntil atomic.Int64
	// pauseAt is the write at which a pause begins by itself.
	pauseAt atomic.Int64
}

const longestPause = 2 * time.Second

func (d *slowDisk) pause() { d.pausedUntil.Store(time.Now().Add(longestPause).UnixNano()) }

func (d *slowDisk) wait(write int64) {
	if write == d.pauseAt.Load() {
		d.pause()
	}
	time.Sleep(max(time.Duration(d.latency.Load()), time.Until(time.Unix(0, d.pausedUntil.Load()))))
}

// inMemory returns an edit that gives a node the same Memory at each start.
func inMemory() func(*Config) {
	memory := new(Memory)
	return func(c *Config) {
		c.Dir = ""
		c.Memory = memory
	}
}

// slowQuorum is three nodes on slow disks.
type slowQuorum struct {
	*quorum
	disks    map[NodeID]*slowDisk
	memories map[NodeID]func(*Config)
}

// onSlowDisks begins with an idle quorum that node 1 leads, and disks that are still fast.
func onSlowDisks(t *testing.T, tuning Tuning, test func(q *slowQuorum, leadership *Leadership)) {
	t.Helper()
	inQuorum(t, 3, func(plain *quorum) {
		plain.tuning = tuning
		q := &slowQuorum{quorum: plain, disks: map[NodeID]*slowDisk{}, memories: map[NodeID]func(*Config){}}
		for id := range q.voters {
			disk := new(slowDisk)
			disk.beforeWrite = disk.wait
			q.disks[id] = disk
			q.memories[id] = inMemory()
			q.restart(id)
		}
		q.write(1, 0)
		time.Sleep(time.Second)
		leader, leadership := q.leader()
		if leader != 1 {
			q.Fatalf("node %d leads, not the founder", leader)
		}
		test(q, leadership)
	})
}

func (q *slowQuorum) restart(id NodeID) { q.start(id, q.memories[id], q.disks[id].install) }

// wantStillLeading looks once any election that was going to begin has had its time.
func (q *quorum) wantStillLeading(leadership *Leadership) {
	q.Helper()
	time.Sleep(4 * time.Second)
	if leadership.Context().Err() != nil {
		q.Fatal("the leader was deposed")
	}
}

// Remedy heartbeats-answered-aside: without it, the leader loses its lease while its followers wait for their disks.
func TestAPauseOfAnyDisksChangesNoLeader(t *testing.T) {
	for _, paused := range [][]NodeID{{1}, {2}, {1, 2}, {2, 3}, {1, 2, 3}} {
		for _, oneIsDown := range []bool{false, true} {
			onSlowDisks(t, Tuning{SnapshotBytes: 1000}, func(q *slowQuorum, leadership *Leadership) {
				if oneIsDown {
					q.kill(3)
				}
				// The pause begins at an entry, at a barrier, at a snapshot and at a compaction in turn.
				for write := range int64(4) {
					for _, id := range paused {
						q.disks[id].pauseAt.Store(q.disks[id].writes.Load() + write + 1)
					}
					proposed := q.proposeInBackground(leadership, fmt.Sprintf("%*d", 2000<<write, 0))
					for range 20 {
						time.Sleep(longestPause / 10)
						if _, valid := leadership.Lease(); !valid {
							q.Fatalf("the lease has lapsed while %v were paused", paused)
						}
					}
					q.must(<-proposed)
					q.wantStillLeading(leadership)
				}
			})
		}
	}
}

func TestAPauseWhileASnapshotIsInstalledChangesNoLeader(t *testing.T) {
	for write := range int64(3) {
		onSlowDisks(t, Tuning{SnapshotBytes: 1000, TrailingEntries: 1}, func(q *slowQuorum, leadership *Leadership) {
			q.kill(2)
			q.write(3, 1000)
			q.restart(2)
			q.disks[2].pauseAt.Store(q.disks[2].writes.Load() + write + 1)
			q.kill(3)
			q.wantStillLeading(leadership)
			q.converge(0)
		})
	}
}

// Remedy election-waits-for-disks: without it, the candidate begins another term before the vote is written.
// Remedy no-pre-vote-while-standing: without it, the voter tires of waiting and deposes the candidate.
func TestAPauseInATermOrAVoteCostsNoFurtherElection(t *testing.T) {
	for _, paused := range [][]NodeID{{1}, {2}, {1, 2}} {
		for write := range int64(3) {
			for range 4 { // Raft's timers are random.
				onSlowDisks(t, Tuning{}, func(q *slowQuorum, old *Leadership) {
					q.kill(3)
					for _, id := range paused {
						q.disks[id].pauseAt.Store(q.disks[id].writes.Load() + write + 2) // A barrier comes first.
					}
					_ = q.nodes[1].HandOver(q.patience(), 2) // The outcome is checked below.
					time.Sleep(2 * longestPause)
					if leader, next := q.leader(); leader != 2 || next.Term() != old.Term()+1 {
						q.Fatalf("with %v paused at write %d, node %d leads in term %d", paused, write, leader, next.Term())
					}
				})
			}
		}
	}
}

// Remedy early-vote-request: without it, the election takes twice as long, and votes are split.
func TestSlowDisksElectALeaderPromptly(t *testing.T) {
	// bbolt flushes twice for each write.
	for _, latency := range []time.Duration{300 * time.Millisecond, 600 * time.Millisecond} {
		for range 5 {
			onSlowDisks(t, Tuning{}, func(q *slowQuorum, _ *Leadership) {
				for _, disk := range q.disks {
					disk.latency.Store(int64(latency))
				}
				elected := func() bool { return q.nodes[2].Status().Role == Leader || q.nodes[3].Status().Role == Leader }
				q.kill(1)
				q.within(3100*time.Millisecond, "an election begins", func() bool {
					return q.nodes[2].candidacy.isStanding() || q.nodes[3].candidacy.isStanding()
				})
				q.within(3*latency+100*time.Millisecond, "it ends after three writes", elected)
				q.write(1, 0)

				q.killAll()
				for id := range q.voters {
					q.restart(id)
				}
				began := time.Now()
				q.write(1, 0)
				if took := time.Since(began); took > 3*time.Second+8*latency {
					q.Errorf("with %v a write, the first commit after a restart took %v", latency, took)
				}
			})
		}
	}
}

func TestSlowDisksFoundAQuorum(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		for id := range q.voters {
			disk := &faultyDisk{beforeWrite: func(int64) { time.Sleep(600 * time.Millisecond) }}
			q.start(id, inMemory(), disk.install)
		}
		began := time.Now()
		q.write(1, 0)
		if took := time.Since(began); took > 15*time.Second {
			q.Errorf("the first commit took %v", took)
		}
	})
}

func TestTheLeadersStatusShowsAVoterWhoseDiskIsStuck(t *testing.T) {
	onSlowDisks(t, Tuning{}, func(q *slowQuorum, _ *Leadership) {
		resume := q.disks[2].stallNextWrite()
		defer resume()
		q.write(1, 0)
		time.Sleep(5 * time.Second)
		q.wantError(q.nodes[1].Status().Voters[1].Err, "cannot catch up", "check its disk")
		resume()
		q.converge(time.Second)
		q.must(q.nodes[1].Status().Voters[1].Err)
	})
}

func TestAHeartbeatOfAnEarlierTermConfirmsNothing(t *testing.T) {
	inScript(t, func(s *script, _ uint64) {
		if !s.append(3, 0, 0, 0) || s.append(2, 0, 0, 0) {
			s.Error("only the heartbeat of the later term must succeed")
		}
	})
}
