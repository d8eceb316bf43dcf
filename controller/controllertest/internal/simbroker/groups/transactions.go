package groups

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// TransactionalPartition is what a coordinator needs of its partition to commit offsets in a transaction.
type TransactionalPartition interface {
	// Enrol releases the lock until the transaction's coordinator has said that this partition is in it.
	Enrol(ctx context.Context, req *kmsg.TxnOffsetCommitRequest) error
	// ReplicateBatch is Replicate for a batch that is already made.
	ReplicateBatch(ctx context.Context, batch *partition.Batch) error
}

// pendingOffset is an offset whose transaction has no marker yet.
type pendingOffset struct {
	producerID int64
	key        kmsg.OffsetCommitKey
	value      []byte
	at         isr.LogOffset
	// superseded is set once a later record for the same partition counts. The order of the records decides
	// which offset is the group's, and not the order of the markers.
	superseded bool
}

// CommitInTransaction stores offsets that count only if the producer's transaction commits.
func (s *Server) CommitInTransaction(ctx context.Context, req *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	plain := plainCommit(req)
	c, err := s.coordinatorOfAny(req.Group)
	if err == nil && s.namesKnownPartition(plain) {
		err = c.partition.Enrol(ctx, req)
	}
	// The member is checked last, since the group may have moved on while the lock was released.
	if err == nil {
		err = s.checkTransactionalCommitter(plain)
	}
	committed := s.commit(c, plain, err, func(records []partition.Record) error {
		ctx, cancel := context.WithTimeout(ctx, commitTimeout)
		defer cancel()
		c.group(req.Group) // It exists from now on, even if the transaction aborts.
		producer := partition.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
		err := c.partition.ReplicateBatch(ctx, partition.NewBatch(records...).InTransactionOf(producer))
		if errors.Is(err, kerr.InvalidProducerEpoch) {
			return err
		}
		return asCoordinatorError(err)
	})
	resp := kmsg.NewPtrTxnOffsetCommitResponse()
	for _, topic := range committed.Topics {
		topicResult := kmsg.TxnOffsetCommitResponseTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			topicResult.Partitions = append(topicResult.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition(p))
		}
		resp.Topics = append(resp.Topics, topicResult)
	}
	return resp
}

// namesKnownPartition is false of a commit that Kafka answers without troubling either coordinator.
func (s *Server) namesKnownPartition(req *kmsg.OffsetCommitRequest) bool {
	for _, topic := range req.Topics {
		for _, p := range topic.Partitions {
			if _, exists := s.broker.Image().Partition(topic.Topic, metadata.PartitionID(p.Partition)); exists {
				return true
			}
		}
	}
	return false
}

// plainCommit returns the same commit without its transaction.
func plainCommit(req *kmsg.TxnOffsetCommitRequest) *kmsg.OffsetCommitRequest {
	plain := &kmsg.OffsetCommitRequest{Group: req.Group, Generation: req.Generation, MemberID: req.MemberID, InstanceID: req.InstanceID}
	plain.Version = plain.MaxVersion()
	for _, topic := range req.Topics {
		plainTopic := kmsg.OffsetCommitRequestTopic{Topic: topic.Topic}
		for _, p := range topic.Partitions {
			plainTopic.Partitions = append(plainTopic.Partitions, kmsg.OffsetCommitRequestTopicPartition{
				Partition:   p.Partition,
				Offset:      p.Offset,
				LeaderEpoch: p.LeaderEpoch,
				Metadata:    p.Metadata,
			})
		}
		plain.Topics = append(plain.Topics, plainTopic)
	}
	return plain
}

// checkTransactionalCommitter fences a member that has lost its partitions (KIP-447).
func (s *Server) checkTransactionalCommitter(req *kmsg.OffsetCommitRequest) error {
	_, err := s.committer(req)
	switch {
	case req.Generation < 0 && req.MemberID == "" && req.InstanceID == nil:
		// Older producers do not say which member they work for.
		return nil
	case errors.Is(err, kerr.RebalanceInProgress):
		return nil
	case errors.Is(err, kerr.StaleMemberEpoch), errors.Is(err, kerr.GroupIDNotFound):
		return kerr.IllegalGeneration
	}
	return err
}

// replayTransactional holds a batch's offsets back or, if it is a marker, applies or drops those held back.
func (c *Coordinator) replayTransactional(batch *partition.Batch) {
	if !batch.IsMarker() {
		c.pending = append(c.pending, pendingIn(batch)...)
		return
	}
	marker := batch.Marker()
	ends := func(p *pendingOffset) bool { return p.producerID == marker.Producer.ID }
	for _, p := range c.pending {
		if ends(p) && marker.Commit && !p.superseded {
			c.applyOffset(p.key, p.value)
			c.supersede(p.key, p.at)
		}
	}
	c.pending = slices.DeleteFunc(c.pending, ends)
}

func pendingIn(batch *partition.Batch) (offsets []*pendingOffset) {
	if !batch.Transactional() || batch.IsMarker() {
		return nil
	}
	for _, record := range batch.Records() {
		p := &pendingOffset{producerID: batch.Producer().ID, value: record.Value, at: record.Offset}
		_ = p.key.ReadFrom(record.Key) // Only coordinators write this topic.
		offsets = append(offsets, p)
	}
	return offsets
}

// supersede notes that the record at an offset counts, so that earlier ones for its key never will.
func (c *Coordinator) supersede(key kmsg.OffsetCommitKey, at isr.LogOffset) {
	for _, p := range c.pending {
		if p.at < at && p.isFor(key.Group, key.Topic, key.Partition) {
			p.superseded = true
		}
	}
}

func (p *pendingOffset) isFor(group, topic string, id int32) bool {
	return p.key.Group == group && p.key.Topic == topic && p.key.Partition == id
}

// undecided returns the offsets in open transactions, including those that are not replicated yet.
func (c *Coordinator) undecided() []*pendingOffset {
	offsets := slices.Clone(c.pending)
	log := c.partition.Contents()
	for _, batch := range log.Between(c.applied, log.End) {
		offsets = append(offsets, pendingIn(batch)...)
	}
	return offsets
}

// undecidedTombstones returns the records that keep some of the undecided offsets from ever counting.
func (c *Coordinator) undecidedTombstones(matches func(kmsg.OffsetCommitKey) bool) (tombstones []partition.Record) {
	for _, p := range c.undecided() {
		if matches(p.key) {
			tombstones = append(tombstones, partition.Record{Key: p.key.AppendTo(nil)})
		}
	}
	return tombstones
}

// withholdUnstable takes out of an answer the offsets that an open transaction may yet change. A consumer that
// began at such an offset would process records for a second time.
func (c *Coordinator) withholdUnstable(answer *kmsg.OffsetFetchResponseGroup) {
	undecided := c.undecided()
	for _, topic := range answer.Topics {
		for i, p := range topic.Partitions {
			if slices.ContainsFunc(undecided, func(u *pendingOffset) bool { return u.isFor(answer.Group, topic.Topic, p.Partition) }) {
				topic.Partitions[i] = kmsg.OffsetFetchResponseGroupTopicPartition{
					Partition:   p.Partition,
					Offset:      -1,
					LeaderEpoch: -1,
					Metadata:    new(""),
					ErrorCode:   kerr.UnstableOffsetCommit.Code,
				}
			}
		}
	}
}
