package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
)

const (
	exitOK     = 0
	exitFailed = 1
	exitMisuse = 2
)

// rootCommand lists the commands. Each has a file of its own, and does its work in RunE.
func rootCommand() *cobra.Command {
	root := parent("gokraft", "Run and administer a Kafka-style metadata quorum", versionCommand())
	addGroup(root, "Try things out, test and teach:", devCommand(), playCommand())
	addGroup(root, "Run the controllers:", serveCommand(), quorumCommand(), featuresCommand())
	addGroup(root, "Topics and data:", topicsCommand(), configsCommand(), groupsCommand(), valuesCommand())
	addGroup(root, "Brokers and replicas:", brokersCommand(), reassignCommand(), electCommand())
	addGroup(root, "Security:", aclsCommand(), usersCommand(), quotasCommand())
	addGroup(root, "Find out what is wrong:", orPath(orConfigFile(checkCommand())), logCommand(), zkCommand())
	addGroup(root, "Back up and recover:", backupCommand(), restoreCommand(), recoverCommand())
	addGroup(root, "Move from Kafka's controllers, and back:", importCommand(), exportCommand())
	addExamples(root)
	root.Example = "  gokraft dev\n  gokraft topics create orders --bootstrap localhost:9092\n  gokraft play broker-dies"
	return root
}

// run is the whole program, and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetArgs(append([]string{}, args...)) // given nil, cobra would read os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.InitDefaultCompletionCmd() // This must follow SetOut, because it remembers the writer.
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		requireChild(completion)
	}

	accepted := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		// Cobra would check these only after this hook.
		if err := cmd.ValidateRequiredFlags(); err != nil {
			return err
		}
		if err := cmd.ValidateFlagGroups(); err != nil {
			return err
		}
		accepted = true
		return nil
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitOK
	}
	for _, line := range linesOf(err) {
		fmt.Fprintln(stderr, "gokraft:", output.Escape(line))
	}
	if failed, ok := errors.AsType[failedCommand](err); ok {
		return failed.status()
	}
	if accepted {
		return exitFailed
	}
	fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
	return exitMisuse
}

// linesOf gives each of several joined errors a line. Any other line break is someone's text, and is to be escaped.
func linesOf(err error) []string {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var lines []string
		for _, part := range joined.Unwrap() {
			lines = append(lines, linesOf(part)...)
		}
		if strings.Join(lines, "\n") == err.Error() {
			return lines
		}
	}
	return []string{err.Error()}
}

// parent returns a command that only holds others.
func parent(name, summary string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: summary}
	cmd.AddCommand(children...)
	requireChild(cmd)
	return cmd
}

// requireChild refuses a missing or misspelt command, which cobra would answer with help and success.
func requireChild(cmd *cobra.Command) {
	cmd.DisableFlagsInUseLine = true
	cmd.SuggestionsMinimumDistance = 2
	cmd.FParseErrWhitelist.UnknownFlags = true                                  // Unknown flags belong to the misspelt command, which is the error to report.
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() } // Cobra checks the arguments only of a command that can run.
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			var names []string
			for _, child := range cmd.Commands() {
				names = append(names, child.Name())
			}
			return fmt.Errorf("give a command, before any flag: %s", strings.Join(names, ", "))
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return fmt.Errorf("unknown command %q; did you mean %q?", args[0], near[0])
		}
		return fmt.Errorf("unknown command %q", args[0])
	}
}
