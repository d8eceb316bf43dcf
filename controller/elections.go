package controller

import (
	"fmt"
	"iter"

	"github.com/gokraft/gokraft/controller/internal/entry"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// Election is a decision that changed a partition's leader or put its data at risk, with the reasons.
type Election struct {
	// Offset is where the batch that holds the decision begins.
	Offset metadata.Offset
	// Cause is what set it off, such as "broker 2 silent for 9s".
	Cause     string
	Topic     string
	Partition metadata.PartitionID
	// Previous and Leader are the leader before and after. Either may be [metadata.NoLeader].
	Previous, Leader metadata.NodeID
	LeaderEpoch      metadata.LeaderEpoch
	isr.Explanation
}

func (e Election) String() string {
	name := func(leader metadata.NodeID) string {
		if leader == metadata.NoLeader {
			return "none"
		}
		return fmt.Sprint(leader)
	}
	return fmt.Sprintf("%s-%d: leader %s -> %s (%s): %v", e.Topic, e.Partition, name(e.Previous), name(e.Leader), e.Cause, e.Explanation)
}

// Elections yields the elections between two offsets that this node has applied, such as the
// NextOffset of a Delta's two images. They are stored in the log, so every voter has them, across
// failovers and restarts.
//
// If the log no longer reaches back to from, it yields [ErrCompacted] and goes on with what is
// left. An observer has no log, and yields only that.
func (n *Node) Elections(from, to metadata.Offset) iter.Seq2[Election, error] {
	return func(yield func(Election, error) bool) {
		log := n.ledger.Log()
		if from < to && (from < log.Start() || log.End() == 0 && n.Image().NextOffset() > 0) {
			if !yield(Election{}, fmt.Errorf("elections from offset %d: %w", from, ErrCompacted)) {
				return
			}
		}
		for batch, err := range log.From(max(from, log.Start())) {
			var elections []entry.Election
			if err == nil {
				elections, err = entry.ParseElections(batch.Elections)
			}
			if err != nil {
				yield(Election{}, err)
			}
			if err != nil || batch.Base >= to {
				return
			}
			for _, e := range elections {
				if !yield(Election{batch.Base, batch.Cause, e.Topic, e.Partition, e.Previous, e.Leader, e.LeaderEpoch, e.Explanation}, nil) {
					return
				}
			}
		}
	}
}
