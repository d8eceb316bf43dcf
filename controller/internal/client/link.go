// Package client is the start of the way of a write, beneath the typed methods of controller.Client.
//
// A [Link] sends a request to whichever controller is active (link.go), over a pooled connection or
// within the process (conn.go). After a failover it finds the new one (search.go, successor.go).
// [Follow] uses a
// link to fetch the log, as Kafka's brokers do, and so keeps an image up to date (follow.go).
package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// ErrNoQuorum is wrapped when a call's context ends before an active controller has taken the request.
var ErrNoQuorum = errors.New("no active controller could be reached")

const (
	// retryBackoff is Kafka's controller.quorum.retry.backoff.ms.
	retryBackoff = 20 * time.Millisecond
	maxIdleConns = 64
)

// Handler answers a request's frame without a socket.
type Handler func(ctx context.Context, frame []byte) ([]byte, error)

// Config says where to begin looking.
type Config struct {
	Addrs []string
	// ClusterID is the only cluster to talk to. If empty, it is that of the first active controller found.
	ClusterID string
	Dial      raftlog.DialFunc
	// Local, if set, is the controller in this process, which others know as LocalAddr.
	Local     Handler
	LocalAddr string
	// ProbeTimeout is how long a controller may stay silent when there is nothing to commit.
	ProbeTimeout time.Duration
	// RequestTimeout is how long it may stay silent over a write.
	RequestTimeout time.Duration
}

// Link is safe for concurrent use.
type Link struct {
	config Config
	open   context.Context
	close  context.CancelCauseFunc
	// searching is held by the one call that is looking for the active controller.
	searching chan struct{}

	mu        sync.Mutex
	clusterID string
	active    string   // empty if unknown
	idle      []*conn  // all to active
	voters    []string // as the active controller last listed them
	problems  map[string]error
}

// New returns a link, and connects to nothing yet.
func New(config Config) *Link {
	l := &Link{config: config, clusterID: config.ClusterID, searching: make(chan struct{}, 1), problems: map[string]error{}}
	l.open, l.close = context.WithCancelCause(context.Background())
	return l
}

// RequestTimeout returns how long a write may take.
func (l *Link) RequestTimeout() time.Duration { return l.config.RequestTimeout }

// Close ends all calls, now and later, with cause.
func (l *Link) Close(cause error) {
	l.close(cause)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.retarget("")
}

// Do sends a request to the active controller, and returns the response with the offset that covers its effect.
//
// It tries again only where that cannot apply a change twice. A write that was sent and not
// answered ends in [raftlog.ErrOutcomeUnknown].
func (l *Link) Do(ctx context.Context, request kmsg.Request) (kmsg.Response, metadata.Offset, error) {
	ctx, release := l.bind(ctx)
	defer release()
	api := protocol.APIOf(request)
	unanswered := false
	for {
		c, err := l.acquire(ctx, !repeatable(api))
		if err != nil {
			if unanswered && api.Is(protocol.Repeatable) {
				err = fmt.Errorf("%w: %w", raftlog.ErrOutcomeUnknown, err)
			}
			return nil, 0, err
		}
		if err := c.negotiate(request); err != nil {
			l.release(c)
			return nil, 0, err
		}
		response, outcome, err := l.send(ctx, c, request)
		_, unsent := errors.AsType[errTooLarge](err)
		switch {
		case unsent:
			l.release(c)
			return nil, 0, err
		case err == nil && errors.Is(outcome.Err, kerr.NotController):
			l.discard(c, outcome.Err)
		case err == nil && !errors.Is(outcome.Err, kerr.RequestTimedOut):
			l.release(c)
			return response, outcome.Committed, outcome.Err
		default:
			err = errors.Join(err, outcome.Err)
			unanswered = true
			if errors.Is(context.Cause(ctx), context.Canceled) {
				c.close() // the caller has lost interest, which says nothing about the controller
			} else {
				l.discard(c, err)
			}
			if !repeatable(api) {
				return nil, 0, unknownOutcome(ctx, c.addr, err)
			}
		}
		pause(ctx, retryBackoff)
	}
}

func (l *Link) send(ctx context.Context, c *conn, request kmsg.Request) (kmsg.Response, protocol.Outcome, error) {
	if c.socket != nil && !repeatable(protocol.APIOf(request)) {
		watched, stop := l.watchForSuccessor(ctx, c.addr)
		defer stop()
		ctx = watched
	}
	return c.exchange(ctx, request, l.silenceLimit(request))
}

func unknownOutcome(ctx context.Context, addr string, cause error) error {
	if ctx.Err() != nil {
		cause = context.Cause(ctx)
	}
	return fmt.Errorf("%w: the request was sent to %s, but no quorum confirmed it: %w; check whether it took effect before sending it again",
		raftlog.ErrOutcomeUnknown, addr, cause)
}

// bind returns a context that also ends when the link is closed.
func (l *Link) bind(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.open, func() { cancel(context.Cause(l.open)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// repeatable reports whether sending a request twice does no harm.
func repeatable(api protocol.API) bool {
	return api.Kind == protocol.Read || api.Is(protocol.Repeatable)
}

// silenceLimit returns how long the controller may take to begin its answer.
func (l *Link) silenceLimit(request kmsg.Request) time.Duration {
	if fetch, ok := request.(*kmsg.FetchRequest); ok {
		return l.config.ProbeTimeout + time.Duration(fetch.MaxWaitMillis)*time.Millisecond
	}
	if report, ok := request.(*protocol.HandoffRequest); ok && report.Await {
		return l.config.ProbeTimeout + protocol.HandoffWait
	}
	if repeatable(protocol.APIOf(request)) {
		return l.config.ProbeTimeout
	}
	return l.config.RequestTimeout
}

// acquire returns a connection to the controller that was last found active. With verify it
// first makes sure that the controller is still there: a write into a connection that died long ago would have an unknown outcome.
func (l *Link) acquire(ctx context.Context, verify bool) (*conn, error) {
	for {
		if err := context.Cause(l.open); err != nil {
			return nil, err
		}
		if ctx.Err() != nil {
			return nil, l.noQuorum(ctx)
		}
		addr, c := l.takeIdle()
		if addr == "" {
			if err := l.search(ctx); err != nil {
				return nil, err
			}
			continue
		}
		var err error
		if c == nil {
			c, err = l.connect(ctx, addr)
			verify = true // the address may by now be another cluster's
		}
		if err == nil && verify && !c.isKnownAlive() {
			_, err = l.probe(ctx, c)
		}
		if err == nil {
			return c, nil
		}
		if c == nil {
			c = &conn{addr: addr}
		}
		l.discard(c, err)
	}
}

func (l *Link) takeIdle() (addr string, c *conn) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if last := len(l.idle) - 1; last >= 0 {
		c, l.idle = l.idle[last], l.idle[:last]
	}
	return l.active, c
}

func (l *Link) release(c *conn) {
	c.released = time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	if c.addr == l.active && len(l.idle) < maxIdleConns {
		l.idle = append(l.idle, c)
	} else {
		c.close()
	}
}

// discard closes a connection that has failed, and makes the next call search for the active controller again.
func (l *Link) discard(c *conn, problem error) {
	c.close()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.problems[c.addr] = problem
	if c.addr == l.active {
		l.retarget("")
	}
}

// retarget notes a new active controller, or none, and closes the connections to the last. The caller holds the lock.
func (l *Link) retarget(active string) {
	for _, c := range l.idle {
		c.close()
	}
	l.active, l.idle = active, nil
}

// pause sleeps, and reports whether ctx outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
