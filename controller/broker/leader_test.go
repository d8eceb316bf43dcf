package broker_test

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

func TestLeadersKeepTheirISRsInSharedRequests(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		agent, follower := q.Broker(101), q.Broker(102)
		q.Create(controller.TopicSpec{Name: "t", Assignment: slices.Repeat([][]int32{{101, 102}}, 300), MinISR: 2})
		synctest.Wait()
		roles := logRoles(q, agent).all()
		var leaders []*broker.Leader
		for _, role := range roles {
			leader, err := agent.Track(role, 0, 0)
			q.Must(err)
			leaders = append(leaders, leader)
			leader.Appended(1)
		}
		_, err := agent.Track(roles[0], 0, 0)
		q.WantError(err, nil, "tracked already")
		allHaveISR := func(size int) func() bool {
			return func() bool {
				return !slices.ContainsFunc(slices.Collect(agent.Image().Partitions()),
					func(p metadata.Partition) bool { return p.ISR.Len() != size })
			}
		}
		first := leaders[0]

		// The follower is alive, and fetches nothing.
		before := agent.Image().NextOffset()
		q.WantError(first.Await(q.For(29*time.Second), 1), kerr.RequestTimedOut)
		q.Await(0, "t", "leader 101 isr [101 102] elr []")
		q.Within(20*time.Second, "every ISR shrinks", allHaveISR(1))
		q.WantError(first.Admit(), kerr.NotEnoughReplicas)
		var sizes []int
		for decision, err := range q.Nodes[1].Decisions(before, agent.Image().NextOffset()) {
			q.Must(err)
			sizes = append(sizes, len(decision.Records))
		}
		if !slices.Equal(sizes, []int{300}) {
			q.Errorf("300 changes took batches of %v", sizes)
		}

		// It catches up while the quorum has no active controller.
		q.Kill(q.Active())
		for _, leader := range leaders {
			q.Must(leader.Fetched(isr.Fetch{Replica: 102, BrokerEpoch: follower.Epoch(), Offset: 1}))
		}
		q.Must(first.Await(q.Ctx, 1))
		q.Within(5*time.Second, "every ISR grows", allHaveISR(2))

		// A lower minimum reaches the leader, and lets a waiting write through.
		first.Appended(2)
		q.Must(follower.Shutdown(q.Ctx))
		q.WantError(first.Await(q.For(time.Second), 2), kerr.RequestTimedOut)
		q.Must(q.Dial("admin").AlterConfigs(q.Ctx, metadata.TopicResource("t"),
			controller.ConfigChange{Set: map[string]string{"min.insync.replicas": "1"}}))
		q.Must(first.Await(q.For(time.Second), 2))

		q.Must(agent.Shutdown(q.Ctx))
		q.WantError(first.Await(q.Ctx, 2), kerr.NotLeaderForPartition)
	})
}

func TestTrackingAgainInTheSameEpochRemembersAProposalInFlight(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		agent := q.Broker(101)
		q.Must(q.Broker(102).Shutdown(q.Ctx))
		q.Create(controller.TopicSpec{Name: "t", Assignment: [][]int32{{101, 102}}})
		follower := q.Broker(102)
		synctest.Wait()
		track := func(use func(*broker.Leader)) {
			for role, err := range agent.Roles(q.Ctx) {
				q.Must(err)
				leader, err := agent.Track(role, 10, 10)
				q.Must(err)
				use(leader)
				return
			}
		}
		q.Net.Cut("c1", "b101", true)
		track(func(leader *broker.Leader) {
			q.Must(leader.Fetched(isr.Fetch{Replica: 102, BrokerEpoch: follower.Epoch(), Offset: 10}))
		})
		track(func(leader *broker.Leader) {
			leader.Appended(20)
			q.WantError(leader.Await(q.For(time.Minute), 20), kerr.RequestTimedOut)
		})
	})
}

func TestAwaitHighWatermarkEndsForAFollowerASmallerISRAndTheEndOfTheRole(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		agent, follower := q.Broker(101), q.Broker(102)
		q.Create(controller.TopicSpec{Name: "t", Assignment: [][]int32{{101, 102}}})
		synctest.Wait()
		leader, err := agent.Track(logRoles(q, agent).all()[0], 0, 0)
		q.Must(err)
		leader.Appended(5)
		_, err = leader.AwaitHighWatermark(q.For(time.Second), 0)
		q.WantError(err, kerr.RequestTimedOut)

		movesTo := func(seen, want isr.LogOffset) {
			got, err := leader.AwaitHighWatermark(q.For(time.Minute), seen)
			if got != want || err != nil {
				q.Errorf("the high watermark went from %d to %d, and not to %d: %v", seen, got, want, err)
			}
		}
		time.AfterFunc(time.Second, func() { _ = leader.Fetched(isr.Fetch{Replica: 102, BrokerEpoch: follower.Epoch(), Offset: 2}) })
		movesTo(0, 2)
		movesTo(1, 2)
		// The follower fetches no more, and is dropped from the ISR.
		movesTo(2, 5)

		time.AfterFunc(time.Second, func() { _ = agent.Kill() })
		_, err = leader.AwaitHighWatermark(q.Ctx, 5)
		q.WantError(err, kerr.NotLeaderForPartition)
	})
}
