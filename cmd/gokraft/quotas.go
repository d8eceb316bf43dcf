package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
)

func quotasCommand() *cobra.Command {
	return parent("quotas", "Show and change the limits on users, clients and addresses",
		connected(&cobra.Command{Use: "list", Short: "List the quotas that are set", Args: takes(0, 0)}, listQuotas),
		setQuotasCommand(),
		deleteQuotasCommand(),
	)
}

func listQuotas(ctx context.Context, s session) error {
	quotas, err := s.Quotas(ctx)
	if err != nil {
		return fmt.Errorf("listing quotas: %w", err)
	}
	slices.SortFunc(quotas, func(a, b admin.Quota) int {
		return cmp.Or(cmp.Compare(a.Entity.String(), b.Entity.String()), cmp.Compare(a.Name, b.Name))
	})
	return s.print(quotas, func(page output.Page) {
		page.Row("FOR", "QUOTA", "VALUE")
		for _, q := range quotas {
			page.Row(q.Entity, q.Name, strconv.FormatFloat(q.Value, 'f', -1, 64))
		}
	})
}

// onEntity is like connected, and adds the flags of kafka-configs that say whom a quota is for.
func onEntity(cmd *cobra.Command, do func(context.Context, session, admin.Entity) error) *cobra.Command {
	kinds := []struct{ kind, named, defaults string }{
		{"user", "user", "user-defaults"},
		{"client-id", "client", "client-defaults"},
		{"ip", "ip", "ip-defaults"},
	}
	names := make([]string, len(kinds))
	defaults := make([]bool, len(kinds))
	var flags []string
	for i, k := range kinds {
		cmd.Flags().Var(parsedFlag(&names[i], "", parseName), k.named, "for the "+k.kind+" with this `name`")
		cmd.Flags().BoolVar(&defaults[i], k.defaults, false, "for each "+k.kind+" that has no quota of its own")
		cmd.MarkFlagsMutuallyExclusive(k.named, k.defaults)
		flags = append(flags, k.named, k.defaults)
	}
	cmd.MarkFlagsOneRequired(flags...)
	return connected(cmd, func(ctx context.Context, s session) error {
		entity := admin.Entity{}
		for i, k := range kinds {
			if names[i] != "" {
				entity[k.kind] = &names[i]
			} else if defaults[i] {
				entity[k.kind] = nil
			}
		}
		if len(entity) == 0 { // The user has written --user-defaults=false.
			return errors.New("say whom the quota is for, as with --user")
		}
		return do(ctx, s, entity)
	})
}

func setQuotasCommand() *cobra.Command {
	var changes []kmsg.AlterClientQuotasRequestEntryOp
	var names []string
	cmd := &cobra.Command{Use: "set NAME=VALUE...", Short: "Set quotas, all or none"}
	cmd.Args = cobra.MatchAll(takes(1, -1), func(_ *cobra.Command, args []string) error {
		settings, err := parseSettings(args)
		names = slices.Sorted(maps.Keys(settings))
		for _, name := range names {
			value, err := strconv.ParseFloat(settings[name], 64)
			if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
				return fmt.Errorf("%s is %q: give a number without a unit, such as 1048576", name, settings[name])
			}
			changes = append(changes, kmsg.AlterClientQuotasRequestEntryOp{Key: name, Value: value})
		}
		return err
	})
	return onEntity(cmd, func(ctx context.Context, s session, entity admin.Entity) error {
		if err := s.AlterQuotas(ctx, entity, changes); err != nil {
			return fmt.Errorf("setting the quotas of %v: %w", entity, err)
		}
		return s.print(map[string][]string{"set": names}, func(page output.Page) { page.Line("Set %s for %v.", output.List(names), entity) })
	})
}

func deleteQuotasCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME...", Short: "Delete quotas, so that the defaults apply", Args: takes(1, -1)}
	return onEntity(cmd, func(ctx context.Context, s session, entity admin.Entity) error {
		quotas, err := s.Quotas(ctx)
		if err != nil {
			return fmt.Errorf("listing quotas: %w", err)
		}
		var changes []kmsg.AlterClientQuotasRequestEntryOp
		for _, name := range s.args {
			// Kafka would report success for a misspelt user or quota.
			if !slices.ContainsFunc(quotas, func(q admin.Quota) bool { return q.Name == name && q.Entity.String() == entity.String() }) {
				return fmt.Errorf("%v has no quota %q: see `gokraft quotas list`", entity, name)
			}
			changes = append(changes, kmsg.AlterClientQuotasRequestEntryOp{Key: name, Remove: true})
		}
		if err := s.AlterQuotas(ctx, entity, changes); err != nil {
			return fmt.Errorf("deleting the quotas of %v: %w", entity, err)
		}
		return s.print(map[string][]string{"deleted": s.args}, func(page output.Page) { page.Line("Deleted %s for %v.", output.List(s.args), entity) })
	})
}
