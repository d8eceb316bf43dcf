package consumer

import (
	"bytes"
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/gokraft/gokraft/metadata"
)

// Partition names its topic by id, so that it is never taken for part of a later topic of the same name.
type Partition struct {
	Topic metadata.TopicID
	ID    metadata.PartitionID
}

func comparePartitions(a, b Partition) int {
	return cmp.Or(bytes.Compare(a.Topic[:], b.Topic[:]), cmp.Compare(a.ID, b.ID))
}

// holdings has the epoch in which a member was given each of some partitions. It is never changed once a Member has it.
type holdings map[Partition]Epoch

// progress is how far a member is on the way to its target. The numbers are those in Kafka's records.
type progress int8

const (
	stable progress = 0
	// unrevoked has yet to confirm that it has given some partitions up.
	unrevoked progress = 1
	// unreleased waits for partitions that others still hold.
	unreleased progress = 2
)

// Member is a value: to change one, put a changed copy into its group.
type Member struct {
	ID                     string
	InstanceID, rack       *string
	ClientID, ClientHost   string
	RebalanceTimeoutMillis int32
	topics                 []string // sorted
	pattern                string
	assignor               *string
	// Classic is nil unless the member speaks the classic protocol.
	Classic *Classic

	Epoch, previousEpoch Epoch
	progress             progress
	assigned, revoking   holdings
	target               []Partition // sorted
}

// Revoking reports whether the member must give partitions up within its rebalance timeout.
func (m Member) Revoking() bool { return m.progress == unrevoked && m.Epoch != Away }

// RevokesTheSameAs reports whether two states of a member belong to one revocation.
func (m Member) RevokesTheSameAs(before Member) bool { return maps.Equal(m.revoking, before.revoking) }

func (m *Member) enter(epoch Epoch) {
	m.previousEpoch = m.Epoch
	m.Epoch = epoch
}

// heldSince returns the same partitions, as given in one epoch.
func heldSince(epoch Epoch, partitions iter.Seq[Partition]) holdings {
	held := holdings{}
	for p := range partitions {
		held[p] = epoch
	}
	return held
}

// topicPartitions is the form that requests and records give to a set of partitions.
type topicPartitions struct {
	topic metadata.TopicID
	ids   []int32
}

func byTopic(partitions iter.Seq[Partition]) (topics []topicPartitions) {
	for _, p := range slices.SortedFunc(partitions, comparePartitions) {
		if len(topics) == 0 || topics[len(topics)-1].topic != p.Topic {
			topics = append(topics, topicPartitions{topic: p.Topic})
		}
		last := &topics[len(topics)-1]
		last.ids = append(last.ids, int32(p.ID))
	}
	return topics
}

// claim is the partitions that a client says it is reading. It is nil if the client does not say.
type claim map[Partition]bool

func (c claim) add(topic metadata.TopicID, ids []int32) {
	for _, id := range ids {
		c[Partition{topic, metadata.PartitionID(id)}] = true
	}
}

// mayInclude is false only if the client has said that it reads none of these.
func (c claim) mayInclude(partitions holdings) bool {
	for p := range partitions {
		if c[p] {
			return true
		}
	}
	return c == nil
}

// isWithin is true only if the client has said that it reads no others.
func (c claim) isWithin(partitions holdings) bool {
	for p := range c {
		if _, included := partitions[p]; !included {
			return false
		}
	}
	return c != nil
}
