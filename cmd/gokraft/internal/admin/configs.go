package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// Config is a value that is in force, and where it comes from.
type Config struct {
	// Value is nil if the config is sensitive, or has none.
	Value     *string
	Source    kmsg.ConfigSource
	Sensitive bool
}

// OwnSource returns the source of the values that are set on a resource itself.
func OwnSource(resource metadata.Resource) kmsg.ConfigSource {
	switch {
	case resource.Type == kmsg.ConfigResourceTypeTopic:
		return kmsg.ConfigSourceDynamicTopicConfig
	case resource == metadata.ClusterResource():
		return kmsg.ConfigSourceDynamicDefaultBrokerConfig
	}
	return kmsg.ConfigSourceDynamicBrokerConfig
}

// Configs returns all of a resource's configs by name, defaults included.
func (c *Cluster) Configs(ctx context.Context, resource metadata.Resource) (map[string]Config, error) {
	described, err := c.describeConfigs(ctx, resource)
	if err != nil {
		return nil, err
	}
	configs := map[string]Config{}
	if resource == metadata.ClusterResource() {
		// For the cluster Kafka lists only what is set. The rest is what a node has beneath its own values.
		ofNode, err := c.describeConfigs(ctx, metadata.BrokerResource(c.node))
		if err != nil {
			return nil, err
		}
		for _, config := range ofNode {
			if beneath, exists := inherited(config); exists {
				configs[config.Name] = beneath
			}
		}
	}
	for _, config := range described {
		configs[config.Name] = Config{config.Value, config.Source, config.IsSensitive}
	}
	return configs, nil
}

func inherited(config kmsg.DescribeConfigsResponseResourceConfig) (Config, bool) {
	if config.Source != kmsg.ConfigSourceDynamicBrokerConfig {
		return Config{config.Value, config.Source, config.IsSensitive}, true
	}
	for _, synonym := range config.ConfigSynonyms {
		if synonym.Name == config.Name && synonym.Source != kmsg.ConfigSourceDynamicBrokerConfig {
			return Config{synonym.Value, synonym.Source, config.IsSensitive}, true
		}
	}
	return Config{}, false
}

func (c *Cluster) describeConfigs(ctx context.Context, resource metadata.Resource) (configs []kmsg.DescribeConfigsResponseResourceConfig, err error) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources, req.IncludeSynonyms = []kmsg.DescribeConfigsRequestResource{{ResourceType: resource.Type, ResourceName: resource.Name}}, true
	err = c.toOwner(ctx, resource, func(to kmsg.Requestor) error {
		resp, err := ask[*kmsg.DescribeConfigsResponse](ctx, to, req)
		if err != nil || len(resp.Resources) != 1 {
			return cmp.Or(err, errMismatch)
		}
		configs = resp.Resources[0].Configs
		return errorOf(resp.Resources[0].ErrorCode, resp.Resources[0].ErrorMessage)
	})
	if err != nil {
		return nil, fmt.Errorf("reading the configs of %v: %w", resource, err)
	}
	return configs, nil
}

// AlterConfigs sets and deletes configs, all or none.
func (c *Cluster) AlterConfigs(ctx context.Context, resource metadata.Resource, set map[string]string, remove []string) error {
	edit := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: resource.Type, ResourceName: resource.Name}
	for _, name := range slices.Sorted(maps.Keys(set)) {
		edit.Configs = append(edit.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: new(set[name])})
	}
	for _, name := range remove {
		edit.Configs = append(edit.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete})
	}
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{edit}
	return c.toOwner(ctx, resource, func(to kmsg.Requestor) error {
		resp, err := change[*kmsg.IncrementalAlterConfigsResponse](ctx, to, req)
		if err != nil || len(resp.Resources) != 1 {
			return cmp.Or(err, errMismatch)
		}
		return outcomeOf(resp.Resources[0].ErrorCode, resp.Resources[0].ErrorMessage)
	})
}

// toOwner sends again, to the broker whose configs they are, if the first one refuses. Kafka's brokers
// answer only for themselves. Ours answer for all, even for one that is down.
func (c *Cluster) toOwner(ctx context.Context, resource metadata.Resource, send func(to kmsg.Requestor) error) error {
	refused := send(c.to)
	id, notNode := strconv.ParseInt(resource.Name, 10, 32)
	if c.brokers == nil || resource.Type != kmsg.ConfigResourceTypeBroker || notNode != nil || !errors.Is(refused, kerr.InvalidRequest) {
		return refused
	}
	image, err := c.Brokers(ctx)
	if err != nil {
		return err
	}
	if b, registered := image.Broker(metadata.NodeID(id)); !registered || b.Fenced {
		return refused
	}
	return send(c.brokers.Broker(int(id)))
}
