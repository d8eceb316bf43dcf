package controllertest

import (
	"fmt"
	"strings"
	"time"
)

// EventKind tells where an event comes from.
type EventKind string

// The kinds.
const (
	// FaultEvent is something that the test did.
	FaultEvent EventKind = "fault"
	// BatchEvent is a batch of the metadata log. The events for its elections and changes follow it.
	BatchEvent    EventKind = "batch"
	ElectionEvent EventKind = "election"
	ChangeEvent   EventKind = "change"
	// BrokerEvent is something that a broker did by itself, such as truncating a log.
	BrokerEvent EventKind = "broker"
	// LossEvent names acknowledged records that are gone.
	LossEvent EventKind = "loss"
)

// Event is one line of a timeline. Its wording may change between releases.
type Event struct {
	// Number counts the events, from 0.
	Number int
	// At is the time since the cluster was started.
	At   time.Duration
	Kind EventKind
	Text string
}

// Timeline is what has happened to a cluster, oldest first.
type Timeline []Event

// From returns the events from a Number on.
func (t Timeline) From(number int) Timeline {
	if len(t) == 0 {
		return t
	}
	return t[min(max(number-t[0].Number, 0), len(t)):]
}

func (t Timeline) String() string {
	var text strings.Builder
	for _, e := range t {
		indent := ""
		if e.Kind == ElectionEvent || e.Kind == ChangeEvent {
			indent = "  "
		}
		fmt.Fprintf(&text, "%9.3fs  %-8s  %s%s\n", e.At.Seconds(), e.Kind, indent, e.Text)
	}
	return text.String()
}

// Timeline returns the last 10,000 events or more: every fault, and every batch and election with its reason.
func (c *Cluster) Timeline() Timeline {
	c.catchUp()
	return c.history.timeline()
}

func (c *Cluster) notef(format string, args ...any) {
	c.catchUp()
	c.history.note(FaultEvent, fmt.Sprintf(format, args...))
}

// catchUp has the history read all that any controller has applied.
func (c *Cluster) catchUp() {
	for _, each := range c.controllers {
		if node := each.Node(); node != nil {
			c.history.read(node)
		}
	}
}
