package raftlog

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/raft"
)

// electEarly stands for election where waiting out Raft's timeout makes no sense.
// A mistake is harmless, since a voter that still hears from a leader refuses its vote.
func (e *elector) electEarly(m *member, why startReason) {
	// Remedy elect-after-restart: when the whole quorum has restarted, there is no leader to wait for.
	if why == restart {
		e.standInTurn(m, e.status().Voters)
	}
	for {
		wait := e.tuning.ElectionTimeout - m.silence()
		if wait <= 0 {
			wait = e.tuning.ElectionTimeout // There is no leader, or it is this node.
		}
		hungUp := false
		select {
		case <-e.peerHungUp:
			hungUp = true
		case <-time.After(wait):
		case <-e.life.done():
			return
		}
		term := m.raft.CurrentTerm()
		status := e.status()
		leader := slices.IndexFunc(status.Voters, func(v Voter) bool { return v.ID == status.Leader })
		if status.Role != Follower || leader < 0 {
			continue
		}
		// Remedy elect-when-silent: Raft looks at the time only now and then, and so waits for up to three timeouts.
		silent := m.silence() >= e.tuning.ElectionTimeout
		// Remedy elect-when-refused: when the leader's process has ended but its machine has not, its
		// connections close and its port refuses new ones. Silence could be a slow leader, but a refusal cannot.
		if silent || hungUp && e.dialer.isRefusedBy(status.Voters[leader]) {
			m.transport.inbox.forgetLeader(term)
			e.standInTurn(m, slices.Delete(status.Voters, leader, leader+1))
		}
	}
}

// standingGap keeps two voters from standing at once. It should outlast a vote, which is written to disk.
const standingGap = 20 * time.Millisecond

// standInTurn has the voters stand in the order of their ids. On a slow disk two may still split
// the vote, so each further try waits longer, and at random, until Raft's own timeout takes over.
func (e *elector) standInTurn(m *member, voters []Voter) {
	turn := slices.IndexFunc(voters, func(v Voter) bool { return v.ID == e.self.node() })
	if turn < 0 || len(voters) < 2 {
		return
	}
	wait := standingGap/10 + standingGap*time.Duration(turn)
	for spread := 2 * standingGap; spread < e.tuning.ElectionTimeout; spread *= 2 {
		term := m.raft.CurrentTerm()
		ctx, cancel := context.WithTimeout(e.life.ctx, wait)
		_ = e.changes.await(ctx, e.hasLeader)
		cancel()
		if e.hasLeader() || e.life.stopped() {
			return
		}
		// If an election has begun meanwhile, it gets its time.
		if m.raft.CurrentTerm() == term && m.raft.State() != raft.Leader && !e.candidacy.writingVote.Load() {
			e.standIfPromised(m, term)
		}
		wait = spread + rand.N(spread)
	}
}

// standIfPromised waits only for a majority of pre-votes, and not for long: a silent voter would hold it up for a whole RequestTimeout.
func (e *elector) standIfPromised(m *member, term uint64) {
	ctx, cancel := context.WithTimeout(e.life.ctx, e.tuning.ElectionTimeout/4)
	defer cancel()
	var votes []Vote
	for vote := range e.askForPreVotes(ctx, m, term+1) {
		votes = append(votes, vote)
		if checkGranted(m, votes) == nil {
			break
		}
	}
	_ = e.stand(e.life.ctx, m, term, votes) // If it comes to nothing, the next turn follows.
}

// hasLeader counts this node only after its first commit. Until then a rival that stood at the same moment may depose it.
func (e *elector) hasLeader() bool {
	leader := e.status().Leader
	return leader != NoNode && (leader != e.self.node() || e.proposer.current() != nil)
}
