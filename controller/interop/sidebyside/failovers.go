package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/gokraft/gokraft/controller/interop/internal/process"
)

// killsPerRound makes 21 in three rounds.
const killsPerRound = 7

// measureFailovers uses a quorum of its own, which is empty: it measures the change of leader, not the size of the state.
func (r *round) measureFailovers(ctx context.Context, newNode nodeMaker) error {
	q, err := newQuorum(ctx, newNode, filepath.Join(r.dir, "failovers"), false)
	if err != nil {
		return err
	}
	defer q.kill()
	if err := q.start(); err != nil {
		return err
	}
	bytes, err := q.active.resident()
	if err != nil {
		return err
	}
	r.note(residentMemory, bytes)
	if err := q.rest(); err != nil {
		return err
	}
	r.noteIdleUse(idleUse, q.processes())

	b := &bench{round: r, quorum: q}
	faults := slices.Concat(slices.Repeat([]row{freeze, handover}, r.scaled(2)), slices.Repeat([]row{crash}, r.scaled(killsPerRound)))
	for _, fault := range faults {
		if err := errors.Join(b.failOver(fault), q.rest()); err != nil {
			return err
		}
	}
	for _, took := range r.results[crash][r.contender][len(r.results[worstCrash][r.contender]):] {
		r.results.add(worstCrash, r.contender, took)
	}
	return nil
}

// failOver times a fault of the active controller until the next write, and then brings that controller back.
func (b *bench) failOver(fault row) error {
	old := b.active
	signalled := make(chan error, 1)
	err := b.timed(fault, func() error {
		go func() { signalled <- b.inflict(fault, old.process()) }()
		return b.awaitWrite(old)
	})
	if err := errors.Join(err, <-signalled); err != nil {
		return err
	}
	if fault == freeze {
		return old.process().Resume()
	}
	return old.start(b.ctx)
}

func (b *bench) inflict(fault row, p *process.Process) error {
	switch fault {
	case freeze:
		return p.Pause()
	case handover:
		return p.Stop(b.ctx)
	}
	p.Kill()
	return nil
}
