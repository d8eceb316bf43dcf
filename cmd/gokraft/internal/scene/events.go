package scene

import (
	"fmt"
	"strings"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

// Line is one line of what happened in a step. Its text is safe for a terminal.
type Line struct {
	Kind Kind   `json:"kind"`
	Text string `json:"text"`
}

// Kind is one of controllertest's kinds of event, or one of these.
type Kind = controllertest.EventKind

const (
	// Answer is a command's own sentence.
	Answer Kind = "answer"
	// Table is a line that is aligned with its neighbours.
	Table Kind = "table"
	// Write tells of records that a leader has appended.
	Write Kind = "write"
	// Quiz is a question or its answer, which the page draws in a way of its own.
	Quiz Kind = "quiz"
	// Risk warns that acknowledged records may be lost.
	Risk Kind = "risk"
)

// String indents what belongs to the batch above it.
func (l Line) String() string {
	if l.Kind == controllertest.ElectionEvent || l.Kind == controllertest.ChangeEvent || l.Kind == Risk {
		return "  " + l.Text
	}
	return l.Text
}

// Events returns what has happened since the last call. It leaves out the times.
func (c *Observer) Events() (lines []Line) {
	events := c.Cluster.Timeline().From(c.nextEvent)
	if len(events) == 0 {
		return nil
	}
	c.noteTopics()
	c.nextEvent = events[len(events)-1].Number + 1
	elections := map[string]controller.Election{}
	for _, e := range c.Cluster.Elections() {
		elections[e.String()] = e
	}
	for i, event := range events {
		if i > 0 && continues(events[i-1], event) {
			continue
		}
		if e, ok := elections[event.Text]; ok {
			lines = append(lines, electionLines(e)...)
		} else {
			lines = append(lines, Line{event.Kind, output.Escape(WithoutIDs(event.Text))})
		}
	}
	return lines
}

// WithoutIDs leaves the directories' ids, which are random, out of a decision's cause.
func WithoutIDs(cause string) string {
	if before, _, found := strings.Cut(cause, " lost the directories ["); found {
		return before + " lost a log directory"
	}
	return cause
}

// continues reports whether two batches in a row are parts of one decision.
func continues(first, second controllertest.Event) bool {
	_, cause, _ := strings.Cut(first.Text, ":")
	return first.Kind == controllertest.BatchEvent && second.Kind == first.Kind && strings.HasSuffix(second.Text, ":"+cause)
}

// electionLines leaves out the cause, which the batch's line has.
func electionLines(e controller.Election) []Line {
	outcome := fmt.Sprint("elects ", e.Leader)
	why := explain(e)
	switch e.Leader {
	case metadata.NoLeader:
		outcome = "is offline"
	case e.Previous:
		outcome = fmt.Sprint("keeps ", e.Leader)
	}
	lines := []Line{{controllertest.ElectionEvent, fmt.Sprintf("%s-%d %s: %s", e.Topic, e.Partition, outcome, why.Rule)}}
	if why.Risk != "" {
		lines = append(lines, Line{Risk, "DATA AT RISK: " + why.Risk})
	}
	return lines
}
