package raftlog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// catchUpPoll is how often the leader looks at a newcomer's progress.
	catchUpPoll  = 5 * time.Millisecond
	anyRoundTrip = time.Duration(math.MaxInt64)
)

// voterChanges is what adding and removing voters needs beyond a Leadership.
type voterChanges struct {
	// turn is full while a change is being made, even one that began under an earlier Leadership.
	turn   chan struct{}
	listed map[NodeID]string
	dialer *dialer
	store  *logStore
	status func() Status
}

// AddVoter makes the observer that listens at addr a voter, once it has caught up, so that it never
// holds up a commit. If a voter has its id and another directory, that one's disk is taken to be
// lost, and it is replaced. For a voter that has moved, it stores the new address. Repeating the call is harmless.
//
// directory is the one that the node must have, or zero for any.
func (s *Leadership) AddVoter(ctx context.Context, id NodeID, addr string, directory DirectoryID) error {
	return s.AddVoterIf(ctx, id, addr, directory, func(string) error { return nil })
}

// AddVoterIf is AddVoter, but first shows the node's [Versioned.Release] to admit, which may refuse it with an error.
func (s *Leadership) AddVoterIf(ctx context.Context, id NodeID, addr string, directory DirectoryID, admit func(release string) error) error {
	if id < 0 || !dialable(addr) {
		return refusef("node %d at %q cannot be a voter: give an id of 0 or more, "+
			"and the host:port at which the others reach it", id, addr)
	}
	return s.changeVoters(ctx, func(ctx context.Context) error {
		newcomer, addr, err := s.proposer.voterChanges.identify(id, addr, directory, s.proposer.membership.member())
		if err != nil {
			return err
		}
		if slices.Contains(voterTokens(s.raft), newcomer) {
			return s.moveVoter(ctx, newcomer.server(raft.Voter, addr))
		}
		release, _ := s.proposer.voterChanges.dialer.releases.of(newcomer)
		if err := admit(release); err != nil {
			return err
		}
		server := newcomer.server(raft.Nonvoter, addr)
		if err := s.catchUp(ctx, server); err != nil {
			return err
		}
		if old, replaces := s.voterOf(id); replaces {
			if s.countAnswering(ctx, []token{old}, 1, anyRoundTrip) > 0 {
				return refusef("voter %d is alive, with directory %s: give the new node another id, "+
					"or remove that one first", id, old.directory())
			}
			if err := s.remove(ctx, old); err != nil {
				return err
			}
		}
		if err := s.checkMajority(ctx, append(voterTokens(s.raft), newcomer)); err != nil {
			return err
		}
		server.Suffrage = raft.Voter
		return s.putMember(ctx, server)
	})
}

// RemoveVoter takes a voter's vote away. If it is running, it goes on as an observer. A leader
// that is asked to remove itself hands over and returns [ErrNotLeader], for its successor to do it.
//
// directory is the one that the voter must have, or zero for any.
func (s *Leadership) RemoveVoter(ctx context.Context, id NodeID, directory DirectoryID) error {
	return s.changeVoters(ctx, func(ctx context.Context) error {
		voter, found := s.voterOf(id)
		if !found || (directory != DirectoryID{} && directory != voter.directory()) {
			return fmt.Errorf("%w: node %d, or not with that directory; the voters are %v", ErrNoSuchVoter, id, voterTokens(s.raft))
		}
		return s.remove(ctx, voter)
	})
}

// refusal is an error that matches [ErrRefused], and has a text of its own.
type refusal struct{ error }

func (refusal) Is(target error) bool { return target == ErrRefused }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// changeVoters makes one change at a time, and ends its context with the leadership.
func (s *Leadership) changeVoters(ctx context.Context, change func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.ctx, func() { cancel(ErrNotLeader) })()
	turn := s.proposer.voterChanges.turn
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	err := change(ctx)
	// A member without a vote is a node that was not added in the end, by this leader or an earlier one.
	for _, server := range servers(s.raft) {
		if server.Suffrage != raft.Voter && s.ctx.Err() == nil {
			s.raft.RemoveServer(server.ID, 0, s.proposer.tuning.ElectionTimeout)
		}
	}
	return err
}

func (s *Leadership) voterOf(id NodeID) (token, bool) {
	for _, voter := range voterTokens(s.raft) {
		if voter.node() == id {
			return voter, true
		}
	}
	return "", false
}

// moveVoter stores a voter's address, if that has changed.
func (s *Leadership) moveVoter(ctx context.Context, voter raft.Server) error {
	if slices.Contains(servers(s.raft), voter) {
		return s.Barrier(ctx) // The change that made it a voter may not be committed yet.
	}
	return s.putMember(ctx, voter)
}

// identify asks the node for its token, and returns the address at which it answered.
func (v *voterChanges) identify(id NodeID, addr string, directory DirectoryID, ours *member) (token, string, error) {
	probe := func(addr string) (answer, error) {
		return v.dialer.probeWith(v.dialer.life.ctx, id, addr, hello{CallBack: true})
	}
	reply, err := probe(addr)
	if configured, listed := v.listed[id]; err != nil && listed && configured != addr {
		// A voter that answers where it always did has not moved, so only a newcomer will do there.
		other, otherErr := probe(configured)
		if otherErr == nil && !slices.Contains(voterTokens(ours.raft), other.Token) {
			v.dialer.life.logger.Warn("a new voter answers only at its address in Voters", "voter", id, "given", addr, "cause", err)
			addr = configured
			reply, err = other, nil
		}
	}
	switch {
	case errors.Is(err, ErrDenied):
		return "", "", refusef("node %d at %s turns the leader away: %w", id, addr, err)
	case err != nil:
		return "", "", refusef("node %d does not answer at %s: start it first (%w)", id, addr, err)
	case reply.TurnedAway != "":
		return "", "", refusef("the leader turns node %d at %s away, so it could never stand for election: %s", id, addr, reply.TurnedAway)
	case directory != DirectoryID{} && directory != reply.Token.directory():
		return "", "", refusef("node %d at %s has directory %s, not %s", id, addr, reply.Token.directory(), directory)
	case reply.Founding != nil && reply.Founding.ID != ours.founding.ID:
		return "", "", refusef("node %d at %s belongs to another quorum: start it with an empty directory, "+
			"and with this quorum's nodes in its Voters", id, addr)
	}
	v.dialer.addresses.noteAnswer(reply.Token, addr)
	return reply.Token, addr, nil
}

// catchUp adds a node without a vote, and returns when it has nearly the whole log.
func (s *Leadership) catchUp(ctx context.Context, newcomer raft.Server) error {
	if err := s.putMember(ctx, newcomer); err != nil {
		return err
	}
	// Each round waits for the entries that existed at its start. After a long round the node
	// lacks all that was written meanwhile, so another follows.
	for {
		began := time.Now()
		_, last := s.proposer.voterChanges.store.bounds()
		for s.progressOf(token(newcomer.ID)).match < Index(last) {
			if !sleep(ctx, catchUpPoll) {
				return fmt.Errorf("node %d has not caught up, and is no voter: %w", token(newcomer.ID).node(), context.Cause(ctx))
			}
		}
		if time.Since(began) < s.proposer.tuning.ElectionTimeout {
			return nil
		}
	}
}

func (s *Leadership) progressOf(member token) progress {
	if known := s.proposer.peers.progress(member); known.term == s.term {
		return known
	}
	return progress{}
}

// countAnswering counts the members that answer from now on, each within a round trip of at most slowest.
// It waits an election timeout for enough of them.
func (s *Leadership) countAnswering(ctx context.Context, members []token, enough int, slowest time.Duration) (count int) {
	began := time.Now()
	for {
		count = 0
		for _, member := range members {
			known := s.progressOf(member)
			if member == s.proposer.self || known.confirmed.After(began) && known.roundTrip <= slowest {
				count++
			}
		}
		if count >= enough || time.Since(began) > s.proposer.tuning.ElectionTimeout || !sleep(ctx, catchUpPoll) {
			return count
		}
	}
}

// checkMajority refuses a change unless a majority of the voters after it answers, and soon enough for a leader to stay.
// A change counts as soon as it is appended, so a quorum that cannot commit it cannot undo it either.
func (s *Leadership) checkMajority(ctx context.Context, after []token) error {
	needed := len(after)/2 + 1
	// Within each lease, Raft must pause between two requests and get the answer to the second.
	slowest := s.proposer.tuning.LeaseTimeout * 4 / 5
	count := s.countAnswering(ctx, after, needed, slowest)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(after) == 0:
		return refusef("the last voter cannot be removed: add another first")
	case count < needed:
		return refusef("that would cost the majority, since only %d of the %d voters then would answer within %v: "+
			"restart or remove the missing ones first, or raise the election and lease timeouts for slow links (%v)",
			count, len(after), slowest, s.proposer.voterChanges.status())
	}
	return nil
}

func (s *Leadership) remove(ctx context.Context, voter token) error {
	others := slices.DeleteFunc(voterTokens(s.raft), func(other token) bool { return other == voter })
	if err := s.checkMajority(ctx, others); err != nil {
		return err
	}
	if voter == s.proposer.self {
		if err := s.proposer.askToHandOver(ctx, NoNode); err != nil {
			return err
		}
		<-ctx.Done()
		return context.Cause(ctx)
	}
	s.raft.RemoveServer(raft.ServerID(voter), 0, s.proposer.tuning.RequestTimeout)
	return s.confirm(ctx, func() bool { return !slices.Contains(voterTokens(s.raft), voter) })
}

// putMember adds a member or gives it a vote, and returns when that is committed.
func (s *Leadership) putMember(ctx context.Context, server raft.Server) error {
	add := s.raft.AddNonvoter
	if server.Suffrage == raft.Voter {
		add = s.raft.AddVoter
	}
	add(server.ID, server.Address, 0, s.proposer.tuning.RequestTimeout)
	return s.confirm(ctx, func() bool { return slices.Contains(servers(s.raft), server) })
}

// confirm waits until a change is committed. It does not use Raft's future, which may never resolve.
// Raft has taken the change before it takes the barrier, so the barrier commits both.
func (s *Leadership) confirm(ctx context.Context, made func() bool) error {
	if err := s.Barrier(ctx); err != nil {
		return fmt.Errorf("%w: the change of voters was proposed: %s", ErrOutcomeUnknown, err.Error())
	}
	if !made() {
		return errors.New("an earlier change of voters is not committed yet: try again")
	}
	s.proposer.changes.announce()
	return nil
}
