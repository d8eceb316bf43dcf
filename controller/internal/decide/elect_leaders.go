// ElectLeaders runs the elections that an administrator asks for. A preferred election (KIP-183) gives a
// partition back to its first replica. An unclean one (KIP-460) gives an offline partition a leader even if
// that loses data. A request without a list of topics covers every partition that needs the election.
//
// The type of election must be known (INVALID_REQUEST). Then, for each partition:
//  1. It exists (UNKNOWN_TOPIC_OR_PARTITION).
//  2. It needs the election (ELECTION_NOT_NEEDED).
//  3. The election changes something (PREFERRED_LEADER_NOT_AVAILABLE, ELIGIBLE_LEADERS_NOT_AVAILABLE).

package decide

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

func (d *draft) electLeaders(req *kmsg.ElectLeadersRequest) (*kmsg.ElectLeadersResponse, error) {
	var mode isr.Mode
	switch req.ElectionType {
	case 0:
		mode = isr.Preferred
		d.Cause = "preferred election requested"
	case 1:
		mode = isr.Unclean
		d.Cause = "unclean election requested"
	default:
		return nil, protocol.Errorf(kerr.InvalidRequest, "election type %d is unknown: use 0 (preferred) or 1 (unclean)", req.ElectionType)
	}
	resp := kmsg.NewPtrElectLeadersResponse()
	if req.Topics == nil {
		resp.Topics = d.electEverywhere(mode)
		return resp, nil
	}
	resp.Topics = slices.Grow(resp.Topics, len(req.Topics))
	for named := range withinLimits(d, req.Topics) {
		topic, err := d.topicByName(named.Topic)
		resp.Topics = append(resp.Topics, kmsg.ElectLeadersResponseTopic{
			Topic: named.Topic, Partitions: d.electInTopic(topic, err, named.Partitions, mode),
		})
	}
	return resp, nil
}

func (d *draft) electEverywhere(mode isr.Mode) []kmsg.ElectLeadersResponseTopic {
	results := make([]kmsg.ElectLeadersResponseTopic, 0, d.Image.TopicCount())
	var needing []int32
	for topic := range d.Image.Topics() {
		if d.overrun() != nil {
			break
		}
		needing = needing[:0]
		for p := range topic.Partitions() {
			if needsElection(&p, mode) {
				needing = append(needing, int32(p.ID))
			}
		}
		results = append(results, kmsg.ElectLeadersResponseTopic{Topic: topic.Name(), Partitions: d.electInTopic(topic, nil, needing, mode)})
	}
	return results
}

// electInTopic answers for the partitions of one topic. If the topic was not found, each gets topicErr.
func (d *draft) electInTopic(topic metadata.Topic, topicErr error, ids []int32, mode isr.Mode) []kmsg.ElectLeadersResponseTopicPartition {
	results := make([]kmsg.ElectLeadersResponseTopicPartition, 0, len(ids))
	for id := range withinLimits(d, ids) {
		err := topicErr
		if err == nil {
			err = d.electLeader(topic, id, mode)
		}
		result := kmsg.ElectLeadersResponseTopicPartition{Partition: id}
		result.ErrorCode, result.ErrorMessage = d.messages.Fields(err)
		results = append(results, result)
	}
	return results
}

func needsElection(p *metadata.Partition, mode isr.Mode) bool {
	return p.Leader == metadata.NoLeader || (mode == isr.Preferred && (p.Replicas.Len() == 0 || p.Replicas.At(0) != p.Leader))
}

func (d *draft) electLeader(topic metadata.Topic, id int32, mode isr.Mode) error {
	d.spend(stepsPerPartition)
	p, err := d.partition(topic, id)
	if err != nil {
		return err
	}
	if !needsElection(&p, mode) {
		return protocol.Errorf(kerr.ElectionNotNeeded, "%s-%d is led by %d", p.Topic, p.ID, p.Leader)
	}
	outcome := d.elect(&p, &p, mode)
	switch {
	case outcome.Partition != p:
		return nil
	case mode == isr.Preferred:
		return protocol.Errorf(kerr.PreferredLeaderNotAvailable, "%s-%d: %v", p.Topic, p.ID, outcome.Explanation)
	}
	return protocol.Errorf(kerr.EligibleLeadersNotAvailable, "%s-%d: %v", p.Topic, p.ID, outcome.Explanation)
}
