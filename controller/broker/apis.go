package broker

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/server/describe"
	"github.com/gokraft/gokraft/controller/internal/server/listener"
)

const (
	// forwardTimeout is Kafka's, for a request that states none.
	forwardTimeout = time.Minute
	// creationTimeout is short because the client is waiting for its other topics too.
	creationTimeout = time.Second
)

func (s *server) ownAPIs() []API {
	apis := []API{
		{kmsg.Metadata, 0, 13, s.metadata},
		{kmsg.DescribeTopicPartitions, 0, 0, s.topicPartitions},
		{kmsg.ListConfigResources, 0, 1, local(func(ctx context.Context, req *kmsg.ListConfigResourcesRequest) (kmsg.Response, error) {
			return s.shown().ConfigResources(ctx, req)
		})},
		{kmsg.ApiVersions, 0, 4, local(func(_ context.Context, req *kmsg.ApiVersionsRequest) (kmsg.Response, error) {
			return s.versions.Answer(req.Version, s.Image()), nil
		})},
	}

	// The rest have the versions that a controller answers.
	fromImage := map[kmsg.Key]Handler{
		kmsg.DescribeCluster: local(func(ctx context.Context, req *kmsg.DescribeClusterRequest) (kmsg.Response, error) {
			return s.shown().Describe(ctx, req)
		}),
		kmsg.DescribeConfigs: local(func(ctx context.Context, req *kmsg.DescribeConfigsRequest) (kmsg.Response, error) {
			return describe.Configs(ctx, s.resolver(s.Image()), req)
		}),
		kmsg.DescribeACLs: local(func(ctx context.Context, req *kmsg.DescribeACLsRequest) (kmsg.Response, error) {
			return describe.ACLs(ctx, s.Image(), req)
		}),
		kmsg.DescribeClientQuotas: local(func(ctx context.Context, req *kmsg.DescribeClientQuotasRequest) (kmsg.Response, error) {
			return describe.Quotas(ctx, s.Image(), req)
		}),
		kmsg.DescribeUserSCRAMCredentials: local(func(ctx context.Context, req *kmsg.DescribeUserSCRAMCredentialsRequest) (kmsg.Response, error) {
			return describe.Credentials(ctx, s.Image(), req)
		}),
	}
	for api := range protocol.APIs() {
		handler := fromImage[api.Key]
		if api.Is(protocol.Forwarded) {
			handler = s.forward
		}
		if handler != nil {
			apis = append(apis, API{api.Key, api.Versions.Oldest, api.Versions.Newest, handler})
		}
	}
	return apis
}

// local makes a handler for a request that is answered from the image. An error refuses it as a whole.
func local[Body kmsg.Request](answer func(context.Context, Body) (kmsg.Response, error)) Handler {
	return func(ctx context.Context, request Request) (kmsg.Response, error) {
		response, err := answer(ctx, request.Body.(Body))
		return orRefusal(request, response, err), nil
	}
}

func orRefusal(request Request, response kmsg.Response, refusal error) kmsg.Response {
	if refusal != nil {
		return protocol.Refuse(request.Body, refusal)
	}
	return response
}

func (s *server) shown() describe.Cluster {
	return describe.Cluster{Image: s.Image(), ID: s.cluster, Self: s.config.ID}
}

func (s *server) shownTo(request Request) describe.Cluster {
	shown := s.shown()
	shown.Visible = s.guard.Rights(request.caller(), shown.Image).SeesTopic
	return shown
}

func (s *server) topicPartitions(ctx context.Context, request Request) (kmsg.Response, error) {
	response, err := s.shownTo(request).TopicPartitions(ctx, request.Body.(*kmsg.DescribeTopicPartitionsRequest))
	return orRefusal(request, response, err), nil
}

func (s *server) metadata(ctx context.Context, request Request) (kmsg.Response, error) {
	req := request.Body.(*kmsg.MetadataRequest)
	uncreated := map[string]error{}
	if s.AutoCreateTopics && (req.AllowAutoTopicCreation || req.Version < 4) {
		ctx, cancel := context.WithTimeout(ctx, creationTimeout)
		defer cancel()
		for _, asked := range req.Topics {
			if asked.Topic != nil && asked.TopicID == [16]byte{} && ctx.Err() == nil {
				uncreated[*asked.Topic] = s.createOnDemand(ctx, request, *asked.Topic)
			}
		}
	}
	response, err := s.shownTo(request).Metadata(ctx, req, uncreated)
	return orRefusal(request, response, err), nil
}

// createOnDemand returns only an error that asking again would not cure.
func (s *server) createOnDemand(ctx context.Context, request Request, name string) error {
	if _, exists := s.Image().Topic(name); exists || describe.IsInternal(name) {
		return nil
	}
	if err := s.guard.Rights(request.caller(), s.Image()).ToCreateTopic(name); err != nil {
		return err
	}
	request.Body = &kmsg.CreateTopicsRequest{
		Version: protocol.Lookup(kmsg.CreateTopics).Versions.Newest,
		Topics:  []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: -1, ReplicationFactor: -1}},
	}
	if response, err := s.forward(ctx, request); err == nil {
		for failure := range protocol.Failures(response) {
			if slices.Contains([]*kerr.Error{kerr.InvalidTopicException, kerr.InvalidReplicationFactor, kerr.TopicAuthorizationFailed}, failure.Err) {
				return failure.Err
			}
		}
	}
	return nil
}

// forward sends a client's request on, and waits until this broker's own answers show its effect.
// Kafka does not wait, so there a topic that was just created may still be unknown.
func (s *server) forward(ctx context.Context, request Request) (kmsg.Response, error) {
	ctx, release := listener.DespiteHangUp(ctx)
	defer release()
	timeout := forwardTimeout
	if timed, ok := request.Body.(kmsg.TimeoutRequest); ok && timed.Timeout() > 0 {
		timeout = time.Duration(timed.Timeout()) * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	kind, name, _ := strings.Cut(request.Principal, ":")
	answer, err := s.client.Request(ctx, &kmsg.EnvelopeRequest{
		RequestData:       protocol.AppendRequest(nil, request.Body, 0, false)[4:],
		RequestPrincipal:  (&kmsg.DefaultPrincipalData{Type: kind, Name: name}).AppendTo(nil),
		ClientHostAddress: net.ParseIP(request.caller().Host),
	})
	if err != nil {
		if _, refused := errors.AsType[*kerr.Error](err); !refused {
			err = protocol.Errorf(kerr.RequestTimedOut, "%v", err)
		}
		return protocol.Refuse(request.Body, err), nil
	}
	response, _, err := protocol.ParseResponse(answer.(*kmsg.EnvelopeResponse).ResponseData, request.Body, 0)
	s.catchUp(ctx)
	return response, err
}

// catchUp waits until the agent's image has every committed change. If ctx ends first it reports
// nothing: the client's change is made all the same, and the client should hear so.
func (s *server) catchUp(ctx context.Context) {
	if latest, err := s.client.Latest(ctx); err == nil {
		_ = s.view.await(ctx, func(now *state) bool { return now.image.NextOffset() >= latest.NextOffset() })
	}
}
