package simbroker

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// docs/testing.md says of each config whether these brokers honour it, and a test holds the code to that.

func (b *Broker) batchRules(topic string) partition.Rules {
	value := func(name string) string { return strings.TrimSpace(b.topicConfig(topic, name)) }
	return partition.Rules{
		MaxBytes:       configs.Number(value("max.message.bytes")),
		SegmentBytes:   configs.Number(value("segment.bytes")),
		MaxRecordBytes: configs.Number(value("max.decompressed.message.bytes")),
		NeedsKeys:      b.hasPolicy(topic, "compact"),
		Compression:    value("compression.type"),
		LogAppendTime:  value("message.timestamp.type") == "LogAppendTime",
		MillisBefore:   configs.Number(value("message.timestamp.before.max.ms")),
		MillisAfter:    configs.Number(value("message.timestamp.after.max.ms")),
	}
}

// flushIfDue follows an append, on a leader and on a follower.
func (b *Broker) flushIfDue(r *replica) {
	if r.Unflushed() >= configs.Number(b.topicConfig(r.role.Partition.Topic, "flush.messages")) {
		r.Flush()
	}
}

// fixedConfigs is what a broker of Kafka's would have in its server.properties.
func (b *Broker) fixedConfigs() map[string]string {
	fixed := map[string]string{
		"broker.id":                       fmt.Sprint(b.id),
		"node.id":                         fmt.Sprint(b.id),
		"auto.create.topics.enable":       strconv.FormatBool(b.config.Server.AutoCreateTopics),
		"num.partitions":                  strconv.Itoa(max(b.config.Controller.DefaultPartitions, 1)),
		"default.replication.factor":      strconv.Itoa(max(b.config.Controller.DefaultReplicationFactor, 1)),
		"delete.topic.enable":             strconv.FormatBool(!b.config.Controller.DisableTopicDeletion),
		"log.retention.hours":             "168",
		"log.retention.check.interval.ms": fmt.Sprint(b.config.RetentionInterval.Milliseconds()),
		"replica.lag.time.max.ms":         fmt.Sprint(b.config.Agent.MaxReplicaLag.Milliseconds()),
		"offsets.topic.num.partitions":    strconv.Itoa(groups.InternalPartitions),
	}
	if b.config.Agent.Rack != "" {
		fixed["broker.rack"] = b.config.Agent.Rack
	}
	maps.Copy(fixed, b.config.Groups.Configs())
	maps.Copy(fixed, b.config.Agent.Configs)
	return fixed
}

// refuseOtherBrokers judges a resource in DescribeConfigs. Like Kafka's brokers, this one does not speak for another.
func (b *Broker) refuseOtherBrokers(item protocol.Item) error {
	resource := metadata.Resource{Type: item.ResourceType, Name: item.Name}
	if resource.Type == kmsg.ConfigResourceTypeBroker && item.Name != "" && resource != metadata.BrokerResource(b.id) {
		return protocol.Errorf(kerr.InvalidRequest, "this is broker %d: ask broker %q for its own configs", b.id, item.Name)
	}
	return nil
}

// refuseFixedConfigs returns a judge of the resources in a request that alters configs. The controller stores a
// broker config that it does not know, and leaves it to the forwarding broker to refuse one that cannot change.
func refuseFixedConfigs(request kmsg.Request) func(protocol.Item) error {
	refusals := map[protocol.Item]error{}
	eachConfigSet(request, func(of kmsg.ConfigResourceType, resource, name string) {
		item := protocol.Item{ResourceType: of, Name: resource}
		switch _, known := configs.Lookup(of, name); {
		case of != kmsg.ConfigResourceTypeBroker:
		case !known:
			refusals[item] = protocol.Errorf(kerr.InvalidRequest,
				"%q cannot change while a broker runs: check its spelling, or see controllertest.Options", name)
		case resource == "" && name == "cordoned.log.dirs":
			refusals[item] = protocol.Errorf(kerr.InvalidRequest, "%q has no default for the cluster: set it for one broker", name)
		}
	})
	return func(item protocol.Item) error {
		if _, err := kmsg.ParseConfigResourceType(item.ResourceType.String()); err != nil {
			return protocol.Errorf(kerr.InvalidRequest, "there are no resources of type %d", item.ResourceType)
		}
		return refusals[item]
	}
}

// eachConfigSet visits the configs that a request gives a value, if it is one that alters configs.
func eachConfigSet(request kmsg.Request, visit func(of kmsg.ConfigResourceType, resource, name string)) {
	switch req := request.(type) {
	case *kmsg.AlterConfigsRequest:
		for _, resource := range req.Resources {
			for _, config := range resource.Configs {
				visit(resource.ResourceType, resource.ResourceName, config.Name)
			}
		}
	case *kmsg.IncrementalAlterConfigsRequest:
		for _, resource := range req.Resources {
			for _, config := range resource.Configs {
				if config.Op != kmsg.IncrementalAlterConfigOpDelete {
					visit(resource.ResourceType, resource.ResourceName, config.Name)
				}
			}
		}
	}
}
