package server

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/statemachine"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// Bounds on what a fetcher may ask for.
const (
	maxFetchBytes = 2 << 20
	maxFetchWait  = 30 * time.Second
)

// fetchCheck is what Fetch and FetchSnapshot settle before they read: who leads, and whether the fetcher has come to the right node.
type fetchCheck struct {
	log statemachine.Log
	// tenure ends when this node stops being active. It is nil unless it is.
	tenure context.Context
	// redirect is the partition's error, if the fetcher must go elsewhere or ask again.
	redirect *kerr.Error
	// notActive tells our own client to look for the active controller.
	notActive error
}

func (s *Server) checkFetcher(clusterID *string, wellFormed bool, epoch int32) (fetchCheck, *kerr.Error) {
	var check fetchCheck
	check.tenure, check.notActive = s.Controller.Active()
	check.log = s.Machine.Log()
	known := check.log.Image.Epoch()
	theirs := metadata.QuorumEpoch(epoch)
	switch {
	case clusterID != nil && *clusterID != s.Settings.ClusterID:
		return check, kerr.InconsistentClusterID
	case !wellFormed:
		return check, kerr.InvalidRequest
	case theirs > known, check.notActive != nil && (check.log.Leader == s.Settings.NodeID || check.log.Leader == raftlog.NoNode):
		// Kafka's own answers here would make a broker stay with us for ever. This one makes it try another node.
		return check, kerr.BrokerNotAvailable
	case theirs < known:
		check.redirect = kerr.FencedLeaderEpoch
	case check.notActive != nil:
		check.redirect = kerr.NotLeaderForPartition
	}
	return check, nil
}

func (check fetchCheck) leaderEndpoints() []metadata.VoterEndpoint {
	for _, voter := range check.log.Image.Voters() {
		if voter.ID == check.log.Leader {
			return voter.Endpoints
		}
	}
	return nil
}

// fetch serves the committed log to brokers and observers. One that has it all waits here for more.
func (s *Server) fetch(ctx context.Context, req *kmsg.FetchRequest) (kmsg.Response, error) {
	var asked kmsg.FetchRequestTopicPartition
	wellFormed := len(req.Topics) == 1 && req.Topics[0].TopicID == protocol.MetadataTopicID() && len(req.Topics[0].Partitions) == 1
	if wellFormed {
		asked = req.Topics[0].Partitions[0]
		wellFormed = asked.Partition == 0 && asked.FetchOffset >= 0
	}
	check, refusal := s.checkFetcher(req.ClusterID, wellFormed, asked.CurrentLeaderEpoch)
	if refusal == nil {
		refusal = s.refuseOldController(req, &asked)
	}
	if refusal == nil && check.redirect == nil {
		if req.ReplicaState.ID >= 0 {
			s.observers.note(stateOf(req.ReplicaState.ID, asked.ReplicaDirectoryID, metadata.Offset(asked.FetchOffset), check.log, time.Now()))
		}
		if isCaughtUp(&asked, check.log) {
			s.awaitRecords(ctx, check, time.Duration(req.MaxWaitMillis)*time.Millisecond)
			check, refusal = s.checkFetcher(req.ClusterID, true, asked.CurrentLeaderEpoch)
		}
	}
	if refusal != nil {
		return protocol.Refuse(req, refusal), check.notActive
	}

	answer := kmsg.NewFetchResponseTopicPartition()
	answer.CurrentLeader.LeaderID = check.log.Leader
	answer.CurrentLeader.LeaderEpoch = int32(check.log.Image.Epoch())
	answer.HighWatermark = -1
	if check.redirect != nil {
		answer.ErrorCode = check.redirect.Code
	} else if err := s.readLog(ctx, check.log, &asked, min(int(req.MaxBytes), maxFetchBytes), &answer); err != nil {
		return nil, protocol.Errorf(kerr.BrokerNotAvailable, "%v", err)
	}
	if answer.RecordBatches == nil {
		answer.RecordBatches = []byte{}
	}
	resp := kmsg.NewPtrFetchResponse()
	resp.Topics = []kmsg.FetchResponseTopic{{TopicID: protocol.MetadataTopicID(), Partitions: []kmsg.FetchResponseTopicPartition{answer}}}
	for _, e := range check.leaderEndpoints() {
		resp.Brokers = append(resp.Brokers, kmsg.FetchResponseBroker{NodeID: check.log.Leader, Host: e.Host, Port: int32(e.Port)})
	}
	return resp, check.notActive
}

func isCaughtUp(asked *kmsg.FetchRequestTopicPartition, log statemachine.Log) bool {
	return metadata.Offset(asked.FetchOffset) == log.End() && metadata.QuorumEpoch(asked.LastFetchedEpoch) == log.Image.Epoch() &&
		metadata.Offset(asked.HighWatermark) >= log.End()
}

func (s *Server) awaitRecords(ctx context.Context, check fetchCheck, wait time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, min(wait, maxFetchWait))
	defer cancel()
	defer context.AfterFunc(check.tenure, cancel)()
	_, _ = s.Feed.Await(ctx, check.log.End()+1) // either way, the answer is whatever the log then holds
}

// readLog fills in the batches from the fetcher's offset on or, if those are gone, the snapshot to download first.
func (s *Server) readLog(ctx context.Context, log statemachine.Log, asked *kmsg.FetchRequestTopicPartition, maxBytes int, answer *kmsg.FetchResponseTopicPartition) error {
	offset := metadata.Offset(asked.FetchOffset)
	lastEpoch := metadata.QuorumEpoch(asked.LastFetchedEpoch)
	answer.HighWatermark = int64(log.End())
	answer.LogStartOffset = int64(log.Start())
	if start := log.Start(); start > 0 {
		if prior := log.EpochBefore(start); offset < start || lastEpoch < prior || (offset == start && lastEpoch != prior) {
			return s.offerSnapshot(answer)
		}
	}
	if epoch, end := log.EndOfEpoch(lastEpoch); offset > 0 && (epoch != lastEpoch || end < offset) {
		// We serve only committed records, so this fetcher has followed another history.
		s.Logger.Error("a fetcher has records that this quorum never committed", "offset", offset, "epoch", lastEpoch)
		answer.DivergingEpoch.Epoch, answer.DivergingEpoch.EndOffset = int32(epoch), int64(end)
		return nil
	}
	// The bytes are there three times: as entries, gathered for the answer, and in its frame.
	if err := protocol.Reserve(ctx, 3*log.BytesToRead(offset, maxBytes)); err != nil {
		return err
	}
	size := 0
	var reasons statemachine.Entry
	if protocol.AsksForReasons(asked) {
		defer func() { protocol.AttachReasons(answer, reasons.Marshal()) }()
	}
	for batch, err := range log.From(offset) {
		size += batch.Size()
		switch some := len(answer.RecordBatches) > 0; {
		case some && (err != nil || size > maxBytes):
			return nil
		case errors.Is(err, raftlog.ErrCompacted):
			return s.offerSnapshot(answer)
		case err != nil:
			return err
		}
		answer.RecordBatches = append(answer.RecordBatches, batch.Bytes...)
		reasons.Batches = append(reasons.Batches, statemachine.Batch{Cause: batch.Cause, Elections: batch.Elections})
	}
	return nil
}

func (s *Server) offerSnapshot(answer *kmsg.FetchResponseTopicPartition) error {
	id, err := s.checkpoints.offer(s.Machine, s.Log.Status().SnapshotIndex)
	answer.SnapshotID.EndOffset, answer.SnapshotID.Epoch = int64(id.End), int32(id.Epoch)
	return err
}
