package broker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/harness"
	"github.com/gokraft/gokraft/metadata"
)

// Agent is one run of a broker. Its methods are safe for concurrent use.
type Agent struct {
	config  Config
	client  *controller.Client
	disks   *disks
	cluster string
	quorum  string
	epoch   metadata.BrokerEpoch
	view    *view
	leaders *leaders
	defences
	failedHeartbeats atomic.Uint64
	producerIDs      producerIDs

	// running ends when the agent stops. Its cause is what Err returns.
	running context.Context
	stop    context.CancelCauseFunc
	tasks   sync.WaitGroup

	// leaving is closed to ask for a controlled shutdown, and left carries the outcome.
	leaving  chan struct{}
	left     chan error
	stopping atomic.Bool
	stopped  chan struct{}
	stopErr  error
}

// Start registers a broker, and returns when it is unfenced and has the current image. Recover the
// service's data first: the broker may be made a leader at once.
//
// It keeps trying through a missing quorum, and while the session of an earlier run that was not shut down has yet to time
// out. ctx bounds only the start. The client must stay open until the agent has stopped.
//
// It refuses a quorum that was founded anew since the broker's Dir was last used.
func Start(ctx context.Context, client *controller.Client, config Config) (*Agent, error) {
	config, endpoint, badSetting := config.withDefaults()
	defences, err := newDefences(config.Security)
	if err := errors.Join(badSetting, err); err != nil {
		return nil, fmt.Errorf("invalid configuration: %w", err)
	}
	config.Drain = harness.Of(client).UnlessCrashed(config.Drain)
	config.Flush = harness.Of(client).UnlessCrashed(config.Flush)
	if handoff := config.Handoff; handoff != nil {
		config.Handoff = func(ctx context.Context, role Role) error {
			return harness.Of(client).UnlessCrashed(func(ctx context.Context) error { return handoff(ctx, role) })(ctx)
		}
	}
	endpoint.Protocol, endpoint.Listener = defences.acceptor.Protocol()
	for {
		// A registration that a dead process had sent may arrive after ours and replace it, so we register again. If the
		// other process is alive, that try waits for its session to end.
		if a, err := start(ctx, client, config, endpoint, defences); !errors.Is(err, errReplaced) || ctx.Err() != nil {
			return a, err
		}
	}
}

func start(
	ctx context.Context, client *controller.Client, config Config, endpoint metadata.Endpoint, defences defences,
) (_ *Agent, err error) {
	a := &Agent{
		config: config, client: client, defences: defences, epoch: metadata.NoBrokerEpoch,
		leaving: make(chan struct{}), left: make(chan error, 1), stopped: make(chan struct{}),
	}
	if a.disks, err = openDisks(config); err != nil {
		return nil, err
	}
	a.running, a.stop = context.WithCancelCause(context.Background())
	a.view = newView(a.running, &a.config)
	a.leaders = newLeaders(a)
	wasClean := a.disks.cleanStop() != metadata.NoBrokerEpoch
	if err := a.join(ctx, endpoint); err != nil {
		a.stopTasks()
		if wasClean && a.epoch != metadata.NoBrokerEpoch {
			// The service got no role, so its data is as the last clean stop left it.
			err = errors.Join(err, a.disks.markCleanStop(a.epoch))
		}
		err = errors.Join(err, a.disks.close())
		return nil, fmt.Errorf("starting broker %d: %w", config.ID, err)
	}
	a.tasks.Go(a.leaders.sendProposals)
	harness.Of(client).AgentStarted(a.Image)
	config.Logger.Info("the broker is ready", "epoch", a.epoch)
	return a, nil
}

// join registers the broker, catches up with the log, and waits until the broker is unfenced.
func (a *Agent) join(ctx context.Context, endpoint metadata.Endpoint) error {
	if err := a.register(ctx, endpoint); err != nil {
		return err
	}
	a.tasks.Go(func() { a.fail(a.watch()) })
	if err := a.view.await(ctx, func(s *state) bool { return s.image.NextOffset() > 0 }); err != nil {
		return fmt.Errorf("catching up: %w", err)
	}
	err := a.adoptReplicas(ctx)
	if errors.Is(err, kerr.StaleBrokerEpoch) {
		return a.errReplaced()
	}
	if err != nil {
		return fmt.Errorf("moving its replicas to a new directory: %w", err)
	}
	a.tasks.Go(func() { a.fail(a.sendHeartbeats()) })
	if a.config.Exclusive {
		a.tasks.Go(a.sendReports)
		a.tasks.Go(a.askForPartitions)
	}
	err = a.view.await(ctx, func(s *state) bool {
		self, _ := s.image.Broker(a.config.ID)
		return !self.Fenced && s.mayLead.Err() == nil
	})
	if err != nil {
		return fmt.Errorf("waiting to be unfenced: %w", err)
	}
	return nil
}

// watch follows the metadata log. It passes on no image from before this run's registration, because in those an
// earlier run may still lead.
func (a *Agent) watch() error {
	for delta, err := range a.client.Watch(a.running) {
		if err != nil {
			return err
		}
		before := a.Image()
		self, registered := delta.After.Broker(a.config.ID)
		switch {
		case registered && self.Epoch == a.epoch:
			a.view.setImage(delta.After)
			a.leaders.update(metadata.Delta{Before: before, After: delta.After})
		case before.NextOffset() > 0 || self.Epoch > a.epoch:
			return a.errReplaced()
		}
	}
	return nil
}

var errReplaced = errors.New("has been unregistered, or another process has registered under its id")

func (a *Agent) errReplaced() error {
	return fmt.Errorf("broker %d %w: start it again if it should run", a.config.ID, errReplaced)
}

func (a *Agent) fail(cause error) {
	if cause == nil || a.running.Err() != nil {
		return
	}
	a.config.Logger.Error("the broker stops", "cause", cause)
	a.stop(cause)
}

// Image returns the newest state that the agent has seen, without a lock and without a quorum.
func (a *Agent) Image() *metadata.Image { return a.view.current.Load().image }

// Epoch returns the broker epoch of this run.
func (a *Agent) Epoch() metadata.BrokerEpoch { return a.epoch }

// Done is closed when the agent has stopped: by Shutdown or Kill, or because the broker was
// unregistered or its client closed. In the last two cases, still call Shutdown.
func (a *Agent) Done() <-chan struct{} { return a.running.Done() }

// Err returns nil while the agent runs, and then [controller.ErrClosed] or what stopped it.
func (a *Agent) Err() error { return context.Cause(a.running) }

// Shutdown stops in order: it calls Drain, has the controller move this broker's leaderships,
// ends every role, calls Flush, and marks the stop as clean. With [Config.Handoff], each Lead role lasts
// until its own handoff is done. The broker's next Start waits for no session.
//
// If one step fails the later ones still run, and the error joins the failures. The handover is
// given up when ctx ends, after ShutdownTimeout, or once the quorum has been silent for a session timeout.
func (a *Agent) Shutdown(ctx context.Context) error {
	return a.stopOnce(func() error {
		if a.config.Exclusive && a.config.Handoff == nil {
			a.view.stopLeading()
		}
		drained := call(ctx, "draining", a.config.Drain)
		handedOver := a.handOver(ctx)
		var handedOff error
		if handedOver == nil && a.config.Handoff != nil {
			handedOff = a.view.awaitHandoffs(ctx)
		}
		killed := a.Err() != nil
		a.stopTasks()
		if handedOver == nil && !killed && !harness.Of(a.client).ImitatesKafka() {
			a.endSession(ctx)
		}
		flushed := call(ctx, "flushing", a.config.Flush)
		if flushed == nil {
			flushed = a.disks.markCleanStop(a.epoch)
		}
		return errors.Join(drained, handedOver, handedOff, flushed, a.recordHistory(a.Image().NextOffset()))
	})
}

// Kill stops at once, and cuts short the handover of a Shutdown in progress. To the quorum it looks like a crash.
func (a *Agent) Kill() error {
	a.stop(controller.ErrClosed)
	return a.stopOnce(func() error {
		a.stopTasks()
		return nil
	})
}

func (a *Agent) stopOnce(steps func() error) error {
	if a.stopping.CompareAndSwap(false, true) {
		a.stopErr = errors.Join(steps(), a.disks.close())
		close(a.stopped)
	}
	<-a.stopped
	return a.stopErr
}

func (a *Agent) stopTasks() {
	a.stop(controller.ErrClosed)
	a.view.stopLeading()
	a.tasks.Wait()
}

func (a *Agent) handOver(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, a.config.ShutdownTimeout)
	defer cancel()
	close(a.leaving)
	select {
	case err := <-a.left:
		return err
	case <-a.running.Done():
		return fmt.Errorf("leadership was not handed over: %w", a.Err())
	case <-ctx.Done():
		return fmt.Errorf(
			"the handover was not confirmed, so leadership may move only when the session times out: %w",
			context.Cause(ctx))
	}
}

func call(ctx context.Context, step string, hook func(context.Context) error) error {
	if hook == nil {
		return nil
	}
	if err := hook(ctx); err != nil {
		return fmt.Errorf("%s: %w", step, err)
	}
	return nil
}
