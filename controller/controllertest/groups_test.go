package controllertest_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/controller/groups"
	"github.com/gokraft/gokraft/isr"
)

func (c rig) member(options ...kgo.Opt) *kgo.Client {
	return c.client(append(options, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())...)
}

// awaitStableGroup waits until the group is stable, with the given number of members and of partitions for each.
func (c rig) awaitStableGroup(members, each int) (group groups.Group) {
	c.t.Helper()
	admin := c.client()
	c.Eventually("the group to share out the partitions", func() bool {
		described, err := groups.Describe(c.Context(), admin)
		if err != nil || len(described) != 1 {
			return false
		}
		group = described[0]
		for _, m := range group.Members {
			if len(m.Assignment["orders"]) != each {
				return false
			}
		}
		return group.State == "Stable" && len(group.Members) == members
	})
	return group
}

func TestAGroupSharesPartitionsAndShowsItsMembersMetadata(t *testing.T) {
	run(t, controllertest.Options{}, func(c rig) {
		c.CreateTopic(controller.TopicSpec{Name: "orders", Partitions: 4, ReplicationFactor: 3})
		c.member(kgo.ClientID("first"))
		c.awaitStableGroup(1, 4)
		second := c.member(kgo.ClientID("second"), kgo.InstanceID("pod-2"))
		group := c.awaitStableGroup(2, 2)
		first := group.Members[0]
		same(c, "group", []string{group.Protocol, first.ClientID, group.Members[1].InstanceID},
			[]string{"cooperative-sticky", "first", "pod-2"})
		same(c, "subscription", first.Metadata.Topics, []string{"orders"})
		same(c, "owned", first.Metadata.Owned, first.Assignment)
		if len(first.Metadata.UserData) == 0 {
			c.t.Error("the assignor's user data is missing")
		}

		second.Close() // a static member does not say that it leaves
		began := time.Now()
		c.awaitStableGroup(1, 4)
		if waited := time.Since(began); waited < 40*time.Second {
			c.t.Errorf("it was dropped after %v, before its session of 45 s had ended", waited)
		}
	})
}

func TestARestartedStaticMemberKeepsItsPartitionsWithoutARebalance(t *testing.T) {
	run(t, controllertest.Options{}, func(c rig) {
		c.CreateTopic(controller.TopicSpec{Name: "orders", Partitions: 4, ReplicationFactor: 3})
		leader := c.member(kgo.InstanceID("pod-1"))
		c.awaitStableGroup(1, 4)
		follower := c.member(kgo.InstanceID("pod-2"))
		before := c.awaitStableGroup(2, 2)
		_, generation := leader.GroupMetadata()
		follower.Close()
		again := c.member(kgo.InstanceID("pod-2"))
		c.Eventually("it to rejoin", func() bool { _, now := again.GroupMetadata(); return now > 0 })
		after := c.awaitStableGroup(2, 2)
		_, now := again.GroupMetadata()
		same(c, "generation", now, generation)
		same(c, "assignment", after.Members[1].Assignment, before.Members[1].Assignment)
	})
}

func TestAGroupOutlivesItsCoordinator(t *testing.T) {
	runOrders(t, func(c rig) {
		c.write(c.client(), "a", "b", "c")
		consumer := c.member()
		c.read(consumer, 2)
		c.must(consumer.CommitUncommittedOffsets(c.Context()))
		member := c.awaitStableGroup(1, 1).Members[0].ID
		old := c.Coordinator("billing")
		old.CutPower()
		same(c, "committed", c.Committed("billing"), map[controller.TopicPartition]isr.LogOffset{{Topic: "orders"}: 2})
		c.Settle()
		if c.Coordinator("billing") == old {
			c.t.Fatal("the dead broker still coordinates")
		}
		same(c, "member", c.awaitStableGroup(1, 1).Members[0].ID, member)
		consumer.Close()
		same(c, "the rest", c.read(c.member(), 1), []string{"c"})
	})
}

func TestOnlyMembersCommitAndOnlyEmptyGroupsAreDeleted(t *testing.T) {
	runOrders(t, func(c rig) {
		consumer := c.member()
		client := c.client()
		admin := kadm.NewClient(client)
		member := c.awaitStableGroup(1, 1).Members[0].ID
		offsets := kadm.Offsets{"orders": {0: {Topic: "orders", At: 7, LeaderEpoch: -1}}}
		c.wantError(admin.CommitAllOffsets(c.Context(), "billing", offsets), kerr.UnknownMemberID)
		stale := &kmsg.HeartbeatRequest{Group: "billing", MemberID: member, Generation: 99}
		coordinator := int(c.Coordinator("billing").ID())
		same(c, "a stale heartbeat", ask[*kmsg.HeartbeatResponse](c, client, coordinator, stale).ErrorCode,
			kerr.IllegalGeneration.Code)
		same(c, "another broker", ask[*kmsg.HeartbeatResponse](c, client, coordinator%3+1, stale).ErrorCode,
			kerr.NotCoordinator.Code)
		_, err := admin.DeleteGroup(c.Context(), "billing")
		c.wantError(err, kerr.NonEmptyGroup)

		consumer.Close()
		c.must(admin.CommitAllOffsets(c.Context(), "billing", offsets))
		fetched, err := admin.FetchOffsets(c.Context(), "billing")
		c.must(err)
		same(c, "fetched", fetched["orders"][0].At, 7)
		_, err = admin.DeleteGroup(c.Context(), "billing")
		c.must(err)
		c.Coordinator("billing").Stop()
		c.Settle()
		listed, err := groups.Describe(c.Context(), c.client())
		c.must(err)
		same(c, "groups", len(listed)+len(c.Committed("billing")), 0)
	})
}

func TestDescribingGroupsNeedsOnlyTheirOwnCoordinators(t *testing.T) {
	run(t, controllertest.Options{Controllers: 1, SessionTimeout: time.Hour}, func(c rig) {
		c.CreateTopic(orders())
		client := c.client()
		describe := func(ids ...string) ([]groups.Group, error) {
			ctx, cancel := context.WithTimeout(c.Context(), 4*time.Second)
			defer cancel()
			return groups.Describe(ctx, client, ids...)
		}
		described, err := describe("a")
		c.must(err)
		same(c, "before there are coordinators", described[0].State, "Dead")
		for _, id := range []string{"a", "b", "c"} {
			c.must(kadm.NewClient(client).CommitAllOffsets(c.Context(), id, kadm.Offsets{"orders": {0: {Topic: "orders"}}}))
		}
		silent := c.Coordinator("c")
		silent.Pause()
		for range 4 { // The client takes the brokers in turn for a request that any can answer.
			described, err = describe()
			c.wantError(err, context.DeadlineExceeded, fmt.Sprint("broker ", silent.ID()))
			same(c, "groups", len(described), 2)
			described, err = describe("a")
			c.must(err)
			same(c, "coordinator", described[0].Coordinator.Value, c.Coordinator("a").ID())
		}
	})
}
