package server

import (
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/describe"
	"github.com/gokraft/gokraft/controller/internal/features"
	"github.com/gokraft/gokraft/controller/internal/wire"
	"github.com/gokraft/gokraft/metadata"
)

// serveFunc returns an error to refuse the whole request. Unless it also returns a response, one is made from the error.
type serveFunc func(context.Context, kmsg.Request) (kmsg.Response, error)

type handler struct {
	oldest, newest int16
	serve          serveFunc
}

// table is every request that a controller answers, with its versions. ApiVersions is made from it.
func (s *Server) table() map[int16]handler {
	decide := s.Controller.Decide
	byKey := map[kmsg.Key]handler{
		kmsg.ApiVersions: {0, 5, func(_ context.Context, req kmsg.Request) (kmsg.Response, error) {
			return s.apiVersions(req.GetVersion()), nil
		}},

		kmsg.DescribeCluster: {0, 2, typed(s.describeCluster)},
		kmsg.DescribeQuorum:  {0, 2, typed(s.describeQuorum)},
		kmsg.Fetch:           {16, 18, typed(s.fetch)},
		kmsg.FetchSnapshot:   {0, 1, typed(s.fetchSnapshot)},
		wire.SyncKey: {0, 0, read(s, func(*metadata.Image, *wire.SyncRequest) (kmsg.Response, error) {
			return new(wire.SyncResponse), nil
		})},

		kmsg.BrokerRegistration:   {0, 4, decide},
		kmsg.BrokerHeartbeat:      {0, 2, typed(s.heartbeat)},
		kmsg.UnregisterBroker:     {0, 0, decide},
		kmsg.AlterPartition:       {2, 3, decide},
		kmsg.AssignReplicasToDirs: {0, 0, decide},
		kmsg.AllocateProducerIDs:  {0, 0, decide},

		kmsg.CreateTopics:              {2, 7, decide},
		kmsg.CreatePartitions:          {0, 3, decide},
		kmsg.DeleteTopics:              {1, 6, decide},
		kmsg.ElectLeaders:              {0, 2, decide},
		kmsg.AlterPartitionAssignments: {0, 1, decide},
		kmsg.IncrementalAlterConfigs:   {0, 1, decide},
		kmsg.AlterConfigs:              {0, 2, decide},
		kmsg.UpdateFeatures:            {0, 2, decide},
		kmsg.CreateACLs:                {1, 3, decide},
		kmsg.DeleteACLs:                {1, 3, decide},
		kmsg.AlterClientQuotas:         {0, 1, decide},
		kmsg.AlterUserSCRAMCredentials: {0, 0, decide},

		kmsg.ListPartitionReassignments: {0, 0, read(s, func(image *metadata.Image, req *kmsg.ListPartitionReassignmentsRequest) (kmsg.Response, error) {
			return describe.Reassignments(image, req), nil
		})},
		kmsg.DescribeConfigs: {1, 4, read(s, func(image *metadata.Image, req *kmsg.DescribeConfigsRequest) (kmsg.Response, error) {
			return describe.Configs(s.Settings.Resolver(image), req), nil
		})},
		kmsg.DescribeACLs:         {1, 3, read(s, describe.ACLs)},
		kmsg.DescribeClientQuotas: {0, 1, read(s, describe.Quotas)},
		kmsg.DescribeUserSCRAMCredentials: {0, 0, read(s, func(image *metadata.Image, req *kmsg.DescribeUserSCRAMCredentialsRequest) (kmsg.Response, error) {
			return describe.Credentials(image, req), nil
		})},
	}
	table := map[int16]handler{}
	for key, h := range byKey {
		table[key.Int16()] = h
	}
	return table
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

func (s *Server) apiVersions(version int16) *kmsg.ApiVersionsResponse {
	resp, image := kmsg.NewPtrApiVersionsResponse(), s.Feed.Image()
	for _, key := range slices.Sorted(maps.Keys(s.handlers)) {
		resp.ApiKeys = append(resp.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: key, MinVersion: s.handlers[key].oldest, MaxVersion: s.handlers[key].newest})
	}
	resp.FinalizedFeaturesEpoch = int64(image.NextOffset() - 1)
	for _, f := range features.Supported() {
		if f.Min > 0 || version >= 4 { // older Java clients fail on a minimum of 0
			resp.SupportedFeatures = append(resp.SupportedFeatures,
				kmsg.ApiVersionsResponseSupportedFeature{Name: f.Name, MinVersion: int16(f.Min), MaxVersion: int16(f.Max)})
		}
		if level := int16(image.Feature(f.Name)); level > 0 {
			resp.FinalizedFeatures = append(resp.FinalizedFeatures,
				kmsg.ApiVersionsResponseFinalizedFeature{Name: f.Name, MinVersionLevel: level, MaxVersionLevel: level})
		}
	}
	return resp
}
