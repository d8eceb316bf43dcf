package interop

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/controller/groups"
	"github.com/gokraft/gokraft/controller/interop/internal/process"
)

func franz(t *testing.T, addrs []string, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(addrs...), kgo.MetadataMinAge(100*time.Millisecond))...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestJavaConsumerWithTheConsumerProtocol(t *testing.T) {
	java := jars(t)
	survivesTheLeadersDeath(t, func(ctx context.Context, addrs []string) client {
		producer := franz(t, addrs, kgo.DefaultProduceTopic("orders"))
		return client{
			produce: func(value string) error { return producer.ProduceSync(ctx, kgo.StringRecord(value)).FirstErr() },
			consume: func(ctx context.Context, deliver func(string)) {
				eachLine(t, java.Tool(ctx, "kafka-console-consumer",
					"--bootstrap-server", strings.Join(addrs, ","), "--topic", "orders", "--group", "billing", "--from-beginning",
					"--command-property", "group.protocol=consumer", "--command-property", "auto.commit.interval.ms=200"), deliver)
			},
			check: func() {
				described, err := groups.Describe(ctx, producer, "billing")
				must(t, err)
				if g := described[0]; g.Type != groups.Consumer || g.State != "Stable" || len(g.Members) != 1 {
					t.Errorf("the group is %+v", g)
				}
				tool(t, "kafka-dump-log --offsets-decoder --files", offsetsSegment(t, producer, described[0])).says(
					`"subscribedTopicNames":\["orders"\]`, `"assignmentEpoch":2`, `"memberEpoch":2,.*"assignmentEpochs":\[2\]`,
				).lacks("Error")
			},
		}
	})
}

// offsetsSegment writes the partition that holds the group billing to a file, as Kafka would store it.
func offsetsSegment(t *testing.T, client *kgo.Client, billing groups.Group) (path string) {
	topics, err := kadm.NewClient(client).ListTopicsWithInternal(bounded(t), "__consumer_offsets")
	must(t, err)
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition = 1
	asked.PartitionMaxBytes = 1 << 20
	req := kmsg.NewPtrFetchRequest()
	req.Topics = []kmsg.FetchRequestTopic{{TopicID: topics["__consumer_offsets"].ID, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	resp, err := req.RequestWith(bounded(t), client.Broker(int(billing.Coordinator.Value)))
	must(t, err)
	return writeFile(t, "00000000000000000000.log", string(resp.Topics[0].Partitions[0].RecordBatches))
}

// wordCount feeds a Kafka Streams application, and checks what it commits.
type wordCount struct {
	t       *testing.T
	cluster *controllertest.Cluster
	client  *kgo.Client
	// sent and counted are by word.
	sent, counted map[string]int
}

func (w *wordCount) send() {
	const lines = 20
	words := strings.Fields("to be or not to be that is the question")
	var records []*kgo.Record
	for i := range lines {
		line := words[i%len(words):]
		for _, word := range line {
			w.sent[word]++
		}
		records = append(records, &kgo.Record{Topic: "lines", Key: fmt.Append(nil, i), Value: []byte(strings.Join(line, " "))})
	}
	must(w.t, w.client.ProduceSync(bounded(w.t), records...).FirstErr())
}

// awaitCounts demands that each word's counts are 1, 2, 3 and so on, up to the number that was sent.
func (w *wordCount) awaitCounts() {
	w.t.Helper()
	for ctx := bounded(w.t); !maps.Equal(w.counted, w.sent); {
		for _, r := range w.client.PollFetches(ctx).Records() {
			word := string(r.Key)
			w.counted[word]++
			if string(r.Value) != strconv.Itoa(w.counted[word]) || w.counted[word] > w.sent[word] {
				w.t.Fatalf("count %d of %q is %s, and %d were sent\n%v", w.counted[word], word, r.Value, w.sent[word], w.cluster.Timeline())
			}
		}
		if ctx.Err() != nil {
			w.t.Fatalf("sent %v, counted %v\n%v\n%v", w.sent, w.counted, w.cluster.Errors(), w.cluster.Timeline())
		}
	}
}

func TestKafkaStreamsCountsEachWordExactlyOnce(t *testing.T) {
	t.Parallel()
	need(t, "javac")
	java := jars(t)
	c := simulated(t)
	for _, topic := range []string{"lines", "counts"} {
		c.CreateTopic(controller.TopicSpec{Name: topic, Partitions: 3, ReplicationFactor: 3, MinISR: 2})
	}
	dir := t.TempDir()
	cmd := java.Program(t.Context(), "testdata/WordCount.java", strings.Join(c.Addrs(), ","), filepath.Join(dir, "state"))
	restart, err := cmd.StdinPipe()
	must(t, err)
	app, err := process.Start(cmd, filepath.Join(dir, "output"))
	must(t, err)
	killAtEnd(t, "the application", app)
	w := &wordCount{
		t: t, cluster: c, sent: map[string]int{}, counted: map[string]int{},
		client: franz(t, c.Addrs(), kgo.ConsumeTopics("counts"), kgo.FetchIsolationLevel(kgo.ReadCommitted())),
	}
	w.send()
	w.awaitCounts()

	// The broker that dies leads a partition of every topic, and has decided a commit that nobody else has heard of.
	c.Requests(kmsg.EndTxn, controllertest.Match{Count: 1}).KillAfterPrepare()
	w.send()
	c.Eventually("the coordinator's death", func() bool {
		for _, b := range c.Brokers() {
			if !b.Running() {
				b.Expire()
				return true
			}
		}
		return false
	})
	w.send()
	w.awaitCounts()

	// The store is then rebuilt from what compaction has left of its changelog.
	_, err = fmt.Fprintln(restart)
	must(t, err)
	c.Eventually("the application to close", func() bool { return strings.Contains(app.Output(), "closed") })
	c.Compact("word-count-totals-changelog")
	w.send()
	w.awaitCounts()
	if !strings.Contains(c.Timeline().String(), "compacts word-count-totals-changelog") {
		t.Error("the changelog was not compacted")
	}
}
