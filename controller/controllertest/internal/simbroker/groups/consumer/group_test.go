package consumer

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// world is a group, its log, and clients that behave as the protocol asks.
type world struct {
	t       *testing.T
	around  Surroundings
	group   *Group
	log     map[string][]byte
	clients map[string]*client
}

type client struct {
	id       string
	epoch    Epoch
	topics   []string
	assignor string
	// told is its last assignment. It reads what it gains at once, and may be slow to let go of the rest.
	told, reading claim
}

func newWorld(t *testing.T, sizes map[string]int) *world {
	w := &world{
		t: t, group: New("g"), log: map[string][]byte{}, clients: map[string]*client{},
		around: Surroundings{Image: new(metadata.Image), Now: time.UnixMilli(1e6), AssignmentInterval: time.Second},
	}
	for name, size := range sizes {
		for range size {
			w.addPartition(name)
		}
	}
	w.save()
	return w
}

func (w *world) addPartition(name string) {
	id := metadata.TopicID{name[0]}
	var records []metadata.Record
	topic, exists := w.around.Image.Topic(name)
	if !exists {
		records = append(records, &metadata.TopicRecord{Name: name, ID: id})
	}
	records = append(records, &metadata.PartitionRecord{
		TopicID: id, Partition: metadata.PartitionID(topic.PartitionCount()), Replicas: metadata.NodesOf(1), ISR: metadata.NodesOf(1), Leader: 1,
	})
	builder := metadata.NewBuilder(w.around.Image)
	if err := builder.Apply(metadata.Batch{BaseOffset: w.around.Image.NextOffset(), Records: records}); err != nil {
		w.t.Fatal(err)
	}
	w.around.Image = builder.Image()
}

func (w *world) save() {
	for _, record := range w.group.Changes() {
		w.log[string(record.Key)] = record.Value
		if record.Value == nil {
			delete(w.log, string(record.Key))
		}
	}
	w.group.Keep()
}

func (w *world) join(id, assignor string, topics ...string) *client {
	w.clients[id] = &client{id: id, topics: topics, assignor: assignor, reading: claim{}}
	return w.clients[id]
}

func (w *world) send(c *client) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	req := &kmsg.ConsumerGroupHeartbeatRequest{
		MemberID: c.id, MemberEpoch: int32(c.epoch), RebalanceTimeoutMillis: 1000, ServerAssignor: &c.assignor,
		SubscribedTopicNames: c.topics, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
	for _, t := range byTopic(maps.Keys(c.reading)) {
		req.Topics = append(req.Topics, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: t.topic, Partitions: t.ids})
	}
	return w.group.Heartbeat(w.around, Sender{}, req)
}

func (w *world) heartbeat(c *client) {
	resp, err := w.send(c)
	if errors.Is(err, kerr.FencedMemberEpoch) {
		w.join(c.id, c.assignor, c.topics...)
		return
	}
	if err != nil {
		w.t.Fatal(err)
	}
	w.save()
	c.epoch = Epoch(resp.MemberEpoch)
	c.told = claim{}
	for _, t := range resp.Assignment.Topics {
		c.told.add(t.TopicID, t.Partitions)
	}
	maps.Copy(c.reading, c.told)
}

func (c *client) letGo() {
	maps.DeleteFunc(c.reading, func(p Partition, _ bool) bool { return !c.told[p] })
}

func (w *world) readers() map[Partition]string {
	readers := map[Partition]string{}
	for _, c := range w.clients {
		for p := range c.reading {
			if readers[p] != "" {
				w.t.Fatalf("%s and %s both read %v", readers[p], c.id, p)
			}
			readers[p] = c.id
		}
	}
	return readers
}

// settle lets every client heartbeat a few times, and demands that each subscribed partition is then read.
func (w *world) settle() {
	for range 5 {
		w.around.Now = w.around.Now.Add(time.Second)
		for _, id := range slices.Sorted(maps.Keys(w.clients)) {
			w.heartbeat(w.clients[id])
			w.clients[id].letGo()
		}
	}
	partitions := 0
	for _, topic := range existing(w.around.Image, w.group.Topics()) {
		partitions += topic.PartitionCount()
	}
	if state := w.group.State(); len(w.readers()) != partitions || (state != "Stable" && state != "Empty") {
		w.t.Fatalf("the group is %s, and reads %d of %d partitions", state, len(w.readers()), partitions)
	}
}

func (w *world) wantTheGroupInTheLog() {
	loaded := Load("g", maps.Clone(w.log))
	options := []cmp.Option{
		cmp.AllowUnexported(Group{}, Member{}, journal{}), cmpopts.EquateEmpty(),
		cmpopts.IgnoreFields(Group{}, "hashed", "searched", "assignedAt"),
	}
	if diff := cmp.Diff(*w.group, *loaded, options...); diff != "" {
		w.t.Fatalf("the log has another group (-memory +log):\n%s", diff)
	}
	w.group = loaded
}

func TestNoPartitionIsEverReadByTwoMembers(t *testing.T) {
	subscriptions := [][]string{{"a"}, {"a", "b"}, {"b", "c"}, {"a", "b", "c"}}
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t, map[string]int{"a": 5, "b": 2})
		for range 200 {
			w.around.Now = w.around.Now.Add(300 * time.Millisecond)
			id := fmt.Sprint("member ", random.IntN(4), " of seed ", seed)
			topics := subscriptions[random.IntN(len(subscriptions))]
			c := w.clients[id]
			switch event := random.IntN(30); {
			case c == nil:
				w.heartbeat(w.join(id, []string{uniformAssignor, rangeAssignor}[random.IntN(2)], topics...))
			case event == 0:
				w.group.Remove(w.around, id)
				w.save()
				delete(w.clients, id)
			case event == 1:
				w.addPartition(topics[len(topics)-1])
			case event == 2:
				w.wantTheGroupInTheLog()
			case event < 5:
				c.topics = topics
			case event < 8: // The answer is lost.
				_, _ = w.send(c)
				w.save()
			case event < 10: // The log refuses the change.
				_, _ = w.send(c)
				w.group.Revert()
			case event < 16:
				c.letGo()
			default:
				w.heartbeat(c)
			}
			w.readers()
		}
		w.settle()
		w.wantTheGroupInTheLog()
	}
}

func TestTheUniformAssignorIsEvenAndMovesOnlyWhatANewMemberGets(t *testing.T) {
	w := newWorld(t, map[string]int{"a": 7, "b": 5})
	for members := 1; members <= 6; members++ {
		before := w.readers()
		added := w.join(fmt.Sprint(members), uniformAssignor, "a", "b")
		w.settle()
		for p, reader := range w.readers() {
			if reader != before[p] && reader != added.id {
				t.Errorf("with %d members, %v has moved from %s to %s", members, p, before[p], reader)
			}
		}
		for _, c := range w.clients {
			if extra := len(c.reading) - 12/members; extra != 0 && extra != 1 {
				t.Errorf("with %d members, %s reads %d partitions", members, c.id, len(c.reading))
			}
		}
	}
}

func TestTheRangeAssignorCutsTopicsOfOneSizeAlike(t *testing.T) {
	w := newWorld(t, map[string]int{"a": 5, "b": 5})
	w.join("x", rangeAssignor, "a", "b")
	w.join("y", rangeAssignor, "a", "b")
	w.settle()
	readers := w.readers()
	for id, want := range []string{"x", "x", "x", "y", "y"} {
		for _, topic := range []metadata.TopicID{{'a'}, {'b'}} {
			if got := readers[Partition{topic, metadata.PartitionID(id)}]; got != want {
				t.Errorf("partition %d of %c is read by %s, want %s", id, topic[0], got, want)
			}
		}
	}
}
