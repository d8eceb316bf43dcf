package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/history"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/health"
	"github.com/gokraft/gokraft/metadata"
)

func checkCommand() *cobra.Command {
	return connected(&cobra.Command{Use: "check [PATH]", Short: "Find what is wrong with a cluster, and settings that put it at risk", Args: takes(0, 1)}, checkCluster)
}

// orPath lets the command check the state in a directory, a backup or a checkpoint instead.
func orPath(cmd *cobra.Command) *cobra.Command {
	cmd.ValidArgsFunction = nil
	cmd.Args = cobra.MatchAll(cmd.Args, func(cmd *cobra.Command, args []string) error {
		flags := cmd.Flags()
		if len(args) == 0 && !flags.Changed("bootstrap") && !flags.Changed("config") {
			return errors.New("give --bootstrap for a live cluster, --config for a file of settings, or the path of a directory or a backup")
		}
		for _, name := range []string{"bootstrap", "command-config", "timeout", "config", "cluster-id", "ignore-broker-id", "override"} {
			if len(args) > 0 && flags.Changed(name) {
				return fmt.Errorf("--%s does not go with the path %q: leave out one of them", name, args[0])
			}
		}
		return nil
	})
	withoutPath := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return withoutPath(cmd, args)
		}
		image, err := history.ReadState(args[0])
		if err != nil {
			return err
		}
		asJSON, _ := cmd.Flags().GetBool("json") // This cannot fail, since connected has declared the flag.
		return printFindings(session{stdout: cmd.OutOrStdout(), asJSON: asJSON}, health.Check(image, controller.QuorumStatus{}))
	}
	return cmd
}

type checkReport struct {
	Errors   int       `json:"error_count"`
	Warnings int       `json:"warning_count"`
	Findings []finding `json:"findings"`
}

type finding struct {
	Severity health.Severity `json:"severity"`
	Kind     health.Kind     `json:"kind"`
	// Topic is empty for a finding about the cluster.
	Topic      string                 `json:"topic,omitzero"`
	Partitions []metadata.PartitionID `json:"partitions,omitzero"`
	Message    string                 `json:"message"`
	Remedy     string                 `json:"remedy"`
}

func checkCluster(ctx context.Context, s session) error {
	quorum, err := s.Quorum(ctx)
	if err != nil {
		return err
	}
	image, err := s.Image(ctx, admin.Scope{Moves: true, Policy: true})
	if err != nil {
		return err
	}
	return printFindings(s, health.Check(image, quorum))
}

func printFindings(s session, findings []health.Finding) error {
	report := checkReport{Findings: []finding{}}
	for _, f := range findings {
		if f.Severity == health.Error {
			report.Errors++
		} else {
			report.Warnings++
		}
		report.Findings = append(report.Findings, finding{f.Severity, f.Kind, f.Subject.Name, f.Partitions, f.Message, f.Remedy})
	}
	if err := s.print(report, report.write); err != nil || report.Errors == 0 {
		return err
	}
	return fmt.Errorf("the check found %s", output.Count(report.Errors, "error"))
}

func (r checkReport) write(page output.Page) {
	if len(r.Findings) > 0 {
		page.Row("SEVERITY", "KIND", "TOPIC", "PROBLEM")
		for _, f := range r.Findings {
			page.Row(f.Severity, f.Kind, f.Topic, f.Message)
		}
		page.Break()
		// Many topics tend to share a remedy, which is then said once.
		page.Row("KIND", "REMEDY")
		said := map[[2]string]bool{}
		for _, f := range r.Findings {
			if advice := [2]string{string(f.Kind), f.Remedy}; !said[advice] {
				said[advice] = true
				page.Row(f.Kind, f.Remedy)
			}
		}
		page.Break()
	}
	page.Line("%s, %s.", output.Count(r.Errors, "error"), output.Count(r.Warnings, "warning"))
}
