package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/dev"
)

// failedCommand is an error that gives gokraft the exit status of the command that it ran.
type failedCommand struct{ *exec.ExitError }

func (f failedCommand) status() int {
	if wait, ok := f.Sys().(syscall.WaitStatus); ok && wait.Signaled() {
		return 128 + int(wait.Signal()) // as a shell would report it
	}
	return f.ExitCode()
}

// test runs a command against the cluster, and then lets the audit have its last look.
func (d devCluster) test(cmd *cobra.Command, args []string) error {
	child := exec.CommandContext(cmd.Context(), args[0], args[1:]...) //nolint:gosec // Running it is what the user has asked for.
	child.Stdin = cmd.InOrStdin()
	child.Stdout = cmd.OutOrStdout()
	child.Stderr = cmd.ErrOrStderr()
	child.Env = append(os.Environ(),
		"KAFKA_BOOTSTRAP_SERVERS="+strings.Join(d.Addrs(), ","),
		"GOKRAFT_CONTROLLERS="+strings.Join(d.ControllerAddrs(), ","),
		dev.SocketVariable+"="+string(d.socket),
	)
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	child.WaitDelay = 10 * time.Second

	err := child.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = failedCommand{exit}
	}
	if err != nil {
		err = fmt.Errorf("%s has failed: %w", args[0], err)
	} else {
		// A record is found to be lost only once the next leader is elected, and logs are compared only at rest.
		_, err = d.socket.Send(cmd.Context(), dev.Command{Verb: "settle"})
	}
	if broken := d.operator.Broken(); err != nil || broken != nil {
		const shown = 40
		timeline := d.Timeline()
		fmt.Fprintln(child.Stderr, "The end of the cluster's timeline:")
		printEvents(child.Stderr, timeline[max(len(timeline)-shown, 0):])
	}
	return err
}
