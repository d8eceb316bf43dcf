package lesson

import (
	"fmt"
	"math"
	"strings"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/scene"
	"github.com/gokraft/gokraft/metadata"
)

func parsePartitions(*arguments) action {
	return look(func(s *stage, page output.Page) { partitionTable(page, s.Image()) })
}

func partitionTable(page output.Page, image *metadata.Image) {
	if image.PartitionCount() == 0 {
		page.Line("no topics")
		return
	}
	page.Row("PARTITION", "LEADER", "REPLICAS", "ISR", "ELR", "MIN ISR", "LEADER EPOCH", "PARTITION EPOCH")
	for p := range image.Partitions() {
		replicas := output.List(p.Replicas.Slice())
		if p.Adding.Len() > 0 {
			replicas += " adding " + output.List(p.Adding.Slice())
		}
		if p.Removing.Len() > 0 {
			replicas += " removing " + output.List(p.Removing.Slice())
		}
		page.Row(p.Name(), leaderName(p.Leader), replicas, output.List(p.ISR.Slice()), output.List(p.ELR.Slice()), scene.MinISR(image, p), p.LeaderEpoch, p.PartitionEpoch)
	}
}

func leaderName(id metadata.NodeID) string {
	if id == metadata.NoLeader {
		return "none"
	}
	return fmt.Sprint(id)
}

func parseReplicas(a *arguments) action {
	return onPartition(a.partition(), func(s *stage, p metadata.Partition) error {
		return s.show(func(page output.Page) {
			page.Row("BROKER", "STANDING", "HIGH WATERMARK", "LOG END", "VALUE@LEADER EPOCH")
			for _, r := range s.observer.Replicas(p, math.MaxInt) {
				var records []string
				for _, record := range r.Records {
					if record.Offset == r.HighWatermark {
						records = append(records, "<hw>")
					}
					records = append(records, fmt.Sprintf("%s@%d", record.Value, record.LeaderEpoch))
				}
				page.Row(r.Broker, strings.TrimSpace(r.Standing+" "+r.Move), r.HighWatermark, r.End, strings.Join(records, " "))
			}
		})
	})
}

func parseWhy(a *arguments) action {
	return onPartition(a.partition(), func(s *stage, p metadata.Partition) error {
		if p.Leader == metadata.NoLeader {
			s.sayf("%s has no leader", p.Name())
		} else {
			s.sayf("broker %d leads %s, in leader epoch %d", p.Leader, p.Name(), p.LeaderEpoch)
		}
		for _, reason := range s.reasonsForLeader(p) {
			s.sayf("%s", reason)
		}
		return nil
	})
}

func (s *stage) reasonsForLeader(p metadata.Partition) (reasons []string) {
	why := s.observer.LastElections().Why(s.Image(), p)
	if why.Cause != "" {
		reasons = append(reasons, "cause: "+why.Cause)
	}
	reasons = append(reasons, "rule: "+why.Rule)
	for _, other := range why.Others {
		reasons = append(reasons, "passed over: "+other)
	}
	if why.Risk != "" {
		reasons = append(reasons, "DATA AT RISK: "+why.Risk)
	}
	return reasons
}

func parseLost(a *arguments) action {
	return onPartition(a.partition(), func(s *stage, p metadata.Partition) error {
		lost := s.Lost(p.Topic, p.ID)
		if len(lost) == 0 {
			s.sayf("no record that was acknowledged under acks=all is lost")
			return nil
		}
		return s.show(func(page output.Page) {
			page.Row("OFFSET", "LEADER EPOCH", "VALUE")
			for _, r := range lost {
				page.Row(r.Offset, r.LeaderEpoch, string(r.Value))
			}
		})
	})
}
