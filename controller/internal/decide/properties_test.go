package decide_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/active"
	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/testing/decidetest"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// randomDriver makes random requests, most of which make sense.
type randomDriver struct {
	*decidetest.Driver
	mem    *decidetest.InMemory
	random *rand.Rand
	// proposed is the ISR that a leader is asking for at the moment, if any.
	proposed metadata.Nodes
}

const randomBrokers = 5

func (c *randomDriver) someBrokers() []metadata.NodeID {
	ids := []metadata.NodeID{0, 1, 2, 3, 4}
	c.random.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
	return ids[:1+c.random.IntN(4)]
}

func (c *randomDriver) step() (err error) {
	id := c.random.Int32N(randomBrokers)
	name := fmt.Sprint("t", c.random.IntN(3))
	partitionID := c.random.Int32N(4)
	p, _ := c.Image().Partition(name, metadata.PartitionID(partitionID))
	directory := decidetest.DirectoryOf(id, byte(c.random.IntN(2)))
	flag := c.random.IntN(2) == 0
	switch c.random.IntN(24) {
	case 0, 1, 2:
		c.mem.FailOver() // so that a fenced broker has no session
		req := c.Registration(id, []metadata.BrokerEpoch{c.Epochs[id], metadata.NoBrokerEpoch}[c.random.IntN(2)])
		req.LogDirs = append(req.LogDirs, decidetest.DirectoryOf(id, 1))
		err = c.Register(req)
	case 3, 4, 5, 6, 7:
		_, err = c.Heartbeat(decidetest.Heartbeat{BrokerID: id})
	case 8, 9, 10:
		_, err = c.Heartbeat(decidetest.Heartbeat{BrokerID: id, WantFence: flag, WantShutdown: c.random.IntN(2) == 0})
	case 11:
		_, err = c.Heartbeat(decidetest.Heartbeat{BrokerID: id, WantFence: c.IsFenced(id), OfflineLogDirs: [][16]byte{directory}})
	case 12:
		_, err = c.Request(assignment(id, c.Epochs[id], directory, p))
	case 13:
		c.Elapse(time.Duration(c.random.IntN(6)) * time.Second)
	case 14:
		configs := map[string]string{"min.insync.replicas": fmt.Sprint(1 + c.random.IntN(3)), "gokraft.stateless": fmt.Sprint(name == "t2" && flag)}
		err = c.CreateTopic(name, slices.Repeat([][]int32{c.someBrokers()}, 4), configs)
	case 15, 16, 17:
		c.proposed = metadata.NodesOf(p.Leader).Union(metadata.NodesOf(c.someBrokers()...).Filter(p.Replicas.Contains))
		err = c.Propose(c.Proposal(p, c.proposed.Slice()...))
		c.proposed = metadata.Nodes{}
	case 18:
		err = c.Reassign(name, partitionID, c.someBrokers())
	case 19:
		err = c.Reassign(name, partitionID, nil)
	case 20:
		err = c.Elect(int8(c.random.IntN(2)), name, partitionID)
	case 21:
		err = c.Configure(metadata.TopicResource(name), "unclean.leader.election.enable", new(fmt.Sprint(flag)))
	case 22:
		c.mem.PeriodicPass(flag)
	case 23:
		if flag {
			_, err = c.Request(&kmsg.UnregisterBrokerRequest{BrokerID: id})
		} else {
			err = c.Configure(metadata.TopicResource(name), "min.insync.replicas", new(fmt.Sprint(1+c.random.IntN(3))))
		}
	}
	return err
}

func (c *randomDriver) check(before metadata.Optional[metadata.Partition], p metadata.Partition, elections []decide.Election) {
	c.Helper()
	image := c.Image()
	old := before.Or(p)
	leader, registered := image.Broker(p.Leader)
	stateless, _ := image.Config(metadata.TopicResource(p.Topic), "gokraft.stateless")
	reported := slices.IndexFunc(elections, func(e decide.Election) bool { return e.Topic == p.Topic && e.Partition == p.ID })
	knownComplete := old.ISR.Union(old.ELR).Union(c.proposed).Contains(p.Leader) || stateless == "true"
	for property, holds := range map[string]bool{
		"the leader is in the ISR":       p.Leader == metadata.NoLeader || p.ISR.Contains(p.Leader),
		"the leader is not fenced":       p.Leader == metadata.NoLeader || (registered && !leader.Fenced),
		"the ISR is within the replicas": p.ISR.Minus(p.Replicas).Len() == 0,
		"the ISR is apart from the ELR":  p.ISR.Minus(p.ELR) == p.ISR,
		"each replica has a directory":   p.Directories.Len() == p.Replicas.Len(),
		"the partition epoch rises":      !before.Set || p.PartitionEpoch > old.PartitionEpoch,
		"the leader epoch never falls":   p.LeaderEpoch >= old.LeaderEpoch,
		"a new leader has a new epoch":   p.Leader == old.Leader || p.LeaderEpoch > old.LeaderEpoch,
		"a new leader is explained":      p.Leader == old.Leader || reported >= 0,
		"an outsider leads only with warning": p.Leader == old.Leader || p.Leader == metadata.NoLeader ||
			knownComplete || (reported >= 0 && elections[reported].AtRisk()),
	} {
		if !holds {
			c.Fatalf("this does not hold: %s\nbefore %+v\nafter  %+v\n%+v", property, old, p, elections)
		}
	}
}

func TestInvariantsHoldUnderRandomRequests(t *testing.T) {
	risks := map[isr.Risk]int{}
	for seed := range uint64(120) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			mem := decidetest.NewInMemory(t, func(s *decide.Settings) {
				s.DisableELR = seed%3 == 1
				s.DisableLastKnownLeader = seed%3 == 2
				if seed >= 90 {
					s.FoundingLevel = []metadata.FeatureLevel{21, 21, 27, 33}[seed%4]
				}
			})
			mem.StepRecords = 3
			c := &randomDriver{Driver: decidetest.Drive(t, mem), mem: mem, random: rand.New(rand.NewPCG(seed, 0))}
			// The invariants hold after every batch, in the middle of a split operation too.
			before := mem.Image()
			mem.AfterStep = func(step active.Step) {
				for change := range (metadata.Delta{Before: before, After: mem.Image()}).Partitions() {
					c.check(change.Before, change.After.Value, step.Elections)
				}
				before = mem.Image()
			}
			for range 400 {
				if err := c.step(); protocol.ErrorCode(err) == -1 {
					t.Fatal(err)
				}
			}
			for _, e := range mem.Elections {
				risks[e.Risk]++
			}

			var snapshot bytes.Buffer
			mem.Must(mem.Image().WriteSnapshot(&snapshot))
			restored, err := metadata.ReadSnapshot(&snapshot, mem.Image().NextOffset())
			if err != nil || !restored.Equal(mem.Engine.Image()) {
				t.Errorf("the image from the snapshot differs: %v", err)
			}
			oneByOne := metadata.NewBuilder(new(metadata.Image))
			for _, batch := range mem.Batches {
				for i := range batch.Records {
					mem.Must(oneByOne.Apply(metadata.Batch{BaseOffset: batch.BaseOffset + metadata.Offset(i), Records: batch.Records[i : i+1]}))
					oneByOne.Image()
				}
			}
			if !oneByOne.Image().Equal(mem.Engine.Image()) {
				t.Error("the image from single records differs")
			}
		})
	}
	if len(risks) != 6 {
		t.Errorf("the runs should meet all five risks, and met %v", risks)
	}
}

// Every fencing, unfencing, shutdown, restart and unregistration in the traces is interrupted after each
// record, and continued by a new controller from a snapshot. The result must still be Kafka's.
func TestAFailoverInTheMiddleOfASplitOperationEndsInTheSameState(t *testing.T) {
	cuts := map[string]int{}
	for _, s := range decidetest.LoadScenarios(t, "../..") {
		mem := decidetest.NewInMemory(t)
		mem.StepRecords = 1
		mem.FailOver()
		r := decidetest.NewReplay(t, mem, mem.PeriodicPass)
		var op string
		cut := false
		mem.AfterStep = func(active.Step) {
			if mem.Engine.Busy() {
				var snapshot bytes.Buffer
				mem.Must(mem.Image().WriteSnapshot(&snapshot))
				restored, err := metadata.ReadSnapshot(&snapshot, mem.Image().NextOffset())
				mem.Must(err)
				mem.TakeOver(restored, mem.Engine.Unfinished())
				cuts[op]++
				cut = true
			} else if cut { // a new controller starts its sessions once the operation is finished
				mem.TakeOver(mem.Image(), nil)
			}
		}
		for n, step := range s.Steps {
			op = step.Op
			r.Step(n, step)
			if cut {
				cut = false
				r.KeepAlive(-1)
			}
		}
	}
	for _, op := range []string{"fence", "unfence", "expire", "shutdown", "register", "unregister"} {
		if cuts[op] == 0 {
			t.Errorf("no %s was cut", op)
		}
	}
}
