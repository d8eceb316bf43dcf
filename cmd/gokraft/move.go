package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller/kafkadir"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "import FILE KAFKA_DIR...", Args: takes(2, -1),
		Short: "Take a cluster over from Kafka's stopped controllers, in the empty directory that a server.properties names",
	}
	load := serverFileFlags(cmd)
	move := moveFlags(cmd, "only say what would happen; Kafka's controllers may still be running")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		server, err := load(args[0])
		if err != nil {
			return err
		}
		if server.Broker != nil {
			return errors.New(args[0] + " has the broker role, which gokraft cannot take over: name the file of a node with process.roles=controller")
		}
		move.warnings = sentences(server.Notes)
		report, err := kafkadir.Import(cmd.Context(), *server.Controller, args[1:], move.options)
		return move.finish(report, err, fmt.Sprintf("Node %d is now the only voter. Start it, and add the others with empty directories and --cluster-id %s. "+
			"Import on no other node, and never start Kafka's old directories again: the way back is `gokraft export`.", server.Controller.NodeID, report.ClusterID))
	}
	return cmd
}

func exportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "export OUT DIR...", Args: takes(2, -1),
		Short: "Hand a cluster to Kafka's controllers: write their directories from those of gokraft's stopped ones",
	}
	move := moveFlags(cmd, "only say what would happen")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report, err := kafkadir.Export(cmd.Context(), args[1:], args[0], move.options)
		return move.finish(report, err, "Give each of Kafka's controllers its directory, and start them without formatting. "+
			"The named directories of gokraft's are retired. If those were copies, move the originals aside.")
	}
	return cmd
}

// move shows the report of an import or an export, and asks for consent.
type move struct {
	cmd     *cobra.Command
	options kafkadir.Options
	// warnings are about the controller's file.
	warnings []string
	status   output.Status
	shown    bool
}

func moveFlags(cmd *cobra.Command, dryRunUsage string) *move {
	m := &move{cmd: cmd}
	sure := cmd.Flags().Bool("yes", false, "do not ask")
	cmd.Flags().BoolVar(&m.options.DryRun, "dry-run", false, dryRunUsage)
	cmd.Flags().BoolVar(&m.options.Force, "force", false, "go on although the directories may lack committed records; a broker that has one of them halts")
	m.options.Confirm = func(report kafkadir.Report) bool {
		return m.show(report) == nil && (*sure || askToGoOn(cmd))
	}
	m.options.Progress = func(p kafkadir.Progress) {
		m.status.Show(cmd.ErrOrStderr(), func() string { return describeProgress(p) })
	}
	return m
}

// describeProgress begins with the figure, which must not be what a narrow terminal cuts off.
func describeProgress(p kafkadir.Progress) string {
	switch {
	case p.Total > 0:
		return fmt.Sprintf("%3d%%  %s", 100*p.Done/p.Total, p.Task)
	case p.Done > 0:
		return fmt.Sprintf("%d MB  %s", p.Done/1e6, p.Task)
	}
	return p.Task
}

func (m *move) show(report kafkadir.Report) error {
	m.shown = true
	m.status.Clear()
	return output.Text(m.cmd.OutOrStdout(), func(page output.Page) {
		for _, line := range report.Found {
			page.Line("%s", line)
		}
		for _, line := range report.Warnings {
			page.Line("Warning: %s", line)
		}
		for _, line := range m.warnings {
			page.Line("Warning: In the controller's file, %s.", line)
		}
	})
}

func (m *move) finish(report kafkadir.Report, err error, whatNext string) error {
	m.status.Clear()
	if !m.shown && report.Image != nil {
		err = errors.Join(err, m.show(report))
	}
	if err != nil {
		return err
	}
	if m.options.DryRun {
		whatNext = "Nothing stands in the way. This was a dry run, and nothing has been changed."
	}
	return output.Text(m.cmd.OutOrStdout(), func(page output.Page) { page.Line("%s", whatNext) })
}
