package interop

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// groupsOfEveryType shows the command the types of group that only Kafka's brokers have.
func (c *stock) groupsOfEveryType(t *testing.T) {
	c.createTopic(t, "parcels", 2, nil)
	c.propagate(t)
	reader := c.newClient(t, kgo.ConsumerGroup("shipping"), kgo.ServerSideBalancer(), kgo.ConsumeTopics("parcels"), kgo.DisableAutoCommit())
	c.newClient(t, kgo.ShareGroup("packing"), kgo.ConsumeTopics("parcels"))
	must(t, c.client.ProduceSync(bounded(t), &kgo.Record{Topic: "parcels"}).FirstErr())
	must(t, reader.PollFetches(bounded(t)).Err())
	must(t, reader.CommitUncommittedOffsets(bounded(t)))

	run := func(args ...string) printed {
		return execute(t, c.program.Command(bounded(t), append(args, "--bootstrap", c.brokers[2].addr)...))
	}
	assigned := regexp.MustCompile("(?m)^Assigned parcels:0,1$")
	heartbeat := streamsHeartbeat()
	eventually(t, "each group's member has both partitions", func() error {
		if err := c.sendStreamsHeartbeat(t, heartbeat); err != nil {
			return err
		}
		if shown := run("groups", "describe", "shipping", "packing", "tracking"); len(assigned.FindAllString(shown.text, -1)) != 3 {
			return errors.New(shown.text)
		}
		return nil
	})
	run("groups", "list").says(
		`^packing \w+ share share simple 1$`, `^shipping Stable consumer consumer uniform 1$`, `^tracking \w+ streams streams \S+ 1$`)
	run("zk", "ls", "-R", "/consumers").says(
		"^/consumers/packing/ids/", "^/consumers/shipping/offsets/parcels/[01]$", "^/consumers/tracking/owners/parcels/1$",
	).lacks("/consumers/packing/owners/")
}

func streamsHeartbeat() *kmsg.StreamsGroupHeartbeatRequest {
	none := []kmsg.TaskIDs{}
	return &kmsg.StreamsGroupHeartbeatRequest{
		Group: "tracking", MemberID: "tracker", ProcessID: new("only"), RebalanceTimeoutMillis: 60_000,
		ActiveTasks: none, StandbyTasks: none, WarmupTasks: none,
		Topology: &kmsg.StreamsGroupHeartbeatRequestTopology{
			Subtopologies: []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{"parcels"}}},
		},
	}
}

// sendStreamsHeartbeat makes req the one to send next.
func (c *stock) sendStreamsHeartbeat(t *testing.T, req *kmsg.StreamsGroupHeartbeatRequest) error {
	coordinator := c.admin.FindGroupCoordinators(attempt(t), req.Group)[req.Group]
	if coordinator.Err != nil {
		return coordinator.Err
	}
	resp, err := req.RequestWith(attempt(t), c.client.Broker(int(coordinator.NodeID)))
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(resp.ErrorCode); err != nil {
		return fmt.Errorf("%w: %s", err, *cmp.Or(resp.ErrorMessage, new("")))
	}
	req.MemberEpoch = resp.MemberEpoch
	req.Topology = nil
	return nil
}
