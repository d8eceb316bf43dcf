package controllertest_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/isr"
)

// wire is a transactional producer that sends its requests one by one, also those that no client would.
type wire struct {
	rig
	kafka *kgo.Client
	id    string
	partition.Producer
}

func (c rig) wire(options ...kgo.Opt) *wire {
	return &wire{rig: c, kafka: c.client(options...), id: checkout, Producer: partition.Producer{ID: -1, Epoch: -1}}
}

// send settles afterwards, so that the next request finds no markers under way.
func send[Response kmsg.Response](w *wire, request kmsg.Request) Response {
	w.t.Helper()
	response, err := w.kafka.Request(w.Context(), request)
	w.must(err)
	w.Settle()
	return response.(Response)
}

func (w *wire) init(timeoutMillis int32) error {
	resp := send[*kmsg.InitProducerIDResponse](w, &kmsg.InitProducerIDRequest{
		TransactionalID: &w.id, TransactionTimeoutMillis: timeoutMillis, ProducerID: w.ID, ProducerEpoch: w.Epoch,
	})
	if resp.ErrorCode == 0 {
		w.Producer = partition.Producer{ID: resp.ProducerID, Epoch: resp.ProducerEpoch}
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

func (w *wire) started() *wire {
	w.t.Helper()
	w.must(w.init(600_000))
	return w
}

func (w *wire) add(topics ...string) (errs error) {
	req := &kmsg.AddPartitionsToTxnRequest{TransactionalID: w.id, ProducerID: w.ID, ProducerEpoch: w.Epoch}
	for _, topic := range topics {
		req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: topic, Partitions: []int32{0}})
	}
	for _, topic := range send[*kmsg.AddPartitionsToTxnResponse](w, req).Topics {
		errs = errors.Join(errs, kerr.ErrorForCode(topic.Partitions[0].ErrorCode))
	}
	return errs
}

func (w *wire) end(commit bool) error {
	resp := send[*kmsg.EndTxnResponse](w, &kmsg.EndTxnRequest{TransactionalID: w.id, ProducerID: w.ID, ProducerEpoch: w.Epoch, Commit: commit})
	if resp.ErrorCode == 0 && resp.Version >= 5 {
		w.Producer = partition.Producer{ID: resp.ProducerID, Epoch: resp.ProducerEpoch}
	}
	return kerr.ErrorForCode(resp.ErrorCode)
}

// The attributes of a batch.
const (
	inTransaction = 0x10
	isMarker      = 0x30
)

func (w *wire) produce(attributes int16, sequence int32) error {
	record := kmsg.Record{Value: []byte("x")}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	batch := kmsg.RecordBatch{
		Magic: 2, Attributes: attributes, ProducerID: w.ID, ProducerEpoch: w.Epoch, FirstSequence: sequence,
		NumRecords: 1, Records: record.AppendTo(nil),
	}
	const lengthEnd, checksumStart = 12, 21
	batch.Length = int32(len(batch.AppendTo(nil)) - lengthEnd)
	batch.CRC = int32(crc32.Checksum(batch.AppendTo(nil)[checksumStart:], crc32.MakeTable(crc32.Castagnoli)))
	resp := ask[*kmsg.ProduceResponse](w.rig, w.kafka, 1, &kmsg.ProduceRequest{
		TransactionID: &w.id, Acks: -1, TimeoutMillis: 5000,
		Topics: []kmsg.ProduceRequestTopic{{Topic: "orders", Partitions: []kmsg.ProduceRequestTopicPartition{{Records: batch.AppendTo(nil)}}}},
	})
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func (w *wire) marker(id int64, epoch int16, commit bool, coordinatorEpoch int32) error {
	resp := ask[*kmsg.WriteTxnMarkersResponse](w.rig, w.kafka, 1, &kmsg.WriteTxnMarkersRequest{
		Markers: []kmsg.WriteTxnMarkersRequestMarker{{
			ProducerID: id, ProducerEpoch: epoch, Committed: commit, CoordinatorEpoch: coordinatorEpoch,
			Topics: []kmsg.WriteTxnMarkersRequestMarkerTopic{{Topic: "orders", Partitions: []int32{0}}},
		}},
	})
	return kerr.ErrorForCode(resp.Markers[0].Topics[0].Partitions[0].ErrorCode)
}

func (w *wire) commitOffset(offset int64, generation int32) error {
	resp := send[*kmsg.TxnOffsetCommitResponse](w, &kmsg.TxnOffsetCommitRequest{
		TransactionalID: w.id, Group: "billing", ProducerID: w.ID, ProducerEpoch: w.Epoch, Generation: generation,
		Topics: []kmsg.TxnOffsetCommitRequestTopic{{Topic: "orders", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}}},
	})
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func TestInitProducerIDFencesAndCanBeRepeated(t *testing.T) {
	runOrders(t, func(c rig) {
		w := c.wire()
		c.wantError(w.init(0), kerr.InvalidTransactionTimeout)
		c.wantError(w.init(900_001), kerr.InvalidTransactionTimeout)
		c.wantError(w.end(true), kerr.InvalidProducerIDMapping)
		before := *w.started()
		repeat := before
		same(c, "the epoch after a bump", w.started().Epoch, 1)
		same(c, "the epoch after the same bump again", repeat.started().Epoch, 1)
		same(c, "the epoch of a new producer", c.wire().started().Epoch, 2)
		c.wantError(before.init(1000), kerr.ProducerFenced)
		c.wantError(w.init(1000), kerr.ProducerFenced)
		c.wantError(w.produce(inTransaction, 0), kerr.InvalidProducerEpoch)
		w.Epoch = -1
		c.wantError(w.init(1000), kerr.InvalidRequest)
	})
}

func TestAnOlderProducerWritesOnlyToPartitionsThatItHasAdded(t *testing.T) {
	runOrders(t, func(c rig) {
		w := c.wire(generations()[0].option).started()
		c.wantError(w.end(false), kerr.InvalidTxnState)
		c.wantError(w.produce(inTransaction, 0), kerr.TransactionAbortable)
		c.wantError(w.commitOffset(1, -1), kerr.TransactionAbortable)
		c.wantError(w.add("orders", "missing"), kerr.OperationNotAttempted, "UNKNOWN_TOPIC_OR_PARTITION")
		c.must(w.add("orders"))
		c.must(w.produce(inTransaction, 0))
		c.wantError(w.produce(0, 1), kerr.InvalidTxnState)
		c.wantError(w.produce(isMarker, 1), kerr.InvalidRecord)
		c.wantError(w.produce(inTransaction, -1), kerr.InvalidRecord)
		c.must(w.end(false))
		c.must(w.end(false))
		c.wantError(w.end(true), kerr.InvalidTxnState)
		// This write is late. It would open a transaction that nothing ends.
		c.wantError(w.produce(inTransaction, 1), kerr.TransactionAbortable)
		c.wantWithMarkers(1, "x", "<abort>")
	})
}

func TestABatchDoesNotOvertakeOneThatWasRefused(t *testing.T) {
	runOrders(t, func(c rig) {
		w := c.wire(generations()[0].option).started()
		c.wantError(w.produce(inTransaction, 0), kerr.TransactionAbortable)
		c.must(w.add("orders"))
		c.wantError(w.produce(inTransaction, 1), kerr.OutOfOrderSequenceNumber)
		c.must(w.produce(inTransaction, 0))
		c.must(w.produce(inTransaction, 1))
	})
}

func TestATransactionBeginsEvenIfItsFirstBatchIsInvalid(t *testing.T) {
	runOrders(t, func(c rig) {
		w := c.wire()
		w.Producer = partition.Producer{ID: 7}
		c.wantError(w.end(true), kerr.InvalidProducerIDMapping)
		c.wantError(w.produce(isMarker, 0), kerr.InvalidProducerIDMapping)
		w = c.wire().started()
		c.wantError(w.produce(isMarker, 0), kerr.InvalidRecord)
		c.must(w.end(true))
		c.wantWithMarkers(1, "<commit>")
	})
}

func TestAWriteIsRefusedIfItsTransactionEndsWhileTheLeaderAsks(t *testing.T) {
	runOrders(t, func(c rig) {
		w := c.wire(generations()[0].option).started()
		c.must(w.add("orders"))
		c.Delay(1, c.TransactionCoordinator(checkout).ID(), time.Second)
		written := make(chan error, 1)
		go func() { written <- w.produce(inTransaction, 0) }()
		time.Sleep(100 * time.Millisecond)
		c.must(c.wire().marker(w.ID, w.Epoch, false, 0))
		c.wantError(<-written, kerr.InvalidTxnState)
	})
}

func TestANewerProducerGetsAnEpochForEachTransaction(t *testing.T) {
	runOrders(t, func(c rig) {
		w := c.wire().started()
		c.wantError(w.end(true), kerr.InvalidTxnState)
		c.must(w.end(false))
		c.wantError(w.produce(inTransaction, 3), kerr.OutOfOrderSequenceNumber)
		c.must(w.produce(inTransaction, 0))
		repeat := *w
		c.must(w.end(true))
		c.wantError(w.end(true), kerr.InvalidTxnState)
		c.wantError(repeat.end(false), kerr.InvalidTxnState)
		c.wantError(repeat.produce(inTransaction, 1), kerr.InvalidProducerEpoch)
		c.must(repeat.end(true))
		same(c, "the epochs", []int16{w.Epoch, repeat.Epoch}, []int16{2, 2})

		c.wantError(w.marker(w.ID, 1, false, 0), kerr.InvalidProducerEpoch)
		c.wantError(w.marker(w.ID, 2, false, -1), kerr.TransactionCoordinatorFenced)
		c.TransactionCoordinator(checkout).Kill()
		c.wantError(w.produce(inTransaction, 0), kerr.NotEnoughReplicas)
	})
}

func TestAnAbortWaitsForTheMarkersOfTheTransactionBefore(t *testing.T) {
	runOrders(t, func(c rig) {
		w := c.wire().started()
		c.must(w.produce(inTransaction, 0))
		held := c.Requests(kmsg.WriteTxnMarkers, controllertest.Match{}).Fail(kerr.NotLeaderForPartition)
		c.must(w.end(true))
		c.wantError(w.end(false), kerr.ConcurrentTransactions)
		held.Undo()
		c.Settle()
		c.must(w.end(false))
	})
}

func TestOffsetsCountOnlyWhenTheirTransactionCommits(t *testing.T) {
	runOrders(t, func(c rig) {
		w := c.wire().started()
		wantOffset := func(want isr.LogOffset, stable error) {
			c.t.Helper()
			same(c, "the offset", c.Committed("billing")[controller.TopicPartition{Topic: "orders"}], want)
			resp := send[*kmsg.OffsetFetchResponse](w, &kmsg.OffsetFetchRequest{RequireStable: true, Groups: []kmsg.OffsetFetchRequestGroup{{
				Group: "billing", MemberEpoch: -1, Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: "orders", Partitions: []int32{0}}},
			}}})
			same(c, "a stable fetch", fmt.Sprint(kerr.ErrorForCode(resp.Groups[0].Topics[0].Partitions[0].ErrorCode)), fmt.Sprint(stable))
		}
		c.wantError(w.commitOffset(1, 4), kerr.IllegalGeneration)
		c.must(w.commitOffset(1, -1))
		c.Coordinator("billing").Restart()
		c.Settle()
		wantOffset(0, kerr.UnstableOffsetCommit)
		c.must(w.end(true))
		wantOffset(1, nil)

		c.must(w.commitOffset(2, -1))
		c.must(w.end(false))
		wantOffset(1, nil)

		// Of two commits the later record counts, whichever transaction ends first.
		other := c.wire()
		other.id = "other"
		c.must(w.commitOffset(3, -1))
		c.must(other.started().commitOffset(4, -1))
		c.must(other.end(true))
		c.must(w.end(true))
		wantOffset(4, nil)
	})
}
