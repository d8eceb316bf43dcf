package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller/kafkaconfig"
)

const defaultTimeout = 30 * time.Second

// session is what a command works with once it is connected.
type session struct {
	*admin.Cluster
	args   []string
	stdout io.Writer
	asJSON bool
	// timeout is --timeout, which has begun to run.
	timeout time.Duration
}

// connected gives a command the flags that reach a cluster, and has it run do with a connection.
// What needs no cluster, such as reading a file, belongs in PreRunE, where the timeout has not begun.
func connected(cmd *cobra.Command, do func(context.Context, session) error) *cobra.Command {
	var bootstrap []string
	var commandConfig string
	connector := admin.Connector{Timeout: defaultTimeout}
	cmd.Flags().Var(parsedFlag(&bootstrap, "", parseAddrs), "bootstrap", "the `host:port` of a controller or a broker, or several with commas between them")
	cmd.Flags().Var(parsedFlag(&connector.Timeout, defaultTimeout.String(), parseTimeout), "timeout", "give up after this `duration`")
	cmd.Flags().Var(parsedFlag(&commandConfig, "", parseName), "command-config", "a `file` of Kafka's client properties, for TLS and SASL")
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	cobra.CheckErr(cmd.MarkFlagRequired("bootstrap"))
	cmd.ValidArgsFunction = cobra.NoFileCompletions

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := secure(cmd, commandConfig, &connector); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeoutCause(cmd.Context(), connector.Timeout, fmt.Errorf("--timeout %v ran out", connector.Timeout))
		defer cancel()
		cluster, err := connector.Connect(ctx, bootstrap)
		if err != nil {
			return err
		}
		defer cluster.Close()
		return do(ctx, session{cluster, args, cmd.OutOrStdout(), *asJSON, connector.Timeout})
	}
	return cmd
}

// secure reads the file of --command-config, if there is one.
func secure(cmd *cobra.Command, path string, connector *admin.Connector) error {
	if path == "" {
		return nil
	}
	config, notes, err := kafkaconfig.LoadClient(path)
	for _, line := range sentences(notes) {
		fmt.Fprintln(cmd.ErrOrStderr(), "gokraft:", output.Escape(path+": "+line))
	}
	connector.TLS = config.TLS
	connector.Login = config.Login
	return err
}

// print shows a result in the form that was asked for.
func (s session) print(result any, asText func(output.Page)) error {
	if s.asJSON {
		return output.JSON(s.stdout, result)
	}
	return output.Text(s.stdout, asText)
}

// takes checks the number of arguments, and quotes the usage if it is wrong. If most is negative, there is no upper limit.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: the usage is %s", cmd.UseLine())
		case most >= 0 && len(args) > most:
			return fmt.Errorf("the argument %q is one too many: the usage is %s", args[most], cmd.UseLine())
		}
		return nil
	}
}
