package main

import (
	"context"
	"log"
	"slices"
	"time"

	"github.com/gokraft/gokraft/controller/interop/internal/process"
)

// The parts of the work, as -work names them.
const (
	smallWork    = "writes"
	largeWork    = "partitions"
	failoverWork = "failovers"
	valuesWork   = "values"
)

var workNames = []string{smallWork, largeWork, failoverWork, valuesWork}

// round is one turn of one contender.
type round struct {
	contender, dir string
	partitions     int
	work           []string
	results        results
}

func (r *round) does(work string) bool { return slices.Contains(r.work, work) }

func (r *round) measure(ctx context.Context, c contender) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	log.Print("starting")
	if c.newNode != nil && (r.does(smallWork) || r.does(largeWork)) {
		err = r.measureCluster(ctx, c.newNode)
	}
	if err == nil && c.newNode != nil && r.does(failoverWork) {
		err = r.measureFailovers(ctx, c.newNode)
	}
	if err == nil && c.newStore != nil && r.does(valuesWork) {
		err = r.measureValues(ctx, c.newStore)
	}
	return err
}

func (r *round) note(in row, value float64) {
	log.Printf("%s: %s", in.name, in.unit.format(value))
	r.results.add(in, r.contender, value)
}

// scaled is n at the full size, and shrinks with the number of partitions.
func (r *round) scaled(n int) int {
	scale := min(max(float64(r.partitions)/1e6, 0.02), 1)
	return max(int(float64(n)*scale), 1)
}

// span is how long anything is measured, or warmed up, that goes by time.
func (r *round) span() time.Duration { return time.Duration(r.scaled(5000)) * time.Millisecond }

// warmUp goes by time, since with Kafka's default linger a fixed count would take minutes.
func (r *round) warmUp(work func() error) (err error) {
	for end := time.Now().Add(r.span()); err == nil && time.Now().Before(end); {
		err = work()
	}
	return err
}

// timings are seconds, in rising order.
type timings []float64

func (t timings) percentile(p int) float64 { return t[len(t)*p/100] }

// timeEach does the work 3,000 times, one after another.
func (r *round) timeEach(work func() error) (timings, error) {
	times := make(timings, r.scaled(3000))
	for i := range times {
		began := time.Now()
		if err := work(); err != nil {
			return nil, err
		}
		times[i] = time.Since(began).Seconds()
	}
	slices.Sort(times)
	return times, nil
}

// noteIdleUse first gives the processes time to finish what they were doing.
func (r *round) noteIdleUse(in row, processes []*process.Process) {
	const ticksPerSecond = 100
	time.Sleep(r.span())
	before := ticks(processes)
	time.Sleep(r.span())
	r.note(in, (ticks(processes)-before)/ticksPerSecond/r.span().Seconds())
}
