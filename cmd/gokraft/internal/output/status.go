package output

import (
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"
)

const (
	// statusDelay is how long work may take before it gets a status line, and statusInterval how often that is redrawn.
	statusDelay    = 500 * time.Millisecond
	statusInterval = 100 * time.Millisecond
	// statusWidth keeps the line from wrapping, after which it could not be overwritten.
	statusWidth = 79
)

// Status is one line on a terminal that says how long work is going. Files and pipes get nothing. The zero value is ready for use.
type Status struct {
	due time.Time
	// drawnOn is nil while there is no line.
	drawnOn io.Writer
}

// Show may be called very often. It calls text only when the line is due to be drawn.
func (s *Status) Show(w io.Writer, text func() string) {
	now := time.Now()
	if s.due.IsZero() {
		s.due = now.Add(statusDelay)
	}
	if now.Before(s.due) {
		return
	}
	s.due = now.Add(statusInterval)
	if isTerminal(w) {
		s.drawnOn = w
		fmt.Fprintf(w, "\r%-*.*s", statusWidth, statusWidth, Escape(text()))
	}
}

// Clear makes way for other output.
func (s *Status) Clear() {
	if s.drawnOn != nil {
		fmt.Fprintf(s.drawnOn, "\r%s\r", strings.Repeat(" ", statusWidth))
		s.drawnOn = nil
	}
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(interface{ Stat() (fs.FileInfo, error) })
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&fs.ModeCharDevice != 0
}

// Meanwhile keeps a status line up, with the time so far, while work that cannot say how far it is runs.
func Meanwhile(w io.Writer, doing string, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	var status Status
	defer status.Clear()
	for began, tick := time.Now(), time.Tick(statusInterval); ; {
		status.Show(w, func() string { return fmt.Sprintf("%v: %s", time.Since(began).Round(time.Second), doing) })
		select {
		case err := <-done:
			return err
		case <-tick:
		}
	}
}
