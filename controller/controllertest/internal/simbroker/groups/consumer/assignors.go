package consumer

import (
	"cmp"
	"slices"

	"github.com/gokraft/gokraft/metadata"
)

// The names of Kafka's two assignors. The first is the default.
const (
	uniformAssignor = "uniform"
	rangeAssignor   = "range"
)

// An assignor hands every partition of some topics to one of the topic's subscribers.
var assignors = map[string]func([]*sharedTopic){
	uniformAssignor: assignUniformly,
	rangeAssignor:   assignRanges,
}

// share is what one member is getting.
type share struct {
	member     Member
	partitions map[metadata.TopicID][]metadata.PartitionID
	size       int
}

type sharedTopic struct {
	id          metadata.TopicID
	size        int
	subscribers []*share
	// before has the member whose target each partition was, if that member still subscribes.
	before map[metadata.PartitionID]*share
}

func (s *share) add(topic metadata.TopicID, id metadata.PartitionID) {
	s.partitions[topic] = append(s.partitions[topic], id)
	s.size++
}

func (s *share) takeLast(topic metadata.TopicID) metadata.PartitionID {
	ids := s.partitions[topic]
	s.partitions[topic] = ids[:len(ids)-1]
	s.size--
	return ids[len(ids)-1]
}

// assignor returns the one that most members ask for.
func (g *Group) assignor() string {
	if g.votes[rangeAssignor] > g.votes[uniformAssignor] {
		return rangeAssignor
	}
	return uniformAssignor
}

// assign gives every member its target for the group's epoch.
func (g *Group) assign(around Surroundings) {
	var shares []*share
	var topics []*sharedTopic
	byID := map[metadata.TopicID]*sharedTopic{}
	for _, m := range g.Members() {
		s := &share{member: m, partitions: map[metadata.TopicID][]metadata.PartitionID{}}
		shares = append(shares, s)
		for _, topic := range g.subscribed(around.Image, m) {
			if byID[topic.ID()] == nil {
				byID[topic.ID()] = &sharedTopic{id: topic.ID(), size: topic.PartitionCount(), before: map[metadata.PartitionID]*share{}}
				topics = append(topics, byID[topic.ID()])
			}
			byID[topic.ID()].subscribers = append(byID[topic.ID()].subscribers, s)
		}
		for _, p := range m.target {
			if t := byID[p.Topic]; t != nil && t.subscribers[len(t.subscribers)-1] == s {
				t.before[p.ID] = s
			}
		}
	}
	assignors[g.assignor()](topics)
	for _, s := range shares {
		s.member.target = nil
		for topic, ids := range s.partitions {
			for _, id := range ids {
				s.member.target = append(s.member.target, Partition{topic, id})
			}
		}
		slices.SortFunc(s.member.target, comparePartitions)
		g.put(s.member)
	}
	g.targetEpoch = g.epoch
	g.assignedAt = around.Now
	g.writeEpochs()
}

// assignRanges cuts each topic into one run of partitions for each subscriber. Topics of one size with the same
// subscribers are cut alike, so that a member can join their records by key.
func assignRanges(topics []*sharedTopic) {
	for _, t := range topics {
		slices.SortStableFunc(t.subscribers, staticFirst)
		var next metadata.PartitionID
		for i, s := range t.subscribers {
			length := t.size / len(t.subscribers)
			if i < t.size%len(t.subscribers) {
				length++
			}
			for range length {
				s.add(t.id, next)
				next++
			}
		}
	}
}

// staticFirst orders by instance id, so that a static member gets the same range under a new member id.
func staticFirst(a, b *share) int {
	switch first, second := a.member.InstanceID, b.member.InstanceID; {
	case first != nil && second != nil:
		return cmp.Compare(*first, *second)
	case first != nil:
		return -1
	case second != nil:
		return 1
	}
	return 0
}

// assignUniformly makes the shares as equal as the subscriptions allow, and moves as little as it can.
func assignUniformly(topics []*sharedTopic) {
	for _, t := range topics {
		for id := range metadata.PartitionID(t.size) {
			if s := t.before[id]; s != nil {
				s.add(t.id, id)
			}
		}
	}
	// The topics with the fewest subscribers go first, since the others can still make up for them.
	slices.SortStableFunc(topics, func(a, b *sharedTopic) int { return cmp.Compare(len(a.subscribers), len(b.subscribers)) })
	for _, t := range topics {
		for id := range metadata.PartitionID(t.size) {
			if t.before[id] == nil {
				t.smallestShare().add(t.id, id)
			}
		}
	}
	for moveOne(topics) {
	}
}

func (t *sharedTopic) smallestShare() *share {
	return slices.MinFunc(t.subscribers, func(a, b *share) int { return cmp.Compare(a.size, b.size) })
}

// moveOne takes a partition from the largest share that can pass one to a share at least two smaller.
// It reports false if there is none.
func moveOne(topics []*sharedTopic) bool {
	var from, to *share
	var topic metadata.TopicID
	for _, t := range topics {
		smallest := t.smallestShare()
		for _, s := range t.subscribers {
			if s.size >= smallest.size+2 && (from == nil || s.size > from.size) && len(s.partitions[t.id]) > 0 {
				from, to, topic = s, smallest, t.id
			}
		}
	}
	if from == nil {
		return false
	}
	to.add(topic, from.takeLast(topic))
	return true
}
