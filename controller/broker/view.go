package broker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gokraft/gokraft/metadata"
)

// The causes with which a role's context ends, other than the agent's own.
var (
	errLeaseLapsed = errors.New("the broker has been out of touch with the quorum for too long to go on leading")
	errDraining    = errors.New("the broker is shutting down")
	errSuperseded  = errors.New("the partition has a new leader epoch, or has left this broker")
)

// sight is what the broker knows at one moment.
type sight struct {
	image *metadata.Image
	// mayLead is the parent of every Lead role's context. With Exclusive it lasts only as long as the lease.
	mayLead  context.Context
	replaced chan struct{}
}

// view holds the newest sight, and the lease.
type view struct {
	running   context.Context
	exclusive bool
	current   atomic.Pointer[sight]

	mu       sync.Mutex
	endLease context.CancelCauseFunc
	expiry   *time.Timer
	until    time.Time
	// promised replaces until once the image has reached promisedSince.
	promised      time.Time
	promisedSince metadata.Offset
	stopped       bool
}

func newView(running context.Context, exclusive bool) *view {
	v := &view{running: running, exclusive: exclusive}
	var mayLead context.Context
	if mayLead, v.endLease = context.WithCancelCause(running); exclusive {
		v.endLease(errLeaseLapsed)
	}
	v.current.Store(&sight{new(metadata.Image), mayLead, make(chan struct{})})
	return v
}

func (v *view) publish(mayLead context.Context, image *metadata.Image) {
	close(v.current.Swap(&sight{image, mayLead, make(chan struct{})}).replaced)
}

func (v *view) show(image *metadata.Image) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.publish(v.current.Load().mayLead, image)
	v.renew()
}

// extendLease counts only once the image has reached since. A broker that was fenced and is
// unfenced again could otherwise resume, from an old image, what others have taken over.
func (v *view) extendLease(until time.Time, since metadata.Offset) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.promised, v.promisedSince = until, since
	v.renew()
}

func (v *view) renew() {
	now := v.current.Load()
	if !v.exclusive || v.stopped || now.image.NextOffset() < v.promisedSince || !v.promised.After(v.until) || time.Until(v.promised) <= 0 {
		return
	}
	if time.Until(v.until) <= 0 { // even if the timer has yet to say so
		v.endLease(errLeaseLapsed)
		var mayLead context.Context
		mayLead, v.endLease = context.WithCancelCause(v.running)
		v.publish(mayLead, now.image)
	}
	if v.until = v.promised; v.expiry != nil {
		v.expiry.Stop()
	}
	v.expiry = time.AfterFunc(time.Until(v.until), func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		if time.Until(v.until) <= 0 {
			v.endLease(errLeaseLapsed)
		}
	})
}

// stopLeading ends every Lead role for good.
func (v *view) stopLeading() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.stopped = true
	v.endLease(errDraining)
	if v.expiry != nil {
		v.expiry.Stop()
	}
}

func (v *view) await(ctx context.Context, until func(*sight) bool) (*sight, error) {
	for {
		s := v.current.Load()
		if v.running.Err() != nil {
			return nil, context.Cause(v.running)
		}
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		if until(s) {
			return s, nil
		}
		select {
		case <-s.replaced:
		case <-v.running.Done():
		case <-ctx.Done():
		}
	}
}
