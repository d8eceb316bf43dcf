package active

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/decide/sessions"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/statemachine"
	"github.com/gokraft/gokraft/metadata"
)

// Decision is one of package decide's functions, with its arguments bound.
type Decision func(decide.State) (decide.Result, error)

// EngineConfig is what an Engine starts from.
type EngineConfig struct {
	Image *metadata.Image
	// Unfinished is what an earlier engine left of an operation, or nil.
	Unfinished []byte
	Epoch      metadata.QuorumEpoch
	Settings   *decide.Settings
	Sessions   *sessions.Table
	// Holds becomes [decide.State.Holds].
	Holds func(metadata.Fence) bool
	// Voters becomes [decide.State.Voters].
	Voters func() []decide.VoterRelease
	Seed   [32]byte
	// StepRecords is how many records a sweep writes at a time.
	StepRecords int
}

// Engine runs decisions one after another, each on top of the records of those before it, whether or
// not these are committed yet. It is for one goroutine, and reads no clock, so the same calls always give the same batches.
type Engine struct {
	config  EngineConfig
	builder *metadata.Builder
	random  *rand.ChaCha8
	// encoding and spare are buffers that are used again, to spare the garbage collector.
	encoding []byte
	spare    []metadata.PartitionChangeRecord
	// current is what is left of the operation under way: its Sweep, and then its Event.
	current decide.Result
}

// Step is what one call added to the log.
type Step struct {
	Batches   []statemachine.Batch
	Elections []decide.Election
}

// NewEngine returns an engine that continues from an image.
func NewEngine(config EngineConfig) (*Engine, error) {
	e := &Engine{config: config, builder: metadata.NewBuilder(config.Image), random: rand.NewChaCha8(config.Seed)}
	if config.Unfinished != nil {
		if err := json.Unmarshal(config.Unfinished, &e.current.Sweep); err != nil {
			return nil, fmt.Errorf("reading the operation that the last controller left unfinished: %w", err)
		}
	}
	return e, nil
}

// Image returns the state after every step so far.
func (e *Engine) Image() *metadata.Image { return e.builder.Image() }

// Busy reports whether an operation is unfinished. Until Continue has finished it, no other may begin.
func (e *Engine) Busy() bool { return e.current.Sweep != nil }

// Unfinished returns what a successor would need to finish the operation, or nil.
func (e *Engine) Unfinished() []byte {
	if !e.Busy() {
		return nil
	}
	encoded, _ := json.Marshal(e.current.Sweep) // it holds only numbers, strings and bytes
	return encoded
}

// Begin makes a decision. After an error nothing has changed.
func (e *Engine) Begin(now time.Time, decision Decision) (Step, error) {
	result, step, err := e.run(now, decision)
	if err != nil {
		return step, err
	}
	// A new leader announces itself before it finishes a sweep that it has inherited. That sweep must be kept.
	if !e.Busy() {
		e.current = decide.Result{Sweep: result.Sweep, Event: result.Event, Broker: result.Broker}
		if result.Event != 0 {
			e.config.Sessions.Unsettle(result.Broker)
		}
		e.settleIfDone()
	}
	return step, nil
}

// Continue takes the next step of the unfinished operation.
func (e *Engine) Continue(now time.Time) (Step, error) {
	result, step, err := e.run(now, func(s decide.State) (decide.Result, error) {
		return e.current.Sweep.Step(s, e.config.StepRecords)
	})
	if err == nil {
		e.current.Sweep = result.Sweep
		if !e.Busy() {
			e.spare = nil
		} else if e.spare == nil { // only a sweep of several steps is worth it
			e.spare = make([]metadata.PartitionChangeRecord, e.config.StepRecords)
		}
		e.settleIfDone()
	}
	return step, err
}

// settleIfDone tells the sessions that the decision about a broker is complete.
func (e *Engine) settleIfDone() {
	if !e.Busy() && e.current.Event != 0 {
		e.config.Sessions.Settle(e.current.Broker, e.current.Event, e.Image())
	}
}

func (e *Engine) run(now time.Time, decision Decision) (result decide.Result, step Step, err error) {
	before := e.Image()
	defer func() {
		// A decision changes nothing by itself, so even a bug in one costs only that request.
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a decision panicked: %v\n%s", cause, debug.Stack())
		}
		if err != nil && len(result.Records) > 0 {
			e.builder, step = metadata.NewBuilder(before), Step{}
		}
	}()
	result, err = decision(decide.State{
		Image: before, Settings: e.config.Settings, Random: e.random, Spare: e.spare, Voters: e.config.Voters,
		Holds:    e.config.Holds,
		Standing: func(id metadata.NodeID) sessions.Standing { return e.config.Sessions.Standing(id, now) },
	})
	if err == nil {
		step, err = e.write(&result, before, now)
	}
	return result, step, err
}

// write encodes a result's records, and applies them to the working state.
func (e *Engine) write(result *decide.Result, before *metadata.Image, now time.Time) (Step, error) {
	offset := before.NextOffset()
	step := Step{Elections: result.Elections}
	size := 0
	for records := range slices.Chunk(result.Records, metadata.MaxBatchRecords) {
		batch := metadata.Batch{BaseOffset: offset, Epoch: e.config.Epoch, Time: now, Records: records}
		// A decision that changes the level is never divided, so all its batches begin at the same one.
		batch.MetadataVersion = before.Feature(metadata.MetadataVersion)
		var err error
		e.encoding, err = batch.AppendBinary(e.encoding[:0])
		encoded := slices.Clone(e.encoding)
		size += len(encoded)
		if err == nil && size > metadata.MaxBatchBytes {
			err = fmt.Errorf("the records take more than %d bytes", metadata.MaxBatchBytes)
		}
		if err != nil {
			return step, protocol.Errorf(kerr.PolicyViolation, "%v: split the request into several", err)
		}
		if err := e.builder.Apply(batch); err != nil {
			return step, err
		}
		step.Batches = append(step.Batches, statemachine.Batch{Cause: result.Cause, Records: len(records), Bytes: encoded})
		offset = batch.NextOffset()
	}
	if len(step.Batches) > 0 {
		step.Batches[0].Elections = statemachine.AppendElections(nil, result.Elections)
	}
	return step, nil
}
