package lesson

import (
	"fmt"
	"time"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/traffic"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

func (s *stage) client() traffic.Client { return traffic.Client{Cluster: s.Cluster} }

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

// write is one batch, as the script describes it.
type write struct {
	traffic.Write
	// by is nil outside a transaction.
	by *producer
}

func parseProduce(a *arguments) action {
	w := &write{Write: traffic.Write{Acks: traffic.All, Timeout: a.duration(a.option("timeout", "5s"), time.Second)}}
	if a.choice(a.option("acks", "all"), "all", "1") == "1" {
		w.Acks = traffic.LeaderOnly
	}
	transaction := a.option("in", "")
	if transaction != "" && w.Acks != traffic.All {
		a.failf("a transaction needs acks=all")
	}
	act := asClient(a, w.send)
	for w.Values = append(w.Values, a.next("a value to write")); a.more(); {
		w.Values = append(w.Values, a.next("a value"))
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
	if by := w.by; by != nil {
		if err := s.enrol(by, p); err != nil {
			return "", err
		}
		defer func() { by.spoilt = err != nil }()
		w.In = &traffic.Transaction{Name: by.name, ProducerID: by.id, ProducerEpoch: by.epoch, FirstSequence: by.sequences[p.Name()]}
		by.sequences[p.Name()] += int32(len(w.Values))
	}
	defer s.injectWriteFault()()
	return s.client().Produce(b, p, w.Write)
}

func parseConsume(a *arguments) action {
	from := a.offset(a.option("from", "0"))
	onlyCommitted := a.choice(a.option("read", "uncommitted"), "uncommitted", "committed") == "committed"
	return asClient(a, func(s *stage, p metadata.Partition, b *controllertest.Broker) (string, error) {
		return s.client().Consume(b, p, from, onlyCommitted)
	})
}
