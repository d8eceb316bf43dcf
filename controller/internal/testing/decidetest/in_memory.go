package decidetest

import (
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/active"
	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/decide/sessions"
	"github.com/gokraft/gokraft/controller/internal/statemachine"
	"github.com/gokraft/gokraft/metadata"
)

// SessionTimeout is Kafka's default broker.session.timeout.ms.
const SessionTimeout = 9 * time.Second

// InMemory is the decision engine without Raft, on a clock of its own. It also applies the encoded
// batches to a second image, as a standby controller would.
type InMemory struct {
	testing.TB
	Settings decide.Settings
	// StepRecords is how many records a sweep writes at a time. A change applies from the next takeover.
	StepRecords int
	Now         time.Time
	Engine      *active.Engine
	// Standby applies what the engine writes. A benchmark sets it to nil, to measure the engine alone.
	Standby *metadata.Builder
	// Batches and Elections are all that the standby has read.
	Batches   []metadata.Batch
	Elections []decide.Election
	// AfterStep, if set, is called after each step, once the standby has applied its records.
	AfterStep func(active.Step)

	sessions *sessions.Table
}

// NewInMemory returns the active controller of a new cluster. The edits change its settings.
func NewInMemory(t testing.TB, edits ...func(*decide.Settings)) *InMemory {
	mem := &InMemory{
		TB:          t,
		StepRecords: 2000,
		Now:         time.Unix(1_700_000_000, 0),
		Standby:     metadata.NewBuilder(new(metadata.Image)),
		Settings:    decide.Settings{NodeID: 3000, ClusterID: "test", DefaultPartitions: 1, DefaultReplicationFactor: 1},
	}
	for _, edit := range edits {
		edit(&mem.Settings)
	}
	mem.TakeOver(new(metadata.Image), nil)
	mem.pass(func(s decide.State) decide.Result {
		return decide.LeaderChange(s, []metadata.Voter{{ID: mem.Settings.NodeID}})
	})
	mem.Must(mem.decide(decide.Bootstrap))
	return mem
}

// Must ends the test if there is an error.
func (mem *InMemory) Must(err error) {
	if err != nil {
		mem.Helper()
		mem.Fatal(err)
	}
}

// TakeOver replaces the engine and its sessions by new ones that start from an image.
func (mem *InMemory) TakeOver(image *metadata.Image, unfinished []byte) {
	var err error
	mem.sessions = sessions.NewTable(SessionTimeout)
	mem.Engine, err = active.NewEngine(active.EngineConfig{
		Image: image, Unfinished: unfinished, Settings: &mem.Settings, Sessions: mem.sessions, StepRecords: mem.StepRecords,
		Seed: [32]byte{byte(image.NextOffset()), byte(image.NextOffset() >> 8), byte(image.NextOffset() >> 16)},
	})
	mem.Must(err)
	mem.sessions.Start(image, mem.Now)
}

// FailOver makes the standby the active controller.
func (mem *InMemory) FailOver() { mem.TakeOver(mem.Standby.Image(), mem.Engine.Unfinished()) }

func (mem *InMemory) decide(decision active.Decision) error {
	step, err := mem.Engine.Begin(mem.Now, decision)
	mem.follow(step)
	for mem.Engine.Busy() {
		next, err := mem.Engine.Continue(mem.Now)
		mem.Must(err)
		mem.follow(next)
	}
	return err
}

func (mem *InMemory) follow(step active.Step) {
	if mem.AfterStep != nil {
		defer mem.AfterStep(step)
	}
	if mem.Standby == nil {
		return
	}
	for _, encoded := range step.Batches {
		batch, _, err := metadata.ParseBatch(encoded.Bytes)
		mem.Must(err)
		borrowed := slices.Clone(encoded.Bytes)
		_, err = mem.Standby.ApplyBinary(borrowed)
		mem.Must(err)
		clear(borrowed) // the image must have kept none of it
		elections, err := statemachine.ParseElections(encoded.Elections)
		mem.Must(err)
		mem.Batches = append(mem.Batches, batch)
		mem.Elections = append(mem.Elections, elections...)
	}
}

// Request decides a request at its newest version, and finishes any sweep that it begins.
func (mem *InMemory) Request(req kmsg.Request) (resp kmsg.Response, err error) {
	req.SetVersion(req.MaxVersion())
	if heartbeat, ok := req.(*kmsg.BrokerHeartbeatRequest); ok {
		mem.sessions.Touch(heartbeat.BrokerID, metadata.BrokerEpoch(heartbeat.BrokerEpoch), metadata.Offset(heartbeat.CurrentMetadataOffset), mem.Now)
	}
	err = mem.decide(func(s decide.State) (result decide.Result, err error) {
		resp, result, err = decide.Request(s, req)
		return result, err
	})
	return resp, err
}

// Elapse moves the clock, and fences the brokers whose sessions have expired by then.
func (mem *InMemory) Elapse(d time.Duration) {
	mem.Now = mem.Now.Add(d)
	for id, expired := mem.sessions.Expire(mem.Now); expired; id, expired = mem.sessions.Expire(mem.Now) {
		mem.Must(mem.decide(func(s decide.State) (decide.Result, error) { return decide.FenceExpired(s, id, SessionTimeout) }))
	}
}

func (mem *InMemory) pass(elect func(decide.State) decide.Result) {
	mem.Must(mem.decide(func(s decide.State) (decide.Result, error) { return elect(s), nil }))
}

// Image returns the standby's image, or the engine's if there is no standby.
func (mem *InMemory) Image() *metadata.Image {
	if mem.Standby == nil {
		return mem.Engine.Image()
	}
	return mem.Standby.Image()
}

// PeriodicPass runs the periodic preferred election, or else the unclean one.
func (mem *InMemory) PeriodicPass(preferred bool) {
	if preferred {
		mem.pass(decide.PreferredPass)
	} else {
		mem.pass(decide.UncleanPass)
	}
}
