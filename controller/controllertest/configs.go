package controllertest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

// This file takes each setting in Options.Configs to where it has its effect: a field of the Options, a field of the
// controllers' Config, or the simulated brokers, which look it up by name.

// A setter stores a value that configs.CheckStatic has passed.
type setter func(value string)

func setFlag(field *bool, when bool) setter {
	return func(value string) { *field = configs.IsTrue(value) == when }
}

func setCount(field *int) setter {
	return func(value string) { *field = int(configs.Number(value)) }
}

// setTime stores at least a millisecond, since a field takes 0 to mean its default.
func setTime(field *time.Duration, unit time.Duration) setter {
	const longest = math.MaxInt64 / 16 // It is 18 years, and leaves room for sums of such times.
	return func(value string) {
		count := min(time.Duration(configs.Number(value)), longest/unit)
		*field = max(count*unit, time.Millisecond)
	}
}

// times returns the fields that have a name among Kafka's settings.
func (o *Options) times() map[string]*time.Duration {
	return map[string]*time.Duration{
		"broker.session.timeout.ms":            &o.SessionTimeout,
		"group.consumer.heartbeat.interval.ms": &o.GroupHeartbeatInterval,
		"group.consumer.session.timeout.ms":    &o.GroupSessionTimeout,
		"group.initial.rebalance.delay.ms":     &o.GroupJoinDelay,
		"log.retention.check.interval.ms":      &o.RetentionInterval,
		"replica.lag.time.max.ms":              &o.MaxReplicaLag,
	}
}

func controllerSetters(c *controller.Config) map[string]setter {
	return map[string]setter{
		"auto.leader.rebalance.enable":            setFlag(&c.DisablePreferredElections, false),
		"controller.quorum.election.timeout.ms":   setTime(&c.Raft.ElectionTimeout, time.Millisecond),
		"controller.quorum.request.timeout.ms":    setTime(&c.Raft.RequestTimeout, time.Millisecond),
		"default.replication.factor":              setCount(&c.DefaultReplicationFactor),
		"delete.topic.enable":                     setFlag(&c.DisableTopicDeletion, false),
		"leader.imbalance.check.interval.seconds": setTime(&c.PreferredElectionInterval, time.Second),
		configs.MinISR:                            setCount(&c.MinISR),
		"num.partitions":                          setCount(&c.DefaultPartitions),
		configs.Unclean:                           setFlag(&c.UncleanElection, true),
		"unclean.leader.election.interval.ms":     setTime(&c.UncleanElectionInterval, time.Millisecond),
	}
}

func (o *Options) configureController(config *controller.Config) {
	for name, set := range controllerSetters(config) {
		if value, given := o.Configs[name]; given {
			set(value)
		}
	}
	if config.DisablePreferredElections {
		// Kafka takes an interval for elections that are off, and a Config does not.
		config.PreferredElectionInterval = 0
	}
}

const (
	autoCreateConfig = "auto.create.topics.enable"
	heartbeatConfig  = "broker.heartbeat.interval.ms"
)

// heartbeatInterval is 0, for the agent's default, unless Configs has one.
func (o *Options) heartbeatInterval() time.Duration {
	return time.Duration(configs.Number(o.Configs[heartbeatConfig])) * time.Millisecond
}

// adoptConfigs checks Configs, and sets the fields that they stand for.
func (o *Options) adoptConfigs() error {
	o.Configs = maps.Clone(o.Configs)
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(o.Configs)) {
		problems = append(problems, o.adoptConfig(name, o.Configs[name]))
	}
	if session := cmp.Or(o.SessionTimeout, defaultSessionTimeout); o.heartbeatInterval() >= session {
		problems = append(problems, fmt.Errorf("%s is %v: make it shorter than the session timeout of %v",
			heartbeatConfig, o.heartbeatInterval(), session))
	}
	return errors.Join(problems...)
}

func (o *Options) adoptConfig(name, value string) error {
	if err := configs.CheckStatic(name, value); err != nil {
		return err
	}
	field := o.times()[name]
	switch {
	case field != nil && *field != 0, name == autoCreateConfig && o.AutoCreateTopics:
		return fmt.Errorf("%s is set both in Configs and by its own field: keep one", name)
	case field != nil:
		setTime(field, time.Millisecond)(value)
	case name == autoCreateConfig:
		o.AutoCreateTopics = configs.IsTrue(value)
	case strings.HasSuffix(name, "num.partitions") && configs.Number(value) >= metadata.MaxBatchRecords:
		return fmt.Errorf("%s is %s: a new topic has at most %d partitions", name, value, metadata.MaxBatchRecords-1)
	case name == heartbeatConfig, isTopicDefault(name), simbroker.Reads(name), controllerSetters(new(controller.Config))[name] != nil:
	default:
		return fmt.Errorf("%s would have no effect on this cluster: leave it out", name)
	}
	return nil
}

func isTopicDefault(name string) bool {
	return name == "log.retention.hours" || slices.ContainsFunc(configs.Names(kmsg.ConfigResourceTypeTopic), func(ofTopics string) bool {
		definition, _ := configs.Lookup(kmsg.ConfigResourceTypeTopic, ofTopics)
		return definition.BrokerName == name
	})
}
