package main

import (
	"runtime"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestVersion(t *testing.T) {
	gokraft(t, "version").succeeds("gokraft ", runtime.Version())
	gokraft(t, "version", "--json").succeeds(`"go": "` + runtime.Version())
}

func TestMisuseIsToldFromFailure(t *testing.T) {
	gokraft(t).fails(exitMisuse, "give a command", "version")
	gokraft(t, "versions", "--json").fails(exitMisuse, `did you mean "version"?`)
	gokraft(t, "version", "--js\x1b[2J\non").fails(exitMisuse, `unknown flag: --js\x1b[2J\non`, "gokraft version --help")
	gokraft(t, "--help").succeeds("Back up and recover:\n  backup ", "Security:\n  acls ")
}

func TestCompletion(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		gokraft(t, "completion", shell).succeeds("__complete")
	}
	gokraft(t, "completion", "bsh").fails(exitMisuse, `did you mean "bash"?`)
	gokraft(t, "__complete", "ver").succeeds("version\t")
}

func TestEveryCommandHasAnExampleThatItAccepts(t *testing.T) {
	var check func(*cobra.Command)
	check = func(cmd *cobra.Command) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		for _, child := range cmd.Commands() {
			check(child)
		}
	}
	check(rootCommand())

	for line := range strings.Lines(examples) {
		root := rootCommand()
		words := strings.Fields(line)
		accepted := false
		cmd := commandOf(root, words)
		cmd.PreRunE = nil // It would read files.
		cmd.RunE = func(*cobra.Command, []string) error {
			accepted = true
			return nil
		}
		root.SetArgs(words)
		if err := root.Execute(); err != nil || !accepted {
			t.Errorf("%s: %v", line, err)
		}
	}
}
