package raftlog

import (
	"math"
	"slices"
	"sync"
	"time"
)

// peers is what the node has seen of the others: whether they answer, and how far
// their logs go. Raft knows some of this too, but does not tell.
type peers struct {
	life *lifetime

	mu        sync.Mutex
	problems  map[NodeID]error
	followers map[token]progress
}

// progress is what a follower has confirmed in one term.
type progress struct {
	term  Term
	match Index
	// confirmed is when we sent the last request that it answered. The time of the reply would
	// be too late: the follower may have voted for another node while that was on its way.
	confirmed time.Time
	// roundTrip is how long that request took.
	roundTrip time.Duration
}

func newPeers(life *lifetime) *peers {
	return &peers{life: life, problems: map[NodeID]error{}, followers: map[token]progress{}}
}

func (p *peers) problem(node NodeID) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.problems[node]
}

// noteReachability notes how an attempt to reach a node ended, and logs when the node comes or goes.
func (p *peers) noteReachability(node NodeID, problem error) {
	p.mu.Lock()
	changed := (problem == nil) != (p.problems[node] == nil)
	p.problems[node] = problem
	p.mu.Unlock()
	if !changed || p.life.sockets.allClosed() {
		return
	}
	if problem != nil {
		p.life.logger.Warn("a voter is missing", "voter", node, "cause", problem)
	} else {
		p.life.logger.Info("a voter is back", "voter", node)
	}
}

// confirm notes a follower's answer to a request that was sent at the given time.
func (p *peers) confirm(follower token, term Term, sent time.Time, match Index) {
	p.mu.Lock()
	defer p.mu.Unlock()
	known := p.followers[follower]
	if term < known.term {
		return
	}
	if term > known.term {
		known = progress{term: term}
	}
	known.match = max(known.match, match)
	if sent.After(known.confirmed) {
		known.confirmed = sent
		known.roundTrip = time.Since(sent)
	}
	p.followers[follower] = known
}

func (p *peers) progress(follower token) progress {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.followers[follower]
}

// sinceMajority returns the time within which a majority of voters has confirmed the term.
func (p *peers) sinceMajority(term Term, self token, voters []token) time.Duration {
	ages := make([]time.Duration, len(voters))
	for i, voter := range voters {
		switch known := p.progress(voter); {
		case voter == self:
		case known.term == term:
			ages[i] = time.Since(known.confirmed)
		default:
			ages[i] = math.MaxInt64
		}
	}
	slices.Sort(ages)
	return ages[len(ages)/2]
}
