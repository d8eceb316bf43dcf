package main

import (
	"context"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/gokraft/gokraft/metadata"
)

// print shows the partitions and the elections from an offset on, and returns the offset that it got to.
func (c *cluster) print(ctx context.Context, out io.Writer, from metadata.Offset) (metadata.Offset, error) {
	quorum, err := c.client.Quorum(ctx)
	if err != nil {
		return from, err
	}
	node := c.controllers[quorum.Active]
	image, err := node.Client().Latest(ctx)
	if err != nil {
		return from, err
	}

	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "   PARTITION\tLEADER\tEPOCH\tREPLICAS\tISR\tELR")
	for p := range image.Partitions() {
		fmt.Fprintf(table, "   %s\t%s\t%d\t%v\t%v\t%v\n", p.Name(), nameOf(p.Leader), p.LeaderEpoch, p.Replicas, p.ISR, p.ELR)
	}
	if err := table.Flush(); err != nil {
		return from, err
	}

	cause := ""
	for e, err := range node.Elections(from, image.NextOffset()) {
		if err != nil {
			return from, err
		}
		if e.Cause != cause {
			cause = e.Cause
			fmt.Fprintf(out, "\n   %s:\n", cause)
		}
		fmt.Fprintf(out, "     %s-%d: %s -> %s: %v\n", e.Topic, e.Partition, nameOf(e.Previous), nameOf(e.Leader), e.Explanation)
	}
	return image.NextOffset(), nil
}

func nameOf(leader metadata.NodeID) string {
	if leader == metadata.NoLeader {
		return "none"
	}
	return fmt.Sprint(leader)
}
