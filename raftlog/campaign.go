package raftlog

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/hashicorp/raft"
)

// errWithheld is what Raft's own pre-votes meet under [Tuning.ManualElections].
var errWithheld = errors.New("elections are manual")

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
	if err := l.await(ctx, func() bool { return l.member.Load() != nil }); err != nil {
		return nil, err
	}
	m := l.member.Load()
	if m.raft.State() == raft.Leader {
		return nil, errors.New("this node leads already")
	}
	votes, err := l.stand(ctx, m)
	if err != nil {
		return votes, err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, l.config.Tuning.RequestTimeout, fmt.Errorf("%w: the votes that were promised did not come", ErrNotLeader))
	defer cancel()
	_, err = l.Lead(ctx)
	return votes, err
}

// stand begins an election if a majority would vote for this node, and does not wait for its end.
func (l *Log) stand(ctx context.Context, m *member) ([]Vote, error) {
	term := m.raft.CurrentTerm()
	votes, granted := l.poll(m, term+1), 0
	for _, vote := range votes {
		if vote.Granted {
			granted++
		}
	}
	switch {
	case granted <= len(votes)/2:
		return votes, fmt.Errorf("%w: only %d of %d voters would elect it", ErrNotLeader, granted, len(votes))
	case ctx.Err() != nil:
		return votes, context.Cause(ctx)
	case !m.forgetLeader(term): // that also makes a follower of a node that has timed out
		return votes, fmt.Errorf("%w: another election has begun meanwhile", ErrNotLeader)
	}
	// Raft has no call for this, but a follower stands at once when a leader hands over to it.
	m.transport.ask(&raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}, nil)
	return votes, nil
}

// poll changes nothing on any node, and takes at most a few RequestTimeouts.
func (l *Log) poll(m *member, term uint64) []Vote {
	req := raft.RequestPreVoteRequest{
		RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(l.self), Addr: []byte(l.self)}, Term: term,
	}
	var last raft.Log
	if _, index := l.store.bounds(); l.store.read(index, &last) == nil {
		req.LastLogIndex, req.LastLogTerm = last.Index, last.Term
	}
	if snapshot := l.snapshots.latest(); snapshot != nil && snapshot.Index > req.LastLogIndex {
		req.LastLogIndex, req.LastLogTerm = snapshot.Index, snapshot.Term
	}
	electorate := voting(m.raft)
	votes := make([]Vote, len(electorate))
	var asking sync.WaitGroup
	for i, server := range electorate {
		voter := token(server.ID)
		if votes[i] = (Vote{Voter: voter.node(), Granted: true}); voter == l.self {
			continue
		}
		asking.Go(func() {
			var resp raft.RequestPreVoteResponse
			votes[i].Err = m.transport.preVote(server.ID, server.Address, &req, &resp)
			votes[i].Granted = votes[i].Err == nil && resp.Granted
		})
	}
	asking.Wait()
	return votes
}
