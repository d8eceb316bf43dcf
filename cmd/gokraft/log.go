package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/history"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

type logOptions struct {
	history.Printer
	follow   bool
	from, at metadata.Offset
	export   string
}

func logCommand() *cobra.Command {
	o := &logOptions{at: -1}
	cmd := &cobra.Command{
		Use: "log [PATH]", Args: takes(0, 1),
		Short: "Print the metadata log of a live quorum, a directory of gokraft's or Kafka's, a backup or a .checkpoint",
	}
	connected(cmd, func(ctx context.Context, s session) error {
		return s.WithControllers(ctx, func(client *controller.Client) error {
			if o.follow { // The timeout applies only to connecting.
				return o.show(cmd, history.Follow(cmd.Context(), client))
			}
			return o.show(cmd, history.SoFar(ctx, client))
		})
	})
	flags := cmd.Flags()
	flags.BoolVarP(&o.follow, "follow", "f", false, "go on printing until interrupted")
	flags.BoolVar(&o.Secrets, "secrets", false, "show passwords in configs and, with --json, SCRAM keys")
	flags.Var(parsedFlag(&o.from, "", parseOffset), "from", "leave out what is before this `offset`")
	flags.Var(parsedFlag(&o.at, "", parseOffset), "at", "print the whole state after the batch that holds this `offset`")
	flags.Var(parsedFlag(&o.export, "", parseName), "export", "write a .log and a .checkpoint, as Kafka has them, into this `directory`")
	delete(flags.Lookup("bootstrap").Annotations, cobra.BashCompOneRequiredFlag)
	cmd.MarkFlagsMutuallyExclusive("follow", "at", "export")
	cmd.MarkFlagsMutuallyExclusive("from", "at", "export")
	cmd.MarkFlagsMutuallyExclusive("json", "export")
	cmd.ValidArgsFunction = nil

	fromQuorum := cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		for _, name := range []string{"bootstrap", "follow", "timeout", "command-config"} {
			if len(args) > 0 && flags.Changed(name) {
				return fmt.Errorf("--%s is for a live quorum: leave out either that or the path", name)
			}
		}
		if len(args) == 0 && !flags.Changed("bootstrap") {
			return errors.New("give a path, or --bootstrap for a live quorum")
		}
		return takes(0, 1)(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o.JSON, _ = flags.GetBool("json") // This cannot fail, since connected has declared the flag.
		if len(args) == 0 {
			return fromQuorum(cmd, args)
		}
		return o.show(cmd, history.Open(args[0]))
	}
	return cmd
}

func parseOffset(text string) (metadata.Offset, error) {
	offset, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, errors.New("give a whole number from 0")
	}
	return metadata.Offset(offset), nil
}

func (o *logOptions) show(cmd *cobra.Command, steps iter.Seq2[controller.Step, error]) error {
	if o.export != "" {
		files, err := history.Export(steps, o.export, createFile)
		for _, file := range files {
			fmt.Fprintln(cmd.OutOrStdout(), output.Escape(file))
		}
		return err
	}
	if o.at >= 0 {
		steps = history.StateAt(steps, o.at)
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	for step, err := range steps {
		if err == nil && step.Image.NextOffset() > o.from {
			err = o.Print(out, step)
		}
		if err == nil && o.follow {
			err = out.Flush()
		}
		if err != nil {
			return errors.Join(err, out.Flush())
		}
	}
	return out.Flush()
}
