package main

import (
	"runtime"
	"testing"
)

func TestVersion(t *testing.T) {
	gokraft(t, "version").succeeds("gokraft ", runtime.Version())
	gokraft(t, "version", "--json").succeeds(`"go": "` + runtime.Version())
}

func TestMisuseIsToldFromFailure(t *testing.T) {
	gokraft(t).fails(exitMisuse, "give a command", "version")
	gokraft(t, "versions", "--json").fails(exitMisuse, `did you mean "version"?`)
	gokraft(t, "version", "--js\x1b[2J\non").fails(exitMisuse, `unknown flag: --js\x1b[2J\non`, "gokraft version --help")
	gokraft(t, "--help").succeeds("Available Commands")
}

func TestCompletion(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		gokraft(t, "completion", shell).succeeds("__complete")
	}
	gokraft(t, "completion", "bsh").fails(exitMisuse, `did you mean "bash"?`)
	gokraft(t, "__complete", "ver").succeeds("version\t")
}
