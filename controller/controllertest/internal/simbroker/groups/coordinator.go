package groups

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"sync"
	"time"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups/consumer"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// OffsetsTopic holds the groups and their offsets, in Kafka's records. A group's coordinator is the leader of its partition.
const OffsetsTopic = "__consumer_offsets"

// commitTimeout is offsets.commit.timeout.ms.
const commitTimeout = 5 * time.Second

// The versions of the records, which Kafka tells apart by the version of their key.
const (
	offsetKeyVersion = 1
	groupKeyVersion  = 2
	valueVersion     = 3
)

// InternalPartitions is how many partitions the topic of a coordinator gets. Kafka gives it 50, and a few are
// enough to spread the coordinators over the brokers.
const InternalPartitions = 3

// PartitionOf returns the partition that holds a group.
func PartitionOf(image *metadata.Image, group string) (metadata.Partition, bool) {
	return PartitionByHash(image, OffsetsTopic, group)
}

// PartitionByHash returns the partition of a coordinator's topic that holds a key.
func PartitionByHash(image *metadata.Image, topic, key string) (metadata.Partition, bool) {
	return image.Partition(topic, PartitionIDByHash(image, topic, key))
}

// PartitionIDByHash goes by Java's hash of the key. The topic need not exist yet.
func PartitionIDByHash(image *metadata.Image, topic, key string) metadata.PartitionID {
	var hash int32
	for _, unit := range utf16.Encode([]rune(key)) {
		hash = 31*hash + int32(unit)
	}
	created, _ := image.Topic(topic)
	return metadata.PartitionID(int(max(hash, -hash)&math.MaxInt32) % cmp.Or(created.PartitionCount(), InternalPartitions))
}

// Partition is a partition of the offsets topic that this broker leads, as its coordinator needs it.
// Lock takes the broker's lock, and the other methods are called with that lock held.
type Partition interface {
	sync.Locker
	TransactionalPartition
	Image() *metadata.Image
	// Leading reports whether the broker still runs, and leads the partition in the same leader epoch.
	Leading() bool
	// Contents returns the log, with the current high watermark.
	Contents() partition.Contents
	// Append writes records, and does not wait for them to be replicated. If the ISR is under its
	// minimum, it writes nothing when needsMinISR is set.
	Append(records []partition.Record, needsMinISR bool) error
	// AwaitReplication releases the lock until every in-sync replica has all that has been written so far.
	AwaitReplication(ctx context.Context) error
	// Replicate writes records, and releases the lock until every in-sync replica has them.
	Replicate(ctx context.Context, records []partition.Record) error
	// Await releases the lock until somebody calls Announce, or ctx ends.
	Await(ctx context.Context)
	Announce()
	// Notef adds a line about this broker to the timeline.
	Notef(format string, args ...any)
}

// committedOffsets is the offsets of one group.
type committedOffsets map[controller.TopicPartition]kmsg.OffsetCommitValue

// Coordinator holds the groups of one partition of the offsets topic, for one leader epoch.
type Coordinator struct {
	partition Partition
	settings  Settings
	// A group is in one of these two, by its type.
	groups    map[string]*group
	consumers map[string]*consumerGroup
	// offsets is what the log says below the offset applied, by group.
	offsets map[string]committedOffsets
	applied isr.LogOffset
	// pending holds the offsets of open transactions, in the order of the log.
	pending []*pendingOffset
}

// NewCoordinator loads the groups from the log. It reads beyond the high watermark too, because a new
// leader's high watermark may be lower than that of the leader before it.
func NewCoordinator(p Partition, settings Settings) *Coordinator {
	c := &Coordinator{
		partition: p, settings: settings,
		groups: map[string]*group{}, consumers: map[string]*consumerGroup{}, offsets: map[string]committedOffsets{},
	}
	log := p.Contents()
	latest := map[string][]byte{}
	c.replay(log.Between(0, log.End), func(r partition.Record) { latest[string(r.Key)] = r.Value })
	c.restoreGroups(latest)
	return c
}

// restoreGroups takes the latest value of each key that is not an offset's.
func (c *Coordinator) restoreGroups(latest map[string][]byte) {
	consumers := map[string]map[string][]byte{}
	for key, value := range latest {
		var classic kmsg.GroupMetadataKey
		switch id, isConsumer := consumer.GroupOf([]byte(key)); {
		case value == nil:
		case isConsumer && consumers[id] == nil:
			consumers[id] = map[string][]byte{key: value}
		case isConsumer:
			consumers[id][key] = value
		case classic.ReadFrom([]byte(key)) == nil:
			c.group(classic.Group).restore(value)
		}
	}
	for id, stored := range consumers {
		c.run(consumer.Load(id, stored)).install()
	}
}

// replay applies the offsets in some batches, and passes the groups' own records to onGroup.
func (c *Coordinator) replay(batches []*partition.Batch, onGroup func(partition.Record)) {
	for _, batch := range batches {
		c.applied = batch.End()
		if batch.Transactional() {
			c.replayTransactional(batch)
			continue
		}
		for _, record := range batch.Records() {
			var offset kmsg.OffsetCommitKey
			if binary.BigEndian.Uint16(record.Key) != offsetKeyVersion {
				onGroup(record)
			} else if offset.ReadFrom(record.Key) == nil {
				c.applyOffset(offset, record.Value)
				c.supersede(offset, record.Offset)
			}
		}
	}
}

func (c *Coordinator) applyOffset(key kmsg.OffsetCommitKey, encoded []byte) {
	name := controller.TopicPartition{Topic: key.Topic, Partition: metadata.PartitionID(key.Partition)}
	var value kmsg.OffsetCommitValue
	if encoded == nil || value.ReadFrom(encoded) != nil {
		delete(c.offsets[key.Group], name)
		if len(c.offsets[key.Group]) == 0 {
			delete(c.offsets, key.Group)
		}
		return
	}
	if c.offsets[key.Group] == nil {
		c.offsets[key.Group] = committedOffsets{}
	}
	c.offsets[key.Group][name] = value
}

// catchUp applies the offsets that have been replicated since the last call.
func (c *Coordinator) catchUp() {
	log := c.partition.Contents()
	c.replay(log.Between(c.applied, log.HighWatermark), func(partition.Record) {})
}

// Close stops the groups' timers. The broker calls it when its leader epoch ends.
func (c *Coordinator) Close() {
	for _, g := range c.groups {
		g.stopTimers()
	}
	for _, g := range c.consumers {
		g.retire()
	}
}

// store writes records, and waits until they are replicated.
// It fails only with errors that make a client look for the coordinator again.
func (c *Coordinator) store(ctx context.Context, records ...partition.Record) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	return asCoordinatorError(c.partition.Replicate(ctx, records))
}

// append and awaitReplication are the two halves of store, for a change that must know at once whether it is in the log.
func (c *Coordinator) append(records ...partition.Record) error {
	return asCoordinatorError(c.partition.Append(records, true))
}

func (c *Coordinator) awaitReplication(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	return asCoordinatorError(c.partition.AwaitReplication(ctx))
}

func asCoordinatorError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.NotLeaderForPartition):
		return kerr.NotCoordinator
	}
	return kerr.CoordinatorNotAvailable
}
