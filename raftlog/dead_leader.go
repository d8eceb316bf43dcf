package raftlog

import (
	"errors"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// standingGap keeps two survivors from standing at once. It must outlast a vote, which is written to disk.
	standingGap = 20 * time.Millisecond
	earlyTries  = 3
)

// replaceDeadLeader spares the election timeout when the leader's process has ended and its
// machine has not: its connections close, and its port refuses. Silence could be a slow leader; this cannot.
//
// A mistake is harmless, since a voter that still hears from the leader refuses its vote.
func (l *Log) replaceDeadLeader(m *member) {
	for {
		select {
		case <-l.hungUp:
		case <-l.running.Done():
			return
		}
		term, status := m.raft.CurrentTerm(), l.Status()
		at := slices.IndexFunc(status.Voters, func(v Voter) bool { return v.ID == status.Leader })
		if status.Role != Follower || at < 0 || !l.refuses(status.Voters[at]) {
			continue
		}
		m.forgetLeader(term)
		survivors := slices.Delete(status.Voters, at, at+1)
		wait := standingGap/10 + standingGap*time.Duration(slices.IndexFunc(survivors, func(v Voter) bool { return v.ID == l.config.NodeID }))
		for range earlyTries {
			if !pause(l.running, wait) || m.raft.CurrentTerm() != term || l.Status().Leader != NoNode {
				break
			}
			_, _ = l.Campaign(l.running) // after the last try, Raft's own timeout takes over
			wait = standingGap * time.Duration(len(survivors))
		}
	}
}

// refuses tries again after a reset, since a dying process may close its listener last.
func (l *Log) refuses(voter Voter) bool {
	for range earlyTries {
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

// forgetLeader is a heartbeat in nobody's name. It leaves a follower that will grant votes, unless the term has moved on.
func (m *member) forgetLeader(term uint64) {
	m.transport.ask(&raft.AppendEntriesRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}, Term: term}, nil)
}
