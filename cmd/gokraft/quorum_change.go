package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

// voterCommand changes the quorum, and then shows it. The first argument is a node's id.
func voterCommand(use, summary string, count int, change func(ctx context.Context, client *controller.Client, id metadata.NodeID, more []string) error) *cobra.Command {
	var id metadata.NodeID
	return connected(&cobra.Command{Use: use, Short: summary, Args: func(cmd *cobra.Command, args []string) (err error) {
		if err = takes(count, count)(cmd, args); err == nil {
			id, err = parseID[metadata.NodeID](args[0])
		}
		return err
	}}, func(ctx context.Context, s session) error {
		if err := s.WithControllers(ctx, func(client *controller.Client) error { return change(ctx, client, id, s.args[1:]) }); err != nil {
			return fmt.Errorf("node %d: %w", id, err)
		}
		return showQuorum(ctx, s)
	})
}

func addVoterCommand() *cobra.Command {
	return voterCommand("add ID HOST:PORT", "Give a running observer a vote, or replace a voter that lost its disk", 2,
		func(ctx context.Context, client *controller.Client, id metadata.NodeID, more []string) error {
			return client.AddVoter(ctx, id, more[0])
		})
}

func removeVoterCommand() *cobra.Command {
	return voterCommand("remove ID", "Take a controller's vote away", 1,
		func(ctx context.Context, client *controller.Client, id metadata.NodeID, _ []string) error {
			return client.RemoveVoter(ctx, id)
		})
}

func handOverCommand() *cobra.Command {
	return voterCommand("hand-over ID", "Make a voter the active controller", 1,
		func(ctx context.Context, client *controller.Client, id metadata.NodeID, _ []string) error {
			return client.HandOver(ctx, id)
		})
}
