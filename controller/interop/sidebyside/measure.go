package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// bench is a round's work on a quorum of Kafka controllers, ours or Apache's.
type bench struct {
	*round
	*quorum
	cluster
}

// measureCluster has the order that warms the JVM: the writes and their warm-up come before the large work.
func (r *round) measureCluster(ctx context.Context, newNode nodeMaker) error {
	q, err := newQuorum(ctx, newNode, filepath.Join(r.dir, "cluster"), true)
	if err != nil {
		return err
	}
	defer q.kill()
	b := &bench{round: r, quorum: q}
	steps := []func() error{q.start, b.registerBrokers}
	if r.does(smallWork) {
		steps = append(steps, b.alterPartitions, b.singleWrites)
	}
	if r.does(largeWork) {
		steps = append(steps, func() error { return b.createPartitions(r.partitions) }, b.fenceBroker, b.heap, b.writesAcrossSnapshot, b.restart)
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
		if err := q.rest(); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) timed(r row, work func() error) error {
	began := time.Now()
	if err := work(); err != nil {
		return fmt.Errorf("%s: %w", r.name, err)
	}
	b.note(r, time.Since(began).Seconds())
	return nil
}

func (b *bench) heap() error {
	bytes, err := b.active.liveHeap(b.ctx)
	b.note(liveHeap, bytes)
	return err
}

func (b *bench) singleWrites() error {
	write := func() error { return b.write(b.conn) }
	if err := b.warmUp(write); err != nil {
		return err
	}
	times, err := b.timeEach(write)
	if err == nil {
		b.note(writeMedian, times.percentile(50))
		b.note(writeTail, times.percentile(99))
	}
	return err
}

// writesAcrossSnapshot fills the log until the active controller begins a snapshot, and times the writes from then on.
func (b *bench) writesAcrossSnapshot() error {
	const users, nameLength = 200, 20
	filler := &kmsg.AlterClientQuotasRequest{Version: 1}
	quota := []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate"}}
	for range users {
		var name strings.Builder
		for range nameLength {
			name.WriteString(rand.Text()) // It must not be compressible.
		}
		filler.Entries = append(filler.Entries, kmsg.AlterClientQuotasRequestEntry{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: new(name.String())}}, Ops: quota,
		})
	}
	for before := b.active.newestSnapshot(); b.active.newestSnapshot() <= before; {
		quota[0].Value++
		if _, err := ask[kmsg.Response](b.conn, filler); err != nil {
			return err
		}
	}
	times, err := b.timeEach(func() error { return b.write(b.conn) })
	if err == nil {
		b.note(snapshotTail, times.percentile(99))
	}
	return err
}

// newestSnapshot returns the greatest name of a snapshot's file, finished or not.
func (n *node) newestSnapshot() string {
	ours, _ := filepath.Glob(filepath.Join(n.dataDir, "*.snapshot*"))
	kafkas, _ := filepath.Glob(filepath.Join(n.dataDir, "__cluster_metadata-0", "*.checkpoint*"))
	return slices.Max(slices.Concat([]string{""}, ours, kafkas))
}

// restart stops cleanly first, so that Kafka need not recover its log.
func (b *bench) restart() error {
	ctx, cancel := context.WithTimeout(b.ctx, waitLimit)
	defer cancel()
	stopped := make(chan error)
	for _, n := range b.nodes {
		go func() { stopped <- n.process().Stop(ctx) }()
	}
	if err := errors.Join(<-stopped, <-stopped, <-stopped); err != nil {
		return err
	}
	return b.timed(restart, b.start)
}
