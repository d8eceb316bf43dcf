package controllertest_test

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
)

func withConfigs(pairs ...string) controllertest.Options {
	configs := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		configs[pairs[i]] = pairs[i+1]
	}
	return controllertest.Options{Configs: configs}
}

func TestConfigsReachTheControllers(t *testing.T) {
	options := withConfigs(
		"num.partitions", "2", "default.replication.factor", "2", "min.insync.replicas", "2", "delete.topic.enable", "false",
		"broker.session.timeout.ms", "1000", "broker.heartbeat.interval.ms", "100", "leader.imbalance.check.interval.seconds", "5")
	run(t, options, func(c rig) {
		c.CreateTopic(controller.TopicSpec{Name: "orders"})
		same(c, "replicas", c.Partition("orders", 1).Replicas.Len(), 2)
		c.wantError(c.Client().DeleteTopic(c.Context(), "orders"), kerr.TopicDeletionDisabled)

		leader := c.Leader("orders", 0)
		began := time.Now()
		leader.Kill()
		c.Settle()
		c.wantError(c.tryWrite(c.client(kgo.RecordRetries(0)), 0, "a"), kerr.NotEnoughReplicas)
		leader.Restart()
		c.Eventually("the preferred election", func() bool { return c.Partition("orders", 0).Leader == leader.ID() })
		same(c, "sooner than Kafka's session timeout", time.Since(began) < 9*time.Second, true)
	})
}

func TestConfigsReachTheBrokers(t *testing.T) {
	options := withConfigs(
		"auto.create.topics.enable", "true", "message.max.bytes", "200", "log.retention.ms", "1000", "log.retention.check.interval.ms", "1000",
		"transaction.max.timeout.ms", "5000", "transaction.abort.timed.out.transaction.cleanup.interval.ms", "100",
		"transaction.state.log.num.partitions", "5", "transaction.state.log.replication.factor", "1",
		"offsets.topic.replication.factor", "4", "group.min.session.timeout.ms", "100", "group.max.session.timeout.ms", "200")
	run(t, options, func(c rig) {
		client := c.client(kgo.AllowAutoTopicCreation(), kgo.ProducerBatchCompression(kgo.NoCompression()))
		c.write(client, "a")
		c.wantError(c.tryWrite(client, 0, string(make([]byte, 200))), kerr.MessageTooLarge)
		time.Sleep(3 * time.Second)
		leader := c.Leader("orders", 0)
		c.wantLog(leader.ID())

		_, _, err := c.client(kgo.TransactionalID("long"), kgo.TransactionTimeout(6*time.Second)).ProducerID(c.Context())
		c.wantError(err, kerr.InvalidTransactionTimeout)
		same(c, "replicas of the state", c.Partition("__transaction_state", 4).Replicas.Len(), 1)
		short := c.client(kgo.TransactionalID("short"), kgo.TransactionTimeout(200*time.Millisecond))
		c.must(short.BeginTransaction())
		c.write(short, "b")
		time.Sleep(400 * time.Millisecond)
		records := leader.Log("orders", 0).Records
		same(c, "the last record's marker", records[len(records)-1].Marker, "abort")

		ask[*kmsg.FindCoordinatorResponse](c, client, 1, &kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"billing"}})
		wantText(t, c.Timeline().String(), "offsets.topic.replication.factor is 4, and there are 3 brokers")
		for timeout, allowed := range map[int32]bool{99: false, 100: true, 200: true, 201: false} {
			joined := ask[*kmsg.JoinGroupResponse](c, client, 1, &kmsg.JoinGroupRequest{Group: "billing", SessionTimeoutMillis: timeout})
			same(c, fmt.Sprint("a session of ", timeout, " ms is allowed"), joined.ErrorCode != kerr.InvalidSessionTimeout.Code, allowed)
		}
	})
}

func TestConfigsThatWouldNotCountAreRefused(t *testing.T) {
	twice := withConfigs("broker.session.timeout.ms", "1000")
	twice.SessionTimeout = time.Second
	synctest.Test(t, func(t *testing.T) {
		for want, options := range map[string]controllertest.Options{
			"check its spelling":       withConfigs("num.partition", "1"),
			"use log.retention.ms":     withConfigs("retention.ms", "1"),
			`cannot be "yes"`:          withConfigs("delete.topic.enable", "yes"),
			"listeners would have no":  withConfigs("listeners", "PLAINTEXT://:9092"),
			"node.id would have no":    withConfigs("node.id", "7"),
			"shorter than the session": withConfigs("broker.heartbeat.interval.ms", "9000"),
			"at most 9999 partitions":  withConfigs("offsets.topic.num.partitions", "10000"),
			"keep one":                 twice,
			"without TCP":              {Advertise: "kafka"},
		} {
			_, err := controllertest.Start(options)
			if err == nil {
				t.Fatalf("%+v was accepted", options)
			}
			wantText(t, err.Error(), want)
		}
	})
}

func TestErrTellsABreachFromMisuse(t *testing.T) {
	runWithoutTest(t, controllertest.Options{}, func(c rig) {
		c.Broker(9)
		same(c, "misuse is ErrBroken", errors.Is(c.Err(), controllertest.ErrBroken), false)
		c.Controller(1001).ForgeStop(errors.New("out of coffee"))
		c.wantError(c.Err(), controllertest.ErrBroken)
	})
}

func TestDialReachesAHostThatIsOnlyAdvertised(t *testing.T) {
	c := rig{controllertest.New(t, controllertest.Options{TCP: true, Controllers: 1, Advertise: "kafka.test"}), t}
	wantText(t, c.Broker(1).Addr(), "kafka.test:")
	c.CreateTopic(orders())
	c.write(c.client(), "a")
}
