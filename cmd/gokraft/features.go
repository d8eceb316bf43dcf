package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

func featuresCommand() *cobra.Command {
	return parent("features", "Show and change metadata.version and the other feature levels",
		connected(&cobra.Command{Use: "list", Short: "List each feature's level, and the levels that are supported", Args: takes(0, 0)}, listFeatures),
		changingLevels(&cobra.Command{Use: "upgrade [NAME=LEVEL...]", Short: "Raise some levels, or all to those of a release of Kafka"}, admin.Up),
		changingLevels(&cobra.Command{Use: "downgrade [NAME=LEVEL...]", Short: "Lower some levels, or all to those of a release, if nothing is lost by it"}, admin.Down),
	)
}

func listFeatures(ctx context.Context, s session) error {
	features, err := s.Features(ctx)
	if err != nil {
		return fmt.Errorf("listing features: %w", err)
	}
	return s.print(features, func(page output.Page) {
		page.Row("FEATURE", "LEVEL", "SUPPORTED")
		for _, f := range features {
			page.Row(f.Name, f.Level, fmt.Sprint(f.Lowest, " to ", f.Highest))
		}
	})
}

func parseLevels(pairs []string) (map[string]metadata.FeatureLevel, error) {
	settings, err := parseSettings(pairs)
	levels := map[string]metadata.FeatureLevel{}
	for name, text := range settings {
		level, err := strconv.ParseUint(text, 10, 15)
		if err != nil {
			return nil, fmt.Errorf("%s is %q: give a level as a whole number, or name a release with --release-version", name, text)
		}
		levels[name] = metadata.FeatureLevel(level)
	}
	return levels, err
}

type levelChange struct {
	Name string                `json:"name"`
	From metadata.FeatureLevel `json:"from"`
	To   metadata.FeatureLevel `json:"to"`
}

func changingLevels(cmd *cobra.Command, direction admin.Direction) *cobra.Command {
	var levels, ofRelease map[string]metadata.FeatureLevel
	cmd.Flags().Var(parsedFlag(&ofRelease, "", func(text string) (map[string]metadata.FeatureLevel, error) {
		release, err := parseName(text)
		if err != nil {
			return nil, err
		}
		return controller.ReleaseLevels(release)
	}), "release-version", "the levels that a new cluster of this `release` of Kafka has, such as 4.1")
	dryRun := cmd.Flags().Bool("dry-run", false, "only ask whether it could be done")
	cmd.Args = func(_ *cobra.Command, args []string) (err error) {
		if (len(args) == 0) == (ofRelease == nil) {
			return errors.New("give either NAME=LEVEL or --release-version")
		}
		levels, err = parseLevels(args)
		return err
	}
	return connected(cmd, func(ctx context.Context, s session) error {
		features, err := s.Features(ctx)
		if err != nil {
			return fmt.Errorf("listing features: %w", err)
		}
		current := map[string]metadata.FeatureLevel{}
		for _, f := range features {
			current[f.Name] = f.Level
		}
		if ofRelease != nil {
			levels = movesTowards(ofRelease, current, direction)
		}
		if len(levels) > 0 {
			if err := s.SetLevels(ctx, levels, direction, *dryRun); err != nil {
				return err
			}
		}
		changes := []levelChange{}
		for _, name := range slices.Sorted(maps.Keys(levels)) {
			changes = append(changes, levelChange{name, current[name], levels[name]})
		}
		return s.print(changes, func(page output.Page) { describeLevelChanges(page, changes, *dryRun) })
	})
}

// movesTowards leaves alone a level that is at the release's already, or beyond it.
func movesTowards(release, current map[string]metadata.FeatureLevel, direction admin.Direction) map[string]metadata.FeatureLevel {
	moves := map[string]metadata.FeatureLevel{}
	for name, level := range release {
		if direction == admin.Up && level > current[name] || direction == admin.Down && level < current[name] {
			moves[name] = level
		}
	}
	return moves
}

func describeLevelChanges(page output.Page, changes []levelChange, dryRun bool) {
	if len(changes) == 0 {
		page.Line("No level needs to change.")
		return
	}
	page.Row("FEATURE", "FROM", "TO")
	for _, c := range changes {
		page.Row(c.Name, c.From, c.To)
	}
	if dryRun {
		page.Break()
		page.Line("This could be done. Nothing has changed.")
	}
}
