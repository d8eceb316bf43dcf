package lesson

import (
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/traffic"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

// Lessons speak the first generation of the protocol, in which the producer tells the coordinator of each partition.
// These requests have all that it needs in version 1.
const transactionVersion = 1

// transactionTimeout is the default of Java's producer.
const transactionTimeout = time.Minute

// producer is what a transactional client knows. A write outside a transaction has none.
type producer struct {
	name  string
	id    int64
	epoch int16
	// sequences has the number of its next record in each partition, by name.
	sequences map[string]int32
	// spoilt is set once a write has failed. A real client would retry it, or else refuse to commit.
	spoilt bool
}

func (p *producer) errSpoilt() error {
	return fmt.Errorf("a write of %q has failed, so a client could not go on: \"abort\" it, and \"begin\" again", p.name)
}

func (s *stage) producer(name string) (*producer, error) {
	if s.producers[name] == nil {
		return nil, fmt.Errorf("there is no transaction %q: write \"begin %s\" first", name, name)
	}
	return s.producers[name], nil
}

// coordinator asks the brokers in turn who holds a transactional id.
func (s *stage) coordinator(name string) (_ *controllertest.Broker, err error) {
	const ofTransactions = 1
	req := &kmsg.FindCoordinatorRequest{Version: transactionVersion, CoordinatorType: ofTransactions, CoordinatorKey: name}
	for _, b := range s.Brokers() {
		var resp kmsg.FindCoordinatorResponse
		if err = s.client().Exchange(b, req, &resp, adminTimeout); err != nil {
			continue
		}
		if err = traffic.Refusal(b, resp.ErrorCode); err != nil {
			return nil, err
		}
		return s.broker(resp.NodeID)
	}
	return nil, err
}

// askCoordinator sends a request. code reads the error in its response.
func (s *stage) askCoordinator(name string, req kmsg.Request, resp kmsg.Response, code func() int16) (*controllertest.Broker, error) {
	b, err := s.coordinator(name)
	if err != nil {
		return nil, err
	}
	req.SetVersion(transactionVersion)
	if err := s.client().Exchange(b, req, resp, 2*adminTimeout); err != nil {
		return nil, err
	}
	return b, traffic.Refusal(b, code())
}

func parseBegin(a *arguments) action {
	name := a.next("a transactional id")
	return timed(func(s *stage) error {
		if s.producers == nil {
			s.producers = map[string]*producer{}
			// The first question creates the coordinators' topic, and its answer may come too soon.
			_, _ = s.coordinator(name)
			s.settle()
		}
		req := &kmsg.InitProducerIDRequest{TransactionalID: &name, TransactionTimeoutMillis: int32(transactionTimeout.Milliseconds())}
		var resp kmsg.InitProducerIDResponse
		b, err := s.askCoordinator(name, req, &resp, func() int16 { return resp.ErrorCode })
		if err != nil {
			s.conclude("", err)
			return nil
		}
		s.producers[name] = &producer{name: name, id: resp.ProducerID, epoch: resp.ProducerEpoch, sequences: map[string]int32{}}
		s.conclude(fmt.Sprintf("broker %d coordinates %s, and gives it producer id %d in epoch %d", b.ID(), name, resp.ProducerID, resp.ProducerEpoch), nil)
		return nil
	})
}

// enrol tells the coordinator of a partition, before a write to it.
func (s *stage) enrol(by *producer, p metadata.Partition) error {
	req := &kmsg.AddPartitionsToTxnRequest{
		TransactionalID: by.name, ProducerID: by.id, ProducerEpoch: by.epoch,
		Topics: []kmsg.AddPartitionsToTxnRequestTopic{{Topic: p.Topic, Partitions: []int32{int32(p.ID)}}},
	}
	var resp kmsg.AddPartitionsToTxnResponse
	_, err := s.askCoordinator(by.name, req, &resp, func() int16 { return resp.Topics[0].Partitions[0].ErrorCode })
	return err
}

func parseCommit(a *arguments) action { return parseEnd(a, true, "commit") }
func parseAbort(a *arguments) action  { return parseEnd(a, false, "abort") }

func parseEnd(a *arguments, commit bool, outcome string) action {
	name := a.next("a transactional id")
	kill := a.more() && a.choice(a.next("a fault"), "kill-after-prepare") != ""
	return timed(func(s *stage) error {
		by, err := s.producer(name)
		if err != nil {
			return err
		}
		if commit && by.spoilt {
			return by.errSpoilt()
		}
		if kill {
			defer s.quietly(s.Requests(kmsg.EndTxn, controllertest.Match{}).KillAfterPrepare())()
		}
		req := &kmsg.EndTxnRequest{TransactionalID: name, ProducerID: by.id, ProducerEpoch: by.epoch, Commit: commit}
		var resp kmsg.EndTxnResponse
		b, err := s.askCoordinator(name, req, &resp, func() int16 { return resp.ErrorCode })
		if err != nil {
			s.conclude("", err)
			return nil
		}
		s.conclude(fmt.Sprintf("broker %d confirms the %s", b.ID(), outcome), nil)
		return nil
	})
}
