package simbroker

import (
	"context"
	"regexp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// amended wraps the handlers, to add what a broker of Kafka's does and the agent leaves to its service.
func (b *Broker) amended(next broker.Handler) broker.Handler {
	return func(ctx context.Context, request broker.Request) (kmsg.Response, error) {
		b.noteAbsences(request.Body)
		if err := checkWellFormed(request.Body); err != nil {
			return protocol.Refuse(request.Body, err), nil
		}
		answer := func() (kmsg.Response, error) { return next(ctx, request) }
		switch req := request.Body.(type) {
		case *kmsg.DescribeConfigsRequest:
			return protocol.Screen(req, b.refuseOtherBrokers, answer)
		case *kmsg.AlterConfigsRequest, *kmsg.IncrementalAlterConfigsRequest:
			return protocol.Screen(req, refuseFixedConfigs(req), answer)
		case *kmsg.UpdateFeaturesRequest:
			if err := b.checkFeatures(req); err != nil {
				return protocol.Refuse(req, err), nil
			}
		}
		response, err := answer()
		if versions, ok := response.(*kmsg.ApiVersionsResponse); ok {
			hideAbsentFeatures(versions)
		}
		return response, err
	}
}

var softwareName = regexp.MustCompile(`^[a-zA-Z0-9]([a-zA-Z0-9.-]*[a-zA-Z0-9])?$`)

// checkWellFormed refuses a request whose fields make no sense, whatever the broker's state.
func checkWellFormed(request kmsg.Request) error {
	switch req := request.(type) {
	case *kmsg.ApiVersionsRequest:
		if req.Version >= 3 && (!softwareName.MatchString(req.ClientSoftwareName) || !softwareName.MatchString(req.ClientSoftwareVersion)) {
			return kerr.InvalidRequest
		}
	case *kmsg.InitProducerIDRequest:
		if req.Version >= 3 && (req.ProducerID == -1) != (req.ProducerEpoch == -1) {
			return kerr.InvalidRequest
		}
	case *kmsg.FindCoordinatorRequest:
		if req.CoordinatorType != 0 && req.CoordinatorType != 1 {
			return protocol.Errorf(kerr.InvalidRequest, "there are coordinators of groups and of transactions, and none of type %d", req.CoordinatorType)
		}
	}
	return nil
}
