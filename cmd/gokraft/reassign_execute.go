package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

// onPlan is like connected, for a command whose optional argument is a plan file.
// It checks that all the plan's partitions exist before it calls do.
func onPlan(cmd *cobra.Command, do func(context.Context, session, *metadata.Image, []controller.Reassignment) error) *cobra.Command {
	var moves []controller.Reassignment
	cmd.PreRunE = func(cmd *cobra.Command, args []string) (err error) {
		if len(args) == 0 {
			return nil
		}
		moves, err = readFile(cmd, args[0], func(r io.Reader) ([]controller.Reassignment, error) {
			moves, warnings, err := controller.ReadPlan(r)
			for _, warning := range warnings {
				fmt.Fprintln(cmd.ErrOrStderr(), "gokraft:", output.Escape(warning))
			}
			return moves, err
		})
		return err
	}
	connected(cmd, func(ctx context.Context, s session) error {
		image, err := s.Image(ctx, admin.Scope{Moves: true})
		if err != nil {
			return err
		}
		if err := checkExist(image, partitionsOf(moves)); err != nil {
			return err
		}
		return do(ctx, s, image, moves)
	})
	cmd.ValidArgsFunction = nil // the shell completes file names
	return cmd
}

func executeCommand() *cobra.Command {
	var rollback string
	cmd := &cobra.Command{Use: "execute FILE", Short: "Start the moves of a plan; - is standard input", Args: takes(1, 1)}
	cmd.Flags().Var(parsedFlag(&rollback, "", parseName), "rollback", "first save a plan that undoes this one, in a new file at this `path`")
	wait := cmd.Flags().Bool("wait", false, "return only when the moves are done, however long that takes")
	return onPlan(cmd, func(ctx context.Context, s session, image *metadata.Image, moves []controller.Reassignment) error {
		for _, move := range moves {
			if err := checkMove(image, move); err != nil {
				return fmt.Errorf("no move was started: %v: %w", move.TopicPartition, err)
			}
		}
		if rollback != "" {
			if err := saveRollback(rollback, image, moves); err != nil {
				return fmt.Errorf("no move was started: saving the rollback plan, which needs a new file: %w", err)
			}
		}
		// A request lists each topic once if its partitions are next to each other.
		slices.SortStableFunc(moves, func(a, b controller.Reassignment) int { return cmp.Compare(a.Topic, b.Topic) })
		doing := "starting the moves of " + output.Count(len(moves), "partition")
		err := output.Meanwhile(cmd.ErrOrStderr(), doing, func() error { return s.Client().Reassign(ctx, moves...) })
		if err != nil || !*wait {
			return change{done: "started"}.report(s, partitionsOf(moves), err)
		}
		return change{done: "moved"}.report(s, partitionsOf(moves), awaitMoves(cmd, s, moves))
	})
}

// checkMove finds faults before the rollback plan is saved, and names the commands that help.
func checkMove(image *metadata.Image, move controller.Reassignment) error {
	for _, id := range move.Replicas {
		if _, registered := image.Broker(id); !registered {
			return fmt.Errorf("there is no broker %d: see `gokraft brokers list`", id)
		}
	}
	// A plan never replaces a move in progress, which may be another operator's.
	if p, _ := image.Partition(move.Topic, move.Partition); p.Reassigning() && targetOf(p) != metadata.NodesOf(move.Replicas...) {
		return fmt.Errorf("it is already moving to %s: wait for that, or use `gokraft reassign cancel`", nodeList(targetOf(p)))
	}
	return nil
}

// saveRollback overwrites nothing: on a second run, the first run's file is the only record of where the replicas were.
func saveRollback(path string, image *metadata.Image, moves []controller.Reassignment) error {
	back := make([]controller.Reassignment, len(moves))
	for i, move := range moves {
		p, _ := image.Partition(move.Topic, move.Partition)
		back[i] = controller.Reassignment{TopicPartition: move.TopicPartition, Replicas: p.Replicas.Minus(p.Adding).Slice()}
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	return errors.Join(output.JSON(file, planFileOf(back)), file.Close())
}
