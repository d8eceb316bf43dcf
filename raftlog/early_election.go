package raftlog

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
)

// standingGap keeps two voters from standing at once. It should outlast a vote, which is written to disk.
const standingGap = 20 * time.Millisecond

// electEarly spares the election timeout where there is no sense in waiting for a leader: when the
// node has just started, and when the leader's process has ended but its machine has not. Its
// connections then close, and its port refuses. Silence could be a slow leader; this cannot.
//
// A mistake is harmless, since a voter that still hears from a leader refuses its vote.
func (l *Log) electEarly(m *member, restarted bool) {
	if restarted {
		l.standInTurn(m, l.Status().Voters)
	}
	for {
		select {
		case <-l.hungUp:
		case <-l.running.Done():
			return
		}
		term, status := m.raft.CurrentTerm(), l.Status()
		at := slices.IndexFunc(status.Voters, func(v Voter) bool { return v.ID == status.Leader })
		if status.Role == Follower && at >= 0 && l.refuses(status.Voters[at]) {
			m.forgetLeader(term)
			l.standInTurn(m, slices.Delete(status.Voters, at, at+1))
		}
	}
}

// standInTurn goes by id at first. On a slow disk two may still split the vote, so each further
// try waits longer, and at random, until Raft's own timeout takes over.
func (l *Log) standInTurn(m *member, voters []Voter) {
	turn := slices.IndexFunc(voters, func(v Voter) bool { return v.ID == l.config.NodeID })
	if turn < 0 || len(voters) < 2 {
		return
	}
	led := func() bool { // until its first commit, a rival that stood at the same moment may yet depose this node
		leader, own := l.Status().Leader, l.leadership.Load()
		return leader != NoNode && (leader != l.config.NodeID || (own != nil && own.ctx.Err() == nil))
	}
	wait := standingGap/10 + standingGap*time.Duration(turn)
	for spread := 2 * standingGap; spread < l.config.Tuning.ElectionTimeout; spread *= 2 {
		term := m.raft.CurrentTerm()
		ctx, cancel := context.WithTimeout(l.running, wait)
		_ = l.await(ctx, led)
		if cancel(); led() || l.running.Err() != nil {
			return
		}
		if m.raft.CurrentTerm() == term && m.raft.State() != raft.Leader { // or else an election has begun meanwhile, and gets its time
			_, _ = l.stand(l.running, m)
		}
		wait = spread + rand.N(spread)
	}
}

// refuses tries again after a reset, since a dying process may close its listener last.
func (l *Log) refuses(voter Voter) bool {
	const tries = 3
	for range tries {
		c, _, err := l.call(voter.ID, voter.Addr, hello{})
		if err == nil {
			_ = c.Close()
			return false
		}
		if errors.Is(err, syscall.ECONNREFUSED) {
			return true
		}
		pause(l.running, time.Millisecond)
	}
	return false
}

// forgetLeader is a heartbeat in nobody's name. It leaves a follower that will grant votes, and reports false if the term has moved on.
func (m *member) forgetLeader(term uint64) bool {
	heartbeat := &raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, Term: term}
	response, ok := m.transport.ask(heartbeat, nil).Response.(*raft.AppendEntriesResponse)
	return ok && response.Success
}
