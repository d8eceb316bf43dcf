package describe

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// Configs lists the values in force, each with where it comes from.
func Configs(ctx context.Context, resolver configs.Resolver, req *kmsg.DescribeConfigsRequest) (*kmsg.DescribeConfigsResponse, error) {
	if err := reserveWithinLimit(ctx, configsBytes(resolver, req)); err != nil {
		return nil, err
	}
	resp := kmsg.NewPtrDescribeConfigsResponse()
	resp.Resources = slices.Grow(resp.Resources, len(req.Resources))
	var messages protocol.Messages
	for _, asked := range req.Resources {
		resource := metadata.Resource{Type: asked.ResourceType, Name: asked.ResourceName}
		result := kmsg.DescribeConfigsResponseResource{ResourceType: resource.Type, ResourceName: resource.Name}
		err := checkResource(resolver.Image, resource)
		result.ErrorCode, result.ErrorMessage = messages.Fields(err)
		if err == nil {
			names := configNames(resolver.Image, resource, asked.ConfigNames)
			result.Configs = slices.Grow(result.Configs, len(names))
			for _, name := range names {
				result.Configs = append(result.Configs, config(resolver, resource, name, req.IncludeSynonyms))
			}
			if resource == metadata.BrokerResource(resolver.Node) {
				result.Configs = withFixed(result.Configs, resolver.Static, asked.ConfigNames, req.IncludeSynonyms)
			}
		}
		resp.Resources = append(resp.Resources, result)
	}
	return resp, nil
}

// configsBytes stops counting once the answer is past the limit.
func configsBytes(resolver configs.Resolver, req *kmsg.DescribeConfigsRequest) (bytes int) {
	image := resolver.Image
	each := configBytes
	if req.IncludeSynonyms {
		each += synonymBytes
	}
	// Any resource can inherit the cluster's values, and a request can name one resource many times.
	inherited := valuesBytes(image.Configs(metadata.ClusterResource()), 0)
	for _, asked := range req.Resources {
		resource := metadata.Resource{Type: asked.ResourceType, Name: asked.ResourceName}
		if checkResource(image, resource) != nil {
			continue
		}
		listed := len(asked.ConfigNames)
		if listed == 0 {
			listed = len(configs.Names(resource.Type))
		}
		bytes += listed*each + inherited + valuesBytes(image.Configs(resource), each)
		if resource == metadata.BrokerResource(resolver.Node) {
			bytes += valuesBytes(resolver.Static, each+synonymBytes)
		}
		if bytes > protocol.MaxWorkBytes {
			break
		}
	}
	return bytes
}

func valuesBytes(values map[string]string, each int) (bytes int) {
	for name, value := range values {
		bytes += each + textBytes(name, value)
	}
	return bytes
}

func checkResource(image *metadata.Image, resource metadata.Resource) error {
	switch {
	case resource == metadata.ClusterResource():
		return nil
	case resource.Type == kmsg.ConfigResourceTypeTopic:
		if _, exists := image.Topic(resource.Name); !exists {
			return cmp.Or(protocol.CheckTopicName(resource.Name),
				protocol.Errorf(kerr.UnknownTopicOrPartition, "there is no topic %q", resource.Name))
		}
		return nil
	case resource.Type == kmsg.ConfigResourceTypeBroker:
		if _, err := strconv.ParseUint(resource.Name, 10, 31); err == nil {
			return nil
		}
	case configs.HasConfigs(resource.Type) && resource.Name != "":
		return nil
	}
	return protocol.Errorf(kerr.InvalidRequest, "only topics, node ids, the cluster, and named groups and client metrics have configs here, not %v", resource)
}

// configNames returns, in order, those of the names asked for that the resource has. None stands for all.
func configNames(image *metadata.Image, resource metadata.Resource, asked []string) []string {
	listsUnset := resource != metadata.ClusterResource() // for the cluster, Kafka lists only what is set
	names := slices.Clone(asked)
	if len(asked) == 0 {
		names = slices.AppendSeq(configs.Names(resource.Type), maps.Keys(image.Configs(resource)))
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		_, set := image.Config(resource, name)
		_, known := configs.Lookup(resource.Type, name)
		return !set && (!known || !listsUnset)
	})
	slices.Sort(names)
	return slices.Compact(names)
}

func config(resolver configs.Resolver, resource metadata.Resource, name string, synonyms bool) kmsg.DescribeConfigsResponseResourceConfig {
	definition, known := configs.Lookup(resource.Type, name)
	// A config of unknown type may well be a plugin's password.
	secret := !known || definition.Kind.Type == kmsg.ConfigTypePassword
	shown := func(s configs.Setting) *string {
		if secret {
			return nil
		}
		return &s.Value
	}
	settings := resolver.Settings(resource, name)
	result := kmsg.DescribeConfigsResponseResourceConfig{
		Name: name, Value: shown(settings[0]), Source: settings[0].Source, IsSensitive: secret, ConfigType: definition.Kind.Type,
	}
	for _, setting := range settings {
		if synonyms {
			result.ConfigSynonyms = append(result.ConfigSynonyms,
				kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{Name: setting.Name, Value: shown(setting), Source: setting.Source})
		}
	}
	return result
}

// withFixed adds those of a node's own settings that cannot change at run time. They hide any stored value of the same name.
func withFixed(
	listed []kmsg.DescribeConfigsResponseResourceConfig, static map[string]string, asked []string, synonyms bool,
) []kmsg.DescribeConfigsResponseResourceConfig {
	for _, name := range slices.Sorted(maps.Keys(static)) {
		definition, fixed := configs.LookupFixed(name)
		if !fixed || (len(asked) > 0 && !slices.Contains(asked, name)) {
			continue
		}
		result := kmsg.DescribeConfigsResponseResourceConfig{
			Name: name, Value: new(static[name]), ReadOnly: true, Source: kmsg.ConfigSourceStaticBrokerConfig, ConfigType: definition.Kind.Type,
		}
		if static[name] == definition.Default {
			result.Source = kmsg.ConfigSourceDefaultConfig
		}
		if synonyms {
			result.ConfigSynonyms = []kmsg.DescribeConfigsResponseResourceConfigConfigSynonym{{Name: name, Value: result.Value, Source: result.Source}}
		}
		listed = slices.DeleteFunc(listed, func(c kmsg.DescribeConfigsResponseResourceConfig) bool { return c.Name == name })
		listed = append(listed, result)
	}
	return listed
}
