package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/kafkaconfig"
	"github.com/gokraft/gokraft/controller/metrics"
)

// waitReport is how often a node without a quorum says what it is waiting for.
const waitReport = 10 * time.Second

func serveCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "serve FILE", Short: "Run one controller, from Kafka's server.properties", Args: takes(1, 1)}
	load := serverFileFlags(cmd)
	var httpAddr string
	cmd.Flags().Var(parsedFlag(&httpAddr, "", parseName), "http", "serve /metrics, /healthz and /readyz at this `host:port`, without authentication")
	var release string
	releaseFlag(cmd, &release)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		server, err := load(args[0])
		switch {
		case err != nil:
			return err
		case server.Broker != nil:
			return fmt.Errorf("%s gives this node the broker role, and gokraft stores no topic data: run it with process.roles=controller, and as brokers "+
				"either Apache Kafka's or a service built on package controller/broker; to try things out, `gokraft dev` runs a whole cluster", args[0])
		case server.Controller.ClusterID == "":
			return fmt.Errorf("%s is new, so it needs --cluster-id: give every node the same, such as one from `kafka-storage random-uuid`", server.Controller.Dir)
		}
		logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
		for _, line := range sentences(server.Notes) {
			logger.Warn(line)
		}
		server.Controller.Logger = logger
		server.Controller.ReleaseVersion = release
		defer renewOnHangUp(server.Controller, func() (*kafkaconfig.Server, error) { return load(args[0]) })()
		return serve(cmd.Context(), *server.Controller, server.AutoJoin, httpAddr)
	}
	return cmd
}

// releaseFlag adds the flag that kafka-storage has for the same purpose.
func releaseFlag(cmd *cobra.Command, release *string) {
	cmd.Flags().Var(parsedFlag(release, "", parseName), "release-version", "found a new cluster for brokers of this `release` of Kafka and later ones, from 3.9 to 4.4 (default 4.3)")
}

// serverFileFlags adds the flags that complete a server's file, and returns what loads one with them.
func serverFileFlags(cmd *cobra.Command) func(path string) (*kafkaconfig.Server, error) {
	var options kafkaconfig.Options
	cmd.Flags().Var(parsedFlag(&options.ClusterID, "", parseName), "cluster-id", "the cluster's `id`, which a first start needs")
	cmd.Flags().BoolVar(&options.IgnoreBrokerID, "ignore-broker-id", false, "pass over broker.id, as Kafka 5.0 is to")
	overrides := cmd.Flags().StringArray("override", nil, "replace a setting of the file with `KEY=VALUE`; may be repeated")
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) (err error) {
		if options.Overrides, err = parseSettings(*overrides); err != nil {
			return fmt.Errorf("--override: %w", err)
		}
		return nil
	})
	return func(path string) (*kafkaconfig.Server, error) { return kafkaconfig.LoadServer(path, options) }
}

func sentences(notes kafkaconfig.Notes) []string {
	if len(notes.Unused) == 0 {
		return notes.Warnings
	}
	return append([]string{"these keys have no effect here: " + strings.Join(notes.Unused, ", ")}, notes.Warnings...)
}

// serve runs a controller until ctx ends, and then hands its leadership over.
func serve(ctx context.Context, config controller.Config, join bool, httpAddr string) error {
	node, err := controller.Open(config)
	if err != nil {
		return err
	}
	if httpAddr != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", httpAddr)
		if err != nil {
			return errors.Join(fmt.Errorf("--http: %w", err), node.Close())
		}
		web := &http.Server{Handler: metrics.Handler(node), ReadTimeout: time.Minute, WriteTimeout: time.Minute}
		defer web.Close()
		go web.Serve(listener) //nolint:errcheck // it ends only when it is closed
	}
	config.Logger.Info("listening", "node", config.NodeID, "cluster", config.ClusterID, "bound", config.Listen, "advertised", node.Addr())
	if awaitQuorum(ctx, node, join, config.Logger) == nil {
		config.Logger.Info("the controller is ready", "role", node.Status().Role)
	}
	select {
	case <-ctx.Done():
		config.Logger.Info("stopping")
	case <-node.Done():
	}
	return node.Close()
}

func awaitQuorum(ctx context.Context, node *controller.Node, join bool, logger *slog.Logger) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, waitReport)
		err := node.Ready(attempt)
		cancel()
		if err == nil && join {
			if err = node.Join(ctx); err != nil && ctx.Err() == nil && node.Err() == nil {
				logger.Warn("this node could not become a voter, and will try again", "cause", err)
				pause(ctx, node)
				continue
			}
		}
		switch {
		case err == nil || ctx.Err() != nil || node.Err() != nil:
			return err
		case errors.Is(err, controller.ErrNoQuorum):
			logger.Warn("waiting for a quorum", "status", node.Status().String())
		default:
			logger.Warn("this node is turned away, and will try again", "cause", err)
			pause(ctx, node)
		}
	}
}

// pause waits until the next report is due, or the node is to stop.
func pause(ctx context.Context, node *controller.Node) {
	select {
	case <-time.After(waitReport):
	case <-ctx.Done():
	case <-node.Done():
	}
}
