package controller_test

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// slowCommits stands in for a slow disk, since real work takes no virtual time.
func slowCommits(q *quorum, each time.Duration) {
	for from := range q.Voters {
		for to := range q.Voters {
			if from != to {
				q.Net.Delay(quorumtest.Host(from), quorumtest.Host(to), each/2)
			}
		}
	}
}

func wantNobodyFenced(q *quorum) {
	q.Helper()
	time.Sleep(20 * time.Second)
	elections := q.Elections(q.Active())
	stats := q.Nodes[q.Active()].Stats()
	if len(elections) > 0 || stats.FencedBrokers > 0 {
		q.Errorf("%d brokers are fenced, after %d elections", stats.FencedBrokers, len(elections))
	}
}

func TestCreatingAHundredThousandPartitionsThroughAFailoverFencesNobody(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		for id := range int32(3) {
			q.Broker(101 + id)
		}
		slowCommits(q, 300*time.Millisecond)
		client := q.Dial("admin")
		var creators sync.WaitGroup
		for i := range 100 {
			creators.Go(func() {
				err := controller.ErrOutcomeUnknown
				for errors.Is(err, controller.ErrOutcomeUnknown) {
					_, err = client.CreateTopic(q.Ctx, controller.TopicSpec{Name: fmt.Sprint("t", i), Partitions: 1000, ReplicationFactor: 3})
				}
				if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
					q.Error(err)
				}
			})
		}
		active := q.Active()
		q.Within(time.Minute, "a fifth of them", func() bool { return q.Nodes[active].Image().PartitionCount() >= 20_000 })
		if q.Nodes[active].Stats().Queued == 0 {
			q.Error("there is no backlog")
		}
		q.Kill(active)
		creators.Wait()
		if count := q.Latest().PartitionCount(); count != 100_000 {
			q.Errorf("there are %d partitions", count)
		}
		wantNobodyFenced(q)
	})
}

func TestAVoterFarBehindCatchesUpOverASlowLink(t *testing.T) {
	const twoMegabits = 250_000
	// With the smaller SnapshotBytes the voter needs a snapshot, and otherwise entries.
	for _, tuning := range []raftlog.Tuning{{SnapshotBytes: 1 << 30}, {SnapshotBytes: 1 << 20, TrailingEntries: 1}} {
		quorumtest.Run(t, 3, func(q *quorum) {
			q.Configure = func(c *controller.Config) { c.Raft = tuning }
			q.StartAll()
			for id := range int32(3) {
				q.Broker(101 + id)
			}
			active, behind := q.Active(), q.Standby()
			q.Kill(behind)
			for i := range 9 {
				q.Create(controller.TopicSpec{Name: fmt.Sprint("t", i), Partitions: 8000, ReplicationFactor: 3})
			}
			q.Net.Throttle(quorumtest.Host(active), quorumtest.Host(behind), twoMegabits)
			q.Start(behind)
			began := time.Now()
			q.Within(time.Minute, "all partitions on the slow voter", func() bool { return q.Nodes[behind].Image().PartitionCount() == 72_000 })
			if took := time.Since(began); took <= 2*time.Second {
				q.Errorf("the transfer took only %v, which is within RequestTimeout", took)
			}
			if q.Active() != active {
				q.Error("the active controller has changed")
			}
		})
	}
}

func TestAFullQueueRefusesAdministratorsAndStillTakesBrokers(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		q.Broker(101)
		slowCommits(q, 300*time.Millisecond)
		node := q.Nodes[q.Active()]
		var creators sync.WaitGroup
		var created, refused atomic.Int64
		for i := range 1500 {
			creators.Go(func() {
				switch _, err := node.Client().CreateTopic(q.Ctx, controller.TopicSpec{Name: fmt.Sprint("t", i), Partitions: 50}); {
				case err == nil:
					created.Add(1)
				case errors.Is(err, kerr.ThrottlingQuotaExceeded):
					refused.Add(1)
				default:
					q.Error(err)
				}
			})
		}
		q.Within(time.Second, "a refusal", func() bool { return refused.Load() > 0 })
		q.Broker(102)
		creators.Wait()
		if stats := node.Stats(); int64(stats.Topics) != created.Load() || int64(stats.Refused) != refused.Load() {
			q.Errorf("%d were created and %d refused, and the node says %+v", created.Load(), refused.Load(), stats)
		}
		wantNobodyFenced(q)
	})
}

func TestStatsFollowTheCluster(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		slowCommits(q, 10*time.Millisecond)
		first := q.Broker(101)
		node := q.Nodes[q.Active()]
		second := q.Broker(102)
		want := func(census controller.Census) {
			q.Helper()
			time.Sleep(time.Second)
			for id, each := range q.Nodes {
				if stats := each.Stats(); stats.Census != census || stats.Active != (each == node) {
					q.Fatalf("node %d has %+v, want %+v", id, stats, census)
				}
			}
		}
		q.Create(controller.TopicSpec{Name: "orders", Assignment: [][]int32{{101, 102}, {102, 101}}})
		q.Create(controller.TopicSpec{Name: "lonely", Assignment: [][]int32{{101}}})
		want(controller.Census{ActiveBrokers: 2, Topics: 2, Partitions: 3})
		q.Must(first.Shutdown(q.Ctx))
		want(controller.Census{ActiveBrokers: 1, FencedBrokers: 1, Topics: 2, Partitions: 3, OfflinePartitions: 1, ImbalancedPartitions: 2})
		q.Must(node.Client().DeleteTopic(q.Ctx, "lonely"))
		q.Must(second.Shutdown(q.Ctx))
		q.Broker(101)
		q.Must(node.Client().ElectLeaders(q.Ctx, isr.Unclean, controller.TopicPartition{Topic: "orders", Partition: metadata.PartitionID(0)}))
		want(controller.Census{ActiveBrokers: 1, FencedBrokers: 1, Topics: 1, Partitions: 2, OfflinePartitions: 1, ImbalancedPartitions: 1})
		stats := node.Stats()
		commits := stats.CommitTime
		if stats.UncleanElections != 1 || stats.QueueTime.Count == 0 || commits.AtMost[6400*time.Microsecond] > 2 ||
			commits.AtMost[25600*time.Microsecond] != commits.Count {
			q.Errorf("got %+v", stats)
		}
	})
}
