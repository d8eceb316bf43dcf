package raftlog

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestFoundingWaitsForVotersThatStartMinutesApart(t *testing.T) {
	for _, order := range [][]NodeID{{1, 2, 3}, {3, 2, 1}, {2, 1, 3}} {
		inQuorum(t, 3, func(q *quorum) {
			for _, id := range order[:2] {
				q.start(id)
				time.Sleep(3 * time.Minute)
			}
			ctx, cancel := context.WithTimeout(q.Context(), time.Second)
			defer cancel()
			_, err := q.nodes[order[0]].Wait(ctx, func(s Status) bool { return s.Leader != NoNode })
			q.wantError(err, "this node is founding", fmt.Sprintf("voter %d at node%[1]d:9093 is missing", order[2]))

			q.start(order[2])
			began := time.Now()
			q.write(1, 0)
			if took := time.Since(began); took > 100*time.Millisecond {
				q.Errorf("founding took %v of virtual time", took)
			}
			q.converge(time.Second)
		})
	}
}

func TestWithNoVotersListedANodeFoundsAQuorumOfOne(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.start(1, func(c *Config) { c.NodeID, c.Voters = 0, nil })
		q.write(1, 0)
		if voters := q.nodes[1].Status().Voters; len(voters) != 1 || voters[0].ID != 0 || voters[0].Addr != "node1:9093" {
			q.Errorf("the voters are %+v", voters)
		}
	})
}

// The first writes of each node are its first entry, the founding, a term, a vote and the first leader's entries.
func TestFoundingSurvivesACrashAtEveryWrite(t *testing.T) {
	for victim := NodeID(1); victim <= 3; victim++ {
		for write := int64(1); write <= 7; write++ {
			inQuorum(t, 3, func(q *quorum) {
				for id := range q.voters {
					if id != victim {
						q.start(id)
					}
				}
				// The failing write may come so early that Open itself fails.
				if q.tryStart(victim, failingFrom(write).install) == nil {
					q.within(time.Minute, "the crash", func() bool {
						if _, leadership := q.leading(); leadership != nil {
							_ = leadership.Barrier(q.Context()) // This causes another write, in case the failing one has not come yet.
						}
						return q.nodes[victim].Err() != nil
					})
				}
				if write%2 == 0 {
					q.killAll()
					q.startAll()
				} else {
					if q.nodes[victim] != nil {
						q.kill(victim)
					}
					q.start(victim)
				}
				q.write(1, 0)
				q.converge(5 * time.Second)
			})
		}
	}
}

func TestTheFounderMayCrashBeforeAnyoneHasHeard(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.start(2)
		q.start(3)
		time.Sleep(time.Millisecond)
		q.start(1, (&faultyDisk{beforeWrite: func(n int64) {
			if n == 2 { // The second write is the founding.
				q.net.setCut(q.voters[1], true)
			}
		}}).install)
		time.Sleep(time.Minute)
		a, b := q.nodes[1].Status().Role, q.nodes[2].Status().Role
		if a == Founding || b != Founding {
			q.Fatalf("the founder is %s and the other %s", a, b)
		}
		q.killAll()
		q.net.setCut(q.voters[1], false)
		q.startAll()
		q.write(1, 0)
		q.converge(5 * time.Second)
	})
}

func TestAnEmptiedVoterCountsForNothing(t *testing.T) {
	for emptied := NodeID(1); emptied <= 3; emptied++ {
		inQuorum(t, 3, func(q *quorum) {
			q.startAll()
			q.write(1, 0)
			q.converge(time.Second)
			// The last entry is on two disks. One is emptied and the other is away, so if the
			// emptied node could vote, the lagging one would lead and the entry would be lost.
			lagging, away := emptied%3+1, (emptied+1)%3+1
			q.kill(lagging)
			q.write(1, 0)
			q.killAll()
			q.must(os.RemoveAll(q.dir(emptied)))
			q.start(emptied)
			q.start(lagging)
			time.Sleep(time.Minute)
			if id, _ := q.leading(); id != NoNode {
				q.Fatalf("node %d leads", id)
			}
			if role := q.nodes[emptied].Status().Role; role != Observer {
				q.Errorf("the emptied node is %s", role)
			}
			q.wantError(fmt.Errorf("%v", q.nodes[lagging].Status()), "it has lost its data")

			q.start(away)
			q.write(1, 0)
			// Nor does it acknowledge: without one of the other two, nothing commits.
			leader, leadership := q.leader()
			q.kill(lagging + away - leader)
			if _, err := leadership.Propose(q.Context(), []byte("alone")); err == nil {
				q.Error("an entry was committed with the emptied node's help")
			}
			if len(q.journals[leader].all()) != 3 || len(q.journals[emptied].all()) != 0 {
				q.Errorf("the leader has %v, and the emptied node %v", q.journals[leader].all(), q.journals[emptied].all())
			}
		})
	}
}

func TestEveryAddressMayChange(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		q.write(3, 0)
		for _, addrs := range []map[NodeID]string{
			{1: "a:1", 2: "b:2", 3: "c:3"},
			{1: "b:2", 2: "c:3", 3: "a:1"},
		} {
			q.killAll()
			q.voters = addrs
			q.startAll()
			q.write(1, 0)
			q.converge(time.Second)
		}
	})
}

func TestAfterFoundingStoredMembershipWins(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		q.write(1, 0)
		q.killAll()
		q.start(1, func(c *Config) { c.Voters = map[NodeID]string{1: q.voters[1]} })
		time.Sleep(time.Minute)
		q.wantError(fmt.Errorf("%v", q.nodes[1].Status()), "this node is candidate", "voter 2 at node2:9093 is missing")

		q.voters[4] = "node4:9093"
		for _, id := range []NodeID{2, 3, 4} {
			q.start(id)
		}
		q.write(1, 0)
		if status := q.nodes[4].Status(); status.Role != Observer || len(q.nodes[2].Status().Voters) != 3 {
			q.Errorf("node 4: %v; node 2 has the voters %v", status, q.nodes[2].Status().Voters)
		}
	})
}

func TestNodesThatDisagreeFoundNothing(t *testing.T) {
	for want, edit := range map[string]func(*Config){
		`it belongs to cluster "other", not "test"`:             func(c *Config) { c.ClusterID = "other" },
		"it lists the voters [1 3] and this node lists [1 2 3]": func(c *Config) { c.Voters = map[NodeID]string{1: c.Voters[1], 3: c.Voters[3]} },
		"node 9 answers at that address":                        func(c *Config) { c.NodeID = 9 },
	} {
		inQuorum(t, 3, func(q *quorum) {
			q.start(1)
			q.start(2)
			q.start(3, edit)
			time.Sleep(10 * time.Second)
			q.wantError(fmt.Errorf("%v", q.nodes[1].Status()), "this node is founding", want)
		})
	}
}

func TestTwoHistoriesNeverMix(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		// Node 3's directory is copied before founding, so it founds twice under one token.
		q.start(3)
		q.kill(3)
		copied := filepath.Join(q.root, "copy")
		q.must(os.CopyFS(copied, os.DirFS(q.dir(3))))
		q.startAll()
		q.write(1, 0)
		q.converge(time.Second)
		q.killAll()
		time.Sleep(time.Second) // Node 3's quorum is the older one, so it does not give way.

		elsewhere := map[NodeID]string{1: q.dir(11), 2: q.dir(12), 3: copied}
		for id, dir := range elsewhere {
			q.start(id, func(c *Config) { c.Dir = dir })
		}
		q.write(5, 0)
		q.kill(3)
		q.start(3)
		q.write(1, 0)
		time.Sleep(10 * time.Second)
		if got := q.journals[3].all(); len(got) != 0 {
			q.Errorf("node 3 applied %v under another quorum's leader", got)
		}
		leader, _ := q.leader()
		q.wantError(fmt.Errorf("%v", q.nodes[leader].Status()), "another quorum of the same cluster id")
	})
}
