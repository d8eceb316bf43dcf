package main

import (
	_ "embed"
	"strings"

	"github.com/spf13/cobra"
)

// examples has a line for each command at least. A test checks that each would be accepted.
//
//go:embed examples.txt
var examples string

// addGroup lists commands under a heading in the help.
func addGroup(root *cobra.Command, heading string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: heading, Title: heading})
	for _, cmd := range commands {
		cmd.GroupID = heading
		root.AddCommand(cmd)
	}
}

// addExamples puts each example in the help of its command. One that only holds others shows theirs.
func addExamples(root *cobra.Command) {
	add := func(cmd *cobra.Command, line string) {
		cmd.Example = strings.TrimPrefix(cmd.Example+"\n  gokraft "+line, "\n")
	}
	for line := range strings.Lines(examples) {
		line = strings.TrimSpace(line)
		cmd := commandOf(root, strings.Fields(line))
		add(cmd, line)
		if parent := cmd.Parent(); parent != root && !parent.HasLocalFlags() {
			add(parent, line)
		}
	}
}

// commandOf finds the command that the first words name.
func commandOf(cmd *cobra.Command, words []string) *cobra.Command {
	for _, child := range cmd.Commands() {
		if len(words) > 0 && child.Name() == words[0] {
			return commandOf(child, words[1:])
		}
	}
	return cmd
}
