// Package pipeline is a consume-transform-produce loop that handles each record exactly once, and its test shows
// that it does so through a coordinator's death.
//
// The output and the consumer's offsets are written in one transaction. So a record either has its output and counts
// as consumed, or has none and is consumed again.
//
// The test needs franz-go's build tag for virtual time:
//
//	go test -tags synctests ./examples/exactly-once
package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// recordsPerTransaction bounds the work that one abort throws away.
const recordsPerTransaction = 5

// Worker is one member of the consumer group.
type Worker struct {
	// ID is the transactional id. It must stay the same across restarts, so that a new run fences the last.
	ID           string
	Group, Input string
	Transform    func(*kgo.Record) []*kgo.Record
}

// Run works until ctx ends or an error leaves the outcome of a transaction unknown. It is always safe to run again.
func (w Worker) Run(ctx context.Context, options ...kgo.Opt) error {
	session, err := kgo.NewGroupTransactSession(append([]kgo.Opt{
		kgo.TransactionalID(w.ID),
		kgo.ConsumerGroup(w.Group),
		kgo.ConsumeTopics(w.Input),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
	}, options...)...)
	if err != nil {
		return err
	}
	// A write that may have reached a broker outlasts its context. Only closing the client ends it.
	closeSession := sync.OnceFunc(session.Close)
	defer closeSession()
	defer context.AfterFunc(ctx, closeSession)()
	// Asking for the producer id aborts what the last run left open. Until then its offsets hold up the group.
	_, _, err = session.Client().ProducerID(ctx)
	for err == nil {
		err = w.step(ctx, session)
	}
	return err
}

func (w Worker) step(ctx context.Context, session *kgo.GroupTransactSession) error {
	input := session.PollRecords(ctx, recordsPerTransaction).Records()
	if len(input) == 0 {
		return ctx.Err()
	}
	if err := session.Begin(); err != nil {
		return fmt.Errorf("beginning a transaction: %w", err)
	}
	var output []*kgo.Record
	for _, record := range input {
		output = append(output, w.Transform(record)...)
	}
	failure := session.ProduceSync(ctx, output...).FirstErr()
	// After an abort, the session goes back to the group's offsets.
	if _, err := session.End(ctx, failure == nil); err != nil {
		return fmt.Errorf("ending a transaction: %w", errors.Join(err, failure))
	}
	return nil
}
