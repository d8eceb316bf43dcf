// Without this tag, a transactional session of franz-go can wait on a mutex, which freezes the virtual clock.
//go:build synctests

package controllertest_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	pipeline "github.com/gokraft/gokraft/examples/exactly-once"
)

// Two workers copy each input to every partition of orders and to a compacted table, while a consumer reads along.
// In a gentle run it must read each input once in each partition, and the table must end with each key's last value.
// In the others data may be lost, and the audit alone is the judge.
func TestExactlyOnceUnderRandomFaults(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			options := controllertest.Options{
				Brokers: 4, LogDirs: 2, SessionTimeout: 3 * time.Second, MaxReplicaLag: 4 * time.Second, RetentionInterval: 5 * time.Second,
				GroupSessionTimeout: 6 * time.Second, GroupHeartbeatInterval: time.Second,
				Controller: func(config *controller.Config) { config.PreferredElectionInterval = 20 * time.Second },
			}
			run(t, options, func(c rig) {
				s := &exactlyOnceRun{
					randomRun: &randomRun{rig: c, Rand: rand.New(rand.NewPCG(seed, 1)), gentle: seed%5 != 4},
					protocols: []kgo.Opt{generations()[seed%2].option},
				}
				if seed%4 == 3 {
					s.protocols = append(s.protocols, kgo.ServerSideBalancer())
				}
				s.run()
			})
		})
	}
}

const (
	inputs = 200
	// tableKeys is even, so the inputs with one key are in one partition, and their order is known.
	tableKeys = 10
	// aftermath is long enough for what is still open to time out, and for the consumer to find every leader.
	aftermath = 30 * time.Second
)

type exactlyOnceRun struct {
	*randomRun
	// protocols chooses the workers' protocols for transactions and for their group.
	protocols []kgo.Opt

	mu   sync.Mutex
	read [randomPartitions][]string
}

func (s *exactlyOnceRun) run() {
	s.CreateTopic(controller.TopicSpec{Name: "orders", Assignment: [][]int32{{1, 2, 3}, {2, 3, 4}, {3, 4, 1}}, MinISR: 2})
	s.CreateTopic(controller.TopicSpec{Name: "input", Assignment: [][]int32{{4, 1, 2}, {1, 2, 3}}, MinISR: 2})
	s.CreateTopic(controller.TopicSpec{
		Name: "table", Assignment: [][]int32{{3, 1, 2}}, MinISR: 2, Configs: map[string]string{"cleanup.policy": "compact", "segment.ms": "1000"},
	})
	var want []string
	var records []*kgo.Record
	for n := range inputs {
		want = append(want, numbered(n))
		records = append(records, &kgo.Record{
			Topic: "input", Partition: int32(n % 2), Key: fmt.Append(nil, n%tableKeys), Value: []byte(numbered(n)),
		})
	}
	s.must(s.client().ProduceSync(s.Context(), records...).FirstErr())
	// With Kafka's default of one in-sync replica, even a gentle run could leave the offsets without a leader.
	s.CreateTopic(controller.TopicSpec{Name: "__consumer_offsets", Assignment: [][]int32{{2, 3, 4}}, MinISR: 2})

	load, stop := context.WithCancel(s.Context())
	var clients sync.WaitGroup
	reader := s.committedReader(kgo.MetadataMinAge(200 * time.Millisecond))
	defer clients.Wait()
	defer stop()
	clients.Go(func() { s.readAlong(load, reader) })
	for id := range 2 {
		clients.Go(func() { s.work(load, id) })
	}
	time.Sleep(4 * time.Second)
	for range 25 {
		s.injectFault()
		s.injectTransactionFault()
		time.Sleep(time.Duration(s.IntN(4000)) * time.Millisecond)
	}
	s.repair()
	if !s.gentle {
		time.Sleep(aftermath)
		return
	}
	s.Eventually("the workers to commit all the input", func() bool {
		time.Sleep(time.Second)
		committed := s.Committed("copiers")
		return len(committed) == 2 && committed[controller.TopicPartition{Topic: "input"}] == inputs/2 &&
			committed[controller.TopicPartition{Topic: "input", Partition: 1}] == inputs/2
	})
	time.Sleep(aftermath)
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, values := range s.read {
		same(s.rig, fmt.Sprint("what was read from partition ", id), slices.Sorted(slices.Values(values)), want)
	}
	// The audit only notes a breach in a partition at risk, and a kill is enough for that report.
	same(s.rig, "what the audit has noted", slices.DeleteFunc(s.Timeline(), func(e controllertest.Event) bool {
		return e.Kind != controllertest.LossEvent
	}), nil)
	s.Compact("table")
	table := s.client(kgo.ConsumeTopics("table"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	same(s.rig, "the table", slices.Sorted(slices.Values(s.rig.read(table, tableKeys))), want[inputs-tableKeys:])
	s.wantNothingToRead(table)
}

func (s *exactlyOnceRun) readAlong(ctx context.Context, reader *kgo.Client) {
	for ctx.Err() == nil {
		records := reader.PollFetches(ctx).Records()
		s.mu.Lock()
		for _, r := range records {
			s.read[r.Partition] = append(s.read[r.Partition], string(r.Value))
		}
		s.mu.Unlock()
	}
}

// work runs a worker again whenever it stops, as a supervisor would.
func (s *exactlyOnceRun) work(ctx context.Context, id int) {
	worker := pipeline.Worker{ID: fmt.Sprint("copier-", id), Group: "copiers", Input: "input"}
	worker.Transform = func(r *kgo.Record) (copies []*kgo.Record) {
		time.Sleep(200 * time.Millisecond)
		for partition := range int32(randomPartitions) {
			copies = append(copies, &kgo.Record{Topic: "orders", Partition: partition, Value: r.Value})
		}
		return append(copies, &kgo.Record{Topic: "table", Key: r.Key, Value: r.Value})
	}
	options := append([]kgo.Opt{
		kgo.SeedBrokers(s.Addrs()...), kgo.Dialer(s.Dial),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(200 * time.Millisecond),
		kgo.ProduceRequestTimeout(2 * time.Second), kgo.RequestTimeoutOverhead(time.Second), kgo.RetryTimeout(8 * time.Second),
		kgo.TransactionTimeout(5 * time.Second), kgo.SessionTimeout(6 * time.Second), kgo.RebalanceTimeout(6 * time.Second),
		kgo.HeartbeatInterval(time.Second),
	}, s.protocols...)
	for ctx.Err() == nil {
		_ = worker.Run(ctx, options...) // Any error is one that a fault may cause.
		time.Sleep(100 * time.Millisecond)
	}
}

func (s *exactlyOnceRun) injectTransactionFault() {
	once := controllertest.Match{Count: 1}
	switch s.IntN(12) {
	case 0:
		s.Requests(kmsg.EndTxn, once).KillAfterPrepare()
	case 1:
		s.Requests(kmsg.EndTxn, once).DropReply()
	case 2:
		s.Requests(kmsg.WriteTxnMarkers, once).DropReply()
	case 3:
		s.Requests(kmsg.WriteTxnMarkers, once).Fail(kerr.NotLeaderForPartition)
	case 4:
		s.Requests(kmsg.TxnOffsetCommit, once).DropReply()
	case 5, 6:
		// The worker aborts records that are already in the log.
		s.Requests(kmsg.TxnOffsetCommit, once).Fail(kerr.RebalanceInProgress)
	}
}
