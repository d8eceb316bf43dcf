package page

import (
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/scene"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/traffic"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/isr"
)

const (
	keptSteps    = 200
	shownBatches = 12
)

// Recorder keeps the last steps of a running cluster. The scene of each is that of its moment.
type Recorder struct {
	observer scene.Observer
	timers   scene.Timers
	began    time.Time

	mu    sync.Mutex
	first int // the number of steps[0]
	steps []scene.Step
	now   *scene.Scene
	// told waits for the next step.
	told []scene.Line
	// beforeWrites is set while the last step tells only of writes, and is the scene from before those.
	beforeWrites *scene.Scene
}

// NewRecorder begins with one step, which holds all that has happened so far.
func NewRecorder(cluster *controllertest.Cluster, timers scene.Timers) *Recorder {
	r := &Recorder{observer: scene.Observer{Cluster: cluster, Batches: shownBatches}, timers: timers, began: time.Now()}
	r.steps = []scene.Step{{Lines: r.observer.Events(), Scene: r.observer.Scene()}}
	r.now = r.steps[0].Scene
	return r
}

// Tell adds a line to the next step.
func (r *Recorder) Tell(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.told = append(r.told, scene.Line{Kind: scene.Answer, Text: output.Escape(text)})
}

// Look adds a step if anything has happened. One goroutine calls it.
func (r *Recorder) Look() {
	r.mu.Lock()
	told := r.told
	r.told = nil
	r.mu.Unlock()
	// The scene is taken before the events, so that a step's scene never shows an event of a later step.
	now := r.observer.Scene()
	events := r.observer.Events()
	if len(events) > 0 {
		now = r.observer.Scene()
	}
	present := *now
	present.Waits = r.timers.Waits(now)

	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.now
	r.now = &present
	step := scene.Step{Seconds: math.Round(time.Since(r.began).Seconds()*10) / 10, Scene: now}
	written := writes(before, now)
	step.Lines = slices.Concat(events, roleChanges(before, now), written, told)
	switch onlyWrites := len(step.Lines) == len(written); {
	case len(step.Lines) == 0:
	case onlyWrites && r.beforeWrites != nil:
		// A busy producer gets one step that grows, or it would push all others off the timeline.
		if step.Lines = writes(r.beforeWrites, now); len(step.Lines) > 0 {
			r.steps[len(r.steps)-1] = step
		}
	case onlyWrites:
		r.beforeWrites = before
		r.add(step)
	default:
		r.beforeWrites = nil
		r.add(step)
	}
}

func (r *Recorder) add(step scene.Step) {
	r.steps = append(r.steps, step)
	if len(r.steps) > keptSteps {
		r.first++
		r.steps = slices.Delete(r.steps, 0, 1)
	}
}

// writes reports the records that leaders have appended between two scenes.
func writes(before, after *scene.Scene) (lines []scene.Line) {
	const most = 10
	earlier := map[string][]scene.Replica{}
	for _, p := range before.Partitions {
		earlier[p.Name] = p.Replicas
	}
	for _, p := range after.Partitions {
		leader, _ := p.LeaderCopy()
		var end isr.LogOffset
		for _, r := range earlier[p.Name] {
			if r.Broker == p.Leader {
				end = r.End
			}
		}
		if leader.End <= end || p.Internal {
			continue
		}
		if len(lines) == most {
			return append(lines, scene.Line{Kind: scene.Write, Text: "and more partitions are written"})
		}
		text := fmt.Sprintf("broker %d appends %s to %s", p.Leader, traffic.Offsets(int64(end), int64(leader.End-1)), p.Name)
		lines = append(lines, scene.Line{Kind: scene.Write, Text: text})
	}
	return lines
}

// roleChanges reports Raft's elections, which the timeline has no event for until they are won.
func roleChanges(before, after *scene.Scene) (lines []scene.Line) {
	for i, k := range after.Controllers {
		if k.Role != before.Controllers[i].Role && k.Role != scene.Down {
			lines = append(lines, scene.Line{Kind: scene.Answer, Text: fmt.Sprintf("controller %d turns %s in term %d", k.ID, k.Role, k.Term)})
		}
	}
	return lines
}

// progress lists steps without their scenes, which can be large.
type progress struct {
	// Oldest is the number of the oldest step that is kept, and From that of Steps[0].
	Oldest int          `json:"oldest"`
	From   int          `json:"from"`
	Steps  []scene.Step `json:"steps"`
}

func (r *Recorder) since(number int) progress {
	r.mu.Lock()
	defer r.mu.Unlock()
	skip := min(max(number-r.first, 0), len(r.steps))
	p := progress{r.first, r.first + skip, slices.Clone(r.steps[skip:])}
	for i := range p.Steps {
		p.Steps[i].Scene = nil
	}
	return p
}

// sceneOf returns nil for a step that is not kept.
func (r *Recorder) sceneOf(number int) *scene.Scene {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at := number - r.first; at >= 0 && at < len(r.steps) {
		return r.steps[at].Scene
	}
	return nil
}

func (r *Recorder) present() *scene.Scene {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.now
}
