package interop

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/metadata"
)

func TestDumpLogDecodesAnExport(t *testing.T) {
	c, _, _ := withTools(t)
	c.CreateTopic(orders())
	c.Broker(1).Stop()
	c.Settle()
	end := c.Image().NextOffset()
	export := filepath.Join(t.TempDir(), "export")
	files := strings.Fields(execute(t,
		command(t).Command(bounded(t), "log", "--bootstrap", c.ControllerAddrs()[0], "--export", export)).says().text)
	if len(files) != 2 {
		t.Fatalf("it wrote %q", files)
	}
	dump := func(file string, patterns ...string) {
		decoded := tool(t, "kafka-dump-log --cluster-metadata-decoder --files",
			file).says(append(patterns, `"TOPIC_RECORD".*"name":"orders"`, "KRaftVoters")...)
		for _, complaint := range []string{"isvalid: false", "Error", "invalid bytes", "Non-consecutive"} {
			decoded.lacks(complaint)
		}
	}
	dump(files[0], "LeaderChange", `"PARTITION_CHANGE_RECORD".*"leader":2`, fmt.Sprintf(`^\| offset: %d `, end-1))
	dump(files[1], "SnapshotHeader", `"PARTITION_RECORD".*"leader":2`, "SnapshotFooter")
}

func TestKafkasCheckpointIsReadAndRebuilt(t *testing.T) {
	t.Parallel()
	server, controller := kafkaController(t, kafka.Settings{"metadata.log.max.record.bytes.between.snapshots": "1"})
	for id, rack := range map[int32]string{0: "a", 3: "b", 1001: "c"} {
		controller.startBroker(controller.registration(id, rack))
	}
	controller.ask(&kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: int32(waitLimit.Milliseconds()), Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic:             "orders",
		NumPartitions:     3,
		ReplicationFactor: 3,
		Configs:           []kmsg.CreateTopicsRequestTopicConfig{{Name: "cleanup.policy", Value: new("compact")}},
	}}})
	written := controller.image
	var path string
	// Kafka skips a snapshot while it is writing another, so the log must go on until it takes one that has the topic.
	eventually(t, "Kafka writes a snapshot", func() error {
		found, err := filepath.Glob(filepath.Join(server.MetadataDir(), "*.checkpoint"))
		if len(found) > 0 && filepath.Base(slices.Max(found)) >= fmt.Sprintf("%020d", written.NextOffset()) {
			path = slices.Max(found)
			return nil
		}
		b, _ := written.Broker(0)
		controller.ask(&kmsg.AllocateProducerIDsRequest{BrokerID: b.ID, BrokerEpoch: int64(b.Epoch)})
		return errors.Join(err, fmt.Errorf("it has %q", found))
	})
	server.Kill()

	execute(t, command(t).Command(bounded(t), "log", path)).says(
		`name="metadata.version" featureLevel=33`, `RegisterControllerRecord`, `brokerId=1001 .*rack="c"`,
		`TopicRecord\{name="orders"`, `value="compact"`)
	execute(t, command(t).Command(bounded(t), "log", server.DataDir())).says(`LeaderChangeRecord`, `TopicRecord\{name="orders"`)

	file, err := os.Open(path)
	must(t, err)
	defer file.Close()
	layout, err := metadata.ReadSnapshot(file, written.NextOffset())
	must(t, err)
	c := controllertest.New(t, controllertest.Options{TCP: true, Layout: layout})
	for want := range written.Partitions() {
		if got := c.Partition(want.Topic, want.ID); got.Replicas != want.Replicas || got.Leader != want.Leader {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	c.Broker(3).Kill()
	c.Broker(3).Expire()
	c.Settle()
	for p := range c.Image().Partitions() {
		if p.ISR.Sorted() != metadata.NodesOf(0, 1001) {
			t.Errorf("without broker 3, the ISR of %s is %v", p.Name(), p.ISR)
		}
	}
}
