package controllertest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gokraft/gokraft/controller/controllertest/internal/watchdog"
)

// Err returns what has gone wrong since it was last called: misuse, failed waits and broken
// invariants. With a test it is always nil, since those fail the test.
func (c *Cluster) Err() (err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err, c.failures = c.failures, nil
	return err
}

// helper is called as c.helper()(), so that the frame which gets marked is the caller's.
func (c *Cluster) helper() func() {
	if c.t == nil {
		return func() {}
	}
	return c.t.Helper
}

// must reports whether err is nil. With a test it does not return otherwise.
func (c *Cluster) must(err error) bool {
	if err != nil && c.t != nil {
		c.t.Helper()
		c.t.Fatal(err)
	}
	c.report(err)
	return err == nil
}

// report is must for a goroutine that is not the test's.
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

func (c *Cluster) violate(err error) {
	c.report(c.withTimeline(fmt.Errorf("broken invariant: %w", err)))
}

func (c *Cluster) withTimeline(err error) error {
	return fmt.Errorf("%w\ntimeline:\n%v", err, c.history.timeline())
}

// await asks until there is no obstacle. It sees only its own clock, so it serves in virtual and in real time.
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

// keepTime does what synctest's check for deadlock cannot, since a cluster always has a timer pending.
func (c *Cluster) keepTime(bubble string) {
	dog := watchdog.Start(bubble)
	defer dog.Stop()
	const grace = 5 * time.Minute
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for overdue, spent := time.Now().Add(c.options.Budget), false; ; dog.Tick() {
		select {
		case <-c.closed:
			return
		case <-tick.C:
		}
		switch late := time.Since(overdue); {
		case late >= 0 && !spent:
			spent = true
			err := fmt.Errorf("the test has used up its %v of virtual time: it is blocked, or needs a larger Options.Budget", c.options.Budget)
			c.report(c.withTimeline(err))
			c.stop(err)
		case late > grace && c.t != nil: // only a panic ends it before go test's timeout, and shows where it waits
			watchdog.Abort(bubble, c.withTimeline(errors.New("the test is blocked, in a call that does not end with Cluster.Context")).Error())
		}
	}
}
