package broker

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// Leader keeps the ISR and the high watermark of a partition that this broker leads. It is an
// [isr.Tracker] that is safe for concurrent use, with the agent supplying the time and the
// images and sending its proposals. The service tells it of appends and fetches.
//
// It lasts as long as its role. From then on it answers kerr.NotLeaderForPartition.
type Leader struct {
	*tracked
	role context.Context
}

// Track begins to keep the ISR for a Lead role. It takes the end of the broker's own log, and the
// last high watermark that it knew as a follower, or 0.
func (a *Agent) Track(role Role, logEnd, highWatermark isr.LogOffset) (*Leader, error) {
	if role.Duty != Lead || role.Context == nil {
		return nil, fmt.Errorf("only a Lead role from Roles can be tracked, and that for %s is %q",
			role.Partition.Name(), role.Duty)
	}
	t, err := a.leaders.claim(role, func() *isr.Tracker {
		return isr.NewTracker(isr.TrackerConfig{
			Partition: role.Partition, MinISR: a.minISR(a.Image(), role.Partition.Topic),
			LogEnd: logEnd, HighWatermark: highWatermark, MaxReplicaLag: a.config.MaxReplicaLag,
			Broker: func(id metadata.NodeID) (metadata.Broker, bool) { return a.Image().Broker(id) },
		}, time.Now())
	})
	if err != nil {
		return nil, err
	}
	// The image may have changed since the role was given.
	a.leaders.refresh(t)
	l := &Leader{t, role.Context}
	l.Appended(logEnd)
	return l, nil
}

// ask calls the tracker under its lock, unless the role has ended.
func (l *Leader) ask(question func(*isr.Tracker) error) error {
	if l.role.Err() != nil {
		return kerr.NotLeaderForPartition
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return question(l.tracker)
}

// Admit reports why a write with acks=all must not be appended: kerr.NotEnoughReplicas while the ISR is under its minimum.
func (l *Leader) Admit() error { return l.ask((*isr.Tracker).Admit) }

// Appended notes that the broker's own log now ends at logEnd.
func (l *Leader) Appended(logEnd isr.LogOffset) {
	l.drive(func(t *isr.Tracker, now time.Time) { t.Appended(logEnd, now) })
}

// Await returns nil once every in-sync replica has the records before end, so that a write with
// acks=all can be acknowledged. After an error the records stay in the log, and may or may not survive.
func (l *Leader) Await(ctx context.Context, end isr.LogOffset) error {
	return l.await(ctx, func(t *isr.Tracker) (bool, error) { return t.Verdict(end) })
}

// AwaitHighWatermark returns the high watermark as soon as it is above seen, whether a follower's progress or a
// smaller ISR has moved it. A consumer's fetch that has found no records waits for this.
func (l *Leader) AwaitHighWatermark(ctx context.Context, seen isr.LogOffset) (isr.LogOffset, error) {
	err := l.await(ctx, func(t *isr.Tracker) (bool, error) { return t.HighWatermark() > seen, nil })
	return l.HighWatermark(), err
}

// await asks again after each change of the tracker, until the question is decided or the role ends.
func (l *Leader) await(ctx context.Context, question func(*isr.Tracker) (decided bool, err error)) error {
	for {
		var changed chan struct{}
		err := l.ask(func(t *isr.Tracker) error {
			decided, err := question(t)
			if !decided {
				if l.changed == nil {
					l.changed = make(chan struct{})
				}
				changed = l.changed
			}
			return err
		})
		if changed == nil {
			return err
		}
		select {
		case <-changed:
		case <-l.role.Done():
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", kerr.RequestTimedOut, context.Cause(ctx))
		}
	}
}

// CheckFetch reports why a follower's fetch must be refused. Call it before comparing the logs with [isr.Epochs.Check].
func (l *Leader) CheckFetch(fetch isr.Fetch) error {
	return l.ask(func(t *isr.Tracker) error { return t.CheckFetch(fetch) })
}

// Fetched notes the progress of a follower whose log is a prefix of the leader's.
func (l *Leader) Fetched(fetch isr.Fetch) (err error) {
	if l.role.Err() != nil {
		return kerr.NotLeaderForPartition
	}
	l.drive(func(t *isr.Tracker, now time.Time) { err = t.Fetched(fetch, now) })
	return err
}

// HighWatermark returns the offset below which records are safe, and may be shown to consumers.
func (l *Leader) HighWatermark() isr.LogOffset {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tracker.HighWatermark()
}

// LatestOffset is HighWatermark for a client that asks where the log ends; see [isr.Tracker.LatestOffset].
func (l *Leader) LatestOffset() (offset isr.LogOffset, err error) {
	err = l.ask(func(t *isr.Tracker) error {
		offset, err = t.LatestOffset()
		return err
	})
	return offset, err
}
