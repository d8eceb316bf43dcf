package authz

import (
	"reflect"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// rule is the verdict on one request.
type rule struct {
	// refusal is for the request as a whole.
	refusal error
	// items, if set, judges each topic, group or resource that the request names.
	items judge
	// amend, if set, edits the handler's response.
	amend func(kmsg.Response)
}

// amending skips a response of the wrong type, which is the handler's bug and holds nothing to hide.
func amending[Response kmsg.Response](amend func(Response)) func(kmsg.Response) {
	return func(response kmsg.Response) {
		if typed, ok := response.(Response); ok && !reflect.ValueOf(typed).IsNil() {
			amend(typed)
		}
	}
}

// Answer is a handler. It finds the request without the items that were refused.
type Answer func() (kmsg.Response, error)

// AtController answers a request to a controller. An error refuses it as a whole, and may come without a response.
func (r Rights) AtController(request kmsg.Request, answer Answer) (kmsg.Response, error) {
	if r.guard == nil {
		return r.unguarded(request, answer)
	}
	verdict := r.tableRule(request)
	if verdict.refusal != nil {
		return nil, verdict.refusal
	}
	var refusal error
	response, _ := verdict.apply(request, func() (response kmsg.Response, _ error) {
		response, refusal = answer()
		if response == nil { // the items that the ACLs refused need a response to be listed in
			response = protocol.Refuse(request, refusal)
		}
		return response, nil
	})
	return response, refusal
}

// AtBroker answers a request to a broker. An error means that the connection must close.
func (r Rights) AtBroker(request kmsg.Request, answer Answer) (kmsg.Response, error) {
	if r.guard == nil {
		return r.unguarded(request, answer)
	}
	verdict := r.brokerRule(request)
	if verdict.refusal == nil {
		return verdict.apply(request, answer)
	}
	if produce, ok := request.(*kmsg.ProduceRequest); ok && produce.Acks == 0 { // it expects no response
		return nil, verdict.refusal
	}
	return protocol.Refuse(request, verdict.refusal), nil
}

// unguarded refuses nothing. A response that says what the caller may do says that it may do everything.
func (r Rights) unguarded(request kmsg.Request, answer Answer) (kmsg.Response, error) {
	switch request.(type) {
	case *kmsg.MetadataRequest, *kmsg.DescribeTopicPartitionsRequest, *kmsg.DescribeClusterRequest,
		*kmsg.DescribeGroupsRequest, *kmsg.ConsumerGroupDescribeRequest:
		return rule{amend: r.brokerRule(request).amend}.apply(request, answer)
	}
	return answer()
}

func (v rule) apply(request kmsg.Request, answer Answer) (kmsg.Response, error) {
	amended := func() (kmsg.Response, error) {
		response, err := answer()
		if v.amend != nil {
			v.amend(response)
		}
		return response, err
	}
	if v.items == nil {
		return amended()
	}
	return protocol.Screen(request, v.items, amended)
}
