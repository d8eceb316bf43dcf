package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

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
			err = fmt.Errorf("%s will not end up as the plan says: it was not executed, or was cancelled or replaced", output.Count(astray, "partition"))
		}
		return err
	})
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
