// This file has the draft, in which a decision collects its records, and the small helpers that many decisions
// use.

package decide

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/placement"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// draft is a decision being made: the state that it reads, and the result so far.
type draft struct {
	State
	Result
	elector
	rescuer
	meter
	messages     protocol.Messages
	validateOnly bool
	// inherited caches the configs in force for a topic that sets none.
	inherited []kmsg.CreateTopicsResponseTopicConfig
	// placer is made for the first partition that needs it.
	placer *placement.Placer
	// cordoned caches placement.Cordoned.
	cordoned map[metadata.NodeID]bool
	// kafka39 caches configs.RunsKafka39.
	kafka39 metadata.Optional[bool]
}

func newDraft(s State) *draft {
	d := &draft{State: s}
	d.obstacle = d.obstacleFor
	return d
}

func (d *draft) newID() metadata.UUID {
	id, _ := metadata.NewUUID(d.Random) // ChaCha8 never fails
	return id
}

// setCause sets a cause such as `create topic "a" and 2 more`.
func (d *draft) setCause(verb string, items []string) {
	if len(items) == 0 {
		return
	}
	d.Cause = verb + " " + items[0]
	if len(items) > 1 {
		d.Cause += fmt.Sprintf(" and %d more", len(items)-1)
	}
}

// repeated maps the key of every item to whether more than one item has that key.
func repeated[T any, K comparable](items []T, key func(T) K) map[K]bool {
	twice := make(map[K]bool, len(items))
	for _, item := range items {
		k := key(item)
		_, seen := twice[k]
		twice[k] = seen
	}
	return twice
}

func optionalOf(text *string) metadata.Optional[string] {
	if text == nil {
		return metadata.Optional[string]{}
	}
	return metadata.Some(*text)
}
