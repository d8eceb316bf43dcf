package controller_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/metadata"
)

func set(name, value string) controller.ConfigChange {
	return controller.ConfigChange{Set: map[string]string{name: value}}
}

func TestConfigPrecedence(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.Configure = func(c *controller.Config) { c.UncleanElection, c.MinISR, c.DefaultPartitions = true, 2, 3 }
		q.StartAll()
		q.Broker(101)
		q.Create(topic("t"))
		client := q.Dial("admin")
		onTopic := metadata.TopicResource("t")
		want := func(name, value string, source kmsg.ConfigSource) {
			q.Helper()
			values, err := client.DescribeConfigs(q.Ctx, onTopic)
			if err != nil || values[name] != (controller.ConfigValue{Value: value, Source: source}) {
				q.Errorf("%s is %+v, %v; want %s from %v", name, values[name], err, value, source)
			}
		}
		want("unclean.leader.election.enable", "true", kmsg.ConfigSourceStaticBrokerConfig)
		want("min.insync.replicas", "2", kmsg.ConfigSourceDynamicDefaultBrokerConfig)
		want("retention.ms", "604800000", kmsg.ConfigSourceDefaultConfig)
		q.Must(client.AlterConfigs(q.Ctx, metadata.ClusterResource(), set("log.retention.ms", "3")))
		q.Must(client.AlterConfigs(q.Ctx, metadata.BrokerResource(101), set("log.retention.ms", "9")))
		want("retention.ms", "3", kmsg.ConfigSourceDynamicDefaultBrokerConfig)
		q.Must(client.AlterConfigs(q.Ctx, metadata.BrokerResource(1), set("log.retention.ms", "2")))
		want("retention.ms", "2", kmsg.ConfigSourceDynamicBrokerConfig)
		q.Must(client.AlterConfigs(q.Ctx, onTopic, set("retention.ms", "1")))
		q.Must(client.AlterConfigs(q.Ctx, onTopic, controller.ConfigChange{Delete: []string{"retention.ms"}, ValidateOnly: true}))
		want("retention.ms", "1", kmsg.ConfigSourceDynamicTopicConfig)
		q.Must(client.AlterConfigs(q.Ctx, onTopic, controller.ConfigChange{Delete: []string{"retention.ms"}}))
		want("retention.ms", "2", kmsg.ConfigSourceDynamicBrokerConfig)

		q.Must(client.AlterConfigs(q.Ctx, metadata.BrokerResource(101), set("ssl.key.password", "secret")))
		values, _ := client.DescribeConfigs(q.Ctx, metadata.BrokerResource(101))
		if !values["ssl.key.password"].Sensitive || values["ssl.key.password"].Value != "" {
			q.Errorf("%+v", values["ssl.key.password"])
		}
		if count := q.Latest().PartitionCount(); count != 3 {
			q.Errorf("the topic has %d partitions", count)
		}
	})
}

func TestBadConfigsAreRefusedWithTheirRemedy(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		q.Broker(101)
		q.Create(controller.TopicSpec{Name: "t", Configs: map[string]string{"max.compaction.lag.ms": "5"}})
		client := q.Dial("admin")
		onTopic, cluster := metadata.TopicResource("t"), metadata.ClusterResource()
		before := q.Latest()
		named := func(name string) metadata.Resource { return metadata.Resource{Type: cluster.Type, Name: name} }
		for _, test := range []struct {
			on     metadata.Resource
			change controller.ConfigChange
			code   error
			says   string
		}{
			{onTopic, set("min.insync.replicas", "0"), kerr.InvalidConfig, "use a whole number from 1"},
			{onTopic, set("max.message.bytes", "3000000000"), kerr.InvalidConfig, "to 2147483647"},
			{onTopic, set("unclean.leader.election.enable", "yes"), kerr.InvalidConfig, "use true or false"},
			{onTopic, set("cleanup.policy", "compact,shred"), kerr.InvalidConfig, "use one of compact, delete"},
			{onTopic, set("min.cleanable.dirty.ratio", "NaN"), kerr.InvalidConfig, "from 0 to 1"},
			{onTopic, set("leader.replication.throttled.replicas", "1"), kerr.InvalidConfig, "partition:broker"},
			{onTopic, set("min.compaction.lag.ms", "6"), kerr.InvalidConfig, "cannot exceed"},
			{onTopic, set("log.retention.ms", "1"), kerr.InvalidConfig, "for a topic use retention.ms"},
			{onTopic, set("gokraft.stateless", "true"), kerr.InvalidConfig, "fixed when a topic is created"},
			{onTopic, set("retention.ms", strings.Repeat("1", 40_000)), kerr.InvalidConfig, "the limit is 32767"},
			{onTopic, controller.ConfigChange{Set: map[string]string{"retention.ms": "1"}, Delete: []string{"retention.ms"}}, kerr.InvalidRequest, "twice"},
			{onTopic, controller.ConfigChange{Set: map[string]string{"flush.ms": "1", "retention.ms": "x"}}, kerr.InvalidConfig, `cannot be "x"`},
			{metadata.TopicResource("u"), set("retention.ms", "1"), kerr.UnknownTopicOrPartition, `no topic "u"`},
			{metadata.TopicResource(""), set("min.insync.replicas", "1"), kerr.InvalidRequest, "set on the cluster"},
			{metadata.TopicResource("a b"), set("retention.ms", "1"), kerr.InvalidTopicException, "no topic name"},
			{cluster, set("retention.ms", "1"), kerr.InvalidConfig, "use log.retention.ms"},
			{cluster, set("min.insync.replica", "1"), kerr.InvalidConfig, "check its spelling"},
			{cluster, set("min.insync.replicas", "two"), kerr.InvalidRequest, "use a whole number"},
			{metadata.BrokerResource(101), set("min.insync.replicas", "1"), kerr.InvalidConfig, "for the whole cluster"},
			{metadata.BrokerResource(7), set("num.io.threads", "1"), kerr.BrokerIDNotRegistered, "no broker or controller 7"},
			{named("0101"), set("num.io.threads", "1"), kerr.InvalidRequest, "not a node id"},
			{metadata.Resource{Type: 8, Name: "1"}, set("root", "INFO"), kerr.UnsupportedVersion, "only topics, brokers, groups"},
		} {
			q.WantError(client.AlterConfigs(q.Ctx, test.on, test.change), test.code, test.says)
		}
		_, err := client.CreateTopic(q.Ctx, controller.TopicSpec{Name: "u", MinISR: 2, Configs: map[string]string{"min.insync.replicas": "1"}})
		q.WantError(err, kerr.InvalidConfig, "set only one")
		_, err = client.CreateTopic(q.Ctx, controller.TopicSpec{Name: "u", ReplicationFactor: 1<<16 + 1})
		q.WantError(err, kerr.InvalidReplicationFactor)
		if q.Latest() != before {
			q.Error("something was written")
		}
	})
}
