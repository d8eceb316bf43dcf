package controller_test

import (
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/metadata"
)

// The format is described in testdata/README.md.
type scenario struct {
	Seed  int64
	Steps []traceStep
}

type traceStep struct {
	Op             string
	Broker         metadata.NodeID
	BrokerEpoch    string `json:"broker_epoch"`
	PreviousEpoch  string `json:"previous_epoch"`
	Topic          string
	TopicID        string `json:"topic_id"`
	Partition      int32
	Count          int32
	Assignments    [][]metadata.NodeID
	Replicas       []metadata.NodeID
	Configs        map[string]string
	Name           string
	Value          *string
	LeaderEpoch    metadata.LeaderEpoch    `json:"leader_epoch"`
	PartitionEpoch metadata.PartitionEpoch `json:"partition_epoch"`
	ISR            []metadata.NodeID
	ISREpochs      []string `json:"isr_epochs"`
	Recovery       string
	Expect         struct {
		Error         string
		Partitions    []tracedPartition
		DeletedTopics []string `json:"deleted_topics"`
		Brokers       []tracedBroker
	}
}

type tracedPartition struct {
	Topic                                string
	Partition                            metadata.PartitionID
	Replicas, ISR, ELR, Adding, Removing []metadata.NodeID
	LastKnownELR                         []metadata.NodeID `json:"last_known_elr"`
	Leader                               metadata.NodeID
	LeaderEpoch                          metadata.LeaderEpoch    `json:"leader_epoch"`
	PartitionEpoch                       metadata.PartitionEpoch `json:"partition_epoch"`
	Recovery                             string
}

func (p tracedPartition) name() string { return fmt.Sprintf("%s-%d", p.Topic, p.Partition) }

type tracedBroker struct {
	Broker               metadata.NodeID
	Registered, Fenced   bool
	InControlledShutdown bool `json:"in_controlled_shutdown"`
	NewEpoch             bool `json:"new_epoch"`
}

func loadScenarios(t *testing.T) (scenarios []scenario) {
	t.Helper()
	other := os.Getenv("GOKRAFT_TRACES")
	file, err := os.Open(cmp.Or(other, "testdata/traces.jsonl.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	lines, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(lines); decoder.More(); {
		var s scenario
		if err := decoder.Decode(&s); err != nil {
			t.Fatal(err)
		}
		scenarios = append(scenarios, s)
	}
	if len(scenarios) == 0 || (other == "" && len(scenarios) != 300) {
		t.Fatalf("the file holds %d scenarios", len(scenarios))
	}
	return scenarios
}

// replay runs a scenario, and keeps the state that Kafka had after each step.
type replay struct {
	*driver
	periodicPass func(preferred bool)
	// sessions is the brokers that hold one, and stopped those that have been told to shut down.
	sessions   map[metadata.NodeID]bool
	partitions map[string]tracedPartition
	brokers    map[metadata.NodeID]tracedBroker
}

func newReplay(t *testing.T, s subject, periodicPass func(preferred bool)) *replay {
	return &replay{
		driver: drive(t, s), periodicPass: periodicPass, sessions: map[metadata.NodeID]bool{},
		partitions: map[string]tracedPartition{}, brokers: map[metadata.NodeID]tracedBroker{},
	}
}

func (r *replay) epoch(broker metadata.NodeID, symbol string) metadata.BrokerEpoch {
	current, known := r.epochs[broker]
	switch {
	case symbol == "none" || !known:
		return metadata.NoBrokerEpoch
	case symbol == "stale":
		return current - 1
	}
	return current
}

func (r *replay) topicID(step traceStep) metadata.TopicID {
	if topic, ok := r.image().Topic(step.Topic); ok && step.TopicID == "current" {
		return topic.ID()
	}
	return metadata.TopicID{0: 0x57}
}

func (r *replay) beat(req beat) (*kmsg.BrokerHeartbeatResponse, error) {
	resp, err := r.heartbeat(req)
	if err == nil {
		r.sessions[req.BrokerID] = true
	}
	return resp, err
}

// keepAlive has every broker with a session, except one, send a heartbeat that changes nothing.
func (r *replay) keepAlive(except metadata.NodeID) {
	for _, id := range slices.Sorted(maps.Keys(r.sessions)) {
		if id != except {
			r.mustBeat(beat{BrokerID: id, WantFence: r.brokers[id].Fenced})
		}
	}
}

func (r *replay) run(step traceStep) (err error) {
	id := step.Broker
	switch step.Op {
	case "register":
		return r.register(r.registration(id, r.epoch(id, step.PreviousEpoch)))
	case "fence", "unfence":
		_, err = r.beat(beat{BrokerID: id, BrokerEpoch: int64(r.epoch(id, step.BrokerEpoch)), WantFence: step.Op == "fence"})
	case "expire":
		// Kafka's recording waits 5 s twice. A live controller looks only every 1.125 s, hence a little more.
		for range 2 {
			r.elapse(5500 * time.Millisecond)
			r.keepAlive(id)
		}
		delete(r.sessions, id)
	case "shutdown":
		return r.shutDown(id)
	case "unregister":
		if _, err = r.request(&kmsg.UnregisterBrokerRequest{BrokerID: id}); err == nil {
			delete(r.sessions, id)
		}
	case "create_topic":
		return r.createTopic(step.Topic, step.Assignments, step.Configs)
	case "add_partitions":
		topic := kmsg.CreatePartitionsRequestTopic{Topic: step.Topic, Count: step.Count, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{}}
		for _, replicas := range step.Assignments {
			topic.Assignment = append(topic.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
		}
		_, err = ask(r.driver, &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{topic}},
			func(r *kmsg.CreatePartitionsResponse) int16 { return r.Topics[0].ErrorCode })
	case "delete_topic":
		_, err = ask(r.driver, &kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: r.topicID(step)}}},
			func(r *kmsg.DeleteTopicsResponse) int16 { return r.Topics[0].ErrorCode })
	case "alter_isr":
		return r.alterISR(step)
	case "elect_preferred":
		return r.elect(0, step.Topic, step.Partition)
	case "elect_unclean":
		return r.elect(1, step.Topic, step.Partition)
	case "reassign":
		return r.reassign(step.Topic, step.Partition, append([]metadata.NodeID{}, step.Replicas...))
	case "cancel_reassign":
		return r.reassign(step.Topic, step.Partition, nil)
	case "topic_config":
		return r.configure(metadata.TopicResource(step.Topic), step.Name, step.Value)
	case "cluster_config":
		return r.configure(metadata.ClusterResource(), step.Name, step.Value)
	case "preferred_pass", "unclean_pass":
		r.periodicPass(step.Op == "preferred_pass")
	default:
		r.Fatalf("unknown op %q", step.Op)
	}
	return err
}

func (r *replay) shutDown(id metadata.NodeID) error {
	resp, err := r.beat(beat{BrokerID: id, WantShutdown: true})
	if err == nil && !resp.ShouldShutdown {
		r.keepAlive(id)
		if resp, err = r.beat(beat{BrokerID: id, WantShutdown: true}); err == nil && !resp.ShouldShutdown {
			r.Errorf("broker %d may still not shut down", id)
		}
	}
	return err
}

func (r *replay) alterISR(step traceStep) error {
	req := r.proposal(metadata.Partition{
		TopicID: r.topicID(step), ID: metadata.PartitionID(step.Partition), Leader: step.Broker,
		LeaderEpoch: step.LeaderEpoch, PartitionEpoch: step.PartitionEpoch,
	}, step.ISR...)
	req.BrokerEpoch = int64(r.epoch(step.Broker, step.BrokerEpoch))
	proposal := &req.Topics[0].Partitions[0]
	for i, symbol := range step.ISREpochs {
		proposal.NewEpochISR[i].BrokerEpoch = int64(r.epoch(step.ISR[i], symbol))
	}
	if step.Recovery == metadata.Recovering.String() {
		proposal.LeaderRecoveryState = int8(metadata.Recovering)
	}
	return r.propose(req)
}

// step runs one step, and compares the error and then the whole state with Kafka's.
func (r *replay) step(n int, step traceStep) {
	before := r.image()
	got := "NONE"
	if err := r.run(step); err != nil {
		code, ok := errors.AsType[*kerr.Error](err)
		if !ok {
			r.Fatalf("step %d, %s: %v", n, step.Op, err)
		}
		got = code.Message
	}
	if got != step.Expect.Error {
		r.Fatalf("step %d: got %s, want %s\n%+v", n, got, step.Expect.Error, step)
	}

	maps.DeleteFunc(r.partitions, func(_ string, p tracedPartition) bool { return slices.Contains(step.Expect.DeletedTopics, p.Topic) })
	for _, p := range step.Expect.Partitions {
		slices.Sort(p.ELR)
		r.partitions[p.name()] = p
	}
	for id, b := range r.brokers {
		b.NewEpoch = false
		r.brokers[id] = b
	}
	for _, b := range step.Expect.Brokers {
		if r.brokers[b.Broker] = b; !b.Registered {
			delete(r.brokers, b.Broker)
		}
	}
	partitions, brokers := traceOf(before, r.image())
	if fmt.Sprint(r.partitions, r.brokers) != fmt.Sprint(partitions, brokers) {
		r.Fatalf("step %d: %+v\n(-Kafka +ours)\n%s%s", n, step, gocmp.Diff(r.partitions, partitions), gocmp.Diff(r.brokers, brokers))
	}
}

func traceOf(before, image *metadata.Image) (map[string]tracedPartition, map[metadata.NodeID]tracedBroker) {
	partitions, brokers := map[string]tracedPartition{}, map[metadata.NodeID]tracedBroker{}
	for p := range image.Partitions() {
		partitions[p.Name()] = tracedPartition{
			Topic: p.Topic, Partition: p.ID, Replicas: p.Replicas.Slice(), ISR: p.ISR.Slice(), ELR: p.ELR.Sorted().Slice(),
			Adding: p.Adding.Slice(), Removing: p.Removing.Slice(), LastKnownELR: p.LastKnownELR.Slice(),
			Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch, Recovery: p.Recovery.String(),
		}
	}
	for b := range image.Brokers() {
		old, known := before.Broker(b.ID)
		brokers[b.ID] = tracedBroker{b.ID, true, b.Fenced, b.InControlledShutdown, !known || old.Epoch != b.Epoch}
	}
	return partitions, brokers
}

func (b *bench) periodicPass(preferred bool) {
	if preferred {
		b.pass(decide.PreferredPass)
	} else {
		b.pass(decide.UncleanPass)
	}
}

func TestKafkaTraces(t *testing.T) {
	for _, s := range loadScenarios(t) {
		t.Run(fmt.Sprint("seed ", s.Seed), func(t *testing.T) {
			b := newBench(t)
			r := newReplay(t, b, b.periodicPass)
			for n, step := range s.Steps {
				r.step(n, step)
			}
			if !b.engine.Image().Equal(b.image()) {
				t.Error("the records, read back, give another image than the one that they were decided on")
			}
		})
	}
}
