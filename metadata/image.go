package metadata

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"time"
)

// Image is the state of the cluster at one offset of the metadata log. It never changes, and
// nothing obtained from it can alter it. The zero value is the state before the first record.
//
// Whatever it yields comes in a fixed order: by id or by name.
type Image struct {
	next      Offset
	epoch     QuorumEpoch
	timestamp int64

	format       int16 // 0 until it is raised
	kraftVersion FeatureLevel
	voters       []Voter
	features     tree[string, FeatureLevel]
	brokers      tree[NodeID, *Broker]
	topics       tree[string, *Topic]
	topicNames   tree[string, string] // by the bytes of the id
	partitions   int
	configs      tree[string, tree[string, string]] // by Resource.key, and then by name
	producerIDs  ProducerID

	acls        tree[string, *AccessControlEntryRecord] // by aclKey
	aclKeys     tree[string, string]                    // by the bytes of the id
	aclIndex    tree[string, *AccessControlEntryRecord] // by aclIndexKey
	quotas      tree[string, Quota]                     // by quotaKey
	credentials tree[string, *UserScramCredentialRecord]

	values     tree[string, storedValue]
	valueBytes int // of their keys and data

	// Kafka's own controllers write these two. They are kept so that reading one of their snapshots loses nothing.
	controllers tree[NodeID, *RegisterControllerRecord]
	tokens      tree[string, *DelegationTokenRecord]

	generation    *generation
	recentChanges *recentChanges
}

// NextOffset returns the offset of the first record that the image does not include.
func (im *Image) NextOffset() Offset { return im.next }

// Epoch returns the quorum epoch of the last record included.
func (im *Image) Epoch() QuorumEpoch { return im.epoch }

// Time returns when the last record included was written.
func (im *Image) Time() time.Time { return time.UnixMilli(im.timestamp) }

// Voters returns the controllers of the quorum.
func (im *Image) Voters() []Voter { return cloneVoters(im.voters) }

func cloneVoters(voters []Voter) []Voter {
	voters = slices.Clone(voters)
	for i := range voters {
		voters[i].Endpoints = slices.Clone(voters[i].Endpoints)
	}
	return voters
}

// Feature returns a feature's finalized level, which is 0 if it is off.
func (im *Image) Feature(name string) FeatureLevel {
	if name == KRaftVersion {
		return im.kraftVersion
	}
	level, _ := im.features.get(name)
	return level
}

// Features yields the features that are on, except [KRaftVersion], which belongs to the quorum.
func (im *Image) Features() iter.Seq2[string, FeatureLevel] { return im.features.all() }

// Broker returns a broker, if it is registered.
func (im *Image) Broker(id NodeID) (Broker, bool) {
	if b, ok := im.brokers.get(id); ok {
		return *b, true
	}
	return Broker{}, false
}

// Brokers yields the registered brokers, fenced ones too.
func (im *Image) Brokers() iter.Seq[Broker] {
	return values(im.brokers.all(), func(b *Broker) Broker { return *b })
}

// ControllerRegistered reports whether one of Kafka's own controllers has registered under an id. gokraft's never do.
func (im *Image) ControllerRegistered(id NodeID) bool {
	_, registered := im.controllers.get(id)
	return registered
}

// Topic returns the topic of that name, if there is one.
func (im *Image) Topic(name string) (Topic, bool) {
	if t, ok := im.topics.get(name); ok {
		return *t, true
	}
	return Topic{}, false
}

// TopicByID returns the topic with that id, if there is one.
func (im *Image) TopicByID(id TopicID) (Topic, bool) {
	name, ok := im.topicNames.get(string(id[:]))
	if !ok {
		return Topic{}, false
	}
	return im.Topic(name)
}

// Topics yields all topics.
func (im *Image) Topics() iter.Seq[Topic] { return im.TopicsFrom("") }

// TopicsFrom yields the topics whose names are first or later.
func (im *Image) TopicsFrom(first string) iter.Seq[Topic] {
	return values(im.topics.from(first), func(t *Topic) Topic { return *t })
}

// TopicCount returns the number of topics.
func (im *Image) TopicCount() int { return im.topics.items.Len() }

// PartitionCount returns the number of partitions in all topics.
func (im *Image) PartitionCount() int { return im.partitions }

// Partition returns one partition, if it exists.
func (im *Image) Partition(topic string, id PartitionID) (Partition, bool) {
	if t, ok := im.topics.get(topic); ok {
		return t.Partition(id)
	}
	return Partition{}, false
}

// Partitions yields the partitions of all topics.
func (im *Image) Partitions() iter.Seq[Partition] {
	return func(yield func(Partition) bool) {
		for _, t := range im.topics.all() {
			for p := range t.Partitions() {
				if !yield(p) {
					return
				}
			}
		}
	}
}

// Leader returns the broker that leads a partition, unless the partition is unknown or offline.
func (im *Image) Leader(topic string, id PartitionID) (Broker, bool) {
	if p, ok := im.Partition(topic, id); ok {
		return im.Broker(p.Leader)
	}
	return Broker{}, false
}

// Config returns a value that was set on the resource itself. Defaults play no part.
func (im *Image) Config(resource Resource, name string) (string, bool) {
	configs, _ := im.configs.get(resource.key())
	return configs.get(name)
}

// Configs returns all values that were set on the resource itself.
func (im *Image) Configs(resource Resource) map[string]string {
	configs, ok := im.configs.get(resource.key())
	if !ok {
		return nil
	}
	return maps.Collect(configs.all())
}

// ConfiguredResources yields the resources on which a value is set.
func (im *Image) ConfiguredResources() iter.Seq[Resource] {
	return func(yield func(Resource) bool) {
		for key := range im.configs.all() {
			if !yield(resourceOf(key)) {
				return
			}
		}
	}
}

// NextProducerID returns the lowest producer id that no broker has been given.
func (im *Image) NextProducerID() ProducerID { return im.producerIDs }

// Equal reports whether two images hold the same state at the same offset.
func (im *Image) Equal(other *Image) bool {
	if im.next != other.next || im.epoch != other.epoch {
		return false
	}
	next, stop := iter.Pull(other.Records())
	defer stop()
	for mine := range im.Records() {
		if theirs, ok := next(); !ok || !sameRecord(mine, theirs) {
			return false
		}
	}
	_, more := next()
	return !more
}

func sameRecord(a, b Record) bool {
	first, _ := AppendRecord(nil, a) // even a refused record is written out in full
	second, _ := AppendRecord(nil, b)
	return bytes.Equal(first, second)
}

// values yields what a caller may see of each value in a tree.
func values[K, V, T any](items iter.Seq2[K, V], show func(V) T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, value := range items {
			if !yield(show(value)) {
				return
			}
		}
	}
}
