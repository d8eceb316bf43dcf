package consumer

import (
	"maps"

	"github.com/gokraft/gokraft/metadata"
)

func (g *Group) atTarget(m Member) bool { return m.progress == stable && m.Epoch == g.targetEpoch }

// reconcile takes a member as far towards its target as it can go now.
func (g *Group) reconcile(image *metadata.Image, m Member, owned claim, resubscribed bool) Member {
	stuck := m.progress == unrevoked && owned.mayInclude(m.revoking)
	if (stuck || g.atTarget(m)) && !resubscribed {
		return m
	}
	// The target may be older than the subscription, so it counts only for topics that the member still wants.
	wanted := map[metadata.TopicID]bool{}
	for _, topic := range g.subscribed(image, m) {
		wanted[topic.ID()] = true
	}
	if stuck || g.atTarget(m) {
		return m.withoutOtherTopics(wanted, owned)
	}
	target := map[Partition]bool{}
	for _, p := range m.target {
		if wanted[p.Topic] {
			target[p] = true
		}
	}
	kept, lost := m.assigned.split(func(p Partition) bool { return target[p] })
	if len(lost) > 0 && owned.mayInclude(lost) {
		// It stays in its epoch, and gets nothing new, until it has let go.
		m.enter(m.Epoch)
		m.progress = unrevoked
		m.assigned = kept
		m.revoking = lost
		return m
	}
	m.progress = stable
	for p := range target {
		_, has := kept[p]
		_, had := m.revoking[p]
		switch {
		case has:
		case g.holders[p] > 0 && !had:
			m.progress = unreleased
		default:
			kept[p] = g.targetEpoch
		}
	}
	m.enter(g.targetEpoch)
	m.assigned = kept
	m.revoking = nil
	return m
}

// withoutOtherTopics takes from a member the topics that it has unsubscribed from, without waiting for a new target.
func (m Member) withoutOtherTopics(wanted map[metadata.TopicID]bool, owned claim) Member {
	kept, lost := m.assigned.split(func(p Partition) bool { return wanted[p.Topic] })
	if len(lost) == 0 {
		return m
	}
	m.enter(m.Epoch)
	m.assigned = kept
	maps.Copy(lost, m.revoking)
	if owned.mayInclude(lost) {
		m.progress = unrevoked
		m.revoking = lost
	}
	return m
}

func (h holdings) split(keep func(Partition) bool) (kept, lost holdings) {
	kept, lost = holdings{}, holdings{}
	for p, since := range h {
		if keep(p) {
			kept[p] = since
		} else {
			lost[p] = since
		}
	}
	return kept, lost
}
