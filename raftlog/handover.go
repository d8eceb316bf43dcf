package raftlog

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// handOver passes leadership on, between two entries, and reports whether it has begun to. Raft
// refuses writes while it tries a transfer, so it is tried only to a voter that has just acknowledged an entry.
func (s *Leadership) handOver(to NodeID) bool {
	last := s.commit(&request{barrier: true})
	if last.err != nil {
		return false
	}
	// The commit shows that some voter has the entry. One that was chosen may need a moment more.
	for deadline := time.Now().Add(s.log.config.Tuning.LeaseTimeout); time.Now().Before(deadline); {
		for _, server := range voting(s.raft) {
			voter := token(server.ID)
			if (to == NoNode || to == voter.node()) && s.progressOf(voter).match >= last.index {
				s.end()
				s.raft.LeadershipTransferToServer(server.ID, server.Address)
				return true
			}
		}
		if !pause(s.ctx, time.Millisecond) {
			break
		}
	}
	return false
}

// resume begins a new Leadership in the same term, if a transfer has come to nothing.
func (l *Log) resume(ended *Leadership) {
	ctx, cancel := context.WithTimeout(l.running, l.config.Tuning.ElectionTimeout)
	defer cancel()
	if l.await(ctx, func() bool { return l.elected.Load() != ended }) != nil && l.elected.CompareAndSwap(ended, nil) {
		l.noteRaftState(ended.raft)
	}
}

// HandOver asks this node, which must lead, to pass leadership to a voter, and returns once that
// one leads. If the voter does not answer, this node goes on leading and the call ends with ctx.
func (l *Log) HandOver(ctx context.Context, to NodeID) error {
	status := l.Status()
	switch {
	case !slices.ContainsFunc(status.Voters, func(v Voter) bool { return v.ID == to }):
		return fmt.Errorf("%w: node %d is not a voter", ErrNoSuchVoter, to)
	case status.Leader == to:
		return nil
	case status.Role != Leader:
		return ErrNotLeader
	}
	if err := l.askToLeave(ctx, to); err != nil {
		return err
	}
	_, err := l.Wait(ctx, func(s Status) bool { return s.Leader == to })
	return err
}

func (l *Log) askToLeave(ctx context.Context, to NodeID) error {
	leadership, err := l.Lead(ctx)
	if err != nil {
		return err
	}
	select {
	case leadership.leaving <- to:
		return nil
	case <-leadership.ctx.Done():
		return ErrNotLeader
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
