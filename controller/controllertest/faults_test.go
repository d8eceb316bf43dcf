package controllertest_test

import (
	"context"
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
)

func (c rig) lastElection() controller.Election {
	elections := c.Elections()
	return elections[len(elections)-1]
}

func TestAKilledBrokerRefusesAtOnceAndIsFencedAfterItsSession(t *testing.T) {
	runOrders(t, func(c rig) {
		c.Broker(1).Kill()
		began := time.Now()
		_, err := c.Dial(c.Context(), "tcp", c.Broker(1).Addr())
		c.wantError(err, nil, "refused")
		c.want("leader 2 isr [2 3]")
		if waited := time.Since(began); waited < 7*time.Second || waited > 11*time.Second {
			c.t.Errorf("it settled after %v, want about 9 s", waited)
		}
		same(c, "cause", c.lastElection().Cause, "broker 1 silent for 9s")
	})
}

func TestAClientThatRetriesWithoutAPauseLetsTimePass(t *testing.T) {
	for name, try := range map[string]func(rig, *kgo.Client){
		"a dial": func(c rig, _ *kgo.Client) {
			_, err := c.Dial(c.Context(), "tcp", c.Broker(1).Addr())
			c.wantError(err, nil, "refused")
		},
		"a request": func(c rig, client *kgo.Client) {
			beat := ask[*kmsg.HeartbeatResponse](c, client, 2, &kmsg.HeartbeatRequest{Group: "billing"})
			c.wantError(kerr.ErrorForCode(beat.ErrorCode), kerr.NotCoordinator)
		},
	} {
		runOrders(t, func(c rig) {
			client := c.client()
			c.Broker(1).Kill()
			for range 1000 {
				try(c, client)
			}
			same(c, "the leader after many of "+name, c.Partition("orders", 0).Leader, 2)
			time.Sleep(time.Second)
			began := time.Now()
			try(c, client)
			same(c, "the time for "+name, time.Since(began), 0)
		})
	}
}

func TestStopAndExpireWaitForNoTimeout(t *testing.T) {
	runOrders(t, func(c rig) {
		began := time.Now()
		c.Broker(1).Stop()
		c.want("leader 2 isr [2 3]")
		c.Broker(2).Kill()
		c.Broker(2).Expire()
		c.want("leader 3 isr [3]")
		c.Broker(2).Restart()
		c.want("leader 3 isr [2 3]")
		if waited := time.Since(began); waited > 4*time.Second {
			c.t.Errorf("it took %v\n%v", waited, c.Timeline())
		}
	})
}

func TestAPowerCutLosesOnlyWhatWasNotFlushed(t *testing.T) {
	run(t, controllertest.Options{Brokers: 1}, func(c rig) {
		c.CreateTopic(controller.TopicSpec{Name: "orders"})
		c.write(c.client(), "flushed")
		c.Broker(1).Restart()
		c.write(c.client(), "in the page cache")
		c.Broker(1).Kill()
		c.wantLog(1, "flushed", "in the page cache")
		c.Broker(1).CutPower()
		c.Broker(1).Restart()
		c.want("leader 1 isr [1]")
		c.wantLog(1, "flushed")
		c.wantLost("in the page cache")
		same(c, "risk", c.lastElection().Risk, isr.CrashedLeaderElected)
	})
}

func TestAnEligibleReplicaSavesWhatTheLastLeaderLost(t *testing.T) {
	runOrders(t, func(c rig) {
		c.write(c.client(), "a")
		for _, id := range []int32{3, 2} {
			c.Broker(id).Pause()
			c.Settle()
		}
		c.Broker(1).Wipe()
		c.Broker(1).Restart()
		c.want("leader -1 isr []")
		c.wantLog(1)
		c.Heal()
		c.want("leader 2 isr [1 2 3]")
		c.wantLog(1, "a")
		c.wantLost()
	})
}

func TestAStalledFollowerOfAnIdlePartitionStaysInSync(t *testing.T) {
	runOrders(t, func(c rig) {
		c.Settle()
		c.Broker(3).Stall()
		time.Sleep(time.Minute)
		c.want("leader 1 isr [1 2 3]")
		c.write(c.client(), "a")
		c.want("leader 1 isr [1 2]")
		c.Broker(3).Restart()
		c.want("leader 1 isr [1 2]")
		c.wantLog(3)
	})
}

func TestAZombieLeaderAcknowledgesNothingSafe(t *testing.T) {
	runOrders(t, func(c rig) {
		acksOne := c.client(kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())
		acksAll := c.client()
		c.write(acksOne, "a")
		c.write(acksAll, "b")
		cut := c.Broker(1).CutFromQuorum()
		c.want("leader 2 isr [2 3]")
		c.write(acksOne, "to the zombie")
		c.wantLog(1, "a", "b", "to the zombie")
		var writer sync.WaitGroup
		writer.Go(func() { c.write(acksAll, "c") })
		c.Eventually("the write to time out", func() bool { return c.Sent(kerr.RequestTimedOut) > 0 })
		cut.Undo()
		writer.Wait()
		c.want("leader 2 isr [1 2 3]")
		c.wantLog(1, "a", "b", "c")
	})
}

func TestAFailedDirectoryTakesOnlyItsReplicas(t *testing.T) {
	run(t, controllertest.Options{LogDirs: 2}, func(c rig) {
		c.CreateTopic(controller.TopicSpec{Name: "orders", Assignment: [][]int32{{1, 2, 3}, {1, 2, 3}}})
		c.write(c.client(), "a")
		c.Broker(1).FailDir(0)
		c.want("leader 2 isr [2 3]")
		same(c, "the leader of orders-1", c.Leader("orders", 1).ID(), 1)
		dirs := ask[*kmsg.DescribeLogDirsResponse](c, c.client(), 1, kmsg.NewPtrDescribeLogDirsRequest()).Dirs
		same(c, "directories", []int{int(dirs[0].ErrorCode), len(dirs[0].Topics), len(dirs[1].Topics)},
			[]int{int(kerr.KafkaStorageError.Code), 0, 1})
		c.Broker(1).FailDir(1)
		c.Settle()
		same(c, "running", c.Broker(1).Running(), false)
		c.Broker(1).Restart()
		c.want("leader 2 isr [1 2 3]")
	})
}

func TestABrokerIsReplacedByANewOne(t *testing.T) {
	run(t, controllertest.Options{Racks: []string{"a", "b", "c"}}, func(c rig) {
		c.CreateTopic(orders())
		c.write(c.client(), "a")
		added := c.AddBroker()
		c.Settle()
		registered, _ := c.Image().Broker(added.ID())
		same(c, "rack", registered.Rack, "a")
		c.must(c.Client().Reassign(c.Context(), controller.Reassignment{
			TopicPartition: controller.TopicPartition{Topic: "orders"},
			Replicas:       []int32{4, 2, 3},
		}))
		c.want("leader 4 isr [2 3 4]")
		c.wantLog(4, "a")
		c.wantLog(1)
		c.Broker(1).Remove()
		same(c, "brokers", []int{len(c.Addrs()), len(slices.Collect(c.Image().Brokers()))}, []int{3, 3})
	})
}

func TestControllersFail(t *testing.T) {
	runOrders(t, func(c rig) {
		producer := c.client()
		c.write(producer, "a")
		c.Controller(1003).MakeActive()
		same(c, "active", c.ActiveController().ID(), 1003)
		c.Controller(1003).Isolate()
		c.Broker(1).Kill()
		c.want("leader 2 isr [2 3]")

		// Without a quorum records still flow, and nobody is elected.
		killed := c.ActiveController()
		killed.Kill()
		c.write(producer, "b")
		c.Broker(2).Kill()
		time.Sleep(time.Minute)
		c.want("leader 2 isr [2 3]")
		killed.Restart()
		c.want("leader 3 isr [3]")
		c.Heal()
		c.ActiveController().Stop()
		c.Broker(2).Restart()
		c.want("leader 3 isr [2 3]")
	})
}

func TestLinksFailAndOverlap(t *testing.T) {
	runOrders(t, func(c rig) {
		producer := c.client(kgo.ProducerLinger(0))
		c.write(producer, "a")
		slow := c.Delay(controllertest.Clients, 1, time.Second)
		began := time.Now()
		c.Delay(controllertest.Clients, 1, 2*time.Second)
		c.write(producer, "b")
		slow.Undo()
		c.write(producer, "c")
		same(c, "the time of two writes", time.Since(began).Round(time.Second), 5*time.Second)
		c.Heal()

		both := c.Cut(1, 3)
		one := c.CutOneWay(1, 3)
		c.write(producer, "d")
		c.want("leader 1 isr [1 2]")
		both.Undo()
		time.Sleep(time.Minute)
		c.want("leader 1 isr [1 2]")
		one.Undo()
		c.want("leader 1 isr [1 2 3]")
	})
}

func TestADroppedReplyDuplicatesOnlyWithoutIdempotence(t *testing.T) {
	runOrders(t, func(c rig) {
		first := c.Requests(kmsg.Produce, controllertest.Match{Topic: "orders", Count: 1}).DropReply()
		c.write(c.client(), "once")
		second := c.Requests(kmsg.Produce, controllertest.Match{Skip: 1, Count: 1}).DropReply()
		c.write(c.client(kgo.DisableIdempotentWrite()), "skipped", "twice")
		c.wantLog(1, "once", "skipped", "twice", "twice")
		same(c, "hits", []int{first.Hits(), second.Hits()}, []int{1, 1})
	})
}

func TestARetryIsRecognizedByTheNextLeader(t *testing.T) {
	runOrders(t, func(c rig) {
		dropped := c.Requests(kmsg.Produce, controllertest.Match{Broker: 1}).DropReply()
		var writer sync.WaitGroup
		writer.Go(func() { c.write(c.client(), "once") })
		c.Eventually("a dropped reply", func() bool { return dropped.Hits() > 1 })
		c.Broker(1).Kill()
		writer.Wait()
		c.wantLog(2, "once")
	})
}

func TestABrokerDiesAfterTheAppend(t *testing.T) {
	runOrders(t, func(c rig) {
		c.Requests(kmsg.Produce, controllertest.Match{Count: 1}).KillAfterAppend()
		c.write(c.client(), "a")
		c.want("leader 2 isr [2 3]")
		epochs := func() []int {
			return []int{
				int(c.Broker(1).Log("orders", 0).Records[0].LeaderEpoch),
				int(c.Broker(2).Log("orders", 0).Records[0].LeaderEpoch),
			}
		}
		same(c, "epochs", epochs(), []int{0, 1})
		c.Broker(1).Restart()
		c.Settle()
		same(c, "epochs", epochs(), []int{1, 1})
	})
}

func TestRequestsFailOrWait(t *testing.T) {
	runOrders(t, func(c rig) {
		c.CreateTopic(controller.TopicSpec{Name: "audit", Assignment: [][]int32{{1}}})
		producer := c.client(kgo.ProducerLinger(time.Second))
		c.Requests(kmsg.Produce, controllertest.Match{Topic: "audit"}).Fail(kerr.TopicAuthorizationFailed)
		var writer sync.WaitGroup
		writer.Go(func() { c.write(producer, "a") })
		c.wantError(producer.ProduceSync(c.Context(), &kgo.Record{Topic: "audit"}).FirstErr(), kerr.TopicAuthorizationFailed)
		writer.Wait()
		same(c, "errors", c.Errors(), []controllertest.SentError{
			{Broker: 1, Key: kmsg.Produce, Name: "audit", Err: kerr.TopicAuthorizationFailed, Count: 1},
		})

		// Followers fetch too, and are spared.
		c.Requests(kmsg.Fetch, controllertest.Match{Topic: "orders", Count: 2}).Fail(kerr.NotLeaderForPartition)
		c.write(producer, "b")
		same(c, "read", c.read(c.client(kgo.ConsumeTopics("orders")), 2), []string{"a", "b"})
		same(c, "refusals", c.Sent(kerr.NotLeaderForPartition), 2)

		c.Requests(kmsg.ListGroups, controllertest.Match{Broker: 2}).Delay(3 * time.Second)
		began := time.Now()
		ask[*kmsg.ListGroupsResponse](c, producer, 1, kmsg.NewPtrListGroupsRequest())
		ask[*kmsg.ListGroupsResponse](c, producer, 2, kmsg.NewPtrListGroupsRequest())
		same(c, "delay", time.Since(began), 3*time.Second)
	})
}

func TestSettleReturnsUnderSteadyLoad(t *testing.T) {
	runOrders(t, func(c rig) {
		load, stop := context.WithCancel(c.Context())
		var writer sync.WaitGroup
		defer writer.Wait()
		defer stop()
		producer := c.client(kgo.ProducerLinger(0))
		c.Delay(1, 2, 20*time.Millisecond) // so that follower 2 is never quite level
		writer.Go(func() {
			for ; load.Err() == nil; time.Sleep(10 * time.Millisecond) {
				producer.Produce(c.Context(), kgo.StringRecord("x"), nil)
			}
		})
		c.Broker(3).Kill()
		c.want("leader 1 isr [1 2]")
		c.Broker(3).Restart()
		c.want("leader 1 isr [1 2 3]")
	})
}
