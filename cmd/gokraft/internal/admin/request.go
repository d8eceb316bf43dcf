package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
)

// ask sends a request that changes nothing.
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

// causeOf prefers the reason why ctx ended, which kgo does not pass on.
func causeOf(ctx context.Context, err error) error {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done() // a socket with the same deadline can time out first
	}
	return cmp.Or(context.Cause(ctx), err)
}

// change is ask for a request that may have taken effect though no answer came. A controller's client says so itself.
func change[Response kmsg.Response](ctx context.Context, to kmsg.Requestor, request kmsg.Request) (Response, error) {
	response, err := ask[Response](ctx, to, request)
	if _, isBroker := to.(*kgo.Broker); isBroker && err != nil {
		err = unconfirmed(err)
	}
	return response, err
}

func unconfirmed(cause error) error {
	return fmt.Errorf("%w: %w; check whether it took effect before trying again", controller.ErrOutcomeUnknown, cause)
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

// outcomeOf is errorOf for a change, which a timeout does not undo.
func outcomeOf(code int16, message *string) error {
	if code == kerr.RequestTimedOut.Code {
		return unconfirmed(errorOf(code, message))
	}
	return errorOf(code, message)
}

var errMismatch = errors.New("the server's response does not match the request")

// answers reports whether the server knows a request.
func (c *Cluster) answers(ctx context.Context, key kmsg.Key) (bool, error) {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = clientName, "unknown"
	resp, err := ask[*kmsg.ApiVersionsResponse](ctx, c.to, req)
	if err != nil {
		return false, err
	}
	listed := slices.ContainsFunc(resp.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool { return api.ApiKey == key.Int16() })
	return listed, errorOf(resp.ErrorCode, nil)
}
