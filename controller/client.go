package controller

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"math"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/client"
	"github.com/gokraft/gokraft/controller/internal/harness"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/statemachine"
	"github.com/gokraft/gokraft/metadata"
)

// Client talks to whichever controller is active. A call waits through a failover or a missing
// quorum for as long as its context allows. Its methods are safe for concurrent use.
type Client struct {
	link        *client.Link
	feed        *statemachine.Feed
	remote      *remoteLog // It is set only by Dial. A node publishes to the feed of its own client.
	relay       Relay      // It is set only by Through.
	harnessSlot            //nolint:unused // package harness uses it, through an interface
}

// harnessSlot lets controllertest reach the agents that use a client.
type harnessSlot = harness.Slot //nolint:unused // the same

// remoteLog fetches the log, from the first time that an image is needed.
type remoteLog struct {
	follow  func()
	started sync.Once
	running sync.WaitGroup
}

func (c *Client) images() *statemachine.Feed {
	if r := c.remote; r != nil {
		r.started.Do(func() { r.running.Go(r.follow) })
	}
	return c.feed
}

// Close ends all calls and closes the connections. On a node's own client it does nothing: that one ends with its node.
func (c *Client) Close() error {
	if r := c.remote; r != nil {
		c.feed.End(ErrClosed)
		c.link.Close(ErrClosed)
		r.started.Do(func() {}) // This keeps a later call from starting to fetch.
		r.running.Wait()
	}
	return nil
}

// Request sends any request that a controller answers, and sets its version. It is for what has no method of its own.
//
// The error is for the request as a whole. Errors for single topics or partitions are in the response.
func (c *Client) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	if c.relay != nil {
		return c.relay.Request(ctx, request)
	}
	response, committed, err := c.link.Do(ctx, request)
	if err != nil {
		return nil, err
	}
	// A heartbeat must not wait for this node to apply other people's writes.
	if _, isHeartbeat := request.(*kmsg.BrokerHeartbeatRequest); c.remote == nil && !isHeartbeat && protocol.APIOf(request).Kind != protocol.Read {
		if _, err := c.feed.Await(ctx, committed); err != nil {
			return nil, fmt.Errorf("%w: the active controller has answered, but this node has not caught up with it: %w", ErrOutcomeUnknown, err)
		}
	}
	return response, nil
}

// send is Request with the response's type, and with the client's timeout in place of kmsg's default.
func send[Response kmsg.Response](ctx context.Context, c *Client, request kmsg.Request) (response Response, err error) {
	if timed, ok := request.(kmsg.SetTimeoutRequest); ok {
		timed.SetTimeout(int32(min(c.link.RequestTimeout().Milliseconds(), math.MaxInt32)))
	}
	answer, err := c.Request(ctx, request)
	if err != nil {
		return response, err
	}
	return answer.(Response), nil
}

// UnregisterBroker removes a broker that is gone for good. It stays in the replica lists that name it until they are reassigned.
func (c *Client) UnregisterBroker(ctx context.Context, id metadata.NodeID) error {
	resp, err := send[*kmsg.UnregisterBrokerResponse](ctx, c, &kmsg.UnregisterBrokerRequest{BrokerID: id})
	if err != nil {
		return err
	}
	return changeError(resp.ErrorCode, resp.ErrorMessage)
}

// Latest returns an image that includes every change acknowledged, to anyone, before the call. From Kafka's own
// controllers it has what their leader has committed, which may be less in the moments after a failover.
func (c *Client) Latest(ctx context.Context) (*metadata.Image, error) {
	images := c.images()
	committed, err := c.link.Committed(ctx)
	if err != nil {
		return nil, err
	}
	image, err := images.Await(ctx, committed)
	if err := cmp.Or(err, images.Err()); err != nil {
		return nil, fmt.Errorf("catching up with the active controller: %w", err)
	}
	return image, nil
}

// Watch yields the whole state, as a Delta from the empty image, and then every change. It goes
// on through failovers and outages. A reader that falls behind delays nobody, and gets one Delta for all that it missed.
//
// It ends by yielding an error: that of the context, [ErrClosed], or the failure that stopped the node.
func (c *Client) Watch(ctx context.Context) iter.Seq2[metadata.Delta, error] {
	return func(yield func(metadata.Delta, error) bool) {
		for seen := new(metadata.Image); ; {
			image, err := c.images().Await(ctx, seen.NextOffset()+1)
			if err == nil {
				err = context.Cause(ctx) // on a busy log there is always another image
			}
			if err != nil {
				yield(metadata.Delta{Before: seen, After: seen}, err)
				return
			}
			if !yield(metadata.Delta{Before: seen, After: image}, nil) {
				return
			}
			seen = image
		}
	}
}
