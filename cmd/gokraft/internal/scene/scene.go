// Package scene describes a cluster at one moment, and what has happened to it, for a terminal or a web page to show.
package scene

import (
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// Step is one stop on a timeline.
type Step struct {
	// Seconds have passed since the start.
	Seconds float64 `json:"seconds"`
	// Command and Narration are set only in a lesson.
	Command   string `json:"command,omitempty"`
	Narration string `json:"narration,omitempty"`
	Lines     []Line `json:"lines"`
	// Question is what the step asks, and Answers are to the questions of earlier steps.
	Question *Question `json:"question,omitempty"`
	Answers  []Reveal  `json:"answers,omitempty"`
	// Scene is the cluster after the step.
	Scene *Scene `json:"scene,omitempty"`
}

// Question has a student predict something.
type Question struct {
	// Number counts a lesson's questions, from 1.
	Number int    `json:"number"`
	Text   string `json:"text"`
	// Form says how to write the answer.
	Form string `json:"form"`
}

// Reveal is a question's answer, as the cluster gives it.
type Reveal struct {
	Question
	// Value is a number, some ids with commas between them, "none", "yes" or "no".
	Value   string   `json:"value"`
	Reasons []string `json:"reasons"`
}

// Scene is a cluster at one moment.
type Scene struct {
	Controllers []Controller `json:"controllers"`
	Brokers     []Broker     `json:"brokers"`
	Partitions  []Partition  `json:"partitions"`
	// Waits is set only for the present moment of a cluster that runs in real time.
	Waits []Wait `json:"waits,omitempty"`
}

// Controller is one voter. One that is down has the term and log that it was last seen with.
type Controller struct {
	ID     metadata.NodeID `json:"id"`
	Role   raftlog.Role    `json:"role"`
	Term   raftlog.Term    `json:"term"`
	Faults []string        `json:"faults"`
	// Compacted is the offset before which the node has only a snapshot, if Log reaches back that far.
	Compacted metadata.Offset `json:"compacted"`
	// Log is the last batches. It leaves out Raft's own entries, which hold no records.
	Log []Batch `json:"log"`
}

// Down is the role of a controller that is not running.
const Down raftlog.Role = "down"

// Batch is one decision in a controller's Raft log.
type Batch struct {
	Offset    metadata.Offset `json:"offset"`
	Last      metadata.Offset `json:"last"`
	Term      raftlog.Term    `json:"term"`
	Committed bool            `json:"committed"`
	Cause     string          `json:"cause"`
}

// Broker is the real state of a broker, and the state that the controller has for it. The two differ until a session times out.
type Broker struct {
	ID       metadata.NodeID      `json:"id"`
	Rack     string               `json:"rack"`
	Epoch    metadata.BrokerEpoch `json:"epoch"`
	Running  bool                 `json:"running"`
	Standing string               `json:"standing"`
	Faults   []string             `json:"faults"`
}

// Partition is the controller's state of a partition, with what each broker really holds.
type Partition struct {
	Name string `json:"name"`
	// Internal is set for a topic of the brokers' own, such as that of the groups' offsets.
	Internal       bool                    `json:"internal,omitempty"`
	Leader         metadata.NodeID         `json:"leader"`
	LeaderEpoch    metadata.LeaderEpoch    `json:"leaderEpoch"`
	PartitionEpoch metadata.PartitionEpoch `json:"partitionEpoch"`
	MinISR         int                     `json:"minISR"`
	Replicas       []Replica               `json:"replicas"`
	Why            Why                     `json:"why"`
}

// Replica is one broker's copy.
type Replica struct {
	Broker metadata.NodeID `json:"broker"`
	// Standing is "leader", "ISR", "ELR" or "out".
	Standing string `json:"standing"`
	// Move is "adding" or "removing" during a reassignment.
	Move          string        `json:"move,omitempty"`
	End           isr.LogOffset `json:"end"`
	HighWatermark isr.LogOffset `json:"highWatermark"`
	// Records are the last few.
	Records []Record `json:"records,omitempty"`
}

// Record is one record of a topic.
type Record struct {
	Offset      isr.LogOffset        `json:"offset"`
	LeaderEpoch metadata.LeaderEpoch `json:"leaderEpoch"`
	Value       string               `json:"value"`
}
