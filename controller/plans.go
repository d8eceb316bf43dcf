package controller

import (
	"fmt"
	"io"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller/internal/decide/placement"
	"github.com/gokraft/gokraft/controller/internal/planfile"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// PlanSpec says where replicas should be.
type PlanSpec struct {
	// Brokers are to hold all the replicas, evenly. Name a new one to fill it, and leave one out to drain it.
	Brokers []metadata.NodeID
	// Topics limits the plan. The default is all.
	Topics []string
}

// PlanReassignments works out few moves, for [Client.Reassign], that meet a spec. Rack spread comes before
// even load, and counts of replicas stand for load. It then evens out the preferred leaders, by a new order of the
// same replicas where that is enough; they take over at the next preferred election. A move in progress counts as finished.
func PlanReassignments(image *metadata.Image, spec PlanSpec) ([]Reassignment, error) {
	var brokers []metadata.Broker
	for _, id := range slices.Compact(slices.Sorted(slices.Values(spec.Brokers))) {
		b, registered := image.Broker(id)
		if !registered {
			return nil, protocol.Errorf(kerr.BrokerIDNotRegistered, "there is no broker %d: start it first", id)
		}
		brokers = append(brokers, b)
	}
	topics := map[string]bool{}
	for _, name := range spec.Topics {
		topics[name] = true
		if _, exists := image.Topic(name); !exists {
			return nil, protocol.Errorf(kerr.UnknownTopicOrPartition, "there is no topic %q", name)
		}
	}
	var partitions []TopicPartition
	var current []metadata.Nodes
	for p := range image.Partitions() {
		if len(topics) == 0 || topics[p.Topic] {
			partitions = append(partitions, TopicPartition{p.Topic, p.ID})
			current = append(current, p.Replicas.Minus(p.Removing))
		}
	}
	planned, err := placement.Rebalance(current, brokers)
	if err != nil {
		return nil, protocol.Errorf(kerr.InvalidReplicationFactor, "%v", err)
	}
	var moves []Reassignment
	for i, replicas := range planned {
		if replicas != current[i] {
			moves = append(moves, Reassignment{TopicPartition: partitions[i], Replicas: replicas.Slice()})
		}
	}
	return moves, nil
}

// ReadPlan reads a plan in the JSON of kafka-reassign-partitions. If any part is faulty it returns no moves, and an
// error that names the entry or the position. The warnings say what in the file will have no effect.
func ReadPlan(r io.Reader) (moves []Reassignment, warnings []string, _ error) {
	file, err := planfile.Read(r, true)
	if err != nil {
		return nil, nil, fmt.Errorf("bad reassignment plan: %w", err)
	}
	moves = make([]Reassignment, len(file.Entries))
	namesDirectory := false
	for i, e := range file.Entries {
		moves[i] = Reassignment{TopicPartition{e.Topic, metadata.PartitionID(e.Partition)}, e.Replicas, e.LogDirs}
		namesDirectory = namesDirectory || slices.ContainsFunc(e.LogDirs, func(dir string) bool { return dir != planfile.AnyDirectory })
	}
	if keys := file.PassedOver; len(keys) > 0 {
		const shown = 10
		warning := fmt.Sprintf("the keys %.40q are not Kafka's, and are passed over", keys[:min(len(keys), shown)])
		if len(keys) > shown {
			warning += fmt.Sprintf(", as are %d more", len(keys)-shown)
		}
		warnings = append(warnings, warning)
	}
	if namesDirectory {
		warnings = append(warnings, `the directories in "log_dirs" are not applied: a replica that stays on its broker keeps its directory, `+
			"and a new one goes where its broker chooses; kafka-reassign-partitions can move it from there")
	}
	return moves, warnings, nil
}

// ReadReassignments is [ReadPlan] without the warnings.
func ReadReassignments(r io.Reader) ([]Reassignment, error) {
	moves, _, err := ReadPlan(r)
	return moves, err
}

// ReadPartitions reads a list in the JSON of kafka-leader-election, which must have no other keys.
func ReadPartitions(r io.Reader) ([]TopicPartition, error) {
	file, err := planfile.Read(r, false)
	if err != nil {
		return nil, fmt.Errorf("bad election list: %w", err)
	}
	partitions := make([]TopicPartition, len(file.Entries))
	for i, e := range file.Entries {
		partitions[i] = TopicPartition{e.Topic, metadata.PartitionID(e.Partition)}
	}
	return partitions, nil
}
