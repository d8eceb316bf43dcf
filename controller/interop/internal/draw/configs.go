package draw

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

// topicConfig is half of the time one that bears on elections.
func (d drawer) topicConfig() (name string, value *string) {
	switch d.IntN(4) {
	case 0:
		return configs.MinISR, new(rarely(d, 15, oneOf(d, "1", "2", "2", "3"), "0", "+2", "two"))
	case 1:
		return configs.Unclean, new(rarely(d, 15, oneOf(d, "true", "false"), "TRUE", "yes"))
	}
	names := slices.DeleteFunc(configs.Names(kmsg.ConfigResourceTypeTopic), func(name string) bool {
		// Kafka's controller cannot read the latter with blanks around it.
		return name == configs.Stateless || name == configs.MinISR
	})
	name = rarely(d, 6, oneOf(d, names...), "cleanup.policy", "cleanup.policy",
		"leader.replication.throttled.replicas", "log.retention.ms", "message.format.version", "unheard.of", "")
	return name, rarely(d, 40, new(d.valueFor(name)), nil, new(""), new(" "), new("x"))
}

func (d drawer) valueFor(name string) string {
	definition, _ := configs.Lookup(kmsg.ConfigResourceTypeTopic, name)
	switch definition.Kind.Type {
	case kmsg.ConfigTypeBoolean:
		return oneOf(d, "true", "false", "False", "1")
	case kmsg.ConfigTypeDouble:
		return oneOf(d, "0", "0.25", "1", "1.5", "-0.1", "1e-1", ".5", "0.5d", "0.5f", "0x1p-1", "Infinity", "inf", "0_1")
	case kmsg.ConfigTypeString:
		return oneOf(d, definition.Default, "lz4", " gzip ", "GZIP", "none", "LogAppendTime")
	case kmsg.ConfigTypeList:
		if name == "cleanup.policy" {
			return oneOf(d, "compact", "delete", "compact,delete", "delete , compact", "delete,delete", "delete,", "Compact", "")
		}
		return oneOf(d, "*", "0:1", "0:1,1:2", " 0:1 , 2:3", "0:1,0:1", "0:1,", ",", "*,0:1", "0:", "")
	default:
		return oneOf(d, definition.Default, "-3", "-2", "-1", "0", "1", "+3", "4", "9", "10", "17", "18", "22", "23", " 1000 ", "1048575", "1048576",
			"2147483647", "2147483648", "9223372036854775807", "9223372036854775808", "1.0")
	}
}

// brokerConfig keeps to good values, which Kafka's controller expects a broker to have checked, and
// to configs that do not change how that controller serves.
func (d drawer) brokerConfig() (name string, value *string) {
	choice := oneOf(d,
		[]string{configs.MinISR, "1", "2", "3"}, []string{configs.Unclean, "true", "false", "false"},
		[]string{"log.retention.ms", "1000", "-1"}, []string{"log.cleanup.policy", "compact", "delete"},
		[]string{"leader.replication.throttled.rate", "1000"}, []string{"cordoned.log.dirs", ""}, []string{"unheard.of", "x"})
	return choice[0], new(oneOf(d, choice[1:]...))
}

func (d drawer) groupConfig() (name string, value *string) {
	name = rarely(d, 8, oneOf(d, configs.Names(kmsg.ConfigResourceTypeGroupConfig)...), "share.auto.offset.reset", configs.MinISR)
	definition, _ := configs.Lookup(kmsg.ConfigResourceTypeGroupConfig, name)
	var others []string
	switch definition.Kind.Type {
	case kmsg.ConfigTypeString:
		others = []string{
			"earliest", "none", "Latest", "read_committed", "__dead", "dead", "", "by_duration:P1DT2H3M4.5S", "by_duration:pt1m",
			"by_duration:P", "by_duration:P1DT", "by_duration:P1Y", "by_duration:-PT1S", "by_duration",
		}
	case kmsg.ConfigTypeList:
		others = []string{"zone", "zone,rack", "zone,zone", "zone,,rack"}
	case kmsg.ConfigTypeBoolean:
		others = []string{"False", "1"}
	default:
		bound := oneOf(d, 0, 2, 10, 20, 100, 4000, 5000, 15_000, 45_000, 60_000)
		others = []string{fmt.Sprint(bound - 1), fmt.Sprint(" ", bound), fmt.Sprint(bound + 1)}
	}
	return name, new(rarely(d, 2, definition.Default, others...))
}

func (d drawer) clientMetricsConfig() (name string, value *string) {
	choice := rarely(d, 15, oneOf(d,
		[]string{"interval.ms", "100", "3600000", " 5000", "99", "3600001", "soon"},
		[]string{"metrics", "*", "a.,b.", "a.,a.", "a.,", ""},
		[]string{
			"match", "client_id=a.*", "client_id = (?i)a{2},client_source_port=\\d+", "client_id=[{]\\{=", "", "client_id", "client_id=",
			"client_id=a=b", "user=a", "client_id=*", "client_id=(a", "client_id={a}", "client_id=(?P<a>b)",
		}), []string{"unheard.of", "x"})
	return choice[0], new(oneOf(d, choice[1:]...))
}

func (d drawer) resourceEdit() kmsg.IncrementalAlterConfigsRequestResource {
	resource := metadata.TopicResource(d.partition(anyPartition).Topic)
	resource = rarely(d, 4, resource, metadata.ClusterResource(), metadata.ClusterResource(),
		metadata.BrokerResource(d.broker().ID))
	resource = rarely(d, 40, resource, metadata.Resource{Type: 3, Name: "a"},
		metadata.Resource{Type: kmsg.ConfigResourceTypeBroker, Name: oneOf(d, "one", "-1", fmt.Sprint(1<<31))})
	if d.oneIn(4) {
		resource.Type = oneOf(d, kmsg.ConfigResourceTypeGroupConfig, kmsg.ConfigResourceTypeClientMetrics)
		resource.Name = rarely(d, 20, oneOf(d, "a", "b c"), "")
	}
	config := d.brokerConfig
	switch resource.Type {
	case kmsg.ConfigResourceTypeTopic:
		config = d.topicConfig
	case kmsg.ConfigResourceTypeGroupConfig:
		config = d.groupConfig
	case kmsg.ConfigResourceTypeClientMetrics:
		config = d.clientMetricsConfig
	default:
	}
	edit := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: resource.Type, ResourceName: resource.Name}
	edit.Configs = several(d, func() (c kmsg.IncrementalAlterConfigsRequestResourceConfig) {
		c.Name, c.Value = config()
		odds := 20
		if definition, _ := configs.Lookup(resource.Type, c.Name); definition.Kind.Type == kmsg.ConfigTypeList &&
			resource.Type != kmsg.ConfigResourceTypeClientMetrics { // those are always refused
			odds = 2
		}
		c.Op = rarely(d, odds, rarely(d, 5, kmsg.IncrementalAlterConfigOpSet, kmsg.IncrementalAlterConfigOpDelete),
			kmsg.IncrementalAlterConfigOpAppend, kmsg.IncrementalAlterConfigOpSubtract)
		return c
	})
	return edit
}

func (d drawer) configEdits() kmsg.Request {
	return &kmsg.IncrementalAlterConfigsRequest{ValidateOnly: d.oneIn(8), Resources: several(d, d.resourceEdit)}
}

func (d drawer) configReplacement() kmsg.Request {
	return &kmsg.AlterConfigsRequest{ValidateOnly: d.oneIn(8), Resources: several(d, func() kmsg.AlterConfigsRequestResource {
		edit := d.resourceEdit()
		resource := kmsg.AlterConfigsRequestResource{ResourceType: edit.ResourceType, ResourceName: edit.ResourceName}
		for _, c := range edit.Configs {
			resource.Configs = append(resource.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: c.Name, Value: c.Value})
		}
		return resource
	})}
}
