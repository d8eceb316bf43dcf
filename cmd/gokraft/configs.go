package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

func configsCommand() *cobra.Command {
	return parent("configs", "Show and change the configs of a topic, a broker, the cluster, a group or client metrics",
		describeConfigsCommand(), setConfigsCommand(), deleteConfigsCommand(),
	)
}

// onResource is like connected, and adds the flags that choose whose configs are meant.
func onResource(cmd *cobra.Command, do func(context.Context, session, metadata.Resource) error) *cobra.Command {
	var resource metadata.Resource
	byName := func(flag string, of kmsg.ConfigResourceType, what string) {
		cmd.Flags().Var(parsedFlag(&resource, "", func(name string) (metadata.Resource, error) {
			name, err := parseName(name)
			return metadata.Resource{Type: of, Name: name}, err
		}), flag, "the configs of the "+what+" with this `name`")
	}
	byName("topic", kmsg.ConfigResourceTypeTopic, "topic")
	byName("group", kmsg.ConfigResourceTypeGroupConfig, "group")
	byName("client-metrics", kmsg.ConfigResourceTypeClientMetrics, "subscription to client metrics")
	cmd.Flags().Var(parsedFlag(&resource, "", func(text string) (metadata.Resource, error) {
		id, err := parseID[metadata.NodeID](text)
		return metadata.BrokerResource(id), err
	}), "broker", "the configs of the broker or controller with this `id`")
	cluster := cmd.Flags().Bool("cluster", false, "the defaults for all brokers and topics")
	cmd.MarkFlagsOneRequired("topic", "broker", "cluster", "group", "client-metrics")
	cmd.MarkFlagsMutuallyExclusive("topic", "broker", "cluster", "group", "client-metrics")
	return connected(cmd, func(ctx context.Context, s session) error {
		if *cluster {
			resource = metadata.ClusterResource()
		}
		if resource == (metadata.Resource{}) { // The user has written --cluster=false.
			return errors.New("give --topic, --broker, --cluster, --group or --client-metrics")
		}
		return do(ctx, s, resource)
	})
}

type configEntry struct {
	Name      string  `json:"name"`
	Value     *string `json:"value"`
	Source    string  `json:"source"`
	Sensitive bool    `json:"sensitive"`
}

func describeConfigsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "describe [NAME...]", Short: "Show the named configs, or those that are set"}
	all := cmd.Flags().Bool("all", false, "show inherited values and defaults too")
	cmd.Args = func(_ *cobra.Command, names []string) error {
		if *all && len(names) > 0 {
			return errors.New("give names or --all, not both")
		}
		return nil
	}
	return onResource(cmd, func(ctx context.Context, s session, resource metadata.Resource) error {
		configs, err := s.Configs(ctx, resource)
		if err != nil {
			return err
		}
		if err := checkKnown(s.args, configs, resource); err != nil {
			return err
		}
		entries := []configEntry{}
		for _, name := range slices.Sorted(maps.Keys(configs)) {
			config := configs[name]
			if *all || slices.Contains(s.args, name) || (len(s.args) == 0 && config.Source == admin.OwnSource(resource)) {
				entry := configEntry{Name: name, Source: sourceName(config.Source), Sensitive: config.Sensitive}
				if !config.Sensitive && !config.Null {
					entry.Value = &config.Value
				}
				entries = append(entries, entry)
			}
		}
		return s.print(entries, func(page output.Page) {
			page.Row("NAME", "VALUE", "SOURCE")
			for _, entry := range entries {
				value := *cmp.Or(entry.Value, new(""))
				if entry.Sensitive {
					value = "(hidden)"
				}
				page.Row(entry.Name, value, entry.Source)
			}
		})
	})
}

func sourceName(source kmsg.ConfigSource) string {
	switch source {
	case kmsg.ConfigSourceDynamicTopicConfig:
		return "topic"
	case kmsg.ConfigSourceDynamicBrokerConfig:
		return "broker"
	case kmsg.ConfigSourceDynamicDefaultBrokerConfig:
		return "cluster"
	case kmsg.ConfigSourceGroupConfig:
		return "group"
	case kmsg.ConfigSourceClientMetricsConfig:
		return "client-metrics"
	case kmsg.ConfigSourceStaticBrokerConfig:
		return "static"
	case kmsg.ConfigSourceDefaultConfig:
		return "default"
	default:
		return source.String()
	}
}

func checkKnown(names []string, known map[string]controller.ConfigValue, resource metadata.Resource) error {
	for _, name := range names {
		if _, exists := known[name]; !exists {
			return fmt.Errorf("%v has no config %q: `gokraft configs describe --all` lists those that it has", resource, name)
		}
	}
	return nil
}

func setConfigsCommand() *cobra.Command {
	var settings map[string]string
	cmd := &cobra.Command{Use: "set NAME=VALUE...", Short: "Set configs, all or none"}
	cmd.Args = cobra.MatchAll(takes(1, -1), func(_ *cobra.Command, args []string) (err error) {
		settings, err = parseSettings(args)
		return err
	})
	force := cmd.Flags().Bool("force", false, "set a broker config that the server does not know, such as a plugin's")
	onResource(cmd, func(ctx context.Context, s session, resource metadata.Resource) error {
		names := slices.Sorted(maps.Keys(settings))
		// A server checks a topic's names, but stores any name for a broker.
		if resource.Type == kmsg.ConfigResourceTypeBroker && !*force {
			known, err := s.Configs(ctx, resource)
			if err != nil {
				return err
			}
			if err := checkKnown(names, known, resource); err != nil {
				return fmt.Errorf("%w; for a listener's or a plugin's, add --force", err)
			}
		}
		if err := s.AlterConfigs(ctx, resource, controller.ConfigChange{Set: settings}); err != nil {
			return fmt.Errorf("configuring %v: %w", resource, err)
		}
		return s.print(map[string][]string{"set": names}, func(page output.Page) { page.Line("Set %s on %v.", output.List(names), resource) })
	})
	for _, checkedByServer := range []string{"topic", "group", "client-metrics"} {
		cmd.MarkFlagsMutuallyExclusive("force", checkedByServer)
	}
	return cmd
}

func deleteConfigsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME...", Short: "Delete configs, so that the inherited values apply", Args: takes(1, -1)}
	return onResource(cmd, func(ctx context.Context, s session, resource metadata.Resource) error {
		known, err := s.Configs(ctx, resource)
		if err != nil {
			return err
		}
		if err := checkKnown(s.args, known, resource); err != nil {
			return err
		}
		if err := s.AlterConfigs(ctx, resource, controller.ConfigChange{Delete: s.args}); err != nil {
			return fmt.Errorf("configuring %v: %w", resource, err)
		}
		return s.print(map[string][]string{"deleted": s.args}, func(page output.Page) { page.Line("Deleted %s from %v.", output.List(s.args), resource) })
	})
}
