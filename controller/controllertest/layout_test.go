package controllertest_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

// records collects the metadata records of another cluster.
type records []metadata.Record

func (r *records) broker(id metadata.NodeID, rack string, fenced bool) {
	*r = append(*r, &metadata.RegisterBrokerRecord{Broker: id, Rack: metadata.Some(rack), Fenced: fenced})
}

// topic adds a topic. A partition that lists no ISR has all its replicas in sync.
func (r *records) topic(name string, partitions ...metadata.PartitionRecord) {
	id := metadata.TopicID{1, byte(len(*r))}
	*r = append(*r, &metadata.TopicRecord{Name: name, ID: id})
	for i, p := range partitions {
		p.TopicID = id
		p.Partition = metadata.PartitionID(i)
		if p.ISR.Len() == 0 && p.Leader != metadata.NoLeader {
			p.ISR = p.Replicas
		}
		*r = append(*r, &p)
	}
}

func (r *records) config(resource metadata.Resource, name, value string) {
	*r = append(*r, &metadata.ConfigRecord{Resource: resource, Name: name, Value: metadata.Some(value)})
}

func (r records) image(t *testing.T) *metadata.Image {
	builder := metadata.NewBuilder(new(metadata.Image))
	if err := builder.Apply(metadata.Batch{Records: r}); err != nil {
		t.Fatal(err)
	}
	return builder.Image()
}

func ledBy(leader metadata.NodeID, replicas ...metadata.NodeID) metadata.PartitionRecord {
	return metadata.PartitionRecord{Leader: leader, Replicas: metadata.NodesOf(replicas...)}
}

func TestALayoutIsRebuilt(t *testing.T) {
	r := records{&metadata.FeatureLevelRecord{Name: metadata.ELRVersion, Level: 1}}
	r.broker(0, "a", false)
	r.broker(1001, "b", false)
	r.broker(1002, "", false)
	r.broker(2500, "c", false)
	r.topic("orders", ledBy(1001, 0, 1001, 1002), ledBy(2500, 2500, 0, 1001))
	r.topic("uneven", ledBy(1002, 1002), ledBy(0, 2500, 1001, 0))
	r.topic("__consumer_offsets", slices.Repeat([]metadata.PartitionRecord{ledBy(1002, 0, 1002)}, 5)...)
	r.config(metadata.TopicResource("orders"), "retention.ms", "60000")
	r.config(metadata.ClusterResource(), "min.insync.replicas", "2")
	r.config(metadata.BrokerResource(0), "num.io.threads", "4")
	layout := r.image(t)

	run(t, controllertest.Options{Layout: layout}, func(c rig) {
		image := c.Image()
		for want := range layout.Brokers() {
			if got, ok := image.Broker(want.ID); !ok || !got.Active() || got.Rack != want.Rack {
				t.Errorf("broker %d is %+v", want.ID, got)
			}
		}
		for want := range layout.Partitions() {
			if got := c.Partition(want.Topic, want.ID); got.Leader != want.Leader || got.Replicas != want.Replicas ||
				got.ISR.Sorted() != want.ISR.Sorted() ||
				got.Reassigning() {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
		for resource := range layout.ConfiguredResources() {
			if got := image.Configs(resource); !maps.Equal(got, layout.Configs(resource)) {
				t.Errorf("%v has %v", resource, got)
			}
		}
		first := c.Controllers()[0].ID()
		added := c.AddBroker().ID()
		if first != 3001 || added != 2501 {
			t.Errorf("the controllers begin at %d, and a new broker is %d", first, added)
		}
		if coordinator := c.Coordinator("billing").ID(); coordinator != 1002 {
			t.Errorf("the coordinator is %d", coordinator)
		}

		c.Cut(1001, 3001).Undo()
		c.Broker(1001).Kill()
		c.Settle()
		c.must(c.client().ProduceSync(c.Context(), kgo.StringRecord("placed")).FirstErr())
		if leader := c.Leader("orders", 0).ID(); leader != 0 {
			t.Errorf("the leader is %d", leader)
		}
	})
}

func TestALayoutsCompactedTopicsStayCompacted(t *testing.T) {
	var r records
	for id := range metadata.NodeID(3) {
		r.broker(id+1, "", false)
	}
	for topic, policy := range map[string]string{
		"orders": "compact,delete", "__consumer_offsets": "compact", "__transaction_state": "compact",
	} {
		r.topic(topic, ledBy(1, 1, 2, 3))
		r.config(metadata.TopicResource(topic), "cleanup.policy", policy)
	}
	run(t, controllertest.Options{Layout: r.image(t)}, func(c rig) {
		same(c, "what is said of compaction", strings.Contains(strings.Join(c.Omissions(), " "), "cleanup.policy"), false)
		c.put(c.client(), "a=1 b=1 a=2")
		c.Compact("orders")
		c.wantTable("1:b 2:a")

		// The coordinators' own topics are compacted in production, and a new coordinator reads what is left.
		w := c.wire().started()
		for offset := range int64(3) {
			c.must(w.commitOffset(offset, -1))
			c.must(w.end(offset < 2))
		}
		c.Compact("__consumer_offsets")
		c.Compact("__transaction_state")
		same(c, "the records of the transactional id", len(c.Broker(2).Log("__transaction_state", 0).Records), 1)
		c.Broker(1).Stop()
		c.Settle()
		same(c, "the offset", c.Committed("billing")[controller.TopicPartition{Topic: "orders"}], 1)
		same(c, "the epoch", c.describeCheckout().ProducerEpoch, w.Epoch)
	})
}

func TestWhatALayoutLosesIsSaid(t *testing.T) {
	r := records{
		&metadata.FeatureLevelRecord{Name: metadata.MetadataVersion, Level: 33},
		&metadata.RegisterBrokerRecord{
			Broker:      1,
			Directories: metadata.DirectoriesOf(metadata.DirectoryID{1}, metadata.DirectoryID{2}),
		},
		&metadata.UserScramCredentialRecord{User: "alice", Mechanism: metadata.ScramSHA256},
		&metadata.AccessControlEntryRecord{ID: metadata.UUID{1}},
	}
	r.broker(2, "", true)
	shrunken, moving := ledBy(1, 1, 2), ledBy(1, 2, 1)
	shrunken.ISR = metadata.NodesOf(1)
	moving.Adding = metadata.NodesOf(2)
	moving.Removing = metadata.NodesOf(1)
	r.topic("sick", shrunken, moving, ledBy(metadata.NoLeader, 7))
	r.topic("hollow")
	r.topic("wide", slices.Repeat([]metadata.PartitionRecord{shrunken}, 12)...)
	r.config(metadata.TopicResource("sick"), "cleanup.policy", "compact")
	r.config(metadata.TopicResource("sick"), "remote.storage.enable", "true")
	r.config(metadata.BrokerResource(1), "ssl.key.password", "hunter2")
	r.config(metadata.BrokerResource(1), "listener.name.a.ssl.key.password", "hunter2")
	r.config(metadata.BrokerResource(3000), "num.io.threads", "4")
	r.config(metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: "billing"}, "consumer.session.timeout.ms", "50000")

	run(t, controllertest.Options{Layout: r.image(t), Scripted: true}, func(c rig) {
		said := strings.Join(c.Omissions(), "\n")
		wantText(t, said, "metadata.version is 30, not 33", "shutting down are running: 2", "not kept for brokers: 1", "without a rack: 7",
			"being added: sick-2", "taken back: sick-1", "with no ELR: sick-0; sick-2; wide-0", "wide-7; and 4 more",
			`"remote.storage.enable"`, `secrets are left out: "ssl.key.password"`,
			`"listener.name.a.ssl.key.password"`,
			`unregistered brokers are left out: "num.io.threads"`, `"consumer.session.timeout.ms"`,
			"left out: hollow", "ACLs (1); SCRAM credentials (1)")
		if configured := slices.Collect(c.Image().ConfiguredResources()); len(configured) != 1 ||
			c.Image().Configs(metadata.TopicResource("sick"))["cleanup.policy"] != "compact" ||
			strings.Contains(said, "hunter2") {
			t.Errorf("%v have configs, and it says:\n%s", configured, said)
		}
		moved, offline := c.Partition("sick", 1), c.Partition("sick", 2)
		if moved.Replicas != metadata.NodesOf(1) || offline.Leader != 7 {
			t.Errorf("the partitions are %+v and %+v", moved, offline)
		}
		if level := c.Image().Feature(metadata.ELRVersion); level != 0 {
			t.Error("the ELR was off, and is on")
		}
	})
}

func TestALayoutMustStandAlone(t *testing.T) {
	for want, options := range map[string]controllertest.Options{
		"has no broker":     {Layout: new(metadata.Image)},
		"leave out Brokers": {Layout: new(metadata.Image), Brokers: 3},
	} {
		if _, err := controllertest.Start(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want %q", err, want)
		}
	}
}
