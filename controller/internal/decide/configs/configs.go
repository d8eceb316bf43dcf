package configs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// The configs that the controller itself acts on.
const (
	MinISR  = "min.insync.replicas"
	Unclean = "unclean.leader.election.enable"
	// Stateless marks a topic whose replicas hold no data. Kafka has no such config.
	Stateless = "gokraft.stateless"
	// Balance has the active controller keep a topic even. Kafka has no such config either.
	Balance = "gokraft.balance"
)

// Definition is one config.
type Definition struct {
	Name    string
	Kind    Kind
	Default string
	// BrokerName is the broker config that supplies a topic config's default, if there is one.
	BrokerName string
}

var catalog = sync.OnceValue(func() map[kmsg.ConfigResourceType]map[string]Definition {
	topic, broker := map[string]Definition{}, map[string]Definition{}
	for _, d := range topicDefinitions() {
		topic[d.Name] = d
		if d.BrokerName != "" {
			broker[d.BrokerName] = Definition{Name: d.BrokerName, Kind: d.Kind, Default: d.Default}
		}
	}
	for _, d := range brokerDefinitions() {
		broker[d.Name] = d
	}
	return map[kmsg.ConfigResourceType]map[string]Definition{kmsg.ConfigResourceTypeTopic: topic, kmsg.ConfigResourceTypeBroker: broker}
})

// Lookup finds a config of topics or of brokers.
func Lookup(of kmsg.ConfigResourceType, name string) (Definition, bool) {
	d, ok := catalog()[of][name]
	return d, ok
}

// Names returns, in order, the configs that every topic or every broker lists. [Balance] is listed only
// where it is set, so that a tool that copies a topic's configs never hands it to a cluster that would refuse it.
func Names(of kmsg.ConfigResourceType) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(catalog()[of])), func(name string) bool { return name == Balance })
}

// Check reports why a config cannot have a value, or does not exist.
func Check(of kmsg.ConfigResourceType, name, value string) error {
	d, known := Lookup(of, name)
	if !known {
		return unknown(of, name)
	}
	return d.check(value)
}

func (d Definition) check(value string) error {
	if err := d.Kind.Check(value); err != nil {
		return fmt.Errorf("%s cannot be %q: %w", d.Name, value, err)
	}
	return nil
}

func unknown(of kmsg.ConfigResourceType, name string) error {
	if of == kmsg.ConfigResourceTypeBroker {
		if d, _ := Lookup(kmsg.ConfigResourceTypeTopic, name); d.BrokerName != "" {
			return fmt.Errorf("%q is a topic config: for brokers and the cluster use %s", name, d.BrokerName)
		}
		return fmt.Errorf("%q is not a broker config that can change at run time: check its spelling", name)
	}
	for _, d := range catalog()[of] {
		if d.BrokerName == name && name != "" {
			return fmt.Errorf("%q is a broker config: for a topic use %s", name, d.Name)
		}
	}
	return fmt.Errorf("%q is not a topic config: check its spelling", name)
}

// CheckTopic checks all the configs that a topic would have, each alone and against the others.
func CheckTopic(values map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if err := Check(kmsg.ConfigResourceTypeTopic, name, values[name]); err != nil {
			return err
		}
	}
	const least, most, tiered = "min.compaction.lag.ms", "max.compaction.lag.ms", "remote.storage.enable"
	switch {
	case Number(values[least]) > Number(cmp.Or(values[most], unlimited)):
		return fmt.Errorf("%s (%s) cannot exceed %s (%s)", least, values[least], most, values[most])
	case IsTrue(values[tiered]):
		return fmt.Errorf("%s cannot be true: tiered storage is not supported", tiered)
	}
	return nil
}

// Setting is one place where a config has a value.
type Setting struct {
	Name, Value string
	Source      kmsg.ConfigSource
}

// Resolver finds the values that are in force, as seen by one node.
type Resolver struct {
	Image *metadata.Image
	Node  metadata.NodeID
	// Static is the node's own configuration, under the brokers' names.
	Static map[string]string
}

// Settings returns every value that a config has, from the one that wins down to the built-in
// default: the topic's, the node's, the cluster's, the static one.
func (r Resolver) Settings(resource metadata.Resource, name string) (settings []Setting) {
	d, known := Lookup(resource.Type, name)
	stored := func(on metadata.Resource, name string, source kmsg.ConfigSource) {
		if value, ok := r.Image.Config(on, name); ok {
			settings = append(settings, Setting{name, value, source})
		}
	}
	node := resource
	if resource.Type == kmsg.ConfigResourceTypeTopic {
		stored(resource, name, kmsg.ConfigSourceDynamicTopicConfig)
		node = metadata.BrokerResource(r.Node)
		name = d.BrokerName
	}
	if name != "" {
		if node != metadata.ClusterResource() {
			stored(node, name, kmsg.ConfigSourceDynamicBrokerConfig)
		}
		stored(metadata.ClusterResource(), name, kmsg.ConfigSourceDynamicDefaultBrokerConfig)
		if value, ok := r.static(name); ok {
			settings = append(settings, Setting{name, value, kmsg.ConfigSourceStaticBrokerConfig})
		}
	}
	if known {
		settings = append(settings, Setting{cmp.Or(name, d.Name), d.Default, kmsg.ConfigSourceDefaultConfig})
	}
	return settings
}

// static lets log.retention.hours stand in for log.retention.ms, as Kafka does.
func (r Resolver) static(name string) (value string, ok bool) {
	value, ok = r.Static[name]
	if ok || name != "log.retention.ms" {
		return value, ok
	}
	hours, ok := r.Static["log.retention.hours"]
	if !ok || hours == defaultRetentionHours {
		return "", false
	}
	return fmt.Sprint(max(Number(hours)*time.Hour.Milliseconds(), -1)), true
}

// Topic returns the value in force for a topic config that exists.
func (r Resolver) Topic(topic, name string) string {
	return r.Settings(metadata.TopicResource(topic), name)[0].Value
}
