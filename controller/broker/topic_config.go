package broker

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

// TopicConfig returns the value that is in force on this broker for a topic config, such as retention.ms. It needs no
// quorum. The first of these wins: the topic's value, this broker's stored one, the cluster's, that in
// [Config.Configs], and Kafka's default. known is false if name is no topic config.
func (a *Agent) TopicConfig(topic, name string) (value string, known bool) {
	if _, known := configs.Lookup(kmsg.ConfigResourceTypeTopic, name); !known {
		return "", false
	}
	return a.resolver(a.Image()).Topic(topic, name), true
}

func (a *Agent) resolver(image *metadata.Image) configs.Resolver {
	return configs.Resolver{Image: image, Node: a.config.ID, Static: a.config.Configs}
}

func (a *Agent) minISR(image *metadata.Image, topic string) int {
	return int(configs.Number(a.resolver(image).Topic(topic, configs.MinISR)))
}
