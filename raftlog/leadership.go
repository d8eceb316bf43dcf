package raftlog

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// idleBeforePrompt is how long after a commit the followers are prompted to apply it. They
// learn of a commit only from the next entry; a barrier sent at once would delay the next write.
const idleBeforePrompt = 2 * time.Millisecond

// Leadership is one unbroken spell in which this node leads. By the time that [Log.Lead]
// returns it, the state machine has applied every entry of the earlier terms.
//
// It keeps one entry in flight. A caller with many small changes should pack them into one entry.
type Leadership struct {
	log  *Log
	raft *raft.Raft
	term Term
	ctx  context.Context
	end  context.CancelFunc

	requests chan *request
	leaving  chan NodeID // to whom, or NoNode for any
}

type request struct {
	data    []byte
	barrier bool
	done    chan result
}

type result struct {
	index Index
	err   error
}

// flight is the entry that is on its way. Its fate is learnt from the store and the state
// machine, never from Raft's futures: after a shutdown some of those do not resolve.
type flight struct {
	mark     mark
	appended atomic.Bool
	applied  chan Index
}

// Lead waits until this node leads.
func (l *Log) Lead(ctx context.Context) (leadership *Leadership, err error) {
	err = l.await(ctx, func() bool {
		leadership = l.leadership.Load()
		return leadership != nil && leadership.ctx.Err() == nil
	})
	if err != nil {
		return nil, err
	}
	return leadership, nil
}

// Term returns the Raft term, which is also that of every entry proposed here.
func (s *Leadership) Term() Term { return s.term }

// Context ends when the leadership does.
func (s *Leadership) Context() context.Context { return s.ctx }

// Lease returns how long ago a majority last confirmed this leadership, and whether that is
// within LeaseTimeout. Whatever the age, no other node led before that moment.
func (s *Leadership) Lease() (age time.Duration, valid bool) {
	age = s.log.peers.sinceMajority(s.term, s.log.self, voters(s.raft))
	return age, age <= s.log.config.Tuning.LeaseTimeout && s.ctx.Err() == nil
}

// Propose appends an entry, and returns once it is on a majority's disks and applied here.
// The caller must not change data afterwards.
//
// After an error that wraps [ErrOutcomeUnknown] the entry may yet be applied. After any other it never is.
func (s *Leadership) Propose(ctx context.Context, data []byte) (Index, error) {
	return s.submit(ctx, &request{data: data})
}

// Barrier returns once a majority has confirmed, after the call began, that this node leads.
// The state machine then reflects every entry acknowledged before the call, so reading it is
// linearizable. Concurrent barriers share one entry.
func (s *Leadership) Barrier(ctx context.Context) error {
	_, err := s.submit(ctx, &request{barrier: true})
	if errors.Is(err, ErrOutcomeUnknown) { // a barrier has no outcome to be unsure of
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
	case <-s.log.running.Done():
		return 0, fmt.Errorf("%w: %w", ErrOutcomeUnknown, s.log.Err())
	}
}

// leadWhenElected is the only goroutine that appends.
func (l *Log) leadWhenElected() {
	for {
		var won *Leadership
		elected := func() bool {
			won = l.elected.Load()
			return won != nil && won.ctx.Err() == nil
		}
		if l.await(l.running, elected) != nil {
			return
		}
		// Once an entry of our own term is applied, so is everything before it.
		if won.open() {
			l.leadership.Store(won)
			l.config.Logger.Info("leading the quorum", "term", won.term)
			l.announce()
			won.serve()
		}
		won.end()
		l.resume(won)
	}
}

// open commits a first entry. It tries again because, after a failed transfer, Raft may for a while drop entries without a word.
func (s *Leadership) open() bool {
	for s.ctx.Err() == nil {
		select {
		case <-s.launch(&request{barrier: true}).applied:
			return true
		case <-time.After(s.log.config.Tuning.ElectionTimeout):
		case <-s.ctx.Done():
		}
		if f := s.log.flight.Load(); f.appended.Load() {
			return s.land(f).err == nil
		}
	}
	return false
}

func (s *Leadership) serve() {
	prompt := time.NewTimer(idleBeforePrompt)
	defer prompt.Stop()
	for {
		select {
		case first := <-s.requests:
			group := s.gather(first)
			entry := group[len(group)-1]
			outcome := s.commit(entry)
			for _, r := range group {
				r.done <- outcome
			}
			if prompt.Stop(); !entry.barrier {
				prompt.Reset(idleBeforePrompt)
			}
		case <-prompt.C:
			s.append(s.nextMark(true), nil)
		case to := <-s.leaving:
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

func (s *Leadership) nextMark(barrier bool) mark {
	s.log.sequence++
	return mark{s.term, s.log.sequence, barrier}
}

// append returns once Raft's main loop has taken the entry, or has shut down.
func (s *Leadership) append(m mark, data []byte) {
	s.raft.ApplyLog(raft.Log{Data: data, Extensions: m.bytes()}, 0)
}

func (s *Leadership) commit(r *request) result {
	if s.ctx.Err() != nil {
		return result{err: ErrNotLeader}
	}
	return s.land(s.launch(r))
}

func (s *Leadership) launch(r *request) *flight {
	f := &flight{mark: s.nextMark(r.barrier), applied: make(chan Index, 1)}
	s.log.flight.Store(f)
	s.append(f.mark, r.data)
	return f
}

func (s *Leadership) land(f *flight) result {
	select {
	case index := <-f.applied:
		return result{index: index}
	case <-s.ctx.Done():
	}
	// Raft's main loop ended the leadership, so by now it has appended the entry or never will in this term.
	if f.appended.Load() || s.log.Err() != nil {
		return result{err: fmt.Errorf("%w: leadership was lost after the entry was proposed", ErrOutcomeUnknown)}
	}
	return result{err: ErrNotLeader}
}

func (l *Log) noteAppend(entries []*raft.Log) {
	f := l.flight.Load()
	for _, entry := range entries {
		if m, valid := markOf(entry); valid && f != nil && m == f.mark {
			f.appended.Store(true)
		}
	}
}

// noteRaftState is called by Raft's main loop, so a leadership has ended before Raft does anything as a follower.
func (l *Log) noteRaftState(r *raft.Raft) {
	l.mu.Lock()
	leads, term := r.State() == raft.Leader, Term(r.CurrentTerm())
	if _, leader := r.LeaderWithID(); leader != "" {
		l.observing.Store(false) // its own log tells again whether it has a vote
	}
	current := l.elected.Load()
	if current != nil && (!leads || current.term != term) {
		current.end()
		current = nil
	}
	if leads && current == nil {
		current = &Leadership{log: l, raft: r, term: term, requests: make(chan *request), leaving: make(chan NodeID)}
		current.ctx, current.end = context.WithCancel(l.running)
	}
	l.elected.Store(current)
	l.mu.Unlock()
	l.announce()
}
