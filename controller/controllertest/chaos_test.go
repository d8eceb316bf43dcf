package controllertest_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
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
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

var seeds = flag.Uint64("seeds", 6, "how many seeds each random-fault trial runs")

// seedCount is less with -short, as under the race detector.
func seedCount() uint64 {
	if testing.Short() {
		return min(*seeds, 2)
	}
	return *seeds
}

// A seed fixes the faults and their times. Raft and the scheduler still vary from run to run.
func TestRandomFaults(t *testing.T) {
	for seed := range seedCount() {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			refusals := new(refusalLog)
			options := controllertest.Options{
				Logger:  slog.New(refusals),
				Brokers: 4, LogDirs: 2, SessionTimeout: 3 * time.Second, MaxReplicaLag: 4 * time.Second,
				Controller: func(config *controller.Config) {
					config.DisableELR = seed%5 == 4
					config.PreferredElectionInterval = 20 * time.Second
				},
			}
			run(t, options, func(c rig) {
				refusals.cluster.Store(c.Cluster)
				s := &randomRun{rig: c, Rand: rand.New(rand.NewPCG(seed, 0)), gentle: seed%2 == 0, refusals: refusals}
				s.run()
			})
		})
	}
}

const randomPartitions = 3

// randomRun is one seed of TestRandomFaults.
type randomRun struct {
	rig
	*rand.Rand
	// A gentle run loses no disk and holds no unclean election, so no record may be lost at all.
	gentle   bool
	faults   []*controllertest.Fault
	refusals *refusalLog
}

func (s *randomRun) run() {
	s.CreateTopic(controller.TopicSpec{Name: "orders", Assignment: [][]int32{{1, 2, 3}, {2, 3, 4}, {3, 4, 1}}, MinISR: 2})
	load, stop := context.WithCancel(s.Context())
	defer stop()
	var writers sync.WaitGroup
	// The writers must end even if the test fails.
	s.t.Cleanup(writers.Wait)
	var acknowledged [randomPartitions][]*kgo.Record
	for id := range acknowledged {
		client := s.client(kgo.ProduceRequestTimeout(2*time.Second), kgo.RequestTimeoutOverhead(time.Second),
			kgo.MetadataMinAge(200*time.Millisecond))
		writers.Go(func() {
			for n := 0; load.Err() == nil; n++ {
				record := &kgo.Record{Partition: int32(id), Value: []byte(numbered(n))}
				if client.ProduceSync(s.Context(), record).FirstErr() == nil {
					acknowledged[id] = append(acknowledged[id], record)
				}
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
	for range 30 {
		s.injectFault()
		time.Sleep(time.Duration(s.IntN(4000)) * time.Millisecond)
	}
	s.repair()
	stop()
	writers.Wait()
	s.Settle()
	for id, records := range acknowledged {
		s.check(metadata.PartitionID(id), records)
	}
}

func (s *randomRun) injectFault() {
	b := s.Brokers()[s.IntN(4)]
	k := s.Controllers()[s.IntN(3)]
	node := func() metadata.NodeID {
		return []int32{1, 2, 3, 4, 1001, 1002, 1003, controllertest.Clients}[s.IntN(8)]
	}
	from, to := node(), node()
	partition := controller.TopicPartition{Topic: "orders", Partition: metadata.PartitionID(s.IntN(randomPartitions))}
	produces := s.Requests(kmsg.Produce, controllertest.Match{Broker: b.ID(), Count: 1 + s.IntN(2)})
	replicas := s.Perm(4)
	// A request to the quorum may be refused or time out, and the run goes on.
	ctx, cancel := context.WithTimeout(s.Context(), time.Second)
	defer cancel()
	switch choice := s.IntN(28); {
	case choice < 5:
		for _, b := range s.Brokers() {
			if !b.Running() {
				b.Restart()
			}
		}
	case choice < 9:
		if len(s.faults) > 0 {
			s.faults[0].Undo()
			s.faults = s.faults[1:]
		}
	case choice < 11:
		for _, k := range s.Controllers() {
			if k.Node() == nil {
				k.Restart()
			}
		}
	case choice == 11:
		b.Restart()
	case choice == 12:
		k.Kill()
	case choice == 13:
		s.faults = append(s.faults, k.Isolate())
	case choice == 14:
		s.faults = append(s.faults, b.Stall())
	case choice == 15:
		s.faults = append(s.faults, b.Pause())
	case choice == 16:
		s.faults = append(s.faults, b.CutFromQuorum())
	case choice == 17 && from != to:
		s.faults = append(s.faults, s.CutOneWay(from, to))
	case choice == 18 && from != to:
		s.faults = append(s.faults, s.Delay(from, to, 300*time.Millisecond))
	case choice == 19:
		produces.DropReply()
	case choice == 20:
		produces.KillAfterAppend()
	case choice == 21:
		produces.Fail(kerr.NotLeaderForPartition)
	case choice == 22:
		target := []int32{int32(replicas[0] + 1), int32(replicas[1] + 1), int32(replicas[2] + 1)}
		_ = s.Client().Reassign(ctx, controller.Reassignment{TopicPartition: partition, Replicas: target})
	case s.gentle || choice < 24:
		b.Kill()
	case choice == 24:
		b.CutPower()
	case choice == 25:
		b.Wipe()
	case choice == 26:
		_ = s.Client().ElectLeaders(ctx, isr.Unclean, partition)
	case b.Running():
		b.FailDir(int(partition.Partition) % 2)
	}
}

// repair undoes all faults. Unless the run is gentle it restarts every broker, since one may have a failed
// directory.
func (s *randomRun) repair() {
	s.Heal()
	for _, k := range s.Controllers() {
		if k.Node() == nil {
			k.Restart()
		}
	}
	for _, b := range s.Brokers() {
		if !b.Running() || !s.gentle {
			b.Restart()
		}
	}
	s.Settle()
	for p := range s.Image().Partitions() {
		if p.Leader == metadata.NoLeader && !s.gentle {
			s.must(s.Client().ElectLeaders(s.Context(), isr.Unclean, controller.TopicPartition{Topic: p.Topic, Partition: p.ID}))
		}
	}
	s.Settle()
}

// check compares a partition's logs with what its producer was told. The cluster's own audit never sees that.
func (s *randomRun) check(id metadata.PartitionID, acknowledged []*kgo.Record) {
	p := s.Partition("orders", id)
	log := s.Leader("orders", id).Log("orders", id)
	same(s.rig, "the ISR of "+p.Name(), p.ISR.Sorted(), p.Replicas.Sorted())
	for replica := range p.Replicas.All() {
		same(s.rig, fmt.Sprint("the log of broker ", replica), s.Broker(replica).Log("orders", id), log)
	}
	values := log.Values()
	lost := controllertest.Log{Records: s.Lost("orders", id)}.Values()
	if len(acknowledged) == 0 || !slices.IsSorted(values) {
		s.t.Fatalf("%s has no records, or some out of order: %v\n%+v\n%v", p.Name(), values, s.Errors(), s.Timeline())
	}
	if extra := unexplainedDuplicates(log.Records, s.refusals.of(id), lost); len(extra) > 0 {
		s.t.Fatalf("%s has duplicates that nothing explains: %v\n%+v\n%v", p.Name(), extra, s.refusals.of(id), s.Timeline())
	}
	for _, record := range acknowledged {
		kept := int(record.Offset) < len(values) && values[record.Offset] == string(record.Value)
		if !kept && !slices.Contains(lost, string(record.Value)) {
			s.t.Fatalf("%s lacks the acknowledged %s at offset %d, and the audit has missed it\n%v", p.Name(),
				record.Value, record.Offset, s.Timeline())
		}
	}
	if s.gentle {
		same(s.rig, "lost records", lost, nil)
	}
}
