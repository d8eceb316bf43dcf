package server

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/describe"
	"github.com/gokraft/gokraft/controller/internal/fault"
	"github.com/gokraft/gokraft/controller/internal/wire"
	"github.com/gokraft/gokraft/metadata"
)

// serveFunc returns an error to refuse the whole request. Unless it also returns a response, one is made from the error.
type serveFunc func(context.Context, kmsg.Request) (kmsg.Response, error)

// table is every request that a controller answers. Their versions are in package wire.
func (s *Server) table() map[kmsg.Key]serveFunc {
	decide := s.Controller.Decide
	return map[kmsg.Key]serveFunc{
		kmsg.ApiVersions: func(_ context.Context, req kmsg.Request) (kmsg.Response, error) {
			return s.versions.Answer(req.GetVersion(), s.Feed.Image()), nil
		},
		kmsg.Envelope: typed(s.openEnvelope),

		kmsg.DescribeCluster: typed(s.describeCluster),
		kmsg.DescribeQuorum:  typed(s.describeQuorum),
		kmsg.Fetch:           typed(s.fetch),
		kmsg.FetchSnapshot:   typed(s.fetchSnapshot),
		wire.SyncKey: read(s, func(*metadata.Image, *wire.SyncRequest) (kmsg.Response, error) {
			return new(wire.SyncResponse), nil
		}),

		kmsg.BrokerRegistration:   decide,
		kmsg.BrokerHeartbeat:      typed(s.heartbeat),
		kmsg.UnregisterBroker:     decide,
		kmsg.AlterPartition:       decide,
		kmsg.AssignReplicasToDirs: decide,
		kmsg.AllocateProducerIDs:  decide,

		kmsg.CreateTopics:              decide,
		kmsg.CreatePartitions:          decide,
		kmsg.DeleteTopics:              decide,
		kmsg.ElectLeaders:              decide,
		kmsg.AlterPartitionAssignments: decide,
		kmsg.IncrementalAlterConfigs:   decide,
		kmsg.AlterConfigs:              decide,
		kmsg.UpdateFeatures:            decide,
		kmsg.CreateACLs:                decide,
		kmsg.DeleteACLs:                decide,
		kmsg.AlterClientQuotas:         decide,
		kmsg.AlterUserSCRAMCredentials: decide,

		kmsg.ListPartitionReassignments: read(s, func(image *metadata.Image, req *kmsg.ListPartitionReassignmentsRequest) (kmsg.Response, error) {
			return describe.Reassignments(image, req), nil
		}),
		kmsg.DescribeConfigs: read(s, func(image *metadata.Image, req *kmsg.DescribeConfigsRequest) (kmsg.Response, error) {
			return describe.Configs(s.Settings.Resolver(image), req), nil
		}),
		kmsg.DescribeACLs:         read(s, describe.ACLs),
		kmsg.DescribeClientQuotas: read(s, describe.Quotas),
		kmsg.DescribeUserSCRAMCredentials: read(s, func(image *metadata.Image, req *kmsg.DescribeUserSCRAMCredentialsRequest) (kmsg.Response, error) {
			return describe.Credentials(image, req), nil
		}),
	}
}

func typed[Req kmsg.Request](serve func(context.Context, Req) (kmsg.Response, error)) serveFunc {
	return func(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
		return serve(ctx, request.(Req))
	}
}

// read answers from the committed image, once a majority has confirmed that it is the newest.
func read[Req kmsg.Request, Resp kmsg.Response](s *Server, answer func(*metadata.Image, Req) (Resp, error)) serveFunc {
	return typed(func(ctx context.Context, request Req) (kmsg.Response, error) {
		if err := s.Controller.Sync(ctx); err != nil {
			return nil, err
		}
		response, err := answer(s.Ledger.View().Image, request)
		if err != nil {
			return nil, err
		}
		return response, nil
	})
}

func (s *Server) heartbeat(ctx context.Context, request *kmsg.BrokerHeartbeatRequest) (kmsg.Response, error) {
	response, promise, err := s.Controller.Heartbeat(ctx, request)
	if err == nil {
		promise.Attach(request, response.(*kmsg.BrokerHeartbeatResponse))
	}
	return response, err
}

// openEnvelope serves a request that a broker has forwarded. "Not the controller" goes on the
// envelope, for the broker to try elsewhere; every other outcome is for its client.
func (s *Server) openEnvelope(ctx context.Context, envelope *kmsg.EnvelopeRequest) (kmsg.Response, error) {
	header, request, err := wire.ParseRequest(envelope.RequestData, s.versions)
	switch {
	case errors.Is(err, wire.ErrUnsupported):
		return nil, fault.New(kerr.UnsupportedVersion, "%v", err)
	case err != nil || !slices.Contains(wire.Forwardable(), kmsg.Key(header.Key)):
		return nil, fault.New(kerr.InvalidRequest, "the envelope holds no request that can be forwarded")
	}
	response, outcome, _ := s.answer(ctx, header, request)
	if errors.Is(outcome.Err, kerr.NotController) {
		return nil, outcome.Err
	}
	response.SetVersion(header.Version)
	return &kmsg.EnvelopeResponse{ResponseData: wire.AppendResponse(nil, header, response, outcome)[4:]}, nil
}
