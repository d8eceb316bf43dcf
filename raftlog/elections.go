package raftlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/hashicorp/raft"
)

// Vote is one voter's answer to a candidate.
type Vote struct {
	Voter   NodeID
	Granted bool
	// Err is set if the voter did not answer.
	Err error
}

// Campaign has this node stand for election once, and returns when it leads or has lost, with
// every voter's answer. A loss wraps [ErrNotLeader].
//
// The node first asks who would vote for it (Raft's pre-vote), and begins a new term only if a
// majority would. A voter refuses while it has a leader, or if its own log is more up to date.
func (l *Log) Campaign(ctx context.Context) ([]Vote, error) {
	m, err := l.membership.awaitMember(ctx)
	if err != nil {
		return nil, err
	}
	if m.raft.State() == raft.Leader {
		return nil, errors.New("this node leads already")
	}
	term := m.raft.CurrentTerm()
	votes := slices.SortedFunc(l.elector.askForPreVotes(context.Background(), m, term+1), byVoter)
	if err := l.elector.stand(ctx, m, term, votes); err != nil {
		return votes, err
	}
	for {
		lost := fmt.Errorf("%w: the votes that were promised did not come", ErrNotLeader)
		round, cancel := context.WithTimeoutCause(ctx, l.config.Tuning.RequestTimeout, lost)
		_, err := l.Lead(round)
		cancel()
		// On slow disks the votes, or the first entries, may still be being written.
		if !errors.Is(err, lost) || !l.candidacy.isStanding() && m.raft.State() != raft.Leader {
			return votes, err
		}
	}
}

// elector begins the elections that Raft would begin late or never, and keeps a node that cannot win one from trying.
// Raft's own timer stays behind it, and begins an election where these come to nothing.
type elector struct {
	life       *lifetime
	changes    *changes
	tuning     Tuning
	self       token
	status     func() Status
	store      *logStore
	snapshots  *snapshotStore
	dialer     *dialer
	membership *membership
	proposer   *proposer
	candidacy  *candidacy

	// peerHungUp wakes electEarly when a peer's connection has ended.
	peerHungUp wakeUp
}

func byVoter(a, b Vote) int { return cmp.Compare(a.Voter, b.Voter) }

// checkGranted returns an error unless the votes make a majority.
func checkGranted(m *member, votes []Vote) error {
	granted := 0
	for _, vote := range votes {
		if vote.Granted {
			granted++
		}
	}
	if voters := len(votingServers(m.raft)); granted <= voters/2 {
		return fmt.Errorf("%w: only %d of %d voters would elect it", ErrNotLeader, granted, voters)
	}
	return nil
}

// stand begins the election after a term if the pre-votes make a majority, and does not wait for its end.
func (e *elector) stand(ctx context.Context, m *member, term uint64, votes []Vote) error {
	if err := checkGranted(m, votes); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	// Only a follower can be made to stand, and a node that has timed out is a candidate until this call.
	if e.candidacy.isStanding() || m.raft.State() == raft.Leader || !m.transport.inbox.forgetLeader(term) {
		return fmt.Errorf("%w: another election has begun meanwhile", ErrNotLeader)
	}
	m.transport.inbox.beginElection()
	return nil
}

// askForPreVotes yields the answers as they come, until ctx ends. It changes nothing on any node.
// A caller that does not wait for all of them must be one of the node's own goroutines.
func (e *elector) askForPreVotes(ctx context.Context, m *member, term uint64) iter.Seq[Vote] {
	return func(yield func(Vote) bool) {
		lastIndex, lastTerm := e.lastEntry()
		req := preVoteRequest(e.self, term, lastIndex, lastTerm)
		voters := votingServers(m.raft)
		votes := make(chan Vote, len(voters))
		var asking sync.WaitGroup
		for _, voter := range voters {
			asking.Go(func() { votes <- e.askForPreVote(m, voter, req) })
		}
		for range voters {
			select {
			case vote := <-votes:
				if yield(vote) {
					continue
				}
			case <-ctx.Done():
			}
			e.life.tasks.Go(asking.Wait)
			return
		}
	}
}

func (e *elector) askForPreVote(m *member, voter raft.Server, req *raft.RequestPreVoteRequest) Vote {
	if token(voter.ID) == e.self {
		return Vote{Voter: e.self.node(), Granted: true}
	}
	var resp raft.RequestPreVoteResponse
	err := m.transport.preVote(voter.ID, voter.Address, req, &resp)
	return Vote{Voter: token(voter.ID).node(), Granted: err == nil && resp.Granted, Err: err}
}

// lastEntry returns the end of the log, or of the snapshot if that goes further.
func (e *elector) lastEntry() (index, term uint64) {
	var last raft.Log
	_, end := e.store.bounds()
	if e.store.read(end, &last) == nil {
		index, term = last.Index, last.Term
	}
	if snapshot := e.snapshots.latest(); snapshot != nil && snapshot.Index > index {
		return snapshot.Index, snapshot.Term
	}
	return index, term
}

// noticeRemoval asks the other voters, when this node has long been a candidate, whether it still is a member.
//
// Remedy notice-removal: nobody tells a voter that was removed in its absence, so it would stand
// for election for ever. Any peer's word will do, since this node may not know the leader. If that
// peer is merely behind, the first leader to call makes this node a follower again.
func (e *elector) noticeRemoval(m *member) {
	isCandidate := func() bool { return e.status().Role == Candidate }
	for e.changes.await(e.life.ctx, isCandidate) == nil && sleep(e.life.ctx, 2*e.tuning.ElectionTimeout) {
		for _, voter := range votingServers(m.raft) {
			if token(voter.ID) == e.self || !isCandidate() {
				continue
			}
			reply, err := e.dialer.probeMember(voter.Address)
			if err == nil && reply.Excludes && reply.Founding.ID == m.founding.ID {
				e.membership.becomeObserver()
			}
		}
	}
}
