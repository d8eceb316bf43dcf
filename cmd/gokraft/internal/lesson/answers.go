package lesson

import (
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/scene"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

// Each function here answers one kind of question. The reasons are the causes that the controller has logged.

func solveLeader(s *stage, p metadata.Partition) (string, []string) {
	return leaderName(p.Leader), s.reasonsForLeader(p)
}

func solveISR(s *stage, p metadata.Partition) (string, []string) {
	var reasons []string
	for cause, change := range s.changesTo(p) {
		if change.ISR.Set {
			reasons = append(reasons, fmt.Sprintf("it became %v: %s", change.ISR.Value, cause))
		}
	}
	return cmp.Or(output.List(p.ISR.Slice()), "none"), orUnchanged(reasons)
}

func solveLeaderEpoch(s *stage, p metadata.Partition) (string, []string) {
	var reasons []string
	for cause, change := range s.changesTo(p) {
		if change.Leader.Set {
			reasons = append(reasons, fmt.Sprintf("it rose to %d: %s", len(reasons)+1, cause))
		}
	}
	return fmt.Sprint(p.LeaderEpoch), orUnchanged(reasons)
}

func solvePartitionEpoch(s *stage, p metadata.Partition) (string, []string) {
	var reasons []string
	for cause := range s.changesTo(p) {
		reasons = append(reasons, fmt.Sprintf("it rose to %d: %s", len(reasons)+1, cause))
	}
	return fmt.Sprint(p.PartitionEpoch), orUnchanged(reasons)
}

func orUnchanged(reasons []string) []string {
	if len(reasons) == 0 {
		return []string{"it has not changed since the partition was created"}
	}
	return reasons
}

// changesTo yields each change of a partition, with its cause.
func (s *stage) changesTo(p metadata.Partition) iter.Seq2[string, *metadata.PartitionChangeRecord] {
	return func(yield func(string, *metadata.PartitionChangeRecord) bool) {
		for _, d := range s.decisions {
			for _, record := range d.Records {
				change, ok := record.(*metadata.PartitionChangeRecord)
				if ok && change.TopicID == p.TopicID && change.Partition == p.ID && !yield(scene.WithoutIDs(d.Cause), change) {
					return
				}
			}
		}
	}
}

func solveLost(s *stage, p metadata.Partition) (string, []string) {
	var reasons []string
	for _, d := range s.decisions {
		if creates(d, p.Topic) {
			reasons = nil // Those were of an earlier topic with this name.
		}
		for _, e := range d.Elections {
			if e.Topic == p.Topic && e.Partition == p.ID && e.AtRisk() {
				reasons = append(reasons, fmt.Sprintf("%s: %v", scene.WithoutIDs(e.Cause), e.Risk))
			}
		}
	}
	if len(reasons) == 0 {
		reasons = []string{"no decision has put its acknowledged records at risk"}
	}
	return fmt.Sprint(len(s.Lost(p.Topic, p.ID))), reasons
}

func creates(d controller.Decision, topic string) bool {
	for _, record := range d.Records {
		if created, ok := record.(*metadata.TopicRecord); ok && created.Name == topic {
			return true
		}
	}
	return false
}

func solveExists(s *stage, topic string) (string, []string, error) {
	var reasons []string
	for _, d := range s.decisions {
		if creates(d, topic) {
			reasons = []string{fmt.Sprintf("the entry at offset %d, from Raft term %d, creates it and is committed", d.BaseOffset, d.Epoch)}
		}
	}
	if _, exists := s.Image().Topic(topic); exists {
		return "yes", reasons, nil
	}
	return "no", []string{"no committed entry creates it, or a later one deletes it"}, nil
}

func solveTerm(s *stage) (string, []string, error) {
	if s.active() == nil {
		return "", nil, errors.New("no controller is active, so they may differ on the term: put a \"campaign\" before \"answer\"")
	}
	var reasons []string
	var term metadata.QuorumEpoch
	for _, d := range s.decisions {
		if d.Epoch != term {
			term = d.Epoch
			reasons = append(reasons, fmt.Sprintf("term %d: %s", term, d.Cause))
		}
	}
	return fmt.Sprint(term), reasons, nil
}
