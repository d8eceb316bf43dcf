package controller_test

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// wantVoters checks both Raft's membership and the record from which brokers learn the voters.
func wantVoters(q *quorum, want ...metadata.NodeID) {
	q.Helper()
	status, err := q.Nodes[q.Active()].Client().Quorum(q.Ctx)
	q.Must(err)
	var voting, logged []metadata.NodeID
	for _, voter := range status.Voters {
		voting = append(voting, voter.ID)
		if voter.Addr != quorumtest.Host(voter.ID)+":9093" {
			q.Errorf("voter %d is at %q", voter.ID, voter.Addr)
		}
	}
	for _, voter := range q.Latest().Voters() {
		logged = append(logged, voter.ID)
	}
	if !slices.Equal(voting, want) || !slices.Equal(logged, want) {
		q.Fatalf("the voters are %v, and the log says %v; want %v", voting, logged, want)
	}
}

// writeSomething returns once every running node shows the write.
func writeSomething(q *quorum) {
	q.Helper()
	value := fmt.Sprint(q.Latest().NextOffset())
	q.Must(q.Nodes[q.Active()].Client().AlterConfigs(q.Ctx, metadata.ClusterResource(),
		controller.ConfigChange{Set: map[string]string{"log.retention.ms": value}}))
	for id, node := range q.Nodes {
		q.Within(time.Minute, fmt.Sprint("the write on node ", id), func() bool {
			got, _ := node.Image().Config(metadata.ClusterResource(), "log.retention.ms")
			return got == value
		})
	}
}

func smallLog(config *controller.Config) {
	config.Raft.SnapshotBytes = 1
	config.Raft.TrailingEntries = 2
}

func TestThreeVotersBecomeFiveAndThreeAgainFromOneTemplate(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.Configure = smallLog
		q.StartAll()
		for range 10 {
			writeSomething(q)
		}
		q.Start(4, 5)
		var joins sync.WaitGroup
		for _, id := range []metadata.NodeID{1, 4, 4, 5} {
			joins.Go(func() {
				if err := q.Nodes[id].Join(q.Ctx); err != nil {
					q.Error(err)
				}
			})
		}
		joins.Wait()
		wantVoters(q, 1, 2, 3, 4, 5)

		// Nobody's configuration has the newcomers' addresses, and the majority needs both.
		q.KillAll()
		q.Start(3, 4, 5)
		writeSomething(q)
		q.Start(1, 2)

		client := q.Dial("admin")
		q.Must(client.HandOver(q.Ctx, 1))
		q.Must(client.RemoveVoter(q.Ctx, 1)) // the active controller
		q.Kill(2)
		q.Must(client.RemoveVoter(q.Ctx, 2)) // a voter that never learns of its removal
		q.WantError(client.RemoveVoter(q.Ctx, 2), kerr.VoterNotFound)
		wantVoters(q, 3, 4, 5)
		q.Start(2)
		writeSomething(q)
		status, err := client.Quorum(q.Ctx)
		q.Must(err)
		if len(status.Observers) != 2 || q.Nodes[1].Status().Role != raftlog.Observer || q.Nodes[2].Status().Role != raftlog.Observer {
			q.Errorf("the observers are %+v; node 1: %v; node 2: %v", status.Observers, q.Nodes[1].Status(), q.Nodes[2].Status())
		}

		q.Must(q.Nodes[2].Join(q.Ctx))
		q.Must(client.HandOver(q.Ctx, 2))
		writeSomething(q)
		wantVoters(q, 2, 3, 4, 5)
	})
}

func TestAQuorumOfOneGrowsThroughAnyMember(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		q.Start(2)
		q.Must(q.Nodes[2].Join(q.Ctx))
		q.Configure = func(config *controller.Config) { config.Voters, config.Bootstrap = nil, []string{"c2:9093"} }
		q.Start(3)
		q.Must(q.Nodes[3].Join(q.Ctx))
		q.Kill(1)
		writeSomething(q)
		wantVoters(q, 1, 2, 3)
	})
}

func TestAVoterThatLostItsDiskIsReplaced(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		lost := q.Active()
		before := q.Nodes[lost].Status().Directory
		q.Kill(lost)
		q.Must(os.RemoveAll(q.Dir(quorumtest.Host(lost))))
		q.Start(lost)
		q.Must(q.Nodes[lost].Join(q.Ctx))
		wantVoters(q, 1, 2, 3)
		if now := q.Latest().Voters()[lost-1].Directory; now == metadata.DirectoryID(before) {
			q.Errorf("the voter still has directory %v", now)
		}
		q.Kill(lost%3 + 1)
		writeSomething(q)
	})
}

func TestAChangeOfVotersThatCannotWorkIsRefused(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		client := q.Dial("admin")
		q.Must(client.HandOver(q.Ctx, 1))
		q.WantError(client.AddVoter(q.Ctx, 4, "c4"), kerr.InvalidRequest, "host:port")
		q.WantError(client.AddVoter(q.Ctx, 4, "c4:9093"), kerr.InvalidRequest, "start it first")
		q.WantError(client.AddVoter(q.Ctx, 4, "c2:9093"), kerr.InvalidRequest, "node 2 answers at that address")
		q.WantError(client.HandOver(q.Ctx, 4), kerr.VoterNotFound)
		q.Start(4)
		q.Must(q.Nodes[4].Join(q.Ctx))

		q.Configure = func(config *controller.Config) { config.Voters = nil }
		q.Start(5)
		q.Must(q.Nodes[5].Ready(q.Ctx))
		q.WantError(client.AddVoter(q.Ctx, 5, "c5:9093"), kerr.InvalidRequest, "belongs to another quorum")
		q.Kill(5)
		q.Configure = func(config *controller.Config) { config.NodeID = 4 }
		q.Start(6)
		q.WantError(q.Nodes[6].Join(q.Ctx), kerr.InvalidRequest, "voter 4 is alive")
		q.Kill(6)
		q.Must(client.RemoveVoter(q.Ctx, 4))

		q.Kill(3) // its last contact is recent, so only a new check can find that it is down
		q.WantError(client.RemoveVoter(q.Ctx, 2), kerr.InvalidRequest, "cost the majority", "voter 3 at c3:9093 is missing")
		q.WantError(client.RemoveVoter(q.Ctx, 1), kerr.InvalidRequest, "cost the majority")
		q.WantError(client.HandOver(q.Ctx, 3), kerr.BrokerNotAvailable, "has not taken over")
		wantVoters(q, 1, 2, 3)
		q.Must(client.RemoveVoter(q.Ctx, 3))
		q.Must(client.RemoveVoter(q.Ctx, 2))
		q.WantError(client.RemoveVoter(q.Ctx, 1), kerr.InvalidRequest, "the last voter")
		writeSomething(q)
	})
}

func TestANewcomerThatCannotCatchUpGetsNoVoteAndHoldsNothingUp(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		for range 200 {
			writeSomething(q)
		}
		q.Start(2)
		q.Net.Delay("c1", "c2", 500*time.Millisecond)
		var join sync.WaitGroup
		var err error
		join.Go(func() { err = q.Dial("admin").AddVoter(q.Ctx, 2, "c2:9093") })
		time.Sleep(3 * time.Second)
		q.Kill(2)
		writeSomething(q)
		join.Wait()
		q.WantError(err, nil, "node 2 has not caught up")
		wantVoters(q, 1)
		q.Net.Delay("c1", "c2", 0) // The leader would refuse it over a link that slow.
		q.Start(2)
		q.Must(q.Nodes[2].Join(q.Ctx))
		wantVoters(q, 1, 2)
	})
}

func setRoundTrip(q *quorum, a, b metadata.NodeID, roundTrip time.Duration) {
	q.Net.Delay(quorumtest.Host(a), quorumtest.Host(b), roundTrip/2)
	q.Net.Delay(quorumtest.Host(b), quorumtest.Host(a), roundTrip/2)
}

func TestNoChangeOfVotersMakesTheLeaderDependOnALinkTooSlowForItsLease(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		q.Start(2, 3)
		admin := q.Dial("admin")
		term := q.Nodes[q.Active()].Status().Term
		setRoundTrip(q, 1, 2, 450*time.Millisecond)
		setRoundTrip(q, 1, 3, 390*time.Millisecond)

		q.WantError(admin.AddVoter(q.Ctx, 2, "c2:9093"), kerr.InvalidRequest, "within 400ms", "slow links")
		q.Must(admin.AddVoter(q.Ctx, 3, "c3:9093"))
		q.Must(admin.AddVoter(q.Ctx, 2, "c2:9093")) // Nodes 1 and 3 are a majority without it.
		q.WantError(admin.RemoveVoter(q.Ctx, 3), kerr.InvalidRequest, "within 400ms")

		time.Sleep(time.Minute)
		wantVoters(q, 1, 2, 3)
		if now := q.Nodes[1].Status().Term; now != term {
			q.Errorf("the term has risen from %d to %d", term, now)
		}
	})
}

func TestAVoterRemovedInItsAbsenceFindsOutUnderALeaderThatItNeverKnew(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		q.Kill(3)
		q.Start(4)
		q.Must(q.Nodes[4].Join(q.Ctx))
		client := q.Dial("admin")
		q.Must(client.HandOver(q.Ctx, 4))
		q.Must(client.RemoveVoter(q.Ctx, 3))
		q.Start(3)
		q.Must(q.Nodes[3].Ready(q.For(time.Minute)))
	})
}

func TestADeadProcessIsReplacedAtOnceAndASilentOneAfterTheTimeout(t *testing.T) {
	for _, size := range []metadata.NodeID{3, 5} {
		quorumtest.Run(t, size, func(q *quorum) {
			q.StartAll()
			client := q.Dial("admin")
			failover := func(fail func(metadata.NodeID)) time.Duration {
				writeSomething(q)
				old := q.Active()
				began := time.Now()
				fail(old)
				q.Within(time.Minute, "a successor", func() bool { return q.Active() != old })
				_, err := client.Latest(q.Ctx)
				q.Must(err)
				return time.Since(began)
			}
			for range 10 {
				if took := failover(func(id metadata.NodeID) { q.Kill(id) }); took > 200*time.Millisecond {
					q.Errorf("after a crash it took %v", took)
				}
				q.StartAll()
			}
			if took := failover(func(id metadata.NodeID) { q.Net.Isolate(quorumtest.Host(id), true) }); took < 900*time.Millisecond {
				q.Errorf("after silence it took only %v", took)
			}
		})
	}
}

func TestAVoterGrantsItsVoteToOneThatWasAddedInItsAbsence(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		q.Kill(1)
		q.Start(4)
		q.Must(q.Nodes[4].Join(q.Ctx))
		q.Must(q.Dial("admin").RemoveVoter(q.Ctx, 3))
		writeSomething(q)
		q.Kill(2, 3)
		q.Start(1) // with 4 it is a majority of 1, 2 and 4, though it has never heard of 4
		writeSomething(q)
	})
}
