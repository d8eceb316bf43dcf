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
