package consumer

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// firstCommitWithEpochs is the version of OffsetCommit from which its generation can be a member epoch.
const firstCommitWithEpochs = 9

// CheckCommit says whether the sender may commit these offsets. Anyone may while the group has no members.
//
// A heartbeat can raise a member's epoch while its commit is on the way. So an older epoch is good for the
// partitions that the member has held ever since.
func (g *Group) CheckCommit(image *metadata.Image, req *kmsg.OffsetCommitRequest) error {
	epoch := Epoch(req.Generation)
	if epoch < 0 && g.Empty() {
		return nil
	}
	m, err := g.Find(req.MemberID, nil)
	switch {
	case err != nil:
		return err
	case m.Classic == nil && req.Version < firstCommitWithEpochs:
		return kerr.UnsupportedVersion
	case epoch == m.Epoch:
		return nil
	case epoch > m.Epoch:
		return m.wrongEpoch()
	}
	for _, topic := range req.Topics {
		for _, committed := range topic.Partitions {
			p, exists := image.Partition(topic.Topic, metadata.PartitionID(committed.Partition))
			if exists && !m.hasHeld(Partition{p.TopicID, p.ID}, epoch) {
				return m.wrongEpoch()
			}
		}
	}
	return nil
}

func (m Member) hasHeld(p Partition, ever Epoch) bool {
	since, held := m.assigned[p]
	if !held {
		since, held = m.revoking[p]
	}
	return held && since <= ever
}

// CheckFetch says whether the sender may read the group's offsets. A tool names no member, and always may.
func (g *Group) CheckFetch(id *string, epoch Epoch) error {
	if id == nil && epoch < 0 {
		return nil
	}
	if id == nil {
		return kerr.UnknownMemberID
	}
	m, err := g.Find(*id, nil)
	if err == nil && epoch != m.Epoch {
		return m.wrongEpoch()
	}
	return err
}

func (m Member) wrongEpoch() error {
	if m.Classic != nil {
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}
