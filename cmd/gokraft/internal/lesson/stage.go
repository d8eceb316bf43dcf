package lesson

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing/synctest"
	"time"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/scene"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

const (
	firstController = 1001
	mostControllers = 7
	mostBrokers     = 24
)

// stage is a cluster, and what a command has printed so far. It lives in virtual time.
type stage struct {
	*controllertest.Cluster // nil until the first command
	observer                scene.Observer
	began                   time.Time
	// decisions is the whole committed log, which outlives the controllers' snapshots.
	decisions []controller.Decision
	lines     []scene.Line
	// questions are those that are open. asked and answered are what the present command has done with any.
	questions     []openQuestion
	questionCount int
	asked         *scene.Question
	answered      []scene.Reveal
	// workers is nil unless they run in place of the simulated brokers.
	workers *workers
	// producers has the transactional ones, by name.
	producers map[string]*producer
	// nextWriteFault is the fault to inject into the next write, or nil.
	nextWriteFault func(controllertest.Requests) *controllertest.Fault
}

func parseCluster(a *arguments) action {
	options := controllertest.Options{
		Controllers: a.number(a.option("controllers", "3"), 1, mostControllers),
		Brokers:     a.number(a.option("brokers", "3"), 1, mostBrokers),
		LogDirs:     a.number(a.option("log-dirs", "1"), 1, 8),
	}
	if racks := a.option("racks", ""); racks != "" {
		options.Racks = strings.Split(racks, ",")
	}
	elr := a.choice(a.option("elr", "on"), "on", "off") == "on"
	var team *workers
	if handoff := a.option("handoff", ""); handoff != "" {
		team = &workers{checkpointTime: a.duration(handoff, time.Second)}
	}
	return func(s *stage) error {
		if s.Cluster != nil {
			return errors.New("the cluster is running already: put \"cluster\" before every other command")
		}
		if team != nil && options.LogDirs > 1 {
			return errors.New("with handoff= the brokers have no log directories: leave out log-dirs=")
		}
		if team != nil {
			s.workers = team
			options.Service = team.run
			options.LogDirs = 0
		}
		return s.start(options, elr)
	}
}

// onCluster starts the default cluster for a script that has chosen none.
func onCluster(act action) action {
	return func(s *stage) error {
		if s.Cluster == nil {
			if err := s.start(controllertest.Options{}, true); err != nil {
				return err
			}
		}
		return act(s)
	}
}

func (s *stage) start(options controllertest.Options, elr bool) (err error) {
	options.Scripted = true
	options.WaitTimeout = 2 * time.Minute
	options.Budget = 24 * time.Hour
	options.Controller = func(config *controller.Config) { config.DisableELR, config.Raft.TrailingEntries = !elr, 1 }
	if s.Cluster, err = controllertest.Start(options); err != nil {
		return err
	}
	s.observer = scene.Observer{Cluster: s.Cluster, Scripted: true, NoRecords: s.workers != nil, Batches: math.MaxInt}
	s.began = time.Now()
	s.settle()
	s.observer.Events() // The events of the start are dropped, since they are the same in every lesson.
	s.remember()
	return nil
}

// settle lets the immediate effects of a command play out, and ends on a whole second. So the next
// command begins at the same moment on every run, even if this one took a few polls more or less.
func (s *stage) settle() {
	const longestFetch = 600 * time.Millisecond // by then a follower has heard the high watermark
	elapsed := time.Since(s.began)
	time.Sleep((elapsed + longestFetch).Truncate(time.Second) + time.Second - elapsed)
	synctest.Wait()
}

func parseWait(a *arguments) action {
	d := a.duration(a.next("a time"), time.Second)
	return func(*stage) error {
		time.Sleep(d)
		return nil
	}
}

func parseSettle(*arguments) action {
	return func(s *stage) error {
		s.Settle()
		s.settle()
		return nil
	}
}

// remember copies the controllers' logs, since the next command may compact a log or kill its node.
func (s *stage) remember() {
	s.observer.Controllers()
	for _, k := range s.Controllers() {
		if node := k.Node(); node != nil {
			for decision, err := range node.Decisions(s.end(), node.Image().NextOffset()) {
				if err != nil { // another node has that part
					break
				}
				s.decisions = append(s.decisions, decision)
			}
		}
	}
}

func (s *stage) end() metadata.Offset {
	if len(s.decisions) == 0 {
		return 0
	}
	return s.decisions[len(s.decisions)-1].NextOffset()
}

func (s *stage) finish() (step scene.Step) {
	if s.Cluster != nil {
		s.tellEvents()
		s.remember()
		step.Seconds = time.Since(s.began).Seconds()
	}
	step.Lines = s.lines
	step.Question = s.asked
	step.Answers = s.answered
	s.lines = nil
	s.asked = nil
	s.answered = nil
	return step
}

// failure returns the cluster's failure, if any, without the timeline, which has already been printed.
func (s *stage) failure() error {
	if s.Cluster == nil {
		return nil
	}
	err := s.Err()
	if err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		err = errors.New(first)
	}
	return err
}

func (s *stage) tellEvents() {
	synctest.Wait()
	s.lines = append(s.lines, s.observer.Events()...)
	if s.workers != nil {
		s.lines = append(s.lines, s.workers.takeLines()...)
	}
}

func (s *stage) sayf(format string, args ...any) {
	s.lines = append(s.lines, scene.Line{Kind: scene.Answer, Text: output.Escape(fmt.Sprintf(format, args...))})
}

func (s *stage) show(fill func(output.Page)) error {
	var text strings.Builder
	err := output.Text(&text, fill)
	for line := range strings.Lines(text.String()) {
		s.lines = append(s.lines, scene.Line{Kind: scene.Table, Text: strings.TrimRight(line, " \n")})
	}
	return err
}

// look returns an action that only prints.
func look(fill func(*stage, output.Page)) action {
	return func(s *stage) error { return s.show(func(page output.Page) { fill(s, page) }) }
}
