package controllertest_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gokraft/gokraft/controller/controllertest"
)

// runTable begins with orders as a compacted topic. settings are its other configs, each as name=value.
func runTable(t *testing.T, settings string, test func(c rig)) {
	t.Helper()
	run(t, controllertest.Options{RetentionInterval: 10 * time.Second}, func(c rig) {
		spec := orders()
		spec.Configs = map[string]string{"cleanup.policy": "compact"}
		for setting := range strings.FieldsSeq(settings) {
			name, value, _ := strings.Cut(setting, "=")
			spec.Configs[name] = value
		}
		c.CreateTopic(spec)
		test(c)
	})
}

// put writes records such as a=1 in one call. A key alone is a tombstone.
func (c rig) put(client *kgo.Client, pairs string) {
	c.t.Helper()
	var records []*kgo.Record
	for pair := range strings.FieldsSeq(pairs) {
		key, _, hasValue := strings.Cut(pair, "=")
		record := &kgo.Record{Key: []byte(key)}
		if hasValue {
			record.Value = []byte(pair)
		}
		records = append(records, record)
	}
	c.must(client.ProduceSync(c.Context(), records...).FirstErr())
}

// wantTable compares every replica's log. A record is shown as its offset, and its key or marker.
func (c rig) wantTable(want string) {
	c.t.Helper()
	for _, b := range c.Brokers() {
		var got []string
		for _, r := range b.Log("orders", 0).Records {
			got = append(got, fmt.Sprintf("%d:%s%s", r.Offset, r.Key, r.Marker))
		}
		same(c, fmt.Sprint("the log of broker ", b.ID()), strings.Join(got, " "), want)
	}
}

func TestCompactionKeepsEachKeysLastValue(t *testing.T) {
	runTable(t, "delete.retention.ms=1000 retention.ms=1 compression.type=gzip", func(c rig) {
		producer := c.client()
		c.wantError(c.tryWrite(c.client(), 0, "no key"), kerr.InvalidRecord)
		c.put(producer, "a=1 b=1")
		c.put(producer, "c=1 a=2 d=1")
		c.put(producer, "b c=2")
		c.Compact("orders")
		c.Compact("orders")
		c.wantTable("3:a 4:d 5:b 6:c")
		time.Sleep(20 * time.Second)
		c.Compact("orders")
		c.wantTable("3:a 4:d 6:c")
		deleted, err := kadm.NewClient(producer).DeleteRecords(c.Context(), kadm.Offsets{"orders": {0: {Topic: "orders", At: 4}}})
		c.must(err)
		c.wantError(deleted["orders"][0].Err, kerr.PolicyViolation)

		// A replica that starts empty copies the gaps, and can lead.
		c.Broker(2).Wipe()
		c.Broker(2).Restart()
		c.Settle()
		c.Broker(1).Stop()
		c.want("leader 2 isr [2 3]")
		c.put(producer, "e=1")
		c.wantCommitted("a=2", "d=1", "c=2", "e=1")
		c.wantLost()
	})
}

func TestCompactionComesByTimeAndBesideRetention(t *testing.T) {
	runTable(t, "cleanup.policy=compact,delete segment.ms=15000 retention.ms=60000", func(c rig) {
		producer := c.client()
		for _, pair := range []string{"a=1", "a=2", "a=3"} {
			c.put(producer, pair)
		}
		time.Sleep(12 * time.Second)
		c.wantTable("0:a 1:a 2:a")
		time.Sleep(20 * time.Second)
		c.wantTable("1:a 2:a")
		time.Sleep(time.Minute)
		c.wantTable("")
	})
}

func TestCompactionWaitsNoLongerThanItsMaximumLag(t *testing.T) {
	runTable(t, "max.compaction.lag.ms=15000", func(c rig) {
		producer := c.client()
		for _, pair := range []string{"a=1", "a=2", "b=1"} {
			c.put(producer, pair)
		}
		time.Sleep(12 * time.Second)
		c.wantTable("0:a 1:a 2:b")
		time.Sleep(20 * time.Second)
		c.wantTable("1:a 2:b")
	})
}

func TestCompactionSparesWhatIsYoungerThanItsLag(t *testing.T) {
	runTable(t, "min.compaction.lag.ms=5000", func(c rig) {
		c.put(c.client(), "a=1 a=2")
		c.Compact("orders")
		c.wantTable("0:a 1:a")
		time.Sleep(5 * time.Second)
		c.Compact("orders")
		c.wantTable("1:a")
	})
}

func TestCompactionKnowsOfTransactions(t *testing.T) {
	runTable(t, "delete.retention.ms=0", func(c rig) {
		producer := c.transactor()
		transact := func(pairs string, end kgo.TransactionEndTry) {
			c.begin(producer)
			c.put(producer, pairs)
			c.must(producer.EndTransaction(c.Context(), end))
		}
		transact("a=1", kgo.TryCommit)
		transact("a=aborted", kgo.TryAbort)
		transact("b=1", kgo.TryCommit)
		c.begin(producer)
		c.put(producer, "b=open")
		c.Compact("orders")
		c.wantTable("0:a 1:commit 3:abort 4:b 5:commit 6:b")
		c.Compact("orders")
		c.wantTable("0:a 1:commit 4:b 5:commit 6:b")
		c.wantCommitted("a=1", "b=1")

		c.must(producer.EndTransaction(c.Context(), kgo.TryAbort))
		c.Compact("orders")
		c.wantTable("0:a 1:commit 4:b 5:commit 7:abort")
		c.wantCommitted("a=1", "b=1")
	})
}

func TestACompactionThatLosesALastValueFailsTheTest(t *testing.T) {
	wantViolation(t, `compacting orders-0 has changed the last value of key "k" from "k=2" to "k=1"`, func(c rig) {
		c.put(c.client(), "k=1")
		c.put(c.client(), "k=2")
		c.Broker(1).ForgeCompaction(c.Partition("orders", 0))
	})
}
