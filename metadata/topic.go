package metadata

import "iter"

// chunkSize is how many partitions are copied when one of them changes. With the allocator's header, 63 slots
// fit its size class of 2 KiB. One more would take an eighth more memory.
const chunkSize = 63

// Topic is a topic and its partitions, as one Image has them.
type Topic struct {
	name   string
	id     TopicID
	chunks [][]slot // all but the last are full
}

// Name returns the topic's name.
func (t Topic) Name() string { return t.name }

// ID returns the topic's id.
func (t Topic) ID() TopicID { return t.id }

// PartitionCount returns the number of partitions.
func (t Topic) PartitionCount() int {
	if len(t.chunks) == 0 {
		return 0
	}
	last := len(t.chunks) - 1
	return last*chunkSize + len(t.chunks[last])
}

// Partition returns one partition, if the topic has it.
func (t Topic) Partition(id PartitionID) (p Partition, ok bool) {
	if id < 0 || int(id) >= t.PartitionCount() {
		return p, false
	}
	p.Topic, p.TopicID, p.ID = t.name, t.id, id
	t.slot(id).unpack(&p)
	return p, true
}

// Partitions yields the partitions in order.
func (t Topic) Partitions() iter.Seq[Partition] { return t.PartitionsFrom(0) }

// PartitionsFrom yields the partitions whose ids are first or higher.
func (t Topic) PartitionsFrom(first PartitionID) iter.Seq[Partition] {
	return func(yield func(Partition) bool) {
		p := Partition{Topic: t.name, TopicID: t.id, ID: max(first, 0)}
		for c := int(p.ID / chunkSize); c < len(t.chunks); c++ {
			chunk := t.chunks[c]
			for i := int(p.ID % chunkSize); i < len(chunk); i++ {
				chunk[i].unpack(&p)
				if !yield(p) {
					return
				}
				p.ID++
			}
		}
	}
}

func (t Topic) slot(id PartitionID) *slot { return &t.chunks[id/chunkSize][id%chunkSize] }
