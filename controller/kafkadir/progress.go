package kafkadir

import (
	"context"
	"io"
	"os"
)

// Progress says how far a move has got with one of its tasks.
type Progress struct {
	// Task is text for people, such as "Reading /var/lib/kafka".
	Task string
	// Done and Total count bytes. Total is 0 if it is not known.
	Done, Total int64
}

// meter follows one task. A nil meter does nothing.
type meter struct {
	Progress
	ctx    context.Context
	report func(Progress)
}

// begin announces a task. The end of ctx interrupts it.
func (p *plan) begin(ctx context.Context, task string, total int64) *meter {
	m := &meter{Progress{Task: task, Total: total}, ctx, p.options.Progress}
	_ = m.add(0) // The task's first bytes will find that ctx has ended.
	return m
}

func (m *meter) add(bytes int) error {
	if m == nil {
		return nil
	}
	m.Done += int64(bytes)
	if m.Total > 0 {
		m.Total = max(m.Total, m.Done) // A running node's log grows.
	}
	if m.report != nil {
		m.report(m.Progress)
	}
	return context.Cause(m.ctx)
}

// Write counts the bytes, and drops them.
func (m *meter) Write(data []byte) (int, error) { return len(data), m.add(len(data)) }

// metered makes a task of writing a file. It is not interrupted, since that would leave half a directory.
func (p *plan) metered(task string, write func(io.Writer) error) func(io.Writer) error {
	return func(w io.Writer) error { return write(io.MultiWriter(w, p.begin(context.Background(), task, 0))) }
}

// bytesFrom returns how much a replay from a checkpoint reads.
func (d *directory) bytesFrom(start position) (total int64) {
	paths := []string{d.checkpoint(start)}
	for _, base := range d.segmentsFrom(start) {
		paths = append(paths, d.file(base, segmentSuffix))
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil { // There may be no checkpoint.
			total += info.Size()
		}
	}
	return total
}
