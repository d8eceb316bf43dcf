package broker

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/configs"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// proposalRetry is the pause after a proposal has failed, before it or its like is sent again.
const proposalRetry = 50 * time.Millisecond

// leaders is all that an agent tracks. Their proposals share requests, one in flight at a time,
// so that a follower's return costs a few entries and not one for each partition.
type leaders struct {
	agent  *Agent
	queued chan struct{}

	mu      sync.Mutex
	tracked map[partitionKey]*Leader
	queue   []queuedProposal
}

type queuedProposal struct {
	*isr.Proposal
	from *Leader
}

func newLeaders(a *Agent) *leaders {
	return &leaders{agent: a, queued: make(chan struct{}, 1), tracked: map[partitionKey]*Leader{}}
}

func (a *Agent) minISR(image *metadata.Image, topic string) int {
	return int(configs.Number(configs.Resolver{Image: image, Node: a.config.ID}.Topic(topic, configs.MinISR)))
}

func (s *leaders) add(l *Leader) error {
	key := keyOf(&l.role.Partition)
	s.mu.Lock()
	if old := s.tracked[key]; old != nil && old.role.Context.Err() == nil && l.role.Context.Err() == nil {
		s.mu.Unlock()
		return fmt.Errorf("%s is tracked already: call Track once for each role", l.role.Partition.Name())
	}
	if l.role.Context.Err() == nil {
		s.tracked[key] = l
	}
	s.mu.Unlock()
	context.AfterFunc(l.role.Context, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.tracked[key] == l {
			delete(s.tracked, key)
		}
	})
	s.refresh(l) // the role may be older than the image
	return nil
}

func (s *leaders) all() []*Leader {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.tracked))
}

func (s *leaders) find(key partitionKey) (l *Leader, tracksAny bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tracked[key], len(s.tracked) > 0
}

// refresh reads the image under the leader's lock, so that an older one never follows a newer.
func (s *leaders) refresh(l *Leader) {
	l.drive(func(t *isr.Tracker, now time.Time) {
		image, role := s.agent.Image(), &l.role.Partition
		p, _ := image.Partition(role.Topic, role.ID)
		t.Update(p, s.agent.minISR(image, role.Topic), now)
	})
}

func (s *leaders) update(delta metadata.Delta) {
	if _, tracksAny := s.find(partitionKey{}); !tracksAny {
		return
	}
	for range delta.Configs() {
		for _, l := range s.all() {
			s.refresh(l)
		}
		return
	}
	for change := range delta.Partitions() {
		if l, _ := s.find(keyOf(&change.Before.Value)); l != nil {
			s.refresh(l)
		}
	}
}

func (s *leaders) enqueue(from *Leader, proposal *isr.Proposal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = append(s.queue, queuedProposal{proposal, from})
	select {
	case s.queued <- struct{}{}:
	default:
	}
}

func (s *leaders) dequeue() (queue []queuedProposal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	queue, s.queue = s.queue, nil
	return slices.DeleteFunc(queue, func(p queuedProposal) bool { return p.from.role.Context.Err() != nil })
}

func (s *leaders) sendProposals() {
	scan := time.NewTicker(s.agent.config.MaxReplicaLag / 2)
	defer scan.Stop()
	for {
		select {
		case <-scan.C:
			for _, l := range s.all() {
				l.drive((*isr.Tracker).DropLaggards)
			}
		case <-s.queued:
			for batch := range slices.Chunk(s.dequeue(), metadata.MaxBatchRecords) {
				if !s.send(batch) {
					sleep(s.agent.running, proposalRetry, nil)
				}
			}
		case <-s.agent.running.Done():
			return
		}
	}
}

// send reports whether every proposal was accepted.
func (s *leaders) send(batch []queuedProposal) (accepted bool) {
	// Any failure of the whole request means the same to a tracker: send it again.
	undelivered := errors.New("the proposal got no answer")
	replies := map[partitionKey]isr.Reply{}
	if response, err := s.agent.client.Request(s.agent.running, s.request(batch)); err == nil {
		for _, topic := range response.(*kmsg.AlterPartitionResponse).Topics {
			for _, p := range topic.Partitions {
				replies[partitionKey{topic.TopidID, metadata.PartitionID(p.Partition)}] = isr.Reply{
					Err: kerr.ErrorForCode(p.ErrorCode), ISR: metadata.NodesOf(p.ISR...),
					LeaderEpoch: metadata.LeaderEpoch(p.LeaderEpoch), PartitionEpoch: metadata.PartitionEpoch(p.PartitionEpoch),
				}
			}
		}
	}
	accepted = true
	for _, proposal := range batch {
		reply, answered := replies[partitionKey{proposal.TopicID, proposal.Partition}]
		if !answered {
			reply.Err = undelivered
		}
		accepted = accepted && reply.Err == nil
		proposal.from.drive(func(t *isr.Tracker, now time.Time) { t.Resolve(proposal.Proposal, reply, now) })
	}
	return accepted
}

func (s *leaders) request(batch []queuedProposal) *kmsg.AlterPartitionRequest {
	req := kmsg.NewPtrAlterPartitionRequest()
	req.BrokerID, req.BrokerEpoch = s.agent.config.ID, int64(s.agent.epoch)
	topics := map[metadata.TopicID]int{}
	for _, proposal := range batch {
		p := kmsg.AlterPartitionRequestTopicPartition{
			Partition: int32(proposal.Partition), LeaderEpoch: int32(proposal.LeaderEpoch), PartitionEpoch: int32(proposal.PartitionEpoch),
		}
		for i, epoch := range proposal.BrokerEpochs {
			p.NewEpochISR = append(p.NewEpochISR, kmsg.AlterPartitionRequestTopicPartitionNewEpochISR{BrokerID: proposal.ISR.At(i), BrokerEpoch: int64(epoch)})
		}
		if _, listed := topics[proposal.TopicID]; !listed {
			topics[proposal.TopicID] = len(req.Topics)
			req.Topics = append(req.Topics, kmsg.AlterPartitionRequestTopic{TopicID: proposal.TopicID})
		}
		topic := &req.Topics[topics[proposal.TopicID]]
		topic.Partitions = append(topic.Partitions, p)
	}
	return req
}
