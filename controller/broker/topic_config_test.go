package broker_test

import (
	"testing"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/metadata"
)

func TestTopicConfigGivesTheValueThatWinsAndNeedsNoQuorum(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		start := func(id metadata.NodeID, static map[string]string) *broker.Agent {
			return q.Broker(id, func(c *broker.Config) { c.Configs = static })
		}
		agent := start(101, map[string]string{"log.retention.ms": "1", "log.retention.hours": "2"})
		q.Create(controller.TopicSpec{Name: "t"})
		retains := func(agent *broker.Agent, want string) {
			q.Helper()
			if got, known := agent.TopicConfig("t", "retention.ms"); got != want || !known {
				q.Errorf("retention.ms is %q, and not %s", got, want)
			}
		}
		retains(start(102, nil), "604800000")
		retains(start(103, map[string]string{"log.retention.hours": "2"}), "7200000")
		retains(start(104, map[string]string{"log.retention.hours": "-1"}), "-1")
		retains(agent, "1")
		for _, step := range []struct {
			on          metadata.Resource
			name, value string
		}{
			{metadata.ClusterResource(), "log.retention.ms", "2"},
			{metadata.BrokerResource(101), "log.retention.ms", "3"},
			{metadata.TopicResource("t"), "retention.ms", "4"},
		} {
			q.Must(q.Nodes[1].Client().AlterConfigs(q.Ctx, step.on, controller.ConfigChange{Set: map[string]string{step.name: step.value}}))
			q.Settle()
			retains(agent, step.value)
		}
		q.KillAll()
		retains(agent, "4")
		if value, known := agent.TopicConfig("t", "log.retention.ms"); known {
			q.Errorf("a broker config passes for a topic's, with the value %q", value)
		}
	})
}
