package configs

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"
)

const streamsAssignor, streamsAssignors = "streams.assignor.name", "group.streams.assignors"

// groupDefinitions is the configs that Kafka 4.4.0 lets a single group have. The group's coordinator acts on them.
func groupDefinitions() []Definition {
	return []Definition{
		{"consumer.assignment.interval.ms", intFrom(0), "1000", "group.consumer.assignment.interval.ms"},
		{"consumer.assignor.offload.enable", boolean(), "true", "group.consumer.assignor.offload.enable"},
		{"consumer.heartbeat.interval.ms", intFrom(1), "5000", "group.consumer.heartbeat.interval.ms"},
		{"consumer.session.timeout.ms", intFrom(1), "45000", "group.consumer.session.timeout.ms"},
		{"errors.deadletterqueue.copy.record.enable", boolean(), "false", ""},
		{"errors.deadletterqueue.topic.name", usersTopic(), "", ""},
		{"share.assignment.interval.ms", intFrom(0), "1000", "group.share.assignment.interval.ms"},
		{"share.assignor.offload.enable", boolean(), "true", "group.share.assignor.offload.enable"},
		{"share.auto.offset.reset", offsetReset(), "latest", ""},
		{"share.delivery.count.limit", intFrom(2), "5", "group.share.delivery.count.limit"},
		{"share.heartbeat.interval.ms", intFrom(1), "5000", "group.share.heartbeat.interval.ms"},
		{"share.isolation.level", oneOf("read_committed", "read_uncommitted"), "read_uncommitted", ""},
		{"share.partition.max.record.locks", intFrom(100), "2000", "group.share.partition.max.record.locks"},
		{"share.record.lock.duration.ms", intFrom(1000), "30000", "group.share.record.lock.duration.ms"},
		{"share.renew.acknowledge.enable", boolean(), "true", ""},
		{"share.session.timeout.ms", intFrom(1), "45000", "group.share.session.timeout.ms"},
		{"streams.acceptable.recovery.lag", longFrom(0), "10000", "group.streams.acceptable.recovery.lag"},
		{"streams.assignment.interval.ms", intFrom(0), "1000", "group.streams.assignment.interval.ms"},
		{streamsAssignor, text(), "sticky", ""},
		{"streams.assignor.offload.enable", boolean(), "true", "group.streams.assignor.offload.enable"},
		{"streams.heartbeat.interval.ms", intFrom(1), "5000", "group.streams.heartbeat.interval.ms"},
		{"streams.initial.rebalance.delay.ms", intFrom(0), "3000", "group.streams.initial.rebalance.delay.ms"},
		{"streams.num.standby.replicas", intFrom(0), "0", "group.streams.num.standby.replicas"},
		{"streams.num.warmup.replicas", intFrom(0), "2", "group.streams.num.warmup.replicas"},
		{"streams.rack.aware.assignment.tags", distinct(listOf(notEmpty())), "", "group.streams.rack.aware.assignment.tags"},
		{"streams.session.timeout.ms", intFrom(1), "45000", "group.streams.session.timeout.ms"},
		{"streams.task.offset.interval.ms", intFrom(1), "60000", "group.streams.task.offset.interval.ms"},
	}
}

// groupSettings is the settings of a Kafka server that decide which configs a group may have, with their defaults.
var groupSettings = sync.OnceValue(func() map[string]string {
	return map[string]string{
		"group.consumer.heartbeat.interval.ms":       "5000",
		"group.consumer.max.assignment.interval.ms":  "15000",
		"group.consumer.max.heartbeat.interval.ms":   "15000",
		"group.consumer.max.session.timeout.ms":      "60000",
		"group.consumer.min.assignment.interval.ms":  "0",
		"group.consumer.min.heartbeat.interval.ms":   "5000",
		"group.consumer.min.session.timeout.ms":      "45000",
		"group.consumer.session.timeout.ms":          "45000",
		"group.share.heartbeat.interval.ms":          "5000",
		"group.share.max.assignment.interval.ms":     "15000",
		"group.share.max.delivery.count.limit":       "10",
		"group.share.max.heartbeat.interval.ms":      "15000",
		"group.share.max.partition.max.record.locks": "4000",
		"group.share.max.record.lock.duration.ms":    "60000",
		"group.share.max.session.timeout.ms":         "60000",
		"group.share.min.assignment.interval.ms":     "0",
		"group.share.min.delivery.count.limit":       "2",
		"group.share.min.heartbeat.interval.ms":      "5000",
		"group.share.min.partition.max.record.locks": "100",
		"group.share.min.record.lock.duration.ms":    "15000",
		"group.share.min.session.timeout.ms":         "45000",
		"group.share.session.timeout.ms":             "45000",
		streamsAssignors:                             "sticky",
		"group.streams.heartbeat.interval.ms":        "5000",
		"group.streams.max.assignment.interval.ms":   "15000",
		"group.streams.max.heartbeat.interval.ms":    "15000",
		"group.streams.max.session.timeout.ms":       "60000",
		"group.streams.max.standby.replicas":         "2",
		"group.streams.max.warmup.replicas":          "20",
		"group.streams.min.assignment.interval.ms":   "0",
		"group.streams.min.heartbeat.interval.ms":    "5000",
		"group.streams.min.session.timeout.ms":       "45000",
		"group.streams.min.task.offset.interval.ms":  "15000",
		"group.streams.session.timeout.ms":           "45000",
	}
})

// GroupSettingNames returns, in order, the settings of a node that [CheckGroup] goes by.
func GroupSettingNames() []string { return slices.Sorted(maps.Keys(groupSettings())) }

// CheckGroupSetting reports why a node cannot have one of those settings.
func CheckGroupSetting(name, value string) error {
	kind := intFrom(0)
	switch _, known := groupSettings()[name]; {
	case !known:
		return fmt.Errorf("%q does not bear on the configs of groups: check its spelling", name)
	case name == streamsAssignors:
		kind = listOf(notEmpty())
	}
	return Definition{Name: name, Kind: kind}.check(value)
}

// CheckGroup checks all the configs that a group would have. static is the node's own configuration.
func CheckGroup(values, static map[string]string) error {
	setting := func(name string) string { return cmp.Or(static[name], groupSettings()[name]) }
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := Check(kmsg.ConfigResourceTypeGroupConfig, name, values[name]); err != nil {
			return err
		}
		// The bounds of share.session.timeout.ms are group.share.min.session.timeout.ms and its max, and so on.
		protocol, rest, _ := strings.Cut(strings.Replace(name, ".num.", ".", 1), ".")
		least := "group." + protocol + ".min." + rest
		most := "group." + protocol + ".max." + rest
		switch value := Number(values[name]); {
		case setting(least) != "" && value < Number(setting(least)):
			return fmt.Errorf("%s cannot be %d: the controller's %s is %s", name, value, least, setting(least))
		case setting(most) != "" && value > Number(setting(most)):
			return fmt.Errorf("%s cannot be %d: the controller's %s is %s", name, value, most, setting(most))
		}
	}
	for _, protocol := range []string{"consumer", "share", "streams"} {
		session, heartbeat := protocol+".session.timeout.ms", protocol+".heartbeat.interval.ms"
		inForce := func(name string) int64 { return Number(cmp.Or(values[name], setting("group."+name))) }
		if values[session]+values[heartbeat] != "" && inForce(session) <= inForce(heartbeat) {
			return fmt.Errorf("%s (%d) must be longer than %s (%d)", session, inForce(session), heartbeat, inForce(heartbeat))
		}
	}
	if assignor, set := values[streamsAssignor]; set {
		return checkAssignor(strings.TrimSpace(assignor), SplitList(setting(streamsAssignors)))
	}
	return nil
}

func checkAssignor(name string, available []string) error {
	// A plugin is listed by its Java class, and only that knows the name that it goes by.
	isClass := func(listed string) bool { return strings.Contains(listed, ".") }
	if !slices.Contains(available, name) && !slices.ContainsFunc(available, isClass) {
		return fmt.Errorf("%s cannot be %q: the controller's %s has %s", streamsAssignor, name, streamsAssignors, strings.Join(available, ", "))
	}
	return nil
}

func usersTopic() Kind {
	return Kind{kmsg.ConfigTypeString, func(value string) error {
		if strings.HasPrefix(value, "__") {
			return errors.New("use a name that does not begin with two underscores, as Kafka's own topics do")
		}
		return nil
	}}
}

func offsetReset() Kind {
	// This is ISO 8601 as Java reads it, without signs, and with few enough digits that the sum fits its seconds.
	duration := regexp.MustCompile(`^by_duration:(?i:P(\d{1,13}D)?(T(\d{1,14}H)?(\d{1,16}M)?(\d{1,18}([.,]\d{0,9})?S)?)?)$`)
	return Kind{kmsg.ConfigTypeString, func(value string) error {
		isDuration := duration.MatchString(value) && strings.TrimRight(value, "PpTt") == value // a number must follow each of these
		if value != "earliest" && value != "latest" && !isDuration {
			return errors.New("use earliest, latest, or a duration such as by_duration:P1DT12H")
		}
		return nil
	}}
}
