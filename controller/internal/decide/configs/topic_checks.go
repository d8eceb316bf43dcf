package configs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// TopicChange is a topic's configs before and after a request. Before is empty for a new topic.
type TopicChange struct {
	Before, After map[string]string
	// OnKafka39 reports whether all the brokers run Kafka 3.9, which allows more. If it is nil, they do not.
	OnKafka39 func() bool
}

// CheckTopic checks the configs of a new topic, by the rules of the newest Kafka.
func CheckTopic(values map[string]string) error { return TopicChange{After: values}.Check() }

// Check judges what changes, alone and against the rest. A value that stays is not judged again: it may come from
// another release of Kafka, and would then block every edit of the topic, a throttle included.
func (c TopicChange) Check() error {
	for _, name := range slices.Sorted(maps.Keys(c.After)) {
		if c.changes(name) {
			if err := c.checkValue(name); err != nil {
				return err
			}
		}
	}
	const least, most = "min.compaction.lag.ms", "max.compaction.lag.ms"
	if (c.changes(least) || c.changes(most)) && Number(c.After[least]) > Number(cmp.Or(c.After[most], unlimited)) {
		return fmt.Errorf("%s (%s) cannot exceed %s (%s)", least, c.After[least], most, c.After[most])
	}
	return c.checkTiering()
}

func (c TopicChange) changes(name string) bool {
	before, wasSet := c.Before[name]
	after, isSet := c.After[name]
	return before != after || wasSet != isSet
}

func (c TopicChange) checkValue(name string) error {
	old, differs := kafka39Definitions()[name]
	if !differs {
		return Check(kmsg.ConfigResourceTypeTopic, name, c.After[name])
	}
	if c.OnKafka39 != nil && c.OnKafka39() {
		return old.check(c.After[name])
	}
	if !IsListed(name) {
		return fmt.Errorf("%s went with Kafka 4.0, so it can be set only while all the brokers run 3.9: leave it out", name)
	}
	return Check(kmsg.ConfigResourceTypeTopic, name, c.After[name])
}

// checkTiering keeps tiered storage from being turned on. A topic that had it under Kafka's controllers keeps it, but
// Kafka has rules for its retention that depend on the brokers' own files, so those configs stay as they are.
func (c TopicChange) checkTiering() error {
	const tiered, deleteRemote = "remote.storage.enable", "remote.log.delete.on.disable"
	switch was, is := IsTrue(c.Before[tiered]), IsTrue(c.After[tiered]); {
	case is && !was:
		return fmt.Errorf("%s cannot be true: tiered storage is not supported", tiered)
	case was && !is && !IsTrue(c.After[deleteRemote]):
		return fmt.Errorf("turning %s off deletes the topic's remote data: to agree, set %s=true in the same request", tiered, deleteRemote)
	case is:
		for _, name := range Names(kmsg.ConfigResourceTypeTopic) {
			bearsOnTiers := name == "cleanup.policy" || strings.HasPrefix(name, "remote.") || strings.HasPrefix(strings.TrimPrefix(name, "local."), "retention.")
			if bearsOnTiers && c.changes(name) {
				return fmt.Errorf("%s cannot change while the topic has %s: tiered storage is not supported", name, tiered)
			}
		}
	}
	return nil
}
