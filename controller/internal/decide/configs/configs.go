package configs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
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
	// BrokerName is the broker config that supplies the default of a topic's or a group's config, if there is one.
	BrokerName string
}

// check reports why the config cannot have a value.
func (d Definition) check(value string) error {
	if err := d.Kind.Check(value); err != nil {
		return fmt.Errorf("%s cannot be %q: %w", d.Name, value, err)
	}
	return nil
}

func byName(definitions []Definition) map[string]Definition {
	named := map[string]Definition{}
	for _, d := range definitions {
		named[d.Name] = d
	}
	return named
}

var catalog = sync.OnceValue(func() map[kmsg.ConfigResourceType]map[string]Definition {
	topic := maps.Clone(kafka39Definitions())
	broker := byName(brokerDefinitions())
	for _, d := range topicDefinitions() {
		topic[d.Name] = d
		if d.BrokerName != "" {
			broker[d.BrokerName] = Definition{Name: d.BrokerName, Kind: d.Kind, Default: d.Default}
		}
	}
	return map[kmsg.ConfigResourceType]map[string]Definition{
		kmsg.ConfigResourceTypeTopic:         topic,
		kmsg.ConfigResourceTypeBroker:        broker,
		kmsg.ConfigResourceTypeGroupConfig:   byName(groupDefinitions()),
		kmsg.ConfigResourceTypeClientMetrics: byName(clientMetricsDefinitions()),
	}
})

// HasConfigs reports whether a type of resource has configs that the controller stores.
func HasConfigs(of kmsg.ConfigResourceType) bool { return catalog()[of] != nil }

// Lookup finds a config of one type of resource.
func Lookup(of kmsg.ConfigResourceType, name string) (Definition, bool) {
	d, ok := catalog()[of][name]
	return d, ok
}

// Names returns, in order, the configs that every resource of a type lists.
func Names(of kmsg.ConfigResourceType) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(catalog()[of])), func(name string) bool { return !IsListed(name) })
}

// IsListed is false for the configs that are listed only where they are set, so that a tool that copies a topic's
// configs never hands them to a cluster that would refuse them.
func IsListed(name string) bool {
	_, inKafka39 := kafka39Definitions()[name]
	return name != Balance && (!inKafka39 || name == "segment.bytes")
}

// Check reports why a config cannot have a value, or does not exist.
func Check(of kmsg.ConfigResourceType, name, value string) error {
	d, known := Lookup(of, name)
	if !known {
		return unknown(of, name)
	}
	return d.check(value)
}

func unknown(of kmsg.ConfigResourceType, name string) error {
	if of == kmsg.ConfigResourceTypeClientMetrics {
		return fmt.Errorf("%q is not a config of client metrics: use one of %s", name, strings.Join(Names(of), ", "))
	}
	if of == kmsg.ConfigResourceTypeBroker {
		if d, _ := Lookup(kmsg.ConfigResourceTypeTopic, name); d.BrokerName != "" {
			return fmt.Errorf("%q is a topic config: for brokers and the cluster use %s", name, d.BrokerName)
		}
		return fmt.Errorf("%q is not a broker config that can change at run time: check its spelling", name)
	}
	what := "topic"
	if of == kmsg.ConfigResourceTypeGroupConfig {
		what = "group"
	}
	for _, d := range catalog()[of] {
		if d.BrokerName == name && name != "" {
			return fmt.Errorf("%q is a broker config: for a %s use %s", name, what, d.Name)
		}
	}
	return fmt.Errorf("%q is not a %s config: check its spelling", name, what)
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
// default: the topic's or group's, the node's, the cluster's, the static one.
func (r Resolver) Settings(resource metadata.Resource, name string) (settings []Setting) {
	d, known := Lookup(resource.Type, name)
	stored := func(on metadata.Resource, name string, source kmsg.ConfigSource) {
		if value, ok := r.Image.Config(on, name); ok {
			settings = append(settings, Setting{name, value, source})
		}
	}
	node := resource
	if resource.Type != kmsg.ConfigResourceTypeBroker {
		stored(resource, name, ownSource(resource.Type))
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

func ownSource(of kmsg.ConfigResourceType) kmsg.ConfigSource {
	switch of {
	case kmsg.ConfigResourceTypeGroupConfig:
		return kmsg.ConfigSourceGroupConfig
	case kmsg.ConfigResourceTypeClientMetrics:
		return kmsg.ConfigSourceClientMetricsConfig
	default:
		return kmsg.ConfigSourceDynamicTopicConfig
	}
}

// Topic returns the value in force for a topic config that exists.
func (r Resolver) Topic(topic, name string) string {
	return r.Settings(metadata.TopicResource(topic), name)[0].Value
}
