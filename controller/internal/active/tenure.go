package active

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/decide/handoffs"
	"github.com/gokraft/gokraft/controller/internal/decide/sessions"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

const (
	// queueLength is how many requests wait in order. Further callers wait to be let in.
	queueLength = 4096
	// adminQueueLength is the length from which administrators' requests are refused.
	adminQueueLength = 1024
	// stepRecords is about a third of an entry, so that one step is decided while others commit.
	stepRecords = 2000
)

// errDeposed ends a tenure in the ordinary way.
var errDeposed = errors.New("leadership has ended")

// tenure is one period as the active controller. All that it holds is dropped when leadership
// ends, so there is never anything to roll back.
type tenure struct {
	Config
	leadership *raftlog.Leadership
	sessions   *sessions.Table
	handoffs   *handoffs.Table
	meters     *meters
	// urgent goes ahead of requests. It holds the heartbeats that change something, and changes of the voters.
	urgent, requests chan *operation
	ended            chan struct{}
	entryCommitted   chan struct{} // wakes the balancer
	watchdog         watchdog
	// newcomer is the node that is being made a voter, if any.
	newcomer atomic.Pointer[decide.VoterRelease]

	// The rest belongs to the one goroutine that decides.
	engine    *Engine
	packer    packer
	sweeping  *operation // the request whose sweep is unfinished
	inFlight  *pendingEntry
	committed chan error
}

// serve runs one tenure from its beginning to its end.
func (c *Controller) serve(leadership *raftlog.Leadership) error {
	t, err := newTenure(c.config, leadership)
	if err != nil {
		return err
	}
	t.meters = &c.meters
	var watching sync.WaitGroup
	defer watching.Wait()
	serving, stopServing := context.WithCancel(leadership.Context())
	defer stopServing()
	defer t.end()
	if err = t.takeOver(); err == nil {
		t.Logger.Info("this controller is active", "epoch", t.packer.epoch)
		c.current.Store(t)
		close(*c.began.Swap(new(make(chan struct{}))))
		watching.Go(t.watchLoop)
		watching.Go(func() { t.keepBalanced(serving) })
		err = t.work()
		t.watchdog.rest()
		c.current.Store(nil)
		t.Logger.Info("this controller is no longer active", "epoch", t.packer.epoch)
	}
	if errors.Is(err, errDeposed) {
		<-leadership.Context().Done()
		return nil
	}
	return err
}

func newTenure(config Config, leadership *raftlog.Leadership) (*tenure, error) {
	view := config.Machine.View()
	epoch, err := view.EpochOf(leadership.Term())
	if err != nil {
		return nil, err
	}
	t := &tenure{
		Config:     config,
		leadership: leadership,
		sessions:   sessions.NewTable(config.SessionTimeout),
		handoffs:   handoffs.NewTable(view.Image, config.SessionTimeout, time.Now()),
		urgent:     make(chan *operation, queueLength),
		requests:   make(chan *operation, queueLength),
		ended:      make(chan struct{}),
		committed:  make(chan error, 1),
		packer:     packer{epoch: epoch, leader: config.Settings.NodeID, next: view.Image.NextOffset()},
	}
	t.entryCommitted = make(chan struct{}, 1)
	working := EngineConfig{
		Image: view.Image, Unfinished: view.Unfinished, Epoch: epoch,
		Settings: config.Settings, Sessions: t.sessions, Voters: t.voterReleases, StepRecords: stepRecords,
		Holds: func(fence metadata.Fence) bool { return t.handoffs.Holds(fence, time.Now()) },
	}
	_, _ = rand.Read(working.Seed[:]) // it never fails
	t.engine, err = NewEngine(working)
	return t, err
}

// takeOver announces the epoch, and finishes what the last controller left half done. Until
// that is committed the node serves nothing: it could report less than its predecessor did.
func (t *tenure) takeOver() error {
	err := t.decideUnasked(func(s decide.State) (decide.Result, error) { return decide.LeaderChange(s, t.Voters()), nil })
	if err == nil {
		err = t.decideUnasked(decide.Bootstrap)
	}
	for err == nil {
		if err = t.advance(); err != nil || t.inFlight == nil {
			break
		}
		err = t.finishEntry(<-t.committed)
	}
	t.sessions.Start(t.engine.Image(), time.Now())
	t.warnOfOverriddenSettings()
	return err
}

// end answers every caller who is still waiting.
func (t *tenure) end() {
	if t.inFlight != nil {
		_ = t.finishEntry(<-t.committed) // the tenure is over whatever it says
	}
	for pending := t.packer.take(); pending != nil; pending = t.packer.take() {
		for _, op := range pending.finished {
			op.abandon()
		}
	}
	if t.sweeping != nil {
		t.sweeping.abandon()
	}
	close(t.ended)
}
