package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

type moveState string

const (
	stateMoving  moveState = "moving"
	stateDone    moveState = "done"
	stateOffPlan moveState = "off-plan"
)

type moveProgress struct {
	Topic      string               `json:"topic"`
	Partition  metadata.PartitionID `json:"partition"`
	State      moveState            `json:"state"`
	Replicas   metadata.Nodes       `json:"replicas"`
	Adding     metadata.Nodes       `json:"adding"`
	Removing   metadata.Nodes       `json:"removing"`
	WaitingFor metadata.Nodes       `json:"waiting_for"`
}

func progressOf(p metadata.Partition, state moveState) moveProgress {
	return moveProgress{p.Topic, p.ID, state, p.Replicas, p.Adding, p.Removing, isr.WaitingFor(p)}
}

func progressCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "progress [FILE]", Short: "Show the moves in progress, or how far a plan is", Args: takes(0, 1)}
	return onPlan(cmd, func(_ context.Context, s session, image *metadata.Image, plan []controller.Reassignment) error {
		rows, astray := planProgress(image, plan)
		if plan == nil {
			rows = movesInProgress(image)
		}
		err := s.print(rows, func(page output.Page) {
			if len(rows) == 0 && plan != nil {
				page.Line("The plan moves no partition.")
				return
			}
			if len(rows) == 0 {
				page.Line("No partition is moving.")
				return
			}
			page.Row("TOPIC", "PARTITION", "STATE", "REPLICAS", "ADDING", "REMOVING", "WAITING-FOR")
			for _, r := range rows {
				page.Row(r.Topic, r.Partition, r.State, nodeList(r.Replicas), nodeList(r.Adding), nodeList(r.Removing), nodeList(r.WaitingFor))
			}
		})
		if err == nil && astray > 0 {
			err = errAstray(astray)
		}
		return err
	})
}

func errAstray(count int) error {
	return fmt.Errorf("%s will not end up as the plan says: it was not executed, or was cancelled or replaced", output.Count(count, "partition"))
}

// awaitMoves gives --timeout to each look at the cluster, since copying replicas may take hours.
func awaitMoves(cmd *cobra.Command, s session, plan []controller.Reassignment) error {
	var status output.Status
	defer status.Clear()
	wasAstray := false
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		ctx, cancel := context.WithTimeout(cmd.Context(), s.timeout)
		image, err := s.Image(ctx, admin.Scope{Moves: true})
		cancel()
		if err != nil {
			return fmt.Errorf("the moves go on, but the wait has ended: %w; see `gokraft reassign progress`", err)
		}
		rows, astray := planProgress(image, plan)
		moving := len(slices.DeleteFunc(rows, func(r moveProgress) bool { return r.State != stateMoving }))
		// A broker may hear that a move is done before it has the new replicas, so only a second look counts.
		if astray > 0 && wasAstray {
			return errAstray(astray)
		}
		wasAstray = astray > 0
		if moving+astray == 0 {
			return nil
		}
		status.Show(cmd.ErrOrStderr(), func() string {
			return fmt.Sprintf("%d of %d partitions have moved", len(plan)-moving-astray, len(plan))
		})
		select {
		case <-time.After(pause):
		case <-cmd.Context().Done():
		}
	}
}

func movesInProgress(image *metadata.Image) []moveProgress {
	rows := []moveProgress{}
	for p := range image.Partitions() {
		if p.Reassigning() {
			rows = append(rows, progressOf(p, stateMoving))
		}
	}
	return rows
}

func planProgress(image *metadata.Image, plan []controller.Reassignment) (rows []moveProgress, astray int) {
	rows = []moveProgress{}
	for _, move := range plan {
		p, _ := image.Partition(move.Topic, move.Partition)
		state := stateDone
		if targetOf(p) != metadata.NodesOf(move.Replicas...) {
			state = stateOffPlan
			astray++
		} else if p.Reassigning() {
			state = stateMoving
		}
		rows = append(rows, progressOf(p, state))
	}
	return rows, astray
}
