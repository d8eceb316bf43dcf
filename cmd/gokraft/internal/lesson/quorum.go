package lesson

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// longestElectionTimer is when the last follower has given up on a silent leader: it wants a second
// of silence, and looks at random intervals of up to two.
const longestElectionTimer = 3 * time.Second

func parseCampaign(a *arguments) action {
	id := a.node()
	return timed(func(s *stage) error {
		node, err := s.running(id)
		if err != nil {
			return err
		}
		time.Sleep(longestElectionTimer)
		s.tellEvents()
		before := map[metadata.NodeID]raftlog.Status{}
		for _, k := range s.Controllers() {
			if k.Node() != nil {
				before[k.ID()] = k.Node().Status()
			}
		}
		if before[id].Role == raftlog.Leader {
			s.sayf("%d leads already, in term %d", id, before[id].Term)
			return nil
		}
		votes, err := node.Campaign(s.Context())
		if err != nil && !errors.Is(err, raftlog.ErrNotLeader) {
			return err
		}
		granted := 0
		term := before[id].Term + 1
		for _, vote := range votes {
			s.sayf("%d %s", vote.Voter, answer(vote, id, term, before[vote.Voter]))
			if vote.Granted {
				granted++
			}
		}
		outcome := fmt.Sprint("wins term ", term)
		if err != nil {
			outcome = "loses"
		}
		s.sayf("%d %s: it has %d of %d votes, and needs %d", id, outcome, granted, len(votes), len(votes)/2+1)
		return nil
	})
}

// answer works out the reason for a refusal, which Raft does not send, by the voter's checks in their order.
func answer(vote raftlog.Vote, candidate metadata.NodeID, term raftlog.Term, voter raftlog.Status) string {
	switch {
	case vote.Voter == candidate:
		return "votes for itself"
	case vote.Err != nil:
		return "does not answer"
	case vote.Granted:
		return "votes yes"
	case voter.Leader == vote.Voter:
		return "votes no: it is the leader"
	case voter.Leader != raftlog.NoNode:
		return fmt.Sprint("votes no: it still hears from leader ", voter.Leader)
	case voter.Term > term:
		return fmt.Sprint("votes no: it is in term ", voter.Term, " already")
	}
	return "votes no: its own log is more up to date"
}

func parseHandOver(a *arguments) action {
	id := a.node()
	return timed(func(s *stage) error {
		if _, err := s.running(id); err != nil {
			return err
		}
		if s.active() == nil {
			return errNoneActive
		}
		s.Controller(id).MakeActive()
		return nil
	})
}

// chooseSuccessor chooses the successor of an active controller that is about to stop. Left to itself, it would take the quickest.
func (s *stage) chooseSuccessor(leaving *controllertest.Controller) {
	var healthy []*controllertest.Controller
	for _, k := range s.Controllers() {
		if k != leaving && k.Node() != nil && len(s.FaultsOn(k.ID())) == 0 {
			healthy = append(healthy, k)
		}
	}
	if s.active() == leaving && len(s.FaultsOn(leaving.ID())) == 0 && len(healthy) >= max(len(s.Controllers())/2, 1) {
		healthy[0].MakeActive()
		s.settle()
	}
}

func parseSnapshot(a *arguments) action {
	ids := []metadata.NodeID{a.node()}
	for a.more() {
		ids = append(ids, a.node())
	}
	return func(s *stage) error {
		s.appendBarrier()
		for _, id := range ids {
			node, err := s.running(id)
			if err == nil {
				err = node.Compact(s.Context())
			}
			if err != nil {
				return err
			}
			s.tellSnapshot(id, node)
		}
		return nil
	}
}

// appendBarrier adds an empty entry, if there is a quorum. A log always keeps its newest entry, which would otherwise be a decision that the snapshot covers.
func (s *stage) appendBarrier() {
	ctx, cancel := context.WithTimeout(s.Context(), time.Millisecond)
	defer cancel()
	if active := s.active(); active != nil {
		_, _ = active.Node().Client().Latest(ctx)
		s.settle()
	}
}

func (s *stage) tellSnapshot(id metadata.NodeID, node *controller.Node) {
	if end := node.Image().NextOffset(); end > 0 {
		s.sayf("%d has a snapshot of offsets 0 to %d", id, end-1)
	} else {
		s.sayf("%d takes no snapshot: it does not know yet what is committed", id)
	}
}
