package controllertest

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// Match narrows down the requests of one kind. The zero value takes all.
type Match struct {
	// Topic takes only requests that name it.
	Topic string
	// Broker takes only requests to it.
	Broker metadata.NodeID
	// Skip lets so many pass first, and Count ends the fault after so many.
	Skip, Count int
}

// Requests is some of the requests that clients will send. Replication is never among them.
// The WriteTxnMarkers requests of transaction coordinators are.
type Requests struct {
	c     *Cluster
	key   kmsg.Key
	match Match
}

// Requests chooses requests for a fault. Where several faults match one, the oldest applies.
func (c *Cluster) Requests(key kmsg.Key, match Match) Requests { return Requests{c, key, match} }

type interceptor func(context.Context, *Broker, broker.Request, broker.Handler) (kmsg.Response, error)

type requestFault struct {
	Requests
	act     interceptor
	matched int // guarded by the cluster's lock
}

func (r *requestFault) spent() bool {
	return r.match.Count > 0 && r.matched >= r.match.Skip+r.match.Count
}

// Hits returns how many requests the fault has been applied to.
func (f *Fault) Hits() int {
	if f.requests == nil {
		return 0
	}
	f.c.mu.Lock()
	defer f.c.mu.Unlock()
	return max(f.requests.matched-f.requests.match.Skip, 0)
}

// Fail answers with an error, and applies nothing. With a Topic, the request's other topics go through.
func (r Requests) Fail(err *kerr.Error) *Fault {
	r.c.helper()()
	if err == nil {
		r.c.must(errors.New("the error to fail with is nil: give one of kerr's"))
		return &Fault{c: r.c}
	}
	return r.inject("fail with "+err.Message, func(ctx context.Context, b *Broker, request broker.Request, next broker.Handler) (kmsg.Response, error) {
		if r.match.Topic == "" && request.Body.Key() != kmsg.Produce.Int16() {
			return protocol.Refuse(request.Body, err), nil
		}
		image := b.image()
		return protocol.Screen(request.Body, func(item protocol.Item) error {
			if r.match.Topic == "" || item.NameIn(image) == r.match.Topic {
				return err
			}
			return nil
		}, func() (kmsg.Response, error) { return next(ctx, request) })
	})
}

// Delay holds a request, and those behind it on its connection, and then applies it.
func (r Requests) Delay(delay time.Duration) *Fault {
	r.c.helper()()
	return r.inject(fmt.Sprint("are delayed by ", delay), func(ctx context.Context, _ *Broker, request broker.Request, next broker.Handler) (kmsg.Response, error) {
		select {
		case <-time.After(delay):
			return next(ctx, request)
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	})
}

// DropReply applies a request, and closes the connection instead of answering.
// The client cannot tell whether it took effect.
func (r Requests) DropReply() *Fault {
	r.c.helper()()
	return r.inject("lose their replies", func(ctx context.Context, _ *Broker, request broker.Request, next broker.Handler) (kmsg.Response, error) {
		_, err := next(ctx, request)
		return nil, errors.Join(errors.New("the test drops the reply"), err)
	})
}

// KillAfterAppend kills the broker when it has appended a Produce request's records, before any follower has them.
func (r Requests) KillAfterAppend() *Fault {
	r.c.helper()()
	if r.key != kmsg.Produce {
		r.c.must(fmt.Errorf("%s appends nothing: use KillAfterAppend with kmsg.Produce", r.key.Name()))
		return &Fault{c: r.c}
	}
	return r.inject("kill their broker after the append", func(ctx context.Context, _ *Broker, request broker.Request, next broker.Handler) (kmsg.Response, error) {
		return next(simbroker.DieAfterAppend(ctx), request)
	})
}

func (r Requests) inject(effect string, act interceptor) *Fault {
	c := r.c
	m := r.match
	c.helper()()
	name := r.key.Name() + " requests"
	if m.Topic != "" {
		name += fmt.Sprintf(" for %q", m.Topic)
	}
	if m.Broker != 0 {
		name += fmt.Sprint(" to broker ", m.Broker)
	}
	if m.Count > 0 {
		effect += fmt.Sprintf(" (%d in all)", m.Count)
	}
	switch request := r.key.Request(); {
	case c.options.Service != nil:
		c.must(errors.New("faults on requests are only for simulated brokers: in a Service, use broker.ServerConfig.Intercept"))
	case request == nil || m.Skip < 0 || m.Count < 0:
		c.must(fmt.Errorf("key %d with %+v can match no request: use one of kmsg's keys, and no negative number", r.key, m))
	case m.Topic != "" && !protocol.NamesTopics(request):
		c.must(fmt.Errorf("%s requests name no topic: leave Match.Topic empty", r.key.Name()))
	case m.Broker == 0 || c.Broker(m.Broker) != nil:
		return c.inject(&Fault{name: name + " " + effect, requests: &requestFault{Requests: r, act: act}})
	}
	return &Fault{c: c}
}

func namesTopic(request kmsg.Request, topic string, image *metadata.Image) bool {
	return slices.ContainsFunc(protocol.Items(request), func(item protocol.Item) bool { return item.NameIn(image) == topic })
}

// faultFor counts a request against the faults that it matches, and returns the one to apply, or nil.
func (b *Broker) faultFor(request kmsg.Request) *Fault {
	image := b.image()
	b.c.mu.Lock()
	defer b.c.mu.Unlock()
	for _, f := range b.c.faults {
		switch r := f.requests; {
		case r == nil || r.key.Int16() != request.Key() || (r.match.Broker != 0 && r.match.Broker != b.id):
		case r.spent():
		case r.match.Topic != "" && !namesTopic(request, r.match.Topic, image):
		default:
			r.matched++
			if r.matched > r.match.Skip {
				return f
			}
		}
	}
	return nil
}

func (b *Broker) intercept(ctx context.Context, request broker.Request, next broker.Handler) (response kmsg.Response, err error) {
	// A panic must fail the test. The listener would only close the connection.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("broker %d has met a bug: %v\n%s", b.id, cause, debug.Stack())
			b.c.report(fmt.Errorf("%w: %w", ErrBroken, err))
		}
	}()
	if simbroker.IsReplication(request.Body) || simbroker.IsEnrolment(request.Body) {
		return next(ctx, request)
	}
	b.c.clients.heardFrom(request)
	if f := b.faultFor(request.Body); f == nil {
		response, err = next(ctx, request)
	} else {
		b.c.history.note(FaultEvent, fmt.Sprintf("broker %d gets a request, and %s", b.id, f.name))
		response, err = f.requests.act(ctx, b, request, next)
	}
	// Errors to a coordinator that sends markers are not errors to a client.
	if response != nil && err == nil && response.Key() != kmsg.WriteTxnMarkers.Int16() {
		if b.c.clients.sent(b.id, response, b.image()) && b.c.virtual {
			b.c.clients.brake(ctx)
		}
	}
	return response, err
}
