package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

// OwnSource returns the source of the values that are set on a resource itself.
func OwnSource(resource metadata.Resource) kmsg.ConfigSource {
	switch {
	case resource.Type == kmsg.ConfigResourceTypeTopic:
		return kmsg.ConfigSourceDynamicTopicConfig
	case resource.Type == kmsg.ConfigResourceTypeGroupConfig:
		return kmsg.ConfigSourceGroupConfig
	case resource.Type == kmsg.ConfigResourceTypeClientMetrics:
		return kmsg.ConfigSourceClientMetricsConfig
	case resource == metadata.ClusterResource():
		return kmsg.ConfigSourceDynamicDefaultBrokerConfig
	}
	return kmsg.ConfigSourceDynamicBrokerConfig
}

// Configs returns all of a resource's configs by name, defaults included.
func (c *Cluster) Configs(ctx context.Context, resource metadata.Resource) (configs map[string]controller.ConfigValue, err error) {
	err = c.toOwner(ctx, resource, func(to kmsg.Requestor) error {
		configs, err = c.clientOf(to).DescribeConfigs(ctx, resource)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("reading the configs of %v: %w", resource, err)
	}
	if resource != metadata.ClusterResource() {
		return configs, nil
	}
	// For the cluster, Kafka lists only the values that are set. The others are those that a node inherits.
	node := metadata.BrokerResource(c.node)
	if c.controllers != nil {
		quorum, err := c.Quorum(ctx)
		if err != nil {
			return nil, err
		}
		node = metadata.BrokerResource(quorum.Active)
	}
	inherited := map[string]controller.ConfigValue{}
	if err := c.toOwner(ctx, node, func(to kmsg.Requestor) error { return readInherited(ctx, to, node, inherited) }); err != nil {
		return nil, fmt.Errorf("reading the configs of %v: %w", node, err)
	}
	maps.Copy(inherited, configs)
	return inherited, nil
}

// readInherited collects the values that a node would have if none were set on the node itself.
func readInherited(ctx context.Context, to kmsg.Requestor, node metadata.Resource, into map[string]controller.ConfigValue) error {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: node.Type, ResourceName: node.Name}}
	req.IncludeSynonyms = true
	resp, err := ask[*kmsg.DescribeConfigsResponse](ctx, to, req)
	if err != nil {
		return err
	}
	if len(resp.Resources) != 1 {
		return errors.New("the server's response does not match the request")
	}
	result := resp.Resources[0]
	for _, config := range result.Configs {
		// The value in force comes first, and then its synonyms, in order of precedence.
		inForce := kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{Name: config.Name, Value: config.Value, Source: config.Source}
		for _, candidate := range slices.Insert(config.ConfigSynonyms, 0, inForce) {
			if candidate.Name == config.Name && candidate.Source != kmsg.ConfigSourceDynamicBrokerConfig {
				into[config.Name] = controller.ConfigValue{
					Value:     textOf(candidate.Value),
					Source:    candidate.Source,
					Sensitive: config.IsSensitive,
					Null:      candidate.Value == nil && !config.IsSensitive,
				}
				break
			}
		}
	}
	return errorOf(result.ErrorCode, result.ErrorMessage)
}

// AlterConfigs makes a change at a server that answers for the resource. The caller checks the
// names against that server's, which may be of another release than this command.
func (c *Cluster) AlterConfigs(ctx context.Context, resource metadata.Resource, change controller.ConfigChange) error {
	change.AllowUnknown = true
	return c.toOwner(ctx, resource, func(to kmsg.Requestor) error {
		return c.clientOf(to).AlterConfigs(ctx, resource, change)
	})
}

// toOwner sends a request about configs. If it is refused, it is sent again to the broker that they belong to.
// Kafka's brokers and controllers answer only for themselves. Ours answer for all, even for one that is down.
func (c *Cluster) toOwner(ctx context.Context, resource metadata.Resource, send func(to kmsg.Requestor) error) error {
	refused := send(c.to)
	id, notNode := strconv.ParseInt(resource.Name, 10, 32)
	if resource.Type != kmsg.ConfigResourceTypeBroker || notNode != nil || !errors.Is(refused, kerr.InvalidRequest) {
		return refused
	}
	image, err := c.Brokers(ctx)
	if err != nil {
		return err
	}
	if b, registered := image.Broker(metadata.NodeID(id)); !registered || b.Fenced {
		return refused
	}
	if c.brokers == nil {
		if c, err = c.toBrokers(ctx); err != nil {
			return err
		}
		defer c.Close()
	}
	return send(c.brokers.Broker(int(id)))
}
