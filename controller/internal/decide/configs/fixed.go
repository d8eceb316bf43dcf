package configs

import (
	"fmt"
	"math"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const defaultRetentionHours = "168"

// fixedDefinitions is some of the broker configs that cannot change at run time: those that clients ask
// about, and those that a test cluster can be given.
var fixedDefinitions = sync.OnceValue(func() map[string]Definition {
	byName := map[string]Definition{}
	for _, d := range []Definition{
		{"auto.create.topics.enable", boolean(), "true", ""},
		{"auto.leader.rebalance.enable", boolean(), "true", ""},
		{"broker.heartbeat.interval.ms", intFrom(1), "2000", ""},
		{"broker.id", intFrom(-1), "-1", ""},
		{"broker.rack", text(), "", ""},
		{"broker.session.timeout.ms", intFrom(1), "9000", ""},
		{"controller.quorum.election.timeout.ms", intFrom(10), "1000", ""},
		{"controller.quorum.request.timeout.ms", intFrom(10), "2000", ""},
		{"default.replication.factor", intFrom(1), "1", ""},
		{"delete.topic.enable", boolean(), "true", ""},
		{"group.consumer.heartbeat.interval.ms", intFrom(1), "5000", ""},
		{"group.consumer.session.timeout.ms", intFrom(1), "45000", ""},
		{"group.initial.rebalance.delay.ms", intFrom(0), "3000", ""},
		{"group.max.session.timeout.ms", intFrom(0), "1800000", ""},
		{"group.min.session.timeout.ms", intFrom(0), "6000", ""},
		{"leader.imbalance.check.interval.seconds", longFrom(1), "300", ""},
		{"log.retention.check.interval.ms", longFrom(1), "300000", ""},
		{"log.retention.hours", intFrom(-1), defaultRetentionHours, ""},
		{"node.id", intFrom(0), "", ""},
		{"num.partitions", intFrom(1), "1", ""},
		{"offset.metadata.max.bytes", intFrom(0), "4096", ""},
		{"offsets.topic.num.partitions", intFrom(1), "50", ""},
		{"offsets.topic.replication.factor", whole(kmsg.ConfigTypeShort, 1, math.MaxInt16), "3", ""},
		{"replica.lag.time.max.ms", longFrom(1), "30000", ""},
		{"transaction.abort.timed.out.transaction.cleanup.interval.ms", intFrom(1), "10000", ""},
		{"transaction.max.timeout.ms", intFrom(1), "900000", ""},
		{"transaction.state.log.min.isr", intFrom(1), "2", ""},
		{"transaction.state.log.num.partitions", intFrom(1), "50", ""},
		{"transaction.state.log.replication.factor", whole(kmsg.ConfigTypeShort, 1, math.MaxInt16), "3", ""},
		{"unclean.leader.election.interval.ms", longFrom(1), "300000", ""},
	} {
		byName[d.Name] = d
	}
	return byName
})

// LookupFixed finds a broker config that only a node's own configuration can set. [Lookup] does not know these.
func LookupFixed(name string) (Definition, bool) {
	d, ok := fixedDefinitions()[name]
	return d, ok
}

// CheckStatic reports why a node's own configuration cannot give a broker config a value, fixed or not.
func CheckStatic(name, value string) error {
	d, known := LookupFixed(name)
	if !known {
		d, known = Lookup(kmsg.ConfigResourceTypeBroker, name)
	}
	switch ofTopics, _ := Lookup(kmsg.ConfigResourceTypeTopic, name); {
	case known:
		return d.check(value)
	case ofTopics.BrokerName != "":
		return unknown(kmsg.ConfigResourceTypeBroker, name)
	}
	return fmt.Errorf("%q is not a broker config that gokraft knows: check its spelling, or leave it out", name)
}
