package describe

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// Cluster is the view that a broker gives its clients.
type Cluster struct {
	Image *metadata.Image
	ID    string
	Self  metadata.NodeID
	// Visible picks the topics to show when a request asks for all.
	Visible func(topic string) bool
}

// IsInternal is true of the topics that Kafka's brokers keep for themselves.
func IsInternal(topic string) bool {
	return slices.Contains([]string{"__consumer_offsets", "__transaction_state", "__share_group_state"}, topic)
}

// brokers lists those that a client can reach, and picks one to name as the controller. Clients send
// their administrative requests to that one, so it must be a live broker, which forwards them.
func (c Cluster) brokers(fencedToo bool) (brokers []kmsg.DescribeClusterResponseBroker, controller metadata.NodeID) {
	controller = -1
	for b := range c.Image.Brokers() {
		endpoints := b.Endpoints()
		if len(endpoints) == 0 || (b.Fenced && !fencedToo) {
			continue
		}
		listed := kmsg.DescribeClusterResponseBroker{NodeID: b.ID, Host: endpoints[0].Host, Port: int32(endpoints[0].Port), IsFenced: b.Fenced}
		if b.Rack != "" {
			listed.Rack = &b.Rack
		}
		brokers = append(brokers, listed)
		if !b.Fenced && (controller < 0 || b.ID == c.Self) {
			controller = b.ID
		}
	}
	return brokers, controller
}

func (c Cluster) brokersBytes() (bytes int) {
	for b := range c.Image.Brokers() {
		bytes += entryBytes + textBytes(b.Rack)
		if endpoints := b.Endpoints(); len(endpoints) > 0 {
			bytes += textBytes(endpoints[0].Host)
		}
	}
	return bytes
}

// Describe answers DescribeCluster.
func (c Cluster) Describe(ctx context.Context, req *kmsg.DescribeClusterRequest) (*kmsg.DescribeClusterResponse, error) {
	resp := kmsg.NewPtrDescribeClusterResponse()
	switch {
	case req.Version == 0 || req.EndpointType == resp.EndpointType:
	case req.EndpointType == protocol.ControllerEndpoints:
		return nil, protocol.Errorf(kerr.MismatchedEndpointType, "this is a broker, and the request is for a controller")
	default:
		return nil, protocol.Errorf(kerr.UnsupportedEndpointType, "there are no endpoints of type %d: ask a broker for type 1", req.EndpointType)
	}
	if err := protocol.Reserve(ctx, c.brokersBytes()); err != nil {
		return nil, err
	}
	resp.ClusterID = c.ID
	resp.Brokers, resp.ControllerID = c.brokers(req.IncludeFencedBrokers)
	return resp, nil
}

// ConfigResources lists what has configs. Version 0 asks for client metrics only.
func (c Cluster) ConfigResources(ctx context.Context, req *kmsg.ListConfigResourcesRequest) (*kmsg.ListConfigResourcesResponse, error) {
	bytes := c.brokersBytes()
	for topic := range c.Image.Topics() {
		bytes += entryBytes + textBytes(topic.Name())
	}
	// A group or a subscription to client metrics is known here only by its configs.
	var ofClients []metadata.Resource
	for r := range c.Image.ConfiguredResources() {
		if r.Type == kmsg.ConfigResourceTypeGroupConfig || r.Type == kmsg.ConfigResourceTypeClientMetrics {
			ofClients = append(ofClients, r)
			bytes += entryBytes + textBytes(r.Name)
		}
	}
	if err := protocol.Reserve(ctx, bytes); err != nil {
		return nil, err
	}
	types := slices.Compact(slices.Sorted(slices.Values(req.ResourceTypes)))
	for _, code := range types {
		if !slices.Contains([]kmsg.ConfigResourceType{
			kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.ConfigResourceTypeBrokerLogger,
			kmsg.ConfigResourceTypeClientMetrics, kmsg.ConfigResourceTypeGroupConfig,
		}, kmsg.ConfigResourceType(code)) {
			return nil, protocol.Errorf(kerr.UnsupportedVersion, "there are no resources of type %d", code)
		}
	}
	if req.Version == 0 {
		types = []int8{int8(kmsg.ConfigResourceTypeClientMetrics)}
	}
	resp := kmsg.NewPtrListConfigResourcesResponse()
	list := func(r metadata.Resource) {
		if len(types) == 0 || slices.Contains(types, int8(r.Type)) {
			resp.ConfigResources = append(resp.ConfigResources, kmsg.ListConfigResourcesResponseConfigResource{Name: r.Name, Type: int8(r.Type)})
		}
	}
	for topic := range c.Image.Topics() {
		list(metadata.TopicResource(topic.Name()))
	}
	for b := range c.Image.Brokers() {
		list(metadata.BrokerResource(b.ID))
	}
	for _, r := range ofClients {
		list(r)
	}
	return resp, nil
}
