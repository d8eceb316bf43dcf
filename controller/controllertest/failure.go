package controllertest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gokraft/gokraft/controller/controllertest/internal/watchdog"
)

// ErrBroken is in what [Cluster.Err] returns if the audit has found a breach, or one of the cluster's own nodes has
// failed by itself. Misuse and failed waits do not have it.
var ErrBroken = errors.New("broken invariant")

// Err returns what has gone wrong since it was last called: misuse, failed waits and broken
// invariants. With a test it is always nil, since those fail the test.
func (c *Cluster) Err() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err = c.failures
	c.failures = nil
	return err
}

// helper is called as c.helper()(), so that the frame which gets marked is the caller's.
func (c *Cluster) helper() func() {
	if c.t == nil {
		return func() {}
	}
	return c.t.Helper
}

// must reports whether err is nil. If it is not, must ends the test or, without one, keeps the error for Err.
func (c *Cluster) must(err error) bool {
	if err != nil && c.t != nil {
		c.t.Helper()
		c.t.Fatal(err)
	}
	c.report(err)
	return err == nil
}

// report fails the test without ending it, so any goroutine may call it. Without a test, it keeps the error for
// Err.
func (c *Cluster) report(err error) {
	if err != nil && c.t != nil {
		c.t.Error(err)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		c.failures = errors.Join(c.failures, err)
	}
}

// violate reports a broken invariant.
func (c *Cluster) violate(err error) {
	c.report(c.withTimeline(fmt.Errorf("%w: %w", ErrBroken, err)))
}

func (c *Cluster) withTimeline(err error) error {
	return fmt.Errorf("%w\ntimeline:\n%v", err, c.history.timeline())
}

// await polls until obstacle returns the empty string. It works in virtual and in real time.
func (c *Cluster) await(what string, obstacle func() string) error {
	longest := 10 * time.Millisecond
	if c.virtual {
		longest = 100 * time.Millisecond
	}
	deadline := time.Now().Add(c.options.WaitTimeout)
	for pause := time.Millisecond; ; pause = min(2*pause, longest) {
		last := obstacle()
		switch {
		case last == "":
			return nil
		case c.running.Err() != nil:
			return fmt.Errorf("waiting for %s: %w", what, context.Cause(c.running))
		case time.Now().After(deadline):
			return c.withTimeline(fmt.Errorf("waited %v for %s: %s", c.options.WaitTimeout, what, last))
		}
		time.Sleep(pause)
	}
}

// Eventually waits until a condition holds. what completes the words "waited for".
func (c *Cluster) Eventually(what string, condition func() bool) {
	c.helper()()
	c.must(c.await(what, func() string {
		if condition() {
			return ""
		}
		return "it has not happened"
	}))
}

// enforceBudget ends a test that is blocked or whose clock is frozen. synctest's own check for deadlock cannot,
// because a cluster always has a timer pending.
func (c *Cluster) enforceBudget(bubble string) {
	watch := watchdog.Start(bubble)
	defer watch.Stop()
	const grace = 5 * time.Minute
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	overdue := time.Now().Add(c.options.Budget)
	spent := false
	for {
		select {
		case <-c.closed:
			return
		case <-tick.C:
			watch.Tick()
		}
		switch late := time.Since(overdue); {
		case late >= 0 && !spent:
			spent = true
			err := fmt.Errorf(
				"the test has used up its %v of virtual time: it is blocked, or needs a larger Options.Budget",
				c.options.Budget)
			c.report(c.withTimeline(err))
			c.stop(err)
		case late > grace && c.t != nil:
			// Only a panic ends the test before go test's timeout, and shows where it waits.
			watchdog.Abort(bubble,
				c.withTimeline(errors.New("the test is blocked, in a call that does not end with Cluster.Context")).Error())
		}
	}
}
