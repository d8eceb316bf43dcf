package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
)

// clusterWithGroup has one real consumer in group "billing", which holds both partitions of "orders" and has committed offset 1 of the first.
func clusterWithGroup(t *testing.T) (*controllertest.Cluster, *kgo.Client) {
	t.Helper()
	c := controllertest.New(t, controllertest.Options{TCP: true, Controllers: 1, GroupJoinDelay: time.Millisecond, SessionTimeout: time.Hour})
	c.CreateTopic(controller.TopicSpec{Name: "orders", Partitions: 2})
	client, err := kgo.NewClient(
		kgo.SeedBrokers(c.Addrs()...), kgo.ClientID("till"), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit(),
	)
	must(t, err)
	t.Cleanup(client.Close)
	must(t, client.ProduceSync(c.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
	must(t, client.PollFetches(c.Context()).Err())
	must(t, client.CommitUncommittedOffsets(c.Context()))
	return c, client
}

// join makes a group of one member, whose bytes are the test's to choose.
func join(ctx context.Context, t *testing.T, client *kgo.Client, group string, subscription, assignment []byte) (member string) {
	t.Helper()
	req := kmsg.NewPtrJoinGroupRequest()
	req.Group = group
	req.ProtocolType = "consumer"
	req.SessionTimeoutMillis = 60_000
	req.RebalanceTimeoutMillis = 60_000
	req.Protocols = []kmsg.JoinGroupRequestProtocol{{Name: "custom", Metadata: subscription}}
	joined, err := req.RequestWith(ctx, client)
	if err == nil && joined.ErrorCode == kerr.MemberIDRequired.Code {
		req.MemberID = joined.MemberID
		joined, err = req.RequestWith(ctx, client)
	}
	must(t, err)
	must(t, kerr.ErrorForCode(joined.ErrorCode))
	synced, err := (&kmsg.SyncGroupRequest{
		Group: group, Generation: joined.Generation, MemberID: joined.MemberID, ProtocolType: joined.ProtocolType, Protocol: joined.Protocol,
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: joined.MemberID, MemberAssignment: assignment}},
	}).RequestWith(ctx, client)
	must(t, err)
	must(t, kerr.ErrorForCode(synced.ErrorCode))
	return joined.MemberID
}

func TestGroups(t *testing.T) {
	t.Parallel()
	c, client := clusterWithGroup(t)
	subscription := (&kmsg.ConsumerMemberMetadata{
		Version: 1, Topics: []string{"orders", "refunds"}, UserData: []byte("zone=a"),
		OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "orders", Partitions: []int32{0}}},
	}).AppendTo(nil)
	assignment := (&kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "orders", Partitions: []int32{1}}}}).AppendTo(nil)
	auditor := join(c.Context(), t, client, "audit", subscription, assignment)
	join(c.Context(), t, client, "odd\n\x1b[2J", []byte{0, 1, 0x7f}, assignment)

	for _, addr := range []string{c.Addrs()[0], c.ControllerAddrs()[0]} {
		gokraft(t, "groups", "list", "--bootstrap", addr).prints(`
GROUP           STATE   TYPE     PROTOCOL TYPE  PROTOCOL            MEMBERS
audit           Stable  classic  consumer       custom              1
billing         Stable  classic  consumer       cooperative-sticky  1
"odd\n\x1b[2J"  Stable  classic  consumer       custom              1
`)
		gokraft(t, "groups", "describe", "audit", "--bootstrap", addr).prints(fmt.Sprintf(`
Group          audit
State          Stable
Type           classic
Protocol type  consumer
Protocol       custom

Member      %s
Client      till
Host        /clients
Assigned    orders:1
Subscribed  orders,refunds
Owned       orders:0
User data   zone=a
`, auditor))
	}

	bootstrap := "--bootstrap=" + c.Addrs()[1]
	gokraft(t, "groups", "describe", bootstrap).succeeds("Assigned    orders:0,1", "Error     its subscription is malformed")
	partly := gokraft(t, "groups", "describe", "audit", "absent", "--json", bootstrap)
	partly.fails(exitFailed, `there is no group "absent"`)
	var described []struct {
		Members []struct{ Assignment, Metadata map[string]any }
	}
	must(t, json.Unmarshal([]byte(partly.stdout), &described))
	const want = "[{[{map[orders:[1]] map[owned_partitions:map[orders:[0]] topics:[orders refunds] user_data:em9uZT1h]}]}]"
	if got := fmt.Sprint(described); got != want {
		t.Error(got)
	}
}

// joinConsumerGroup makes a group of the consumer protocol, whose one member reads orders.
func joinConsumerGroup(ctx context.Context, t *testing.T, client *kgo.Client, group string) {
	t.Helper()
	joined, err := (&kmsg.ConsumerGroupHeartbeatRequest{
		Group: group, MemberID: "first", RebalanceTimeoutMillis: 60_000, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		SubscribedTopicNames: []string{"orders"}, SubscribedTopicRegex: new("none.*"),
	}).RequestWith(ctx, client)
	must(t, err)
	must(t, kerr.ErrorForCode(joined.ErrorCode))
}

func TestAGroupOfTheConsumerProtocol(t *testing.T) {
	t.Parallel()
	c, client := clusterWithGroup(t)
	joinConsumerGroup(c.Context(), t, client, "shipping")
	bootstrap := "--bootstrap=" + c.Addrs()[0]
	gokraft(t, "groups", "list", bootstrap).prints(`
GROUP     STATE   TYPE      PROTOCOL TYPE  PROTOCOL            MEMBERS
billing   Stable  classic   consumer       cooperative-sticky  1
shipping  Stable  consumer  consumer       uniform             1
`)
	gokraft(t, "groups", "describe", "shipping", bootstrap).prints(`
Group          shipping
State          Stable
Type           consumer
Protocol type  consumer
Protocol       uniform

Member      first
Client      till
Host        /clients
Assigned    orders:0,1
Target      orders:0,1
Subscribed  orders
Pattern     none.*
`)
	gokraft(t, "zk", "get", "/consumers/shipping/owners/orders/1", bootstrap).prints("first\n")
}

func TestABrokerThatIsDownHidesOnlyItsOwnGroups(t *testing.T) {
	t.Parallel()
	c, client := clusterWithGroup(t)
	joinConsumerGroup(c.Context(), t, client, "sales")
	client.Close()
	up, down := c.Coordinator("sales"), c.Coordinator("billing")
	down.Kill()
	run := func(line string) result {
		return gokraft(t, append(strings.Fields(line), "--bootstrap="+up.Addr())...)
	}
	for _, line := range []string{"groups list", "zk ls /consumers"} {
		listed := run(line)
		listed.fails(exitFailed, fmt.Sprintf("broker %d: listing groups", down.ID()))
		if !strings.Contains(listed.stdout, "sales") || strings.Contains(listed.stdout, "billing") {
			t.Errorf("%s printed %q", line, listed.stdout)
		}
	}
	run("groups describe sales").succeeds("orders:0,1")
	run("zk get /consumers/sales/owners/orders/0").prints("first\n")
}

func TestGroupsOfBrokersThatKeepNone(t *testing.T) {
	eitherWay(t, func(r *rig) { r.run("groups list").fails(exitFailed, "keep no groups") })
}
