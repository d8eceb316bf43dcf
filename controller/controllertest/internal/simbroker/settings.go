package simbroker

import (
	"slices"
	"time"

	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/transactions"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
)

// internalTopic names the settings of a coordinator's topic.
type internalTopic struct{ partitions, replicas, minISR string }

func internalTopics() map[string]internalTopic {
	return map[string]internalTopic{
		groups.OffsetsTopic: {"offsets.topic.num.partitions", "offsets.topic.replication.factor", ""},
		transactions.StateTopic: {
			"transaction.state.log.num.partitions", "transaction.state.log.replication.factor", "transaction.state.log.min.isr",
		},
	}
}

// Reads reports whether a broker looks for a setting in the Configs of its agent, other than as a topic's default.
func Reads(name string) bool {
	names := []string{groups.MinSessionConfig, groups.MaxSessionConfig, transactions.MaxTimeoutConfig, transactions.TimeoutCheckConfig}
	for _, topic := range internalTopics() {
		names = append(names, topic.partitions, topic.replicas, topic.minISR)
	}
	return name != "" && slices.Contains(names, name)
}

func (b *Broker) setting(name string, byDefault int) int {
	if value, set := b.config.Agent.Configs[name]; set {
		return int(configs.Number(value))
	}
	return byDefault
}

// Time is for the coordinators.
func (b *Broker) Time(config string, byDefault time.Duration) time.Duration {
	return time.Duration(b.setting(config, int(byDefault.Milliseconds()))) * time.Millisecond
}
