package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
)

type unit int

const (
	seconds unit = iota
	bytes
	perSecond
	cores
)

func (u unit) format(value float64) string {
	switch {
	case u == bytes:
		return fmt.Sprintf("%.0f MB", value/1e6)
	case u == perSecond:
		return fmt.Sprintf("%.0f/s", value)
	case u == cores:
		return fmt.Sprintf("%.1f%%", value*100)
	case value < 1:
		return fmt.Sprintf("%.3g ms", value*1000)
	}
	return fmt.Sprintf("%.3g s", value)
}

// row is one measure. must and aim are how many times better than the others ours is to be, or 0 if nothing is demanded.
type row struct {
	name      string
	unit      unit
	must, aim float64
}

var (
	writeMedian    = row{"One write, p50", seconds, 2, 4}
	writeTail      = row{"One write, p99", seconds, 1, 2}
	snapshotTail   = row{"The same across a snapshot", seconds, 1, 2}
	isrChanges     = row{"AlterPartition, 64 connections", perSecond, 2, 5}
	creation       = row{"Create the partitions", seconds, 8, 15}
	fencing        = row{"Fence a broker", seconds, 7, 15}
	restart        = row{"Restart the quorum", seconds, 20, 40}
	liveHeap       = row{"Live heap", bytes, 12, 15}
	residentMemory = row{"Resident memory when empty", bytes, 10, 20}
	idleUse        = row{"Processor use when idle", cores, 0, 0}
	crash          = row{"kill -9 of the active controller", seconds, 1, 4}
	worstCrash     = row{"The worst of those kills", seconds, 1, 4}
	freeze         = row{"Frozen active controller", seconds, 1, 2}
	handover       = row{"Planned handover", seconds, 1, 4}

	commitMedian = row{"One conditional write, p50", seconds, 1.25, 2}
	commitTail   = row{"One conditional write, p99", seconds, 1, 2}
	clientSees   = row{"Until a watching client has it", seconds, 1, 2}
	standbySees  = row{"Until a watcher on a standby has it", seconds, 1, 2}
	manyWriters  = row{"Conditional writes, 64 writers", perSecond, 2, 4}
	idleStore    = row{"Processor use when idle again", cores, 0, 0}
)

var rows = []row{
	writeMedian, writeTail, snapshotTail, isrChanges, creation, fencing, restart, liveHeap, residentMemory, idleUse,
	crash, worstCrash, freeze, handover,
	commitMedian, commitTail, clientSees, standbySees, manyWriters, idleStore,
}

// summary is the one figure that stands for a contender's samples.
func (r row) summary(samples []float64) float64 {
	if r == worstCrash {
		return slices.Max(samples)
	}
	return median(samples)
}

// results has each row's samples by contender.
type results map[row]map[string][]float64

func (r results) add(to row, contender string, value float64) {
	if r[to] == nil {
		r[to] = map[string][]float64{}
	}
	r[to][contender] = append(r[to][contender], value)
}

func median(samples []float64) float64 {
	sorted := slices.Sorted(slices.Values(samples))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// advantage compares ours with whichever other did best. It is 0 if a side is missing.
func (r results) advantage(in row) float64 {
	least := math.Inf(1)
	for contender, samples := range r[in] {
		if contender == ours || len(r[in][ours]) == 0 {
			continue
		}
		ratio := in.summary(samples) / in.summary(r[in][ours])
		if in.unit == perSecond {
			ratio = 1 / ratio
		}
		least = min(least, ratio)
	}
	if math.IsInf(least, 1) {
		return 0
	}
	return least
}

func (r results) print(w io.Writer) (missed int) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MEDIAN (LEAST TO MOST)\tGOKRAFT\tKAFKA\tKAFKA, NO LINGER\tETCD\tTIMES BETTER\tMUST\tAIM\t")
	for _, each := range rows {
		fmt.Fprint(table, each.name)
		for _, contender := range contenderNames {
			fmt.Fprint(table, "\t")
			if len(r[each][contender]) > 0 {
				samples := r[each][contender]
				format := each.unit.format
				fmt.Fprintf(table, "%s (%s to %s)", format(each.summary(samples)), format(slices.Min(samples)),
					format(slices.Max(samples)))
			}
		}
		advantage := r.advantage(each)
		verdict := ""
		if advantage < each.must {
			missed++
			verdict = "MISSED"
		}
		fmt.Fprintf(table, "\t%.2f\t%g\t%g\t%s\n", advantage, each.must, each.aim, verdict)
	}
	_ = table.Flush() // there is nobody else to tell
	return missed
}
