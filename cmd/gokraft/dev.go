package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/history"
	"github.com/gokraft/gokraft/controller/controllertest"
)

// devFlags is the command line of dev. Most flags go straight into the options.
type devFlags struct {
	options           controllertest.Options
	layout            string
	overrides, logins []string
	ui                uiOptions
}

func devCommand() *cobra.Command {
	f := &devFlags{options: controllertest.Options{TCP: true}}
	options := &f.options
	cmd := &cobra.Command{
		Use:   "dev [flags] [-- COMMAND...]",
		Short: "Run a whole cluster with its records in memory, until interrupted or for one command",
	}
	cmd.Flags().IntVar(&options.Brokers, "brokers", 3, "how many brokers")
	cmd.Flags().IntVar(&options.Controllers, "controllers", 3, "how many controllers")
	cmd.Flags().IntVar(&options.LogDirs, "log-dirs", 1, "how many log directories each broker has")
	cmd.PersistentFlags().IntVar(&options.Port, "port", 9092, "the port of the first broker; the others follow")
	cmd.Flags().Var(parsedFlag(&options.ControllerPort, "", asInt(parseCount[int32])), "controller-port",
		"the `port` of the first controller; the others follow (default: any free ones)")
	cmd.Flags().Var(parsedFlag(&options.Listen, "127.0.0.1", parseIP), "listen", "open the ports at this IP `address`")
	cmd.Flags().Var(parsedFlag(&options.Advertise, "", parseName), "advertise", "the `host` that clients are told to dial (default: that of --listen)")
	cmd.Flags().StringArrayVar(&f.overrides, "override", nil, "a broker or controller setting of Kafka's, as `KEY=VALUE`; may be repeated")
	cmd.Flags().StringArrayVar(&f.logins, "sasl-user", nil, "demand SASL, and let in this super user, as `NAME=PASSWORD`; may be repeated")
	cmd.Flags().StringSliceVar(&options.Racks, "racks", nil, "rack `names`, dealt out to the brokers in turn")
	releaseFlag(cmd, &options.ReleaseVersion)
	cmd.Flags().Var(parsedFlag(&f.layout, "", parseName), "layout", "start with the brokers, topics and configs at this `path`: a metadata directory or .checkpoint of Kafka's, or a backup")
	cmd.MarkFlagsMutuallyExclusive("layout", "brokers")
	cmd.MarkFlagsMutuallyExclusive("layout", "racks")
	cmd.Flags().BoolVar(&f.ui.on, "ui", false, "serve a web page that draws the cluster, with buttons to break it")
	cmd.Flags().Uint16Var(&f.ui.port, "ui-port", 0, "the page's `port` on 127.0.0.1 (default: any free one)")
	cmd.Args = f.check
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := f.complete(); err != nil {
			return err
		}
		return runDev(cmd, f, args)
	}
	for _, each := range orders() {
		cmd.AddCommand(each.command(&options.Port))
	}
	return cmd
}

func (f *devFlags) check(cmd *cobra.Command, args []string) (err error) {
	options := &f.options
	switch dash := cmd.ArgsLenAtDash(); {
	case len(args) > 0 && dash != 0:
		return fmt.Errorf("unknown command %q: check its spelling or, to run a program against a cluster, put -- before it", args[0])
	case len(args) == 0 && dash == 0:
		return errors.New("nothing follows --: give the command to run against the cluster")
	case cmd.Flags().Changed("ui-port") && !f.ui.on:
		return errors.New("--ui-port is given without --ui: add that too")
	case min(options.Brokers, options.Controllers, options.LogDirs, options.Port) < 1:
		return errors.New("--brokers, --controllers, --log-dirs and --port must each be at least 1")
	case options.Listen.IsUnspecified() && options.Advertise == "":
		return fmt.Errorf("clients cannot be told to dial %v: give --advertise the host by which they reach this machine", options.Listen)
	}
	// A command is told its address, so any ports will do, and several runs need not take turns.
	if len(args) > 0 && !cmd.Flags().Changed("port") {
		options.Port = 0
	}
	options.Configs, err = parseSettings(f.overrides)
	return errors.Join(err, demandLogins(options, f.logins))
}

// complete reads the layout, and adds the settings in which a dev cluster differs from Kafka's defaults.
func (f *devFlags) complete() (err error) {
	options := &f.options
	brokers := options.Brokers
	if f.layout != "" {
		if options.Layout, err = history.ReadState(f.layout); err != nil {
			return err
		}
		brokers = len(slices.Collect(options.Layout.Brokers()))
		options.Brokers = 0
	}
	settings := map[string]string{
		"auto.create.topics.enable":        "true",
		"default.replication.factor":       fmt.Sprint(min(max(brokers, 1), 3)),
		"group.initial.rebalance.delay.ms": "0",
	}
	maps.Copy(settings, options.Configs)
	options.Configs = settings
	return nil
}
