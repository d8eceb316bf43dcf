package raftlog

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const foundingKey = "Founding"

// founding is the birth certificate of a quorum. Every founder stores the same one.
type founding struct {
	// ID is random, so that two quorums never mix even if they share a cluster id and addresses.
	ID     string  `json:"id"`
	Voters []token `json:"voters"`
	// Addrs is where the founders were then.
	Addrs map[NodeID]string `json:"addrs,omitempty"`
}

func (f founding) configuration() (c raft.Configuration) {
	for _, voter := range f.Voters {
		c.Servers = append(c.Servers, voter.server(raft.Voter, f.Addrs[voter.node()]))
	}
	return c
}

func (l *Log) storedFounding() (*founding, error) {
	stored, err := l.store.Get([]byte(foundingKey))
	if err != nil || stored == nil {
		return nil, err
	}
	var founded founding
	if err := json.Unmarshal(stored, &founded); err != nil {
		return nil, damaged(l.store.path, err)
	}
	return &founded, nil
}

// isFounder reports whether this is the one node that may found the quorum: the lowest listed.
// With one founder, two nodes can never settle on different sets of voters.
func (l *Log) isFounder() bool {
	listed := l.config.voterIDs()
	return len(listed) == 0 || listed[0] == l.config.NodeID
}

// foundOrJoin asks the listed voters, again and again, until this node is in a quorum or is invited into one.
func (l *Log) foundOrJoin() {
	if _, listed := l.config.Voters[l.config.NodeID]; l.config.NeverFound || (!listed && len(l.config.Voters) > 0) {
		l.becomeObserver()
	}
	for {
		answers := l.probeVoters()
		founded, ok := l.findOurQuorum(answers)
		why := foundedElsewhere
		if !ok && l.mayFound(answers) {
			founded, ok, why = l.newQuorum(answers), true, foundedHere
		}
		if ok {
			if err := l.join(founded, why); err != nil {
				l.stop(err)
			}
			return
		}
		select {
		case founded := <-l.invited:
			if err := l.join(founded, foundedElsewhere); err != nil {
				l.stop(err)
			}
			return
		case <-l.probeNow:
		case <-time.After(l.config.Tuning.ElectionTimeout):
		case <-l.running.Done():
			return
		}
	}
}

// probeVoters returns the answers of the other listed voters that gave one.
func (l *Log) probeVoters() []answer {
	listed := l.config.voterIDs()
	answers := make([]answer, len(listed))
	var probes sync.WaitGroup
	for i, node := range listed {
		if node == l.config.NodeID {
			continue
		}
		probes.Go(func() {
			c, reply, err := l.call(node, l.config.Voters[node], hello{})
			if err == nil {
				_ = c.Close()
				answers[i], err = reply, reply.hindrance(listed)
			}
			l.noteReachability(node, err)
		})
	}
	probes.Wait()
	return slices.DeleteFunc(answers, func(a answer) bool { return a.Token == "" })
}

// hindrance is why a node that belongs to no quorum cannot found one with us.
func (a answer) hindrance(listed []NodeID) error {
	switch {
	case a.Founding != nil:
		return nil
	case a.Observer:
		return errors.New("it is an observer")
	case !slices.Equal(a.Listed, listed):
		return fmt.Errorf("it lists the voters %v and this node lists %v: give all the same Voters", a.Listed, listed)
	}
	return nil
}

// findOurQuorum looks for a peer that has already stored our token. That is how the others
// follow the founder, and how a founding that a crash interrupted gets finished.
func (l *Log) findOurQuorum(answers []answer) (founding, bool) {
	for _, a := range answers {
		if a.Founding != nil && slices.Contains(a.Founding.Voters, l.self) {
			return *a.Founding, true
		}
	}
	if slices.ContainsFunc(answers, func(a answer) bool { return a.Founding != nil }) {
		l.becomeObserver()
	}
	return founding{}, false
}

func (l *Log) becomeObserver() {
	if !l.observing.Swap(true) {
		l.config.Logger.Warn("this node is not one of the quorum's voters, and only observes", "directory", l.self.directory())
		l.announce()
	}
}

// mayFound demands every voter, not just a majority: one that is silent may hold an existing quorum's data.
func (l *Log) mayFound(answers []answer) bool {
	listed := l.config.voterIDs()
	return l.isFounder() && !l.observing.Load() && len(answers) >= len(listed)-1 &&
		!slices.ContainsFunc(answers, func(a answer) bool { return a.hindrance(listed) != nil })
}

func (l *Log) newQuorum(answers []answer) founding {
	founded := founding{ID: rand.Text(), Voters: []token{l.self}, Addrs: map[NodeID]string{l.config.NodeID: l.addr}}
	maps.Copy(founded.Addrs, l.config.Voters)
	for _, a := range answers {
		founded.Voters = append(founded.Voters, a.Token)
	}
	return founded
}

// join stores Raft's first entry and then the founding. Only the second write counts: after a
// crash between the two, the entry is simply written again.
func (l *Log) join(founded founding, why occasion) error {
	first := &raft.Log{Index: 1, Term: 1, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(founded.configuration())}
	if err := l.store.StoreLog(first); err != nil {
		return err
	}
	encoded, err := json.Marshal(founded)
	if err != nil {
		return err
	}
	if err := l.store.Set([]byte(foundingKey), encoded); err != nil {
		return err
	}
	if slices.Contains(founded.Voters, l.self) {
		l.config.Logger.Info("the quorum is founded", "voters", founded.Voters)
		l.observing.Store(false)
	}
	return l.startRaft(founded, why)
}

func (l *Log) noteReachability(node NodeID, problem error) {
	if !l.peers.report(node, problem) || l.network.isSevered() {
		return
	}
	if problem != nil {
		l.config.Logger.Warn("a voter is missing", "voter", node, "cause", problem)
	} else {
		l.config.Logger.Info("a voter is back", "voter", node)
	}
}
