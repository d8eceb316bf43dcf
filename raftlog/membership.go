package raftlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// catchUpPoll is how often the leader looks at a newcomer's progress.
const catchUpPoll = 5 * time.Millisecond

// AddVoter makes the observer that listens at addr a voter, once it has caught up, so that it never
// holds up a commit. If a voter has its id and another directory, that one's disk is taken to be
// lost, and it is replaced. Repeating the call is harmless.
//
// directory is the one that the node must have, or zero for any.
func (s *Leadership) AddVoter(ctx context.Context, id NodeID, addr string, directory DirectoryID) error {
	if id < 0 || !dialable(addr) {
		return refusef("node %d at %q cannot be a voter: give an id of 0 or more, and the host:port at which the others reach it", id, addr)
	}
	return s.changeMembers(ctx, func(ctx context.Context) error {
		newcomer, err := s.identify(id, addr, directory)
		if err != nil {
			return err
		}
		if slices.Contains(voters(s.raft), newcomer) {
			return s.Barrier(ctx) // the change that made it one may not be committed yet
		}
		s.log.peers.learn(newcomer, addr)
		server := newcomer.server(raft.Nonvoter, addr)
		if err := s.catchUp(ctx, server); err != nil {
			return err
		}
		if old, replaces := s.voterOf(id); replaces {
			if s.answering(ctx, []token{old}, 1) > 0 {
				return refusef("voter %d is alive, with directory %s: give the new node another id, or remove that one first", id, old.directory())
			}
			if err := s.remove(ctx, old); err != nil {
				return err
			}
		}
		if err := s.checkMajority(ctx, append(voters(s.raft), newcomer)); err != nil {
			return err
		}
		server.Suffrage = raft.Voter
		return s.put(ctx, server)
	})
}

// RemoveVoter takes a voter's vote away. If it is running, it goes on as an observer. A leader
// that is asked to remove itself hands over and returns [ErrNotLeader], for its successor to do it.
//
// directory is the one that the voter must have, or zero for any.
func (s *Leadership) RemoveVoter(ctx context.Context, id NodeID, directory DirectoryID) error {
	return s.changeMembers(ctx, func(ctx context.Context) error {
		voter, found := s.voterOf(id)
		if !found || (directory != DirectoryID{} && directory != voter.directory()) {
			return fmt.Errorf("%w: node %d, or not with that directory; the voters are %v", ErrNoSuchVoter, id, voters(s.raft))
		}
		return s.remove(ctx, voter)
	})
}

type refusal struct{ error }

func (refusal) Is(target error) bool { return target == ErrRefused }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// changeMembers makes one change at a time, and ends its context with the leadership.
func (s *Leadership) changeMembers(ctx context.Context, change func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.ctx, func() { cancel(ErrNotLeader) })()
	select {
	case s.log.memberTurn <- struct{}{}:
		defer func() { <-s.log.memberTurn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	err := change(ctx)
	// Whoever is left without a vote failed to join, now or under an earlier leader.
	for _, server := range servers(s.raft) {
		if server.Suffrage != raft.Voter && s.ctx.Err() == nil {
			s.raft.RemoveServer(server.ID, 0, s.log.config.Tuning.ElectionTimeout)
		}
	}
	return err
}

func (s *Leadership) voterOf(id NodeID) (token, bool) {
	for _, voter := range voters(s.raft) {
		if voter.node() == id {
			return voter, true
		}
	}
	return "", false
}

// identify asks the node for its token, at the address where Raft's traffic will go.
func (s *Leadership) identify(id NodeID, addr string, directory DirectoryID) (token, error) {
	l := s.log
	if configured, listed := l.config.Voters[id]; listed {
		addr = configured
	}
	c, reply, err := l.call(id, addr, hello{})
	if err != nil {
		return "", refusef("node %d does not answer at %s: start it first (%w)", id, addr, err)
	}
	_ = c.Close()
	switch {
	case directory != DirectoryID{} && directory != reply.Token.directory():
		return "", refusef("node %d at %s has directory %s, not %s", id, addr, reply.Token.directory(), directory)
	case reply.Founding != nil && reply.Founding.ID != l.member.Load().founding.ID:
		return "", refusef("node %d at %s belongs to another quorum: start it with an empty directory, and with this quorum's nodes in its Voters", id, addr)
	}
	return reply.Token, nil
}

func (s *Leadership) catchUp(ctx context.Context, newcomer raft.Server) error {
	if err := s.put(ctx, newcomer); err != nil {
		return err
	}
	// A round that takes long leaves it as far behind as was written meanwhile, so it must do another.
	for {
		began := time.Now()
		for _, last := s.log.store.bounds(); s.progressOf(token(newcomer.ID)).match < Index(last); {
			if !pause(ctx, catchUpPoll) {
				return fmt.Errorf("node %d has not caught up, and is no voter: %w", token(newcomer.ID).node(), context.Cause(ctx))
			}
		}
		if time.Since(began) < s.log.config.Tuning.ElectionTimeout {
			return nil
		}
	}
}

func (s *Leadership) progressOf(member token) progress {
	if known := s.log.peers.progress(member); known.term == s.term {
		return known
	}
	return progress{}
}

// answering counts the members that answer from now on. It waits an election timeout for enough of them.
func (s *Leadership) answering(ctx context.Context, members []token, enough int) (count int) {
	for began := time.Now(); ; {
		count = 0
		for _, member := range members {
			if member == s.log.self || s.progressOf(member).confirmed.After(began) {
				count++
			}
		}
		if count >= enough || time.Since(began) > s.log.config.Tuning.ElectionTimeout || !pause(ctx, catchUpPoll) {
			return count
		}
	}
}

// checkMajority matters because a change counts as soon as it is appended: a quorum that cannot commit it cannot undo it either.
func (s *Leadership) checkMajority(ctx context.Context, after []token) error {
	needed := len(after)/2 + 1
	count := s.answering(ctx, after, needed)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(after) == 0:
		return refusef("the last voter cannot be removed: add another first")
	case count < needed:
		return refusef("that would cost the majority, since only %d of the %d voters then would answer: restart or remove the missing ones first (%v)",
			count, len(after), s.log.Status())
	}
	return nil
}

func (s *Leadership) remove(ctx context.Context, voter token) error {
	if err := s.checkMajority(ctx, slices.DeleteFunc(voters(s.raft), func(other token) bool { return other == voter })); err != nil {
		return err
	}
	if voter == s.log.self {
		if err := s.log.askToLeave(ctx, NoNode); err != nil {
			return err
		}
		<-ctx.Done()
		return context.Cause(ctx)
	}
	s.raft.RemoveServer(raft.ServerID(voter), 0, s.log.config.Tuning.RequestTimeout)
	return s.confirm(ctx, func() bool { return !slices.Contains(voters(s.raft), voter) })
}

func (s *Leadership) put(ctx context.Context, server raft.Server) error {
	add := s.raft.AddNonvoter
	if server.Suffrage == raft.Voter {
		add = s.raft.AddVoter
	}
	add(server.ID, server.Address, 0, s.log.config.Tuning.RequestTimeout)
	return s.confirm(ctx, func() bool { return slices.Contains(servers(s.raft), server) })
}

// confirm stands in for a change's future, which may never resolve. Raft has taken the change
// before it takes the barrier, so the barrier commits both.
func (s *Leadership) confirm(ctx context.Context, made func() bool) error {
	if err := s.Barrier(ctx); err != nil {
		return fmt.Errorf("%w: the change of voters was proposed: %s", ErrOutcomeUnknown, err.Error())
	}
	if !made() {
		return errors.New("an earlier change of voters is not committed yet: try again")
	}
	s.log.announce()
	return nil
}

// noticeRemoval is for a voter that was removed in its absence. Nobody sends it the entry that says so, and it would stand for election for ever.
// Any peer's word will do, since the leader may be a stranger. If that peer is merely behind, the first leader to call puts it right.
func (l *Log) noticeRemoval() {
	stands := func() bool { return l.Status().Role == Candidate }
	for l.await(l.running, stands) == nil && pause(l.running, 2*l.config.Tuning.ElectionTimeout) {
		for _, voter := range l.Status().Voters {
			if voter.ID == l.config.NodeID || !stands() {
				continue
			}
			if c, reply, err := l.call(voter.ID, voter.Addr, hello{}); err == nil {
				if _ = c.Close(); reply.Excludes && reply.Founding.ID == l.member.Load().founding.ID {
					l.becomeObserver()
				}
			}
		}
	}
}
