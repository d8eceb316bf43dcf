package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/dev"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/history"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
)

func devCommand() *cobra.Command {
	options := controllertest.Options{TCP: true, AutoCreateTopics: true, GroupJoinDelay: time.Millisecond}
	cmd := &cobra.Command{Use: "dev", Short: "Run a whole cluster on loopback, with its records in memory"}
	cmd.Flags().IntVar(&options.Brokers, "brokers", 3, "how many brokers")
	cmd.Flags().IntVar(&options.Controllers, "controllers", 3, "how many controllers")
	cmd.PersistentFlags().IntVar(&options.Port, "port", 9092, "the port of the first broker; the others follow")
	cmd.Flags().StringSliceVar(&options.Racks, "racks", nil, "rack `names`, dealt out to the brokers in turn")
	releaseFlag(cmd, &options.ReleaseVersion)
	var from string
	cmd.Flags().Var(parsedFlag(&from, "", parseName), "layout", "start with the brokers, topics and configs of this `file`: a .checkpoint of Kafka's, or a backup")
	cmd.MarkFlagsMutuallyExclusive("layout", "brokers")
	cmd.MarkFlagsMutuallyExclusive("layout", "racks")
	var ui uiOptions
	cmd.Flags().BoolVar(&ui.on, "ui", false, "serve a web page that draws the cluster, with buttons to break it")
	cmd.Flags().Uint16Var(&ui.port, "ui-port", 0, "the page's `port` on 127.0.0.1 (default: any free one)")
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("ui-port") && !ui.on {
			return errors.New("--ui-port is given without --ui: add that too")
		}
		if min(options.Brokers, options.Controllers, options.Port) < 1 {
			return errors.New("--brokers, --controllers and --port must each be at least 1")
		}
		return nil
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if from != "" {
			layout, err := history.ReadState(from)
			if err != nil {
				return err
			}
			options.Layout = layout
			options.Brokers = 0
		}
		return runDev(cmd.Context(), options, ui, cmd.OutOrStdout())
	}
	cmd.AddCommand(
		devOrderCommand("kill", "Kill a broker or controller of a running dev cluster", &options.Port),
		devOrderCommand("restart", "Start it again, after a clean stop if it is running", &options.Port),
	)
	return cmd
}

func devOrderCommand(verb, summary string, port *int) *cobra.Command {
	var id int64
	takesID := cobra.MatchAll(takes(1, 1), func(_ *cobra.Command, args []string) (err error) {
		if id, err = strconv.ParseInt(args[0], 10, 32); err != nil {
			return fmt.Errorf("%q is no node's id: give one that the cluster printed when it started", args[0])
		}
		return nil
	})
	return &cobra.Command{Use: verb + " ID", Short: summary, Args: takesID, RunE: func(cmd *cobra.Command, _ []string) error {
		if err := dev.Send(cmd.Context(), *port, dev.Command{Verb: verb, Node: int32(id)}); err != nil {
			return err
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), "Node %d is %sed.\n", id, verb)
		return err
	}}
}

func introduce(cluster *controllertest.Cluster, out io.Writer) {
	var ids []int32
	for _, b := range cluster.Brokers() {
		ids = append(ids, b.ID())
	}
	brokers := fmt.Sprint("Brokers, from id ", ids[0], ":")
	if consecutive := int(ids[len(ids)-1]-ids[0]) == len(ids)-1; !consecutive {
		brokers = fmt.Sprint("Brokers ", ids, ":")
	}
	fmt.Fprintf(out, "%-27s %s\n", brokers, strings.Join(cluster.Addrs(), ","))
	fmt.Fprintf(out, "%-27s %s\n", fmt.Sprint("Controllers, from id ", cluster.Controllers()[0].ID(), ":"), strings.Join(cluster.ControllerAddrs(), ","))
	for _, omission := range cluster.Omissions() {
		fmt.Fprintf(out, "Unlike in the file, %s.\n", output.Escape(omission))
	}
}

func runDev(ctx context.Context, options controllertest.Options, ui uiOptions, out io.Writer) (err error) {
	replicas := min(options.Brokers, 3)
	if options.Layout != nil {
		replicas = min(len(slices.Collect(options.Layout.Brokers())), 3)
	}
	options.Controller = func(config *controller.Config) { config.DefaultReplicationFactor = replicas }
	cluster, err := controllertest.Start(options)
	if portIsTaken(err) {
		return fmt.Errorf("%w; a port is taken, so choose others with --port", err)
	} else if err != nil {
		return err
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer func() { err = errors.Join(err, cluster.Close()) }()
	control, err := dev.Listen(ctx, options.Port)
	if err != nil {
		return err
	}
	defer control.Close()
	operator := dev.NewOperator(cluster)
	tasks.Go(func() { dev.Serve(control, operator.Execute) })

	next := len(cluster.Timeline())
	introduce(cluster, out)
	if ui.on {
		url, stop, err := serveUI(ctx, ui.port, cluster, operator.Execute)
		if err != nil {
			return err
		}
		defer stop()
		fmt.Fprintf(out, "The page:                   %s\n", url)
	}
	fmt.Fprintf(out, "Topics are created on demand, with %d replicas. Records live in memory, and are gone when this stops.\n", replicas)
	fmt.Fprintf(out, "Ready. In another terminal, try: gokraft dev kill %d --port %d\n", cluster.Brokers()[0].ID(), options.Port)
	for tick := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-tick:
		}
		for _, event := range cluster.Timeline().From(next) {
			event.Text = output.Escape(event.Text)
			next = event.Number + 1
			fmt.Fprint(out, controllertest.Timeline{event})
		}
		if err := operator.Failures(); err != nil {
			return err
		}
	}
}

func portIsTaken(err error) bool {
	const onWindows = syscall.Errno(10048) // WSAEADDRINUSE. There, no socket returns package syscall's EADDRINUSE.
	return errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, onWindows)
}
