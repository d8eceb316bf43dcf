package transactions

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/metadata"
)

const (
	// bumpingVersion is the transaction.version from which each transaction ends with a new epoch.
	bumpingVersion = 2
	// MarkersVersion is the WriteTxnMarkers that coordinators send. It says whether the epoch was bumped.
	MarkersVersion = 2
	// retryBackoff is the pause before markers, or the record that completes a transaction, are tried again.
	retryBackoff = 100 * time.Millisecond
)

// Bumped reports whether a marker has a higher epoch than the transaction that it ends.
func Bumped(m kmsg.WriteTxnMarkersRequestMarker) bool { return m.TransactionVersion >= bumpingVersion }

type crashWhenPreparedKey struct{}

// CrashWhenPrepared marks an EndTxn request: the broker crashes when the decision is replicated, before it has
// answered or sent any marker.
func CrashWhenPrepared(ctx context.Context) context.Context {
	return context.WithValue(ctx, crashWhenPreparedKey{}, true)
}

// End decides a transaction. It answers when the decision is replicated, and the markers follow.
func (s *Server) End(ctx context.Context, req *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	resp := kmsg.NewPtrEndTxnResponse()
	t, err := s.idle(req.TransactionalID)
	if err == nil {
		var next partition.Producer
		if next, err = t.end(ctx, req); err == nil {
			resp.ProducerID = next.ID
			resp.ProducerEpoch = next.Epoch
		}
	}
	resp.ErrorCode = errorCode(err, req.Version >= 2)
	return resp
}

// end returns who the producer is to be in its next transaction.
func (t *transaction) end(ctx context.Context, req *kmsg.EndTxnRequest) (partition.Producer, error) {
	sender := partition.Producer{ID: req.ProducerID, Epoch: req.ProducerEpoch}
	present := partition.Producer{ID: t.now.ProducerID, Epoch: t.now.ProducerEpoch}
	bumps := req.Version >= 5
	decided := !t.ongoing() && t.now.State != kmsg.TransactionStateEmpty
	// A request that repeats the last decision has the epoch from before any bump.
	repeats := decided && sender == present
	if bumps {
		rotated := t.ranOutOfEpochs(sender) && present.Epoch == 0
		repeats = decided && (rotated || sender == partition.Producer{ID: present.ID, Epoch: present.Epoch - 1})
	}
	switch {
	case t.prepared() && (bumps || repeats):
		// The markers are under way. A producer that has its next epoch may already be ending its next transaction.
		return present, kerr.ConcurrentTransactions
	case repeats && req.Commit != t.commits():
		return present, kerr.InvalidTxnState
	case repeats:
		return present, nil
	case sender.ID != present.ID:
		return present, kerr.InvalidProducerIDMapping
	case sender != present:
		return present, kerr.ProducerFenced
	case t.ongoing():
	case req.Commit || !bumps:
		// Only a producer that cannot know whether a leader has begun a transaction for it may abort without one.
		return present, kerr.InvalidTxnState
	}
	return t.prepare(ctx, req.Commit, bumps)
}

func (t *transaction) prepare(ctx context.Context, commit, bumps bool) (next partition.Producer, err error) {
	decision := t.now
	decision.State = kmsg.TransactionStatePrepareAbort
	if commit {
		decision.State = kmsg.TransactionStatePrepareCommit
	}
	if !t.ongoing() {
		decision.StartTimestamp = time.Now().UnixMilli()
	}
	decision.ClientTransactionVersion = 0
	if bumps {
		decision.ClientTransactionVersion = bumpingVersion
		decision.ProducerEpoch++
		t.lastEpoch = t.now.ProducerEpoch
	}
	next = partition.Producer{ID: decision.ProducerID, Epoch: decision.ProducerEpoch}
	if bumps && t.exhausted() {
		if decision.NextProducerID, err = t.newProducerID(ctx); err != nil {
			return next, err
		}
		next = partition.Producer{ID: decision.NextProducerID}
	}
	t.crashWhenPrepared = ctx.Value(crashWhenPreparedKey{}) != nil
	err = t.store(ctx, decision)
	t.crashWhenPrepared = t.crashWhenPrepared && t.changing
	return next, err
}

// complete is the second phase. It tries until every partition has its marker and the log says so, or until
// another coordinator has taken over.
func (t *transaction) complete() {
	lacking := t.sendMarkers(t.partitions())
	for len(lacking) > 0 && !t.abandoned && t.backOff() {
		lacking = t.sendMarkers(lacking)
	}
	if t.abandoned || !t.leading() {
		return
	}
	done := t.now
	done.Topics = nil
	done.State = kmsg.TransactionStateCompleteAbort
	if t.commits() {
		done.State = kmsg.TransactionStateCompleteCommit
	}
	if done.NextProducerID != noProducerID {
		done.PreviousProducerID = done.ProducerID
		done.ProducerID = done.NextProducerID
		done.ProducerEpoch = 0
		done.NextProducerID = noProducerID
	}
	// A record that was written is not written again, even if its replication is slow.
	for prepared := t.at; t.store(t.role.Context, done) != nil; {
		if t.changing || t.at != prepared || !t.backOff() {
			return
		}
	}
}

// backOff pauses, and reports whether this is still the coordinator.
func (t *transaction) backOff() bool {
	Pause(t.role.Context, t.partition.Await, retryBackoff)
	return t.leading()
}

// Pause releases the broker's lock for a while, by calling await.
func Pause(ctx context.Context, await func(context.Context), length time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, length)
	defer cancel()
	for ctx.Err() == nil {
		await(ctx)
	}
}

// sendMarkers asks the partitions' leaders, all at once. It returns the partitions that still lack the marker.
func (t *transaction) sendMarkers(partitions []controller.TopicPartition) (lacking []controller.TopicPartition) {
	byLeader := map[metadata.NodeID][]controller.TopicPartition{}
	for _, name := range partitions {
		// A partition that has been deleted needs no marker.
		if p, exists := t.broker.Image().Partition(name.Topic, name.Partition); exists {
			byLeader[p.Leader] = append(byLeader[p.Leader], name)
		}
	}
	waiting := len(byLeader)
	for _, leader := range slices.Sorted(maps.Keys(byLeader)) {
		t.broker.Go(func() {
			refused := t.sendMarkersTo(leader, byLeader[leader])
			lacking = append(lacking, refused...)
			waiting--
			t.partition.Announce()
		})
	}
	for waiting > 0 && t.leading() {
		t.partition.Await(t.role.Context)
	}
	return lacking
}

func (t *transaction) sendMarkersTo(leader metadata.NodeID, partitions []controller.TopicPartition) (lacking []controller.TopicPartition) {
	marker := kmsg.WriteTxnMarkersRequestMarker{
		ProducerID:         t.now.ProducerID,
		ProducerEpoch:      t.now.ProducerEpoch,
		Committed:          t.commits(),
		CoordinatorEpoch:   int32(t.role.Partition.LeaderEpoch),
		TransactionVersion: int8(t.now.ClientTransactionVersion),
	}
	for _, topic := range byTopic(partitions) {
		marker.Topics = append(marker.Topics, kmsg.WriteTxnMarkersRequestMarkerTopic(topic))
	}
	req := &kmsg.WriteTxnMarkersRequest{Version: MarkersVersion, Markers: []kmsg.WriteTxnMarkersRequestMarker{marker}}
	resp, err := t.broker.Send(t.role.Context, leader, req)
	if err != nil {
		return partitions
	}
	for _, topic := range resp.(*kmsg.WriteTxnMarkersResponse).Markers[0].Topics {
		for _, p := range topic.Partitions {
			switch p.ErrorCode {
			case 0:
			case kerr.InvalidProducerEpoch.Code, kerr.TransactionCoordinatorFenced.Code:
				// The partition has heard from a later coordinator, so this one is out of date.
				t.abandoned = true
				t.partition.Notef("gives up the markers of %q: %s-%d answers %s", t.id, topic.Topic, p.Partition,
					kerr.TypedErrorForCode(p.ErrorCode).Message)
			default:
				lacking = appendPartitions(lacking, topic.Topic, []int32{p.Partition})
			}
		}
	}
	return lacking
}
