package controllertest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// generation is one of the two generations of the transaction protocol.
type generation struct {
	name   string
	option kgo.Opt
	// bumps is whether each transaction raises the producer's epoch.
	bumps bool
}

func generations() []generation {
	return []generation{
		{"older", kgo.MaxVersions(kversion.V3_9_0()), false},
		{"newer", kgo.MaxVersions(kversion.Stable()), true},
	}
}

func inBothGenerations(t *testing.T, test func(c rig, g generation)) {
	t.Helper()
	for _, g := range generations() {
		t.Run(g.name, func(t *testing.T) { runOrders(t, func(c rig) { test(c, g) }) })
	}
}

// checkout is a transactional id whose first coordinator is broker 2, and so not the leader of orders.
const checkout = "shop"

// transactor has connected already. franz-go picks the protocol's generation as a transaction begins, from the
// features that it has heard of by then, and takes the older one if its first connection is still being opened.
func (c rig) transactor(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client := c.client(append([]kgo.Opt{kgo.TransactionalID(checkout)}, options...)...)
	c.must(client.Ping(c.Context()))
	return client
}

func (c rig) committedReader(options ...kgo.Opt) *kgo.Client {
	return c.client(append([]kgo.Opt{kgo.ConsumeTopics("orders"), kgo.FetchIsolationLevel(kgo.ReadCommitted())}, options...)...)
}

// begin opens a transaction, and writes to it.
func (c rig) begin(producer *kgo.Client, values ...string) {
	c.t.Helper()
	c.must(producer.BeginTransaction())
	c.write(producer, values...)
}

func (c rig) transact(producer *kgo.Client, end kgo.TransactionEndTry, values ...string) {
	c.t.Helper()
	c.begin(producer, values...)
	c.must(producer.EndTransaction(c.Context(), end))
}

// wantCommitted reads orders from its start, as a read_committed consumer.
func (c rig) wantCommitted(values ...string) {
	c.t.Helper()
	reader := c.committedReader()
	same(c, "committed records", c.read(reader, len(values)), values)
	c.wantNothingToRead(reader)
	reader.Close()
}

// wantWithMarkers compares a replica's log of orders, with each marker in angle brackets.
func (c rig) wantWithMarkers(broker metadata.NodeID, want ...string) {
	c.t.Helper()
	var got []string
	for _, r := range c.Broker(broker).Log("orders", 0).Records {
		if r.Marker != "" {
			r.Value = []byte("<" + r.Marker + ">")
		}
		got = append(got, string(r.Value))
	}
	same(c, fmt.Sprint("the log of broker ", broker), got, want)
}

func (c rig) describeCheckout() kadm.DescribedTransaction {
	c.t.Helper()
	described, err := c.admin().DescribeTransactions(c.Context(), checkout)
	c.must(err)
	c.must(described[checkout].Err)
	return described[checkout]
}

func TestAConsumerSeesOnlyCommittedTransactions(t *testing.T) {
	inBothGenerations(t, func(c rig, g generation) {
		producer := c.transactor(g.option)
		c.transact(producer, kgo.TryCommit, "a", "b")
		c.transact(producer, kgo.TryAbort, "x")
		c.transact(producer, kgo.TryCommit, "c")
		c.begin(producer, "d")
		c.write(c.client(), "plain")
		c.Settle()
		c.wantWithMarkers(3, "a", "b", "<commit>", "x", "<abort>", "c", "<commit>", "d", "plain")
		c.wantCommitted("a", "b", "c")
		same(c, "uncommitted records", c.read(c.client(kgo.ConsumeTopics("orders")), 6), []string{"a", "b", "x", "c", "d", "plain"})
		same(c, "the last stable offset", c.Broker(1).Log("orders", 0).LastStable, 7)
		listed, err := kadm.NewClient(producer).ListCommittedOffsets(c.Context(), "orders")
		c.must(err)
		same(c, "the listed offset", listed["orders"][0].Offset, 7)
		same(c, "whether the epoch has risen", c.describeCheckout().ProducerEpoch == 3, g.bumps)

		c.must(producer.EndTransaction(c.Context(), kgo.TryCommit))
		c.wantCommitted("a", "b", "c", "d", "plain")
	})
}

func TestATransactionSurvivesItsCoordinator(t *testing.T) {
	inBothGenerations(t, func(c rig, g generation) {
		producer := c.transactor(g.option)
		c.begin(producer, "a")
		first := c.TransactionCoordinator(checkout)
		c.Requests(kmsg.EndTxn, controllertest.Match{Count: 1}).KillAfterPrepare()
		ended := make(chan error, 1)
		go func() { ended <- producer.EndTransaction(c.Context(), kgo.TryCommit) }()
		c.Eventually("the coordinator to die", func() bool { return !first.Running() })
		c.wantCommitted()
		c.wantWithMarkers(1, "a")

		c.Settle()
		c.wantWithMarkers(1, "a", "<commit>")
		c.must(<-ended)
		wantText(c.t, c.Timeline().String(), `finds the transaction of "shop" prepared to commit`)
		c.transact(producer, kgo.TryCommit, "b")
		c.wantCommitted("a", "b")
	})
}

func TestACommitWhoseReplyIsLostIsRepeatedSafely(t *testing.T) {
	inBothGenerations(t, func(c rig, g generation) {
		lost := c.Requests(kmsg.EndTxn, controllertest.Match{Count: 1}).DropReply()
		producer := c.transactor(g.option)
		c.transact(producer, kgo.TryCommit, "a")
		c.transact(producer, kgo.TryCommit, "b")
		c.Settle()
		same(c, "lost replies", lost.Hits(), 1)
		c.wantWithMarkers(1, "a", "<commit>", "b", "<commit>")
	})
}

func TestANewProducerFencesTheOld(t *testing.T) {
	inBothGenerations(t, func(c rig, g generation) {
		zombie := c.transactor(g.option)
		c.begin(zombie, "x")
		c.transact(c.transactor(g.option), kgo.TryCommit, "a")
		c.wantError(zombie.EndTransaction(c.Context(), kgo.TryCommit), kerr.ProducerFenced)
		c.wantCommitted("a")
	})
}

func TestATransactionTimesOutEvenUnderANewCoordinator(t *testing.T) {
	inBothGenerations(t, func(c rig, g generation) {
		producer := c.transactor(g.option, kgo.TransactionTimeout(30*time.Second))
		c.begin(producer, "x")
		c.write(c.client(), "a")
		c.TransactionCoordinator(checkout).Kill()
		time.Sleep(29 * time.Second)
		c.wantWithMarkers(1, "x", "a")
		c.wantCommitted("a")
		c.wantError(c.tryWrite(producer, 0, "late"), kerr.InvalidProducerEpoch)
		c.wantWithMarkers(1, "x", "a", "<abort>")
	})
}

func TestAMarkerThatIsTruncatedAwayIsWrittenAgain(t *testing.T) {
	inBothGenerations(t, func(c rig, g generation) {
		producer := c.transactor(g.option)
		c.begin(producer, "a")
		// The leader of orders takes the marker, and nobody copies it. The coordinator's log is on other brokers.
		c.moveTo("orders", 0, 1, 3)
		c.moveTo("__transaction_state", 1, 2, 1)
		stall := c.Broker(3).Stall()
		c.must(producer.EndTransaction(c.Context(), kgo.TryCommit))
		c.wantCommitted()
		c.wantWithMarkers(1, "a", "<commit>")
		same(c, "the last stable offset under a marker that is not replicated", c.Broker(1).Log("orders", 0).LastStable, 0)

		c.Broker(1).Kill()
		stall.Undo()
		c.Settle()
		c.wantWithMarkers(3, "a")
		c.Broker(1).Restart()
		c.wantCommitted("a")
		c.Settle()
		wantText(c.t, c.Timeline().String(), "broker 1 truncates orders-0 from offset 2 to 1")
		c.wantWithMarkers(1, "a", "<commit>")
	})
}

// moveTo gives a partition these replicas, with the first as its leader.
func (c rig) moveTo(topic string, id metadata.PartitionID, replicas ...int32) {
	c.t.Helper()
	name := controller.TopicPartition{Topic: topic, Partition: id}
	c.must(c.Client().Reassign(c.Context(), controller.Reassignment{TopicPartition: name, Replicas: replicas}))
	c.Settle()
	if c.Partition(topic, id).Leader != replicas[0] {
		c.must(c.Client().ElectLeaders(c.Context(), isr.Preferred, name))
		c.Settle()
	}
}

func TestTransactionsAndProducersCanBeDescribed(t *testing.T) {
	runOrders(t, func(c rig) {
		producer := c.transactor()
		c.transact(producer, kgo.TryCommit, "a")
		c.begin(producer, "b", "c")
		described := c.describeCheckout()
		same(c, "the transaction", fmt.Sprint(described.State, described.Topics.Sorted()), "Ongoing[{orders [0]}]")

		admin := c.admin()
		producers, err := admin.DescribeProducers(c.Context(), described.Topics)
		c.must(err)
		p := producers["orders"].Partitions[0].ActiveProducers[described.ProducerID]
		same(c, "epoch, sequence and first offset", fmt.Sprint(p.ProducerEpoch, p.LastSequence, p.CurrentTxnStartOffset), "1 1 2")

		count := func(ids []int64, states ...string) int {
			listed, err := admin.ListTransactions(c.Context(), ids, states)
			c.must(err)
			return len(listed)
		}
		same(c, "listed", []int{count(nil), count(nil, "Ongoing"), count(nil, "Empty"), count([]int64{-7})}, []int{1, 1, 0, 0})
		unknown, err := admin.DescribeTransactions(c.Context(), "other")
		c.must(err)
		c.wantError(unknown["other"].Err, kerr.TransactionalIDNotFound)
	})
}

func TestSettleWaitsForMarkersUnlessAFaultHoldsThemUp(t *testing.T) {
	runOrders(t, func(c rig) {
		held := c.Requests(kmsg.WriteTxnMarkers, controllertest.Match{}).Fail(kerr.NotLeaderForPartition)
		c.transact(c.transactor(), kgo.TryCommit, "a")
		c.Settle()
		same(c, "the state", c.describeCheckout().State, "PrepareCommit")
		same(c, "errors to clients", c.Sent(kerr.NotLeaderForPartition), 0)
		held.Undo()
		c.Settle()
		c.wantWithMarkers(1, "a", "<commit>")
	})
}

// forgeMarker writes to orders a marker that no coordinator has decided on.
func (c rig) forgeMarker(commit bool) {
	c.t.Helper()
	described := c.describeCheckout()
	c.must(c.wire().marker(described.ProducerID, described.ProducerEpoch, commit, 0))
}

func (c rig) pollCommitted() {
	ctx, cancel := context.WithTimeout(c.Context(), time.Second)
	defer cancel()
	c.committedReader(kgo.ConsumeResetOffset(kgo.NewOffset().At(1))).PollFetches(ctx)
}

func TestATransactionThatIsNotAllOrNothingFailsTheTest(t *testing.T) {
	older := generations()[0].option
	for want, test := range map[string]struct {
		forgedCommit bool
		end          []kgo.TransactionEndTry
	}{
		`is given offset 1 of orders-0, though the transaction of "shop" is still open`:        {true, nil},
		`is given offset 1 of orders-0, though the transaction of "shop" was aborted`:          {true, []kgo.TransactionEndTry{kgo.TryAbort}},
		`is told to skip offset 1 of orders-0, though the transaction of "shop" has committed`: {false, []kgo.TransactionEndTry{kgo.TryCommit}},
	} {
		t.Run(want, func(t *testing.T) {
			wantViolation(t, want, func(c rig) {
				producer := c.transactor(older)
				c.begin(producer, "x")
				c.forgeMarker(test.forgedCommit)
				for _, end := range test.end {
					c.must(producer.EndTransaction(c.Context(), end))
				}
				c.pollCommitted()
			})
		})
	}
}

func TestATransactionThatCompletesWithoutAMarkerFailsTheTest(t *testing.T) {
	wantViolation(t, `the transaction of "shop" is complete, and orders-0 has no marker with its decision`, func(c rig) {
		c.SwallowMarkers()
		c.transact(c.transactor(), kgo.TryCommit, "x")
		c.Settle()
	})
}

func TestATransactionThatBreaksInAPartitionAtRiskIsOnlyNoted(t *testing.T) {
	runOrders(t, func(c rig) {
		c.must(c.Client().AlterConfigs(c.Context(), metadata.TopicResource("orders"), controller.ConfigChange{
			Set: map[string]string{"min.insync.replicas": "1"},
		}))
		c.moveTo("orders", 0, 1)
		c.write(c.client(), "a")
		c.Broker(1).Wipe()
		c.Broker(1).Restart()
		c.Settle()
		c.write(c.client(), "b")
		c.begin(c.transactor(), "x")
		c.forgeMarker(true)
		c.pollCommitted()
		wantText(c.t, c.Timeline().String(), `though the transaction of "shop" is still open`)
	})
}
