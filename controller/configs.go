package controller

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// ConfigChange is applied as a whole, or not at all. Names and values are Kafka's.
type ConfigChange struct {
	Set map[string]string
	// Delete lets the next value in the order of precedence apply.
	Delete []string
	// ValidateOnly makes every check, and changes nothing.
	ValidateOnly bool
	// AllowUnknown lets a broker or the cluster be given a config that this release does not know, such as a plugin's.
	AllowUnknown bool
}

// AlterConfigs changes the configs of a topic, a broker, the cluster, a group or a subscription to client metrics.
//
// Writing min.insync.replicas empties the eligible leader replicas of the partitions concerned.
// Allowing unclean election elects nobody by itself; [Client.ElectLeaders] does.
func (c *Client) AlterConfigs(ctx context.Context, resource metadata.Resource, change ConfigChange) error {
	edit := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: resource.Type, ResourceName: resource.Name}
	for _, name := range slices.Sorted(maps.Keys(change.Set)) {
		// The protocol takes any name for a broker, since it may be a plugin's. Here it is more likely a typing mistake.
		_, known := configs.Lookup(resource.Type, name)
		if !known && resource.Type == kmsg.ConfigResourceTypeBroker && !change.AllowUnknown {
			return protocol.Errorf(kerr.InvalidConfig, "%v; for a listener's or plugin's config set AllowUnknown, or use Client.Request", configs.Check(resource.Type, name, ""))
		}
		edit.Configs = append(edit.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Value: new(change.Set[name])})
	}
	for _, name := range change.Delete {
		edit.Configs = append(edit.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: kmsg.IncrementalAlterConfigOpDelete})
	}
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	req.Resources = []kmsg.IncrementalAlterConfigsRequestResource{edit}
	req.ValidateOnly = change.ValidateOnly
	resp, err := send[*kmsg.IncrementalAlterConfigsResponse](ctx, c, req)
	if err != nil {
		return err
	}
	result, err := only(resp.Resources)
	return cmp.Or(err, changeError(result.ErrorCode, result.ErrorMessage))
}

// ConfigValue is the value that is in force, and where it comes from.
type ConfigValue struct {
	// Value is empty if the config is Sensitive.
	Value     string
	Source    kmsg.ConfigSource
	Sensitive bool
	// Null tells a config that has no value from one whose value is empty. It is false if the config is Sensitive.
	Null bool
}

// DescribeConfigs returns a resource's configs as the active controller sees them, defaults
// included. [metadata.Image.Configs] has only those that are set on the resource itself.
func (c *Client) DescribeConfigs(ctx context.Context, resource metadata.Resource) (map[string]ConfigValue, error) {
	req := kmsg.NewPtrDescribeConfigsRequest()
	req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: resource.Type, ResourceName: resource.Name}}
	resp, err := send[*kmsg.DescribeConfigsResponse](ctx, c, req)
	if err != nil {
		return nil, err
	}
	result, err := only(resp.Resources)
	if err := cmp.Or(err, protocol.ErrorFrom(result.ErrorCode, result.ErrorMessage)); err != nil {
		return nil, err
	}
	values := map[string]ConfigValue{}
	for _, config := range result.Configs {
		values[config.Name] = ConfigValue{
			Value:     *cmp.Or(config.Value, new("")),
			Source:    config.Source,
			Sensitive: config.IsSensitive,
			Null:      config.Value == nil && !config.IsSensitive,
		}
	}
	return values, nil
}
