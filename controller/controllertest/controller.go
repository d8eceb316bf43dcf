package controllertest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"sync/atomic"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// Controller is one controller's machine, whether its process runs or not.
type Controller struct {
	c      *Cluster
	id     metadata.NodeID
	addr   string
	turn   turn
	memory *raftlog.Memory
	// removed is set once it has left the quorum for good.
	removed atomic.Bool
	node    atomic.Pointer[controller.Node]
	// config is that of its last start.
	config atomic.Pointer[controller.Config]
}

// turn lets one caller at a time start or stop a node. Unlike a mutex, it lets a virtual clock run.
type turn chan struct{}

func newTurn() turn { return make(turn, 1) }

func (t turn) take(do func()) {
	t <- struct{}{}
	defer func() { <-t }()
	do()
}

// Controller returns the controller with an id. If there is none it fails, and returns nil.
func (c *Cluster) Controller(id metadata.NodeID) *Controller {
	c.helper()()
	if c.isController(id) {
		return c.controllers[id-c.firstController]
	}
	c.must(fmt.Errorf("there is no controller %d: their ids are %d to %d", id, c.firstController,
		c.controllers[len(c.controllers)-1].id))
	return nil
}

func (c *Cluster) isController(id metadata.NodeID) bool {
	return id >= c.firstController && int(id-c.firstController) < c.options.Controllers
}

// ActiveController waits for an election if one is due. If there is no quorum it fails, and returns nil.
func (c *Cluster) ActiveController() (active *Controller) {
	c.helper()()
	err := c.await("an active controller", func() (obstacle string) {
		active, obstacle = c.quorum()
		return obstacle
	})
	if c.must(err) && active == nil {
		c.must(c.withTimeline(errors.New("no controller is active, or can become so: restart or reconnect a majority")))
	}
	return active
}

// ID returns the node id.
func (k *Controller) ID() metadata.NodeID { return k.id }

// Addr returns the host:port, which a restart keeps.
func (k *Controller) Addr() string { return k.addr }

// Node returns nil while the controller is not running.
func (k *Controller) Node() *controller.Node { return k.node.Load() }

func (k *Controller) start() error {
	c := k.c
	if c.running.Err() != nil {
		return context.Cause(c.running)
	}
	voters := map[metadata.NodeID]string{}
	for _, each := range c.controllers {
		voters[each.id] = each.addr
	}
	config := controller.Config{
		NodeID:         k.id,
		ClusterID:      clusterID,
		Memory:         k.memory,
		Voters:         maps.Clone(voters),
		SessionTimeout: c.options.SessionTimeout,
		Logger:         c.options.Logger,
		Security:       c.options.Security, Login: c.options.Login,
	}
	config.ReleaseVersion = c.options.ReleaseVersion
	config.DisableELR = c.layout != nil && !c.layout.ELR
	config.Raft.ManualElections = c.options.Scripted
	c.options.configureController(&config)
	if c.options.Controller != nil {
		c.options.Controller(&config)
	}
	if config.NodeID != k.id || config.ClusterID != clusterID || config.Memory != k.memory ||
		!maps.Equal(config.Voters, voters) ||
		config.Listener != nil ||
		config.Dial != nil {
		return errors.New(
			"Options.Controller has changed NodeID, ClusterID, Memory, Voters, Listener or Dial: leave those to the cluster")
	}
	if config.Raft.ManualElections != c.options.Scripted {
		return errors.New("Options.Controller has changed Raft.ManualElections: leave that to Options.Scripted")
	}
	listener, err := c.network.listen(k.addr)
	if err != nil {
		return err
	}
	config.Listener = listener
	config.Dial = c.network.Dialer(string(k.c.hostOf(k.id)))
	node, err := controller.Open(config)
	if err != nil {
		return fmt.Errorf("starting controller %d: %w", k.id, err)
	}
	k.config.Store(&config)
	k.node.Store(node)
	c.tasks.Go(func() { k.watch(node, node.Client().Watch(context.Background())) })
	return nil
}

// watch has the history read each change of a node, and reports if the node stops without being told to.
func (k *Controller) watch(node *controller.Node, changes iter.Seq2[metadata.Delta, error]) {
	for _, err := range changes {
		k.c.history.read(node)
		if err != nil && !errors.Is(err, controller.ErrClosed) {
			k.c.violate(fmt.Errorf("controller %d has stopped by itself: %w", k.id, err))
		}
	}
}

func (k *Controller) end(how func(*controller.Node) error) {
	if node := k.node.Swap(nil); node != nil {
		// If the node has failed, watch reports it.
		_ = how(node)
	}
}

// Kill stops the controller as a crash would. Restart undoes it.
func (k *Controller) Kill() {
	if b := k.process(); b != nil {
		b.Kill()
		return
	}
	k.c.notef("controller %d is killed", k.id)
	k.turn.take(func() { k.end((*controller.Node).Kill) })
}

// Stop is a clean shutdown, in which an active controller hands over. Restart undoes it.
func (k *Controller) Stop() {
	if b := k.process(); b != nil {
		b.Stop()
		return
	}
	k.c.notef("controller %d is stopped", k.id)
	k.turn.take(func() { k.end((*controller.Node).Close) })
}

// Restart starts the controller from what it has stored, after a Stop if it is running.
func (k *Controller) Restart() {
	k.c.helper()()
	if b := k.process(); b != nil {
		b.Restart()
		return
	}
	if k.removed.Load() {
		k.c.must(fmt.Errorf("controller %d has been removed with its broker, and cannot come back", k.id))
		return
	}
	k.c.notef("controller %d is restarted", k.id)
	var err error
	k.turn.take(func() {
		k.end((*controller.Node).Close)
		err = k.start()
	})
	k.c.must(err)
}

// Isolate cuts all the controller's links. Connections stay open, and carry nothing.
func (k *Controller) Isolate() *Fault {
	return k.c.inject(&Fault{
		name:     fmt.Sprintf("controller %d is isolated", k.id),
		on:       []metadata.NodeID{k.id},
		isolates: k.c.hostOf(k.id),
	})
}

// MakeActive has the active controller hand over to this one, and waits until it has.
func (k *Controller) MakeActive() {
	c := k.c
	c.helper()()
	if k.Node() == nil {
		c.must(fmt.Errorf("controller %d is not running: restart it first", k.id))
		return
	}
	c.notef("controller %d is made active", k.id)
	c.must(c.await(fmt.Sprintf("controller %d to become active", k.id), func() string {
		switch active, _ := c.quorum(); active {
		case k:
			return ""
		case nil:
			return "there is no active controller to hand over"
		default:
			ctx, cancel := context.WithTimeout(c.running, healthyRoundTrip)
			defer cancel()
			if node := active.Node(); node != nil {
				// The next round of the wait shows whether this has worked.
				_ = node.Client().HandOver(ctx, k.id)
			}
			return fmt.Sprintf("controller %d still is", active.id)
		}
	}))
}
