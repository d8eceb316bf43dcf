package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// NewTopic describes a topic to create. What is left at zero has the cluster's default.
type NewTopic struct {
	Name              string
	Partitions        int32
	ReplicationFactor int16
	Assignment        [][]metadata.NodeID
	Configs           map[string]string
	ValidateOnly      bool
}

// CreateTopic returns the server's account of the topic, with the defaults filled in.
func (c *Cluster) CreateTopic(ctx context.Context, spec NewTopic) (created kmsg.CreateTopicsResponseTopic, _ error) {
	topic := kmsg.CreateTopicsRequestTopic{Topic: spec.Name, NumPartitions: cmp.Or(spec.Partitions, -1), ReplicationFactor: cmp.Or(spec.ReplicationFactor, -1)}
	for id, replicas := range spec.Assignment {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(id), Replicas: replicas})
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Configs)) {
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: new(spec.Configs[name])})
	}
	req := kmsg.NewPtrCreateTopicsRequest()
	req.Topics, req.ValidateOnly = []kmsg.CreateTopicsRequestTopic{topic}, spec.ValidateOnly
	resp, err := change[*kmsg.CreateTopicsResponse](ctx, c.to, req)
	if err != nil || len(resp.Topics) != 1 {
		return created, cmp.Or(err, errMismatch)
	}
	return resp.Topics[0], outcomeOf(resp.Topics[0].ErrorCode, resp.Topics[0].ErrorMessage)
}

// GrowTopic adds partitions until the topic has total. An assignment, if given, lists the replicas of each new one.
func (c *Cluster) GrowTopic(ctx context.Context, name string, total int32, assignment [][]metadata.NodeID) error {
	topic := kmsg.CreatePartitionsRequestTopic{Topic: name, Count: total}
	for _, replicas := range assignment {
		topic.Assignment = append(topic.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
	}
	req := kmsg.NewPtrCreatePartitionsRequest()
	req.Topics = []kmsg.CreatePartitionsRequestTopic{topic}
	resp, err := change[*kmsg.CreatePartitionsResponse](ctx, c.to, req)
	if err != nil || len(resp.Topics) != 1 {
		return cmp.Or(err, errMismatch)
	}
	return outcomeOf(resp.Topics[0].ErrorCode, resp.Topics[0].ErrorMessage)
}

// DeleteTopic deletes a topic.
func (c *Cluster) DeleteTopic(ctx context.Context, name string) error {
	req := kmsg.NewPtrDeleteTopicsRequest()
	req.TopicNames, req.Topics = []string{name}, []kmsg.DeleteTopicsRequestTopic{{Topic: &name}} // before and from version 6
	resp, err := change[*kmsg.DeleteTopicsResponse](ctx, c.to, req)
	if err != nil || len(resp.Topics) != 1 {
		return cmp.Or(err, errMismatch)
	}
	return outcomeOf(resp.Topics[0].ErrorCode, resp.Topics[0].ErrorMessage)
}
