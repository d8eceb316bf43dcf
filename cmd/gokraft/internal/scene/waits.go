package scene

import (
	"fmt"
	"slices"
	"time"

	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// Wait is a timer that must run out before the cluster reacts to a fault.
type Wait struct {
	Text string `json:"text"`
	// Seconds have passed of about Limit. Both are 0 if the timer is not running, and Text then says why.
	Seconds int `json:"seconds"`
	Limit   int `json:"limit"`
}

// Timers finds the waits in the successive scenes of one cluster.
type Timers struct {
	SessionTimeout, MaxReplicaLag time.Duration

	// began is when each wait was first seen.
	began map[timer]time.Time
}

// timer is a broker's session or, with lag set, its lag as a follower.
type timer struct {
	broker metadata.NodeID
	lag    bool
}

// Waits is to be called several times a second.
func (t *Timers) Waits(now *Scene) (waits []Wait) {
	earlier := t.began
	t.began = map[timer]time.Time{}
	running := func(key timer, limit time.Duration, text string) Wait {
		began, known := earlier[key]
		if !known {
			began = time.Now()
		}
		t.began[key] = began
		return Wait{text, int(time.Since(began).Seconds()), int(limit.Seconds())}
	}
	hasQuorum := slices.ContainsFunc(now.Controllers, func(k Controller) bool { return k.Role == raftlog.Leader })
	if !hasQuorum {
		return []Wait{{Text: "No controller leads. Until a majority elects one, no broker is fenced and no leader or ISR changes."}}
	}
	for _, b := range now.Brokers {
		stalled := slices.Contains(b.Faults, "stalled")
		switch inSync, behind := now.following(b.ID); {
		case b.Standing == "fenced":
		case !b.Running || slices.Contains(b.Faults, "paused") || slices.Contains(b.Faults, "cut off from the quorum"):
			waits = append(waits, running(timer{b.ID, false}, t.SessionTimeout,
				fmt.Sprintf("Broker %d sends no heartbeats. It is fenced when its session of %v ends.", b.ID, t.SessionTimeout)))
		case stalled && behind:
			// A leader looks for lagging followers twice in that time.
			waits = append(waits, running(timer{b.ID, true}, t.MaxReplicaLag*3/2,
				fmt.Sprintf("Broker %d is behind its leader. It leaves the ISR at the first check after %v.", b.ID, t.MaxReplicaLag)))
		case stalled && inSync:
			waits = append(waits, Wait{Text: fmt.Sprintf("Broker %d is stalled, but stays in sync until a write leaves it behind.", b.ID)})
		}
	}
	return waits
}

// following reports whether a broker is in some ISR as a follower, and whether it lacks records of its leader there.
func (s *Scene) following(id metadata.NodeID) (inSync, behind bool) {
	for _, p := range s.Partitions {
		leader, _ := p.LeaderCopy()
		for _, r := range p.Replicas {
			if r.Broker == id && r.Standing == "ISR" {
				inSync = true
				behind = behind || r.End < leader.End
			}
		}
	}
	return inSync, behind
}
