package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// proposalRetry is the pause after a failed proposal, before the next request.
const proposalRetry = 50 * time.Millisecond

// proposalLinger is a short wait that lets all the proposals caused by one fetch share a request.
const proposalLinger = time.Microsecond

// leaders holds the trackers of the partitions that an agent leads. Their proposals share requests, one in flight
// at a time, so that a follower's return costs a few log entries and not one for each partition.
type leaders struct {
	agent  *Agent
	queued chan struct{}

	mu      sync.Mutex
	tracked map[partitionKey]*tracked
	queue   []queuedProposal
}

type queuedProposal struct {
	*isr.Proposal
	from *tracked
}

func newLeaders(a *Agent) *leaders {
	return &leaders{agent: a, queued: make(chan struct{}, 1), tracked: map[partitionKey]*tracked{}}
}

// tracked is a partition's tracker. It lasts for the whole leader epoch, even if the role is given twice. A new
// tracker would forget a proposal in flight, and acknowledge writes that the proposed follower lacks.
type tracked struct {
	all       *leaders
	partition metadata.Partition
	// holder is the context of the role that uses the tracker. It is guarded by all.mu.
	holder context.Context

	mu      sync.Mutex
	tracker *isr.Tracker
	// changed is made by the first goroutine that waits, and closed by the next change.
	changed chan struct{}
}

// drive changes the tracker, wakes those who wait on it, and queues any proposal that results.
func (l *tracked) drive(change func(t *isr.Tracker, now time.Time)) {
	l.mu.Lock()
	change(l.tracker, time.Now())
	proposal := l.tracker.TakeProposal()
	if l.changed != nil {
		close(l.changed)
		l.changed = nil
	}
	l.mu.Unlock()
	if proposal != nil {
		l.all.enqueue(l, proposal)
	}
}

// claim returns the tracker for a role, and makes one if the leader epoch has none.
func (s *leaders) claim(role Role, newTracker func() *isr.Tracker) (*tracked, error) {
	key := keyOf(&role.Partition)
	s.mu.Lock()
	defer s.mu.Unlock()
	old := s.tracked[key]
	if old != nil && old.partition.LeaderEpoch == role.Partition.LeaderEpoch {
		if old.holder.Err() == nil {
			return nil, fmt.Errorf("%s is tracked already: call Track once for each role", role.Partition.Name())
		}
		old.holder = role.Context
		return old, nil
	}
	fresh := &tracked{all: s, partition: role.Partition, holder: role.Context, tracker: newTracker()}
	if old == nil || old.partition.LeaderEpoch < role.Partition.LeaderEpoch {
		s.tracked[key] = fresh
	}
	return fresh, nil
}

func (s *leaders) all() []*tracked {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.tracked))
}

func (s *leaders) find(key partitionKey) *tracked {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tracked[key]
}

func (s *leaders) empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.tracked) == 0
}

// refresh gives a tracker the newest image, and drops the tracker if its leader epoch is over. It reads the image
// under the tracker's lock, so that an older image never follows a newer one.
func (s *leaders) refresh(l *tracked) {
	var p metadata.Partition
	l.drive(func(t *isr.Tracker, now time.Time) {
		image := s.agent.Image()
		p, _ = image.Partition(l.partition.Topic, l.partition.ID)
		t.Update(p, s.agent.minISR(image, l.partition.Topic), now)
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	if key := keyOf(&l.partition); s.tracked[key] == l && (keyOf(&p) != key || p.LeaderEpoch != l.partition.LeaderEpoch) {
		delete(s.tracked, key)
	}
}

func (s *leaders) update(delta metadata.Delta) {
	if s.empty() {
		return
	}
	// Any change of a config may change the minimum ISR of every partition.
	for range delta.Configs() {
		for _, l := range s.all() {
			s.refresh(l)
		}
		return
	}
	for change := range delta.Partitions() {
		if l := s.find(keyOf(&change.Before.Value)); l != nil {
			s.refresh(l)
		}
	}
}

func (s *leaders) enqueue(from *tracked, proposal *isr.Proposal) {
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
	queue = s.queue
	s.queue = nil
	slices.SortStableFunc(queue, func(a, b queuedProposal) int {
		return cmp.Or(cmp.Compare(a.from.partition.Topic, b.from.partition.Topic), cmp.Compare(a.Partition, b.Partition))
	})
	return slices.DeleteFunc(queue, func(p queuedProposal) bool { return s.tracked[keyOf(&p.from.partition)] != p.from })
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
			sleep(s.agent.running, proposalLinger, nil)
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
	req.BrokerID = s.agent.config.ID
	req.BrokerEpoch = int64(s.agent.epoch)
	topics := map[metadata.TopicID]int{}
	for _, proposal := range batch {
		p := kmsg.AlterPartitionRequestTopicPartition{
			Partition:      int32(proposal.Partition),
			LeaderEpoch:    int32(proposal.LeaderEpoch),
			PartitionEpoch: int32(proposal.PartitionEpoch),
		}
		for i, epoch := range proposal.BrokerEpochs {
			p.NewEpochISR = append(p.NewEpochISR,
				kmsg.AlterPartitionRequestTopicPartitionNewEpochISR{BrokerID: proposal.ISR.At(i), BrokerEpoch: int64(epoch)})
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
