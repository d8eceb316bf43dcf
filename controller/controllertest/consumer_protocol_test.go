package controllertest_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// runWide begins with four partitions of orders.
func runWide(t *testing.T, test func(c rig)) {
	t.Helper()
	run(t, controllertest.Options{Controllers: 1}, func(c rig) {
		c.CreateTopic(controller.TopicSpec{Name: "orders", Partitions: 4, ReplicationFactor: 3})
		test(c)
	})
}

// consumer speaks the consumer protocol. franz-go then keeps dialing a dead coordinator until it next reads the metadata.
func (c rig) consumer(options ...kgo.Opt) *kgo.Client {
	return c.member(append(options, kgo.ServerSideBalancer(), kgo.MetadataMaxAge(10*time.Second))...)
}

func (c rig) groupType(admin *kgo.Client) string {
	c.t.Helper()
	listed, err := kmsg.NewPtrListGroupsRequest().RequestWith(c.Context(), admin)
	c.must(err)
	same(c, "groups", len(listed.Groups), 1)
	return listed.Groups[0].GroupType
}

// awaitConsumerGroup waits until billing is a stable consumer group, whose members have so many partitions each.
func (c rig) awaitConsumerGroup(members, each int) (group kadm.DescribedConsumerGroup) {
	c.t.Helper()
	admin := c.admin()
	c.Eventually("the group to share out the partitions", func() bool {
		described, _ := admin.DescribeConsumerGroups(c.Context(), "billing")
		group = described["billing"]
		return group.State == "Stable" && len(group.Members) == members &&
			!slices.ContainsFunc(group.Members, func(m kadm.ConsumerGroupMember) bool { return len(m.Assignment["orders"]) != each })
	})
	return group
}

func TestAConsumerGroupOutlivesItsCoordinator(t *testing.T) {
	runWide(t, func(c rig) {
		c.write(c.client(), "a", "b", "c")
		first := c.consumer()
		c.read(first, 2)
		c.must(first.CommitUncommittedOffsets(c.Context()))
		second := c.consumer(kgo.InstanceID("pod-2"), kgo.Rack("east"))
		before := c.awaitConsumerGroup(2, 2)

		refusals := func() int {
			return c.Sent(kerr.GroupIDNotFound) + c.Sent(kerr.UnknownMemberID) + c.Sent(kerr.FencedMemberEpoch)
		}
		refused := refusals()
		c.Coordinator("billing").CutPower()
		c.Settle()
		time.Sleep(time.Minute) // Without heartbeats, the sessions would end.
		after := c.awaitConsumerGroup(2, 2)
		same(c, "its epochs", []int32{after.Epoch, after.AssignmentEpoch}, []int32{before.Epoch, before.Epoch})
		same(c, "members that had to join again", refusals()-refused, 0)
		same(c, "its members", after.Members, before.Members)
		same(c, "committed", c.Committed("billing")[controller.TopicPartition{Topic: "orders"}], isr.LogOffset(2))

		first.Close()
		second.Close()
		same(c, "the rest", c.read(c.consumer(), 1), []string{"c"})
	})
}

func TestAGroupChangesProtocolAndBackWhileItRuns(t *testing.T) {
	runWide(t, func(c rig) {
		admin := c.client()
		classic := c.member()
		c.awaitStableGroup(1, 4)
		id, _ := classic.GroupMetadata()
		modern := c.consumer()
		c.awaitConsumerGroup(2, 2)
		c.Coordinator("billing").Stop()
		c.Settle()
		late := c.member()
		another := c.consumer()
		c.awaitConsumerGroup(4, 1)

		late.Close()
		another.Close()
		c.awaitConsumerGroup(2, 2)
		modern.Close()
		same(c, "the member that stayed", c.awaitStableGroup(1, 4).Members[0].ID, id)
		same(c, "type", c.groupType(admin), "classic")
		same(c, "members that lost their place", c.Sent(kerr.IllegalGeneration)+c.Sent(kerr.UnknownMemberID), 0)
		c.Coordinator("billing").Stop()
		c.Settle()
		same(c, "type under the next coordinator", c.groupType(admin), "classic")
	})
}

// heartbeater is a member of billing whose heartbeats the test sends.
type heartbeater struct {
	rig
	client *kgo.Client
	last   kmsg.ConsumerGroupHeartbeatRequest
	// assigned is what the coordinator has said last.
	assigned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

func (c rig) heartbeater(id string) *heartbeater {
	client := c.client()
	c.Eventually("a coordinator", func() bool {
		_, err := kadm.NewClient(client).FetchOffsets(c.Context(), "billing")
		return err == nil
	})
	return &heartbeater{rig: c, client: client, last: kmsg.ConsumerGroupHeartbeatRequest{
		Group: "billing", MemberID: id, RebalanceTimeoutMillis: 20_000,
		SubscribedTopicNames: []string{"orders"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}}
}

// send says that the member reads the same as before.
func (h *heartbeater) send() error {
	h.t.Helper()
	req := h.last
	resp := ask[*kmsg.ConsumerGroupHeartbeatResponse](h.rig, h.client, int(h.Coordinator("billing").ID()), &req)
	if resp.ErrorCode == 0 && resp.Assignment != nil {
		h.last.MemberEpoch = resp.MemberEpoch
		h.assigned = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, topic := range resp.Assignment.Topics {
			h.assigned = append(h.assigned, kmsg.ConsumerGroupHeartbeatRequestTopic(topic))
		}
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

// beat lets a heartbeat interval pass, confirms the last assignment, and returns the size of the next.
func (h *heartbeater) beat() (partitions int) {
	h.t.Helper()
	time.Sleep(5 * time.Second)
	if h.assigned != nil {
		h.last.Topics = h.assigned
	}
	h.must(h.send())
	for _, topic := range h.assigned {
		partitions += len(topic.Partitions)
	}
	return partitions
}

func (h *heartbeater) commit(epoch, partition int32) error {
	h.t.Helper()
	resp, err := (&kmsg.OffsetCommitRequest{
		Group: "billing", MemberID: h.last.MemberID, Generation: epoch,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: "orders", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Partition: partition}}}},
	}).RequestWith(h.Context(), h.client)
	h.must(err)
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func TestAPartitionMovesOnlyOnceItsHolderHasLetGo(t *testing.T) {
	runWide(t, func(c rig) {
		a, b := c.heartbeater("a"), c.heartbeater("b")
		same(c, "a alone", a.beat(), 4)
		early := a.last.MemberEpoch
		same(c, "b, while a has all", b.beat(), 0)
		same(c, "a, when told", a.beat(), 2)
		c.Coordinator("billing").Stop()
		c.Settle()
		same(c, "b, before a confirms", b.beat(), 0)
		c.must(a.commit(early, 3))
		same(c, "a, when it confirms", a.beat(), 2)
		same(c, "b, afterwards", b.beat(), 2)

		kept, lost := a.assigned[0].Partitions[0], b.assigned[0].Partitions[0]
		c.must(a.commit(early, kept))
		c.wantError(a.commit(early, lost), kerr.StaleMemberEpoch)
		c.wantError(a.commit(a.last.MemberEpoch+1, kept), kerr.StaleMemberEpoch)
		fetched, err := (&kmsg.OffsetFetchRequest{
			Groups: []kmsg.OffsetFetchRequestGroup{{Group: "billing", MemberID: new("a"), MemberEpoch: early}},
		}).RequestWith(c.Context(), a.client)
		c.must(err)
		c.wantError(kerr.ErrorForCode(fetched.Groups[0].ErrorCode), kerr.StaleMemberEpoch)
		a.last.MemberEpoch++
		c.wantError(a.send(), kerr.FencedMemberEpoch)
	})
}

func TestAMemberThatIsSilentOrDoesNotLetGoIsDropped(t *testing.T) {
	runWide(t, func(c rig) {
		a, b := c.heartbeater("a"), c.heartbeater("b")
		a.beat()
		b.beat()
		a.beat()
		for range 3 {
			same(c, "b, within a's rebalance timeout", b.beat(), 0)
			c.must(a.send())
		}
		time.Sleep(time.Second)
		same(c, "b, after it", b.beat(), 4)
		c.wantError(a.send(), kerr.UnknownMemberID)

		c.Coordinator("billing").Stop()
		time.Sleep(time.Minute)
		c.wantError(b.send(), kerr.UnknownMemberID)
		wantText(c.t, c.Timeline().String(),
			`drops "a" from group "billing": it has not given up its partitions`, `drops "b" from group "billing": its session has timed out`)
	})
}

func TestAGroupsOwnTimesWinOverTheBrokers(t *testing.T) {
	runWide(t, func(c rig) {
		billing := metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: "billing"}
		c.must(c.Client().AlterConfigs(c.Context(), billing, controller.ConfigChange{
			Set: map[string]string{"consumer.session.timeout.ms": "60000", "consumer.heartbeat.interval.ms": "7000"},
		}))
		c.Settle()
		a := c.heartbeater("a")
		a.beat()
		time.Sleep(55 * time.Second)
		resp, err := a.last.RequestWith(c.Context(), a.client)
		c.must(err)
		c.must(kerr.ErrorForCode(resp.ErrorCode))
		same(c, "the interval", resp.HeartbeatIntervalMillis, 7000)
		time.Sleep(61 * time.Second)
		c.wantError(a.send(), kerr.UnknownMemberID)
	})
}

func TestAHeartbeatIsAnsweredOnlyWithWhatIsReplicated(t *testing.T) {
	runWide(t, func(c rig) {
		a, b := c.heartbeater("a"), c.heartbeater("b")
		a.beat()
		follower := c.Broker(c.Coordinator("billing").ID()%3 + 1)
		stall := follower.Stall()
		c.Settle()
		c.wantError(b.send(), kerr.CoordinatorNotAvailable)
		c.wantError(b.send(), kerr.CoordinatorNotAvailable)
		stall.Undo()
		c.Settle()
		c.must(b.send())
	})
}

func TestAChangeThatTheLogRefusesIsTakenBack(t *testing.T) {
	runWide(t, func(c rig) {
		a, b := c.heartbeater("a"), c.heartbeater("b")
		a.beat()
		_, err := kadm.NewClient(a.client).AlterTopicConfigs(c.Context(),
			[]kadm.AlterConfig{{Name: "min.insync.replicas", Value: new("3")}}, "__consumer_offsets")
		c.must(err)
		follower := c.Broker(c.Coordinator("billing").ID()%3 + 1)
		follower.Stop()
		c.Settle()
		c.wantError(b.send(), kerr.CoordinatorNotAvailable)
		same(c, "a, with b refused", a.beat(), 4)
		time.Sleep(time.Minute)
		c.awaitConsumerGroup(1, 4)
		follower.Restart()
		c.Settle()
		same(c, "b, once a could be dropped", b.beat(), 4)
	})
}

func TestAStaticConsumerKeepsItsPlaceWhileItIsAway(t *testing.T) {
	runWide(t, func(c rig) {
		old, next := c.heartbeater("old"), c.heartbeater("next")
		old.last.InstanceID = new("pod")
		next.last.InstanceID = new("pod")
		old.beat()
		c.wantError(next.send(), kerr.UnreleasedInstanceID)
		epoch := old.last.MemberEpoch
		old.last.MemberEpoch = -2
		c.must(old.send())
		same(c, "partitions", next.beat(), 4)
		same(c, "epoch", next.last.MemberEpoch, epoch)
		old.last.MemberEpoch = epoch
		c.wantError(old.send(), kerr.FencedInstanceID)
	})
}

func TestAPatternFindsTopicsAsTheyCome(t *testing.T) {
	runWide(t, func(c rig) {
		a := c.heartbeater("a")
		a.last.SubscribedTopicNames = nil
		a.last.SubscribedTopicRegex = new("(")
		c.wantError(a.send(), kerr.InvalidRegularExpression)
		a.last.SubscribedTopicRegex = new("or.*s")
		a.beat()
		same(c, "partitions of orders", a.beat(), 4)
		c.CreateTopic(controller.TopicSpec{Name: "organs", Partitions: 1})
		c.CreateTopic(controller.TopicSpec{Name: "orders-old", Partitions: 8})
		c.Eventually("the new topic", func() bool { return a.beat() == 5 })
	})
}

func TestAPatternFindsOnlyWhatItsMemberMaySee(t *testing.T) {
	security := controller.Security{Authorizer: &controller.Authorizer{AllowWithoutACLs: true}}
	run(t, controllertest.Options{Controllers: 1, Security: security}, func(c rig) {
		c.CreateTopic(controller.TopicSpec{Name: "orders", Partitions: 1})
		c.CreateTopic(controller.TopicSpec{Name: "ordeals", Partitions: 2})
		a := c.heartbeater("a")
		_, err := kadm.NewClient(a.client).CreateACLs(c.Context(),
			kadm.NewACLs().Allow("User:alice").Topics("ordeals").Operations(kadm.OpRead).ResourcePatternType(kadm.ACLPatternLiteral))
		c.must(err)
		c.Settle()
		a.last.SubscribedTopicNames = nil
		a.last.SubscribedTopicRegex = new("ord.*")
		a.beat()
		same(c, "partitions", a.beat(), 1)
	})
}

func TestOffsetsAreCommittedInATransactionOnlyForAMemberThatHoldsThem(t *testing.T) {
	runWide(t, func(c rig) {
		c.write(c.client(), "a", "b")
		session, err := kgo.NewGroupTransactSession(
			kgo.SeedBrokers(c.Addrs()...), kgo.Dialer(c.Dial), kgo.TransactionalID("biller"),
			kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.ServerSideBalancer())
		c.must(err)
		defer session.Close()
		c.must(session.Begin())
		c.read(session.Client(), 2)
		c.must(session.ProduceSync(c.Context(), &kgo.Record{Topic: "orders"}).FirstErr())
		_, err = session.End(c.Context(), kgo.TryCommit)
		c.must(err)
		c.Settle()
		same(c, "committed", c.Committed("billing")[controller.TopicPartition{Topic: "orders"}], 2)
		same(c, "type", c.groupType(session.Client()), "consumer")

		id, epoch, err := session.Client().ProducerID(c.Context())
		c.must(err)
		member, memberEpoch := session.Client().GroupMetadata()
		stale := ask[*kmsg.TxnOffsetCommitResponse](c, c.client(), int(c.Coordinator("billing").ID()), &kmsg.TxnOffsetCommitRequest{
			TransactionalID: "biller", ProducerID: id, ProducerEpoch: epoch, Group: "billing", MemberID: member, Generation: memberEpoch - 1,
			Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "orders", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{}}}},
		})
		c.wantError(kerr.ErrorForCode(stale.Topics[0].Partitions[0].ErrorCode), kerr.IllegalGeneration)
	})
}

func TestOffsetsAndGroupsAreDeletedOnlyWhenNobodyNeedsThem(t *testing.T) {
	for name, options := range map[string][]kgo.Opt{"classic": nil, "consumer": {kgo.ServerSideBalancer()}} {
		t.Run(name, func(t *testing.T) {
			runOrders(t, func(c rig) {
				c.CreateTopic(controller.TopicSpec{Name: "refunds", Partitions: 1})
				client := c.client()
				admin := kadm.NewClient(client)
				c.must(admin.CommitAllOffsets(c.Context(), "billing", kadm.Offsets{
					"orders": {0: {Topic: "orders", LeaderEpoch: -1}}, "refunds": {0: {Topic: "refunds", LeaderEpoch: -1}},
				}))
				c.write(client, "a")
				member := c.member(options...)
				c.read(member, 1)
				deleted, err := admin.DeleteOffsets(c.Context(), "billing", kadm.TopicsSet{"orders": {0: {}}, "refunds": {0: {}}})
				c.must(err)
				c.wantError(deleted["orders"][0], kerr.GroupSubscribedToTopic)
				c.must(deleted["refunds"][0])
				_, err = admin.DeleteGroup(c.Context(), "billing")
				c.wantError(err, kerr.NonEmptyGroup)

				member.Close()
				c.Coordinator("billing").Stop()
				c.Settle()
				same(c, "type", c.groupType(client), name)
				same(c, "offsets", slices.Collect(maps.Keys(c.Committed("billing"))), []controller.TopicPartition{{Topic: "orders"}})
				_, err = admin.DeleteGroup(c.Context(), "billing")
				c.must(err)
				c.Coordinator("billing").Stop()
				c.Settle()
				listed, err := admin.ListGroups(c.Context())
				c.must(err)
				same(c, "what is left", len(listed)+len(c.Committed("billing")), 0)
			})
		})
	}
}

func TestTheConsumerProtocolIsOffInAClusterOfKafka3(t *testing.T) {
	run(t, controllertest.Options{ReleaseVersion: "3.9"}, func(c rig) {
		c.wantError(c.heartbeater("a").send(), kerr.UnsupportedVersion)
	})
}
