package admin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

// ask sends a request, with a timeout that fits the deadline of ctx.
func ask[Response kmsg.Response](ctx context.Context, to kmsg.Requestor, request kmsg.Request) (response Response, err error) {
	if timed, ok := request.(kmsg.SetTimeoutRequest); ok {
		if deadline, ok := ctx.Deadline(); ok {
			// The server gives up a little sooner, so that its reason still arrives.
			timed.SetTimeout(int32(min(max(time.Until(deadline).Milliseconds()*9/10, 1), math.MaxInt32)))
		}
	}
	answer, err := to.Request(ctx, request)
	if err == nil {
		return answer.(Response), nil
	}
	if _, isBroker := to.(*kgo.Broker); isBroker {
		err = fmt.Errorf("the broker did not answer %s: %w", kmsg.NameForKey(request.Key()), causeOf(ctx, err))
	}
	return response, err
}

// askAboutClients is for quotas and SCRAM users. Kafka's own controllers describe neither, so a broker is asked in
// their place. They do list the request for users, so they are known by their lack of the one for quotas.
func askAboutClients[Response kmsg.Response](ctx context.Context, c *Cluster, request kmsg.Request) (response Response, _ error) {
	describes, err := c.answers(ctx, kmsg.DescribeClientQuotas)
	if err != nil {
		return response, err
	}
	if !describes && c.controllers != nil {
		if c, err = c.toBrokers(ctx); err != nil {
			return response, fmt.Errorf("with Kafka's own controllers, only a broker tells this: %w", err)
		}
		defer c.Close()
	}
	return ask[Response](ctx, c.to, request)
}

// causeOf prefers the reason why ctx ended, which kgo does not pass on.
func causeOf(ctx context.Context, err error) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done() // a socket with the same deadline can time out first
	}
	return cmp.Or(context.Cause(ctx), err)
}

// relay carries the requests of the library's typed client to a controller or to one broker.
type relay struct {
	cluster *Cluster
	to      kmsg.Requestor
}

func (c *Cluster) clientOf(to kmsg.Requestor) *controller.Client {
	return controller.Through(relay{c, to})
}

// changes is where to send a request that changes something.
func (c *Cluster) changes() kmsg.Requestor { return relay{c, c.to} }

func (r relay) Image(ctx context.Context) (*metadata.Image, error) {
	return r.cluster.Image(ctx, Scope{Moves: true})
}

// Request says so if a change may have taken effect though the broker did not answer. A controller's client does that itself.
func (r relay) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	response, err := ask[kmsg.Response](ctx, r.to, request)
	if _, isBroker := r.to.(*kgo.Broker); err == nil || !isBroker {
		return response, err
	}
	switch request.(type) {
	case *kmsg.DescribeConfigsRequest, *kmsg.DescribeClusterRequest:
		return nil, err
	case *kmsg.DescribeQuorumRequest:
		return nil, fmt.Errorf("%w; it needs an active controller for that", err)
	}
	return nil, fmt.Errorf("%w: %w; check whether it took effect before trying again", controller.ErrOutcomeUnknown, err)
}

// refusal is one of Kafka's error codes, with the server's own words.
type refusal struct {
	code    *kerr.Error
	message string
}

func (r refusal) Error() string { return r.code.Message + ": " + r.message }

func (r refusal) Unwrap() error { return r.code }

// errorOf returns nil for code 0.
func errorOf(code int16, message *string) error {
	if code == 0 || message == nil || *message == "" {
		return kerr.ErrorForCode(code)
	}
	return refusal{kerr.TypedErrorForCode(code), *message}
}

func (c *Cluster) versions(ctx context.Context) (*kmsg.ApiVersionsResponse, error) {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName = clientName
	req.ClientSoftwareVersion = "unknown"
	resp, err := ask[*kmsg.ApiVersionsResponse](ctx, c.to, req)
	if err != nil {
		return nil, err
	}
	return resp, errorOf(resp.ErrorCode, nil)
}

// answers reports whether the server knows a request.
func (c *Cluster) answers(ctx context.Context, key kmsg.Key) (bool, error) {
	resp, err := c.versions(ctx)
	if err != nil {
		return false, err
	}
	return slices.ContainsFunc(resp.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == key.Int16() }), nil
}
