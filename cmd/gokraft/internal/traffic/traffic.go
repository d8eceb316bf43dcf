// Package traffic writes and reads records for a lesson or a class.
//
// A real client would retry, and so hide the very errors that they are about. This one sends a request once.
package traffic

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

// Client talks to the brokers of a cluster that demands no login. Its methods tell the outcome in a sentence.
type Client struct{ Cluster *controllertest.Cluster }

// Acks is Kafka's number for how many replicas must have a write before it is acknowledged.
type Acks int16

// A write is acknowledged by the leader alone, or when the whole ISR has it.
const (
	LeaderOnly Acks = 1
	All        Acks = -1
)

// Write is one batch.
type Write struct {
	Values  []string
	Acks    Acks
	Timeout time.Duration
	// In is nil outside a transaction.
	In *Transaction
}

// Transaction is what a transactional producer puts on a batch.
type Transaction struct {
	Name          string
	ProducerID    int64
	ProducerEpoch int16
	FirstSequence int32
}

// Produce writes one batch.
func (c Client) Produce(b *controllertest.Broker, p metadata.Partition, w Write) (string, error) {
	req := &kmsg.ProduceRequest{Version: produceVersion, Acks: int16(w.Acks), TimeoutMillis: int32(w.Timeout.Milliseconds())}
	batch := kmsg.RecordBatch{ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1}
	if in := w.In; in != nil {
		req.TransactionID = &in.Name
		batch = kmsg.RecordBatch{Attributes: transactional, ProducerID: in.ProducerID, ProducerEpoch: in.ProducerEpoch, FirstSequence: in.FirstSequence}
	}
	req.Topics = []kmsg.ProduceRequestTopic{{
		Topic: p.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(p.ID), Records: encodeBatch(batch, w.Values)}},
	}}
	var resp kmsg.ProduceResponse
	if err := c.Exchange(b, req, &resp, w.Timeout+time.Second); err != nil {
		return "", err
	}
	result := resp.Topics[0].Partitions[0]
	last := result.BaseOffset + int64(len(w.Values)) - 1
	return fmt.Sprintf("broker %d acknowledges %s", b.ID(), Offsets(result.BaseOffset, last)), Refusal(b, result.ErrorCode)
}

// Consume reads what a consumer may see from an offset on.
func (c Client) Consume(b *controllertest.Broker, p metadata.Partition, from int64, onlyCommitted bool) (string, error) {
	const patience = 5 * time.Second
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.Partition = int32(p.ID)
	asked.FetchOffset = from
	asked.PartitionMaxBytes = math.MaxInt32
	req := kmsg.NewPtrFetchRequest()
	req.Version = fetchVersion
	req.ReplicaID = -1
	if onlyCommitted {
		req.IsolationLevel = 1
	}
	req.Topics = []kmsg.FetchRequestTopic{{Topic: p.Topic, Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	var resp kmsg.FetchResponse
	if err := c.Exchange(b, req, &resp, patience); err != nil {
		return "", err
	}
	result := resp.Topics[0].Partitions[0]
	if err := Refusal(b, result.ErrorCode); err != nil {
		return "", err
	}
	records, err := visibleRecords(result, from, onlyCommitted)
	if len(records) == 0 {
		return fmt.Sprintf("broker %d returns nothing", b.ID()), err
	}
	var values []string
	for _, record := range records {
		values = append(values, asWritten(string(record.Value)))
	}
	span := Offsets(records[0].Offset, records[len(records)-1].Offset)
	return fmt.Sprintf("broker %d returns %s: %s", b.ID(), span, strings.Join(values, " ")), err
}

// Refusal returns nil for the error code 0.
func Refusal(b *controllertest.Broker, code int16) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("broker %d answers %s", b.ID(), kerr.TypedErrorForCode(code).Message)
}

// Offsets names some consecutive offsets.
func Offsets(first, last int64) string {
	if first == last {
		return fmt.Sprint("offset ", first)
	}
	return fmt.Sprintf("offsets %d to %d", first, last)
}

// asWritten quotes a value that is not one plain word.
func asWritten(value string) string {
	if value == "" || strings.ContainsAny(value, " \t=#") {
		return strconv.Quote(value)
	}
	return value
}
