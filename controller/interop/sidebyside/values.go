package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gokraft/gokraft/controller/interop/internal/process"
)

const (
	// ownerKey is written once. Every other write demands that it still has that version, as a lock's holder would.
	ownerKey   = "owner"
	watchedKey = "watched"
	writers    = 64
)

// store is three processes that keep values, with that product's own Go client. The end of its context ends them.
type store interface {
	// put is a conditional write, sent straight to the leader.
	put(key string, value []byte) error
	// watch calls seen with each value of watchedKey, until ctx ends. It watches through a standby, or else through the leader.
	watch(ctx context.Context, onStandby bool, seen func([]byte)) error
	processes() []*process.Process
}

type storeMaker func(ctx context.Context, dir string) (store, error)

func (r *round) measureValues(ctx context.Context, newStore storeMaker) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, err := newStore(ctx, filepath.Join(r.dir, "values"))
	if err != nil {
		return err
	}
	defer func() {
		for _, p := range s.processes() {
			p.Kill()
		}
	}()
	write := func() error { return s.put("checkpoint", make([]byte, 64)) }
	if err := r.warmUp(write); err != nil {
		return err
	}
	times, err := r.timeEach(write)
	if err != nil {
		return err
	}
	r.note(commitMedian, times.percentile(50))
	r.note(commitTail, times.percentile(99))
	if err := errors.Join(r.manyWriters(s), r.untilSeen(ctx, s, clientSees)); err != nil {
		return err
	}
	r.noteIdleUse(idleStore, s.processes())
	return r.untilSeen(ctx, s, standbySees)
}

func (r *round) manyWriters(s store) (err error) {
	var count atomic.Int64
	var enough atomic.Bool
	done := make(chan error)
	for writer := range writers {
		go func() {
			var err error
			for key := fmt.Sprint("checkpoint/", writer); err == nil && !enough.Load(); count.Add(1) {
				err = s.put(key, make([]byte, 64))
			}
			done <- err
		}()
	}
	rate := steadyRate(&count, r.span()/2)
	enough.Store(true)
	for range writers {
		err = errors.Join(err, <-done)
	}
	r.note(manyWriters, rate)
	return err
}

// untilSeen times a write from its start until it is both acknowledged and seen.
func (r *round) untilSeen(ctx context.Context, s store, in row) error {
	ctx, cancel := context.WithTimeout(ctx, waitLimit)
	defer cancel()
	seen := make(chan string)
	ended := make(chan error, 1)
	go func() {
		ended <- s.watch(ctx, in == standbySees, func(value []byte) {
			select {
			case seen <- string(value):
			case <-ctx.Done():
			}
		})
	}()
	write := func() error {
		value := strconv.FormatInt(time.Now().UnixNano(), 10)
		err := s.put(watchedKey, []byte(value))
		for last := ""; err == nil && last != value; {
			select {
			case last = <-seen:
			case err := <-ended:
				return fmt.Errorf("the watch has ended: %w", err)
			}
		}
		return err
	}
	if err := r.warmUp(write); err != nil {
		return err
	}
	times, err := r.timeEach(write)
	if err != nil {
		return err
	}
	r.note(in, times.percentile(50))
	cancel()
	<-ended
	return nil
}
