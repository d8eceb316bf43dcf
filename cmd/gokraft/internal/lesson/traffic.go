package lesson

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

// asClient prints what a partition's leader answers or, with via, another broker.
func asClient(a *arguments, ask func(*stage, metadata.Partition, *controllertest.Broker) (string, error)) action {
	name := a.partition()
	via := a.via()
	return timed(onPartition(name, func(s *stage, p metadata.Partition) error {
		to := p.Leader
		if via != 0 {
			to = via
		}
		if to == metadata.NoLeader {
			s.sayf("failed: %s has no leader", p.Name())
			return nil
		}
		b, err := s.broker(to)
		if err != nil {
			return err
		}
		s.conclude(ask(s, p, b))
		return nil
	}))
}

// conclude prints what a client has learnt, after what has happened meanwhile.
func (s *stage) conclude(outcome string, err error) {
	s.tellEvents()
	if err != nil {
		outcome = fmt.Sprint("failed: ", err)
	}
	s.sayf("%s", outcome)
}

func refusal(b *controllertest.Broker, code int16) error {
	if code == 0 {
		return nil
	}
	return fmt.Errorf("broker %d answers %s", b.ID(), kerr.TypedErrorForCode(code).Message)
}

// write is one batch, as the script describes it.
type write struct {
	values  []string
	acks    int16
	timeout time.Duration
	// by is nil outside a transaction.
	by *producer
}

func parseProduce(a *arguments) action {
	w := &write{acks: -1, timeout: a.duration(a.option("timeout", "5s"), time.Second)}
	if a.choice(a.option("acks", "all"), "all", "1") == "1" {
		w.acks = 1
	}
	transaction := a.option("in", "")
	if transaction != "" && w.acks == 1 {
		a.failf("a transaction needs acks=all")
	}
	act := asClient(a, w.send)
	for w.values = append(w.values, a.next("a value to write")); a.more(); {
		w.values = append(w.values, a.next("a value"))
	}
	if transaction == "" {
		return act
	}
	return func(s *stage) (err error) {
		if w.by, err = s.producer(transaction); err != nil {
			return err
		}
		if w.by.spoilt {
			return w.by.errSpoilt()
		}
		return act(s)
	}
}

func (w *write) send(s *stage, p metadata.Partition, b *controllertest.Broker) (_ string, err error) {
	req := &kmsg.ProduceRequest{Version: produceVersion, Acks: w.acks, TimeoutMillis: int32(w.timeout.Milliseconds())}
	batch := kmsg.RecordBatch{ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1}
	if by := w.by; by != nil {
		if err := s.enrol(by, p); err != nil {
			return "", err
		}
		defer func() { by.spoilt = err != nil }()
		req.TransactionID = &by.name
		batch = kmsg.RecordBatch{Attributes: transactional, ProducerID: by.id, ProducerEpoch: by.epoch, FirstSequence: by.sequences[p.Name()]}
		by.sequences[p.Name()] += int32(len(w.values))
	}
	req.Topics = []kmsg.ProduceRequestTopic{{
		Topic: p.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: int32(p.ID), Records: encodeBatch(batch, w.values)}},
	}}
	defer s.injectWriteFault()()
	var resp kmsg.ProduceResponse
	if err := s.exchange(b, req, &resp, w.timeout+time.Second); err != nil {
		return "", err
	}
	result := resp.Topics[0].Partitions[0]
	last := result.BaseOffset + int64(len(w.values)) - 1
	return fmt.Sprintf("broker %d acknowledges %s", b.ID(), offsets(result.BaseOffset, last)), refusal(b, result.ErrorCode)
}

func offsets(first, last int64) string {
	if first == last {
		return fmt.Sprint("offset ", first)
	}
	return fmt.Sprintf("offsets %d to %d", first, last)
}

func parseConsume(a *arguments) action {
	from := a.offset(a.option("from", "0"))
	onlyCommitted := a.choice(a.option("read", "uncommitted"), "uncommitted", "committed") == "committed"
	return asClient(a, func(s *stage, p metadata.Partition, b *controllertest.Broker) (string, error) {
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
		if err := s.exchange(b, req, &resp, adminTimeout); err != nil {
			return "", err
		}
		result := resp.Topics[0].Partitions[0]
		if err := refusal(b, result.ErrorCode); err != nil {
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
		span := offsets(records[0].Offset, records[len(records)-1].Offset)
		return fmt.Sprintf("broker %d returns %s: %s", b.ID(), span, strings.Join(values, " ")), err
	})
}

// asWritten quotes a value that is not one plain word.
func asWritten(value string) string {
	if value == "" || strings.ContainsAny(value, " \t=#") {
		return strconv.Quote(value)
	}
	return value
}
