// CreateTopics (KIP-4) creates topics, on the replicas that the request assigns or that package placement
// chooses. A number of partitions or a replication factor of -1 asks for the default (KIP-464).
//
// The request may ask for at most 10,000 partitions in all (POLICY_VIOLATION). Then, for each topic:
//  1. Its name occurs once in the request, and is not that of the metadata log (INVALID_REQUEST).
//  2. It does not exist (TOPIC_ALREADY_EXISTS).
//  3. Its name is legal, and differs from every other by more than '.' for '_' (INVALID_TOPIC_EXCEPTION).
//  4. Its configs are known and valid (INVALID_CONFIG). Every voter knows gokraft.balance, if that is set
//     (UNSUPPORTED_VERSION).
//  5. With an assignment, neither number is given (INVALID_REQUEST). The partitions count from 0, and their
//     replica lists are usable and equally long (INVALID_REPLICA_ASSIGNMENT).
//  6. Without one, the replication factor is positive (INVALID_REPLICATION_FACTOR), so is the number of
//     partitions (INVALID_PARTITIONS), and there are enough brokers (INVALID_REPLICATION_FACTOR).

package decide

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// useDefault is what a request gives as a number that the controller is to choose.
const useDefault = -1

func (d *draft) createTopics(req *kmsg.CreateTopicsRequest) (*kmsg.CreateTopicsResponse, error) {
	d.validateOnly = req.ValidateOnly
	twice := repeated(req.Topics, func(t kmsg.CreateTopicsRequestTopic) string { return t.Topic })
	total := 0
	for _, topic := range req.Topics {
		if !twice[topic.Topic] && topic.Topic != protocol.MetadataTopic {
			total += max(d.partitionCount(&topic), 0)
		}
	}
	if total > metadata.MaxBatchRecords {
		return nil, protocol.Errorf(kerr.PolicyViolation, "%d partitions are too many for one request: create fewer than %d, and add the rest afterwards",
			total, metadata.MaxBatchRecords)
	}

	resp := kmsg.NewPtrCreateTopicsResponse()
	answered := map[string]bool{}
	created := map[string]string{}
	var names []string
	resp.Topics = slices.Grow(resp.Topics, len(twice))
	for topic := range withinLimits(d, req.Topics) {
		if answered[topic.Topic] {
			continue
		}
		answered[topic.Topic] = true
		result := kmsg.NewCreateTopicsResponseTopic()
		result.Topic = topic.Topic
		err := d.checkNewName(topic.Topic, twice[topic.Topic], created)
		if err == nil {
			err = d.createTopic(&topic, &result)
		}
		if errors.Is(err, ErrVoterSilent) {
			return nil, err // as the whole request's error it gets a moment's patience, which a quorum that has just started needs
		}
		if err == nil {
			created[metricName(topic.Topic)] = topic.Topic
			names = append(names, strconv.Quote(topic.Topic))
		}
		result.ErrorCode, result.ErrorMessage = d.messages.Fields(err)
		resp.Topics = append(resp.Topics, result)
	}
	d.setCause("create topic", names)
	return resp, nil
}

func (d *draft) partitionCount(topic *kmsg.CreateTopicsRequestTopic) int {
	switch {
	case len(topic.ReplicaAssignment) > 0:
		return len(topic.ReplicaAssignment)
	case topic.NumPartitions == useDefault:
		return d.Settings.DefaultPartitions
	}
	return int(topic.NumPartitions)
}

func (d *draft) createTopic(topic *kmsg.CreateTopicsRequestTopic, result *kmsg.CreateTopicsResponseTopic) error {
	if !d.spend(stepsPerLookup * len(topic.Configs)) {
		return errTooMuchWork()
	}
	values := map[string]string{}
	for _, config := range topic.Configs {
		if config.Value == nil {
			return protocol.Errorf(kerr.InvalidConfig, "%q has no value: give one, or leave it out", config.Name)
		}
		if err := checkValueLength(config.Name, *config.Value); err != nil {
			return err
		}
		values[config.Name] = *config.Value
	}
	if err := d.checkTopicConfigs(nil, values); err != nil {
		return err
	}
	if _, set := values[configs.Balance]; set {
		if err := d.checkVotersBalance(); err != nil {
			return err
		}
	}
	assignment, err := d.assignmentFor(topic)
	if err != nil {
		return err
	}

	id := metadata.TopicID(d.newID())
	d.add(&metadata.TopicRecord{Name: topic.Topic, ID: id})
	for _, name := range slices.Sorted(maps.Keys(values)) {
		d.add(&metadata.ConfigRecord{Resource: metadata.TopicResource(topic.Topic), Name: name, Value: metadata.Some(values[name])})
	}
	d.addPartitions(id, 0, assignment)

	result.TopicID = id
	result.NumPartitions = int32(len(assignment))
	result.ReplicationFactor = int16(assignment[0].Len())
	result.Configs = d.configsInForce(values)
	return nil
}

func (d *draft) assignmentFor(topic *kmsg.CreateTopicsRequestTopic) ([]metadata.Nodes, error) {
	count := d.partitionCount(topic)
	replicationFactor := int(topic.ReplicationFactor)
	if len(topic.ReplicaAssignment) == 0 {
		if replicationFactor == useDefault {
			replicationFactor = d.Settings.DefaultReplicationFactor
		}
		switch {
		case replicationFactor < 1:
			return nil, protocol.Errorf(kerr.InvalidReplicationFactor, "the replication factor is %d: use 1 or more", replicationFactor)
		case count < 1:
			return nil, protocol.Errorf(kerr.InvalidPartitions, "the number of partitions is %d: use 1 or more", count)
		}
		return d.place(count, replicationFactor)
	}

	if replicationFactor != useDefault || topic.NumPartitions != useDefault {
		return nil, protocol.Errorf(kerr.InvalidRequest, "an assignment fixes the number of partitions and the replication factor: give neither beside it")
	}
	assignment := make([]metadata.Nodes, count)
	for _, p := range topic.ReplicaAssignment {
		if p.Partition < 0 || int(p.Partition) >= count || assignment[p.Partition].Len() > 0 {
			return nil, protocol.Errorf(kerr.InvalidReplicaAssignment, "partition %d is out of place: number them 0 to %d, once each", p.Partition, count-1)
		}
		if err := d.checkNewPartition(p.Replicas, len(topic.ReplicaAssignment[0].Replicas)); err != nil {
			return nil, err
		}
		assignment[p.Partition] = metadata.NodesOf(p.Replicas...)
	}
	return assignment, nil
}

// configsInForce lists a new topic's configs, with the defaults that it inherits.
func (d *draft) configsInForce(own map[string]string) []kmsg.CreateTopicsResponseTopicConfig {
	if d.inherited == nil {
		resolver := d.Settings.Resolver(d.Image)
		for _, name := range configs.Names(kmsg.ConfigResourceTypeTopic) {
			setting := resolver.Settings(metadata.TopicResource(""), name)[0]
			d.inherited = append(d.inherited, kmsg.CreateTopicsResponseTopicConfig{Name: name, Value: &setting.Value, Source: int8(setting.Source)})
		}
	}
	inForce := slices.Clone(d.inherited)
	for i := range inForce {
		if value, ok := own[inForce[i].Name]; ok {
			inForce[i].Value = &value
			inForce[i].Source = int8(kmsg.ConfigSourceDynamicTopicConfig)
		}
		d.spend(1 + len(*inForce[i].Value)/answeredBytesPerStep)
	}
	for _, name := range slices.Sorted(maps.Keys(own)) {
		if !configs.IsListed(name) {
			inForce = append(inForce, kmsg.CreateTopicsResponseTopicConfig{Name: name, Value: new(own[name]), Source: int8(kmsg.ConfigSourceDynamicTopicConfig)})
		}
	}
	return inForce
}
