package raftlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

// Leadership is one unbroken period in which this node leads. By the time that [Log.Lead]
// returns it, the state machine has applied every entry of the earlier terms.
//
// It keeps one entry in flight. A caller with many small changes should pack them into one entry.
type Leadership struct {
	proposer *proposer
	raft     *raft.Raft
	term     Term
	ctx      context.Context
	end      context.CancelFunc

	requests chan *request
	// handOverTo carries the successor's id, or NoNode for any voter.
	handOverTo chan NodeID
}

func newLeadership(p *proposer, r *raft.Raft, term Term) *Leadership {
	s := &Leadership{proposer: p, raft: r, term: term, requests: make(chan *request), handOverTo: make(chan NodeID)}
	s.ctx, s.end = context.WithCancel(p.life.ctx)
	return s
}

// request is a call of Propose or Barrier.
type request struct {
	data    []byte
	barrier bool
	done    chan result
}

type result struct {
	index Index
	err   error
}

// Term returns the Raft term, which is also that of every entry proposed here.
func (s *Leadership) Term() Term { return s.term }

// Context ends when the leadership does.
func (s *Leadership) Context() context.Context { return s.ctx }

// Lease returns how long ago a majority last confirmed this leadership, and whether that is
// within LeaseTimeout. Whatever the age, no other node led before that moment.
//
// That rests on no timer. The age counts from when a request was sent, and each voter of the majority
// was still in this term, or an earlier one, when it answered. A successor needs the vote of one of them in a later term.
func (s *Leadership) Lease() (age time.Duration, valid bool) {
	age = s.proposer.peers.sinceMajority(s.term, s.proposer.self, voterTokens(s.raft))
	return age, age <= s.proposer.tuning.LeaseTimeout && s.ctx.Err() == nil
}

// Propose appends an entry, and returns once it is on a majority's disks and applied here.
// The caller must not change data afterwards. An entry may have up to 64 MiB.
//
// After an error that wraps [ErrOutcomeUnknown] the entry may yet be applied. After any other it never is.
func (s *Leadership) Propose(ctx context.Context, data []byte) (Index, error) {
	if len(data) > maxEntryBytes {
		return 0, fmt.Errorf("the entry has %d bytes, and the limit is %d: split it", len(data), maxEntryBytes)
	}
	return s.submit(ctx, &request{data: data})
}

// Barrier returns once a majority has confirmed, after the call began, that this node leads.
// The state machine then reflects every entry acknowledged before the call, so reading it is
// linearizable. Concurrent barriers share one entry.
func (s *Leadership) Barrier(ctx context.Context) error {
	// Remedy barrier-for-reads: Raft's VerifyLeader needs no entry, but it counts members that have
	// no vote, and does not wait for the state machine.
	_, err := s.submit(ctx, &request{barrier: true})
	if errors.Is(err, ErrOutcomeUnknown) { // A barrier changes nothing, so its outcome does not matter.
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return ErrNotLeader
	}
	return err
}

func (s *Leadership) submit(ctx context.Context, r *request) (Index, error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	r.done = make(chan result, 1)
	select {
	case s.requests <- r:
	case <-s.ctx.Done():
		return 0, ErrNotLeader
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	select {
	case result := <-r.done:
		return result.index, result.err
	case <-ctx.Done():
		return 0, fmt.Errorf("%w: %w", ErrOutcomeUnknown, context.Cause(ctx))
	case <-s.proposer.life.done():
		return 0, fmt.Errorf("%w: %w", ErrOutcomeUnknown, s.proposer.life.err())
	}
}

// commitFirstEntry reports false if the leadership ended first. It tries again because, after a
// failed transfer, Raft may for a while drop proposals without appending them.
func (s *Leadership) commitFirstEntry() bool {
	for s.ctx.Err() == nil {
		pending := s.begin(&request{barrier: true})
		select {
		case <-pending.applied:
			return true
		case <-time.After(s.proposer.tuning.ElectionTimeout):
		case <-s.ctx.Done():
		}
		if pending.appended.Load() {
			return s.awaitOutcome(pending).err == nil
		}
	}
	return false
}

// serve commits the callers' requests, one entry at a time, until the leadership ends.
func (s *Leadership) serve() {
	transport := s.proposer.membership.member().transport
	transport.announceCommitToAll()
	for {
		select {
		case first := <-s.requests:
			group := s.gather(first)
			outcome := s.commit(group[len(group)-1])
			transport.announceCommitToAll()
			for _, r := range group {
				r.done <- outcome
			}
		case to := <-s.handOverTo:
			if s.handOver(to) {
				return
			}
		case <-s.ctx.Done():
			return
		}
	}
}

// gather takes the waiting barriers, and at most one proposal, which comes last. Any entry
// serves as a barrier for the calls that began before it.
func (s *Leadership) gather(first *request) []*request {
	group := []*request{first}
	for group[len(group)-1].barrier {
		select {
		case r := <-s.requests:
			group = append(group, r)
		default:
			return group
		}
	}
	return group
}

func (s *Leadership) commit(r *request) result {
	if s.ctx.Err() != nil {
		return result{err: ErrNotLeader}
	}
	return s.awaitOutcome(s.begin(r))
}

// begin makes a request the pending entry, and returns once Raft's main loop has taken that, or has shut down.
func (s *Leadership) begin(r *request) *pendingEntry {
	s.proposer.sequence++
	stamp := stamp{term: s.term, sequence: s.proposer.sequence, barrier: r.barrier}
	pending := &pendingEntry{stamp: stamp, applied: make(chan Index, 1)}
	s.proposer.pending.entry.Store(pending)
	s.raft.ApplyLog(raft.Log{Data: r.data, Extensions: stamp.bytes()}, 0)
	return pending
}

func (s *Leadership) awaitOutcome(pending *pendingEntry) result {
	select {
	case index := <-pending.applied:
		return result{index: index}
	case <-s.ctx.Done():
	}
	// Unless the node has stopped, it was Raft's main loop that ended the leadership.
	// So that loop has either appended the entry already, or never will in this term.
	if pending.appended.Load() || s.proposer.life.err() != nil {
		return result{err: fmt.Errorf("%w: leadership was lost after the entry was proposed", ErrOutcomeUnknown)}
	}
	return result{err: ErrNotLeader}
}
