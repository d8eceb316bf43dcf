package controllertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/server/authn"
	"github.com/gokraft/gokraft/metadata"
)

// Broker is one broker's machine, whether its process runs or not.
type Broker struct {
	c    *Cluster
	id   metadata.NodeID
	addr string
	turn turn
	disk simbroker.Disk
	last atomic.Pointer[run]
}

// run is one start of a broker's process.
type run struct {
	process
	// simulated is the same process, or nil for a service.
	simulated *simbroker.Broker
	// previous is the epoch of the registration that it must replace.
	previous metadata.BrokerEpoch
}

type process interface {
	Kill()
	Stop(context.Context) error
	// Err is nil while it runs.
	Err() error
}

// newBroker adds a broker with the given id or, if that is not above all earlier ones, with the next free id.
func (c *Cluster) newBroker(id metadata.NodeID) (*Broker, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if id <= c.lastBroker {
		id = c.lastBroker + 1
	}
	if id < 0 || c.isController(id) {
		return nil, errors.New("the brokers' ids have run out, or into the controllers': use a new cluster")
	}
	port := nthPort(c.options.Port, c.brokersMade)
	c.brokersMade++
	addr, err := c.network.assign(c.hostOf(id), 9092, port)
	if err != nil {
		return nil, err
	}
	b := &Broker{c: c, id: id, addr: addr, turn: newTurn()}
	c.brokers = append(c.brokers, b)
	c.lastBroker = id
	return b, nil
}

func (c *Cluster) find(id metadata.NodeID) *Broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	byID := func(b *Broker, id metadata.NodeID) int { return cmp.Compare(b.id, id) }
	if at, found := slices.BinarySearchFunc(c.brokers, id, byID); found {
		return c.brokers[at]
	}
	return nil
}

// Broker returns the one with an id. If there is none it fails, and returns nil.
func (c *Cluster) Broker(id metadata.NodeID) *Broker {
	c.helper()()
	b := c.find(id)
	if b == nil {
		var ids []metadata.NodeID
		for _, other := range c.Brokers() {
			ids = append(ids, other.id)
		}
		c.must(fmt.Errorf("there is no broker %d: their ids are %v", id, metadata.NodesOf(ids...)))
	}
	return b
}

// AddBroker starts a broker with a new id and no partitions. It does not wait for it; Settle does.
func (c *Cluster) AddBroker() *Broker {
	c.helper()()
	b, err := c.newBroker(0)
	if c.must(err) {
		c.notef("broker %d is added", b.id)
		// In a scripted cluster this sets the delays of the new links.
		c.changeFaults(func() {})
		b.turn.take(func() { err = b.start() })
		c.must(err)
	}
	return b
}

// ID returns the node id.
func (b *Broker) ID() metadata.NodeID { return b.id }

// Addr returns the host:port, which a restart keeps.
func (b *Broker) Addr() string { return b.addr }

// Running reports whether the process has been started and has not ended. It may still be waiting to register.
func (b *Broker) Running() bool { return b.running() != nil }

func (b *Broker) running() *run {
	if b == nil {
		return nil
	}
	if r := b.last.Load(); r != nil && r.Err() == nil {
		return r
	}
	return nil
}

func (b *Broker) dir() string { return filepath.Join(b.c.dir, string(b.c.hostOf(b.id))) }

func (b *Broker) logDir(i int) string { return filepath.Join(b.dir(), strconv.Itoa(i)) }

func (b *Broker) start() error {
	c := b.c
	if c.running.Err() != nil {
		return context.Cause(c.running)
	}
	if c.find(b.id) == nil {
		return fmt.Errorf("broker %d has been removed: use AddBroker", b.id)
	}
	node, client, err := b.clientOfRun()
	if err != nil {
		return err
	}
	host := Host{
		Config: broker.Config{
			ID:       b.id,
			Addr:     b.addr,
			Rack:     c.rackOf(b.id),
			Dir:      b.logDir(0),
			Security: c.options.Security,
			Logger:   c.options.Logger,
		},
		Node: node, Client: client, Dial: c.network.Dialer(string(c.hostOf(b.id))),
	}
	r := &run{previous: metadata.NoBrokerEpoch}
	if registered, ok := c.Image().Broker(b.id); ok {
		r.previous = registered.Epoch
	}
	if c.options.Service != nil {
		r.process, err = b.startService(host)
	} else {
		r.simulated = b.startSimulated(host)
		r.process = r.simulated
	}
	if err == nil {
		b.last.Store(r)
	}
	return err
}

// clientOfRun returns the client that a new run is to use, and the controller in its process if there is one.
func (b *Broker) clientOfRun() (*controller.Node, *controller.Client, error) {
	k := b.Controller()
	if k == nil {
		client, err := b.c.dialQuorum(b.c.hostOf(b.id))
		return nil, client, err
	}
	node, err := k.ensureRunning()
	if err != nil {
		return nil, nil, err
	}
	return node, node.Client(), nil
}

func (b *Broker) startSimulated(host Host) *simbroker.Broker {
	c := b.c
	agent := host.Config
	agent.MaxReplicaLag = c.options.MaxReplicaLag
	agent.HeartbeatInterval = c.options.heartbeatInterval()
	agent.Configs = c.options.Configs
	for i := 1; i < c.options.LogDirs; i++ {
		agent.MoreDirs = append(agent.MoreDirs, b.logDir(i))
	}
	return simbroker.Start(simbroker.Config{
		Agent: agent, Server: broker.ServerConfig{AutoCreateTopics: c.options.AutoCreateTopics, Intercept: b.intercept},
		Disk: &b.disk, Client: host.Client, Dial: authn.Dialer(host.Dial, c.options.Security.TLS, authn.Login(c.options.Login)),
		Listen:            func() (net.Listener, error) { return c.network.listen(b.addr) },
		Groups:            c.options.groupSettings(),
		RetentionInterval: c.options.RetentionInterval,
		Controller:        *c.controllers[0].config.Load(),
		Stalled:           c.stalled(b),
		Witness:           c.history,
		Failed:            func(err error) { c.violate(fmt.Errorf("broker %d has failed: %w", b.id, err)) },
	})
}

// simulated reports whether the brokers are simulated, and fails if they are not. what names the caller.
func (b *Broker) simulated(what string) bool {
	b.c.helper()()
	return b.c.options.Service == nil ||
		b.c.must(fmt.Errorf("%s is only for simulated brokers, and this cluster runs a Service", what))
}

func (b *Broker) kill() {
	if r := b.last.Load(); r != nil {
		r.Kill()
	}
	// Ending the process ends its pause.
	b.c.lift(func(f *Fault) bool { return f.isolates == b.c.hostOf(b.id) })
}

// stop is a controlled shutdown. It waits long enough for any dead broker that blocks the handover to be fenced.
func (b *Broker) stop() {
	if r := b.running(); r != nil {
		ctx, cancel := context.WithTimeout(b.c.running, 2*b.c.options.SessionTimeout+5*healthyRoundTrip)
		defer cancel()
		if err := r.Stop(ctx); err != nil {
			b.c.history.Note(fmt.Sprintf("broker %d stops all the same: %v", b.id, err))
		}
	}
	b.kill()
}

// Kill ends the process as kill -9 would: its connections close, its port refuses, and its records
// stay. The controller notices when the session times out. Restart undoes it.
func (b *Broker) Kill() {
	b.c.notef("broker %d is killed", b.id)
	b.turn.take(b.kill)
}

// CutPower is Kill, and loses the records that were not flushed. Like Kafka, a broker flushes only when it stops cleanly.
func (b *Broker) CutPower() {
	b.c.helper()()
	if b.simulated("CutPower") {
		b.c.notef("broker %d loses power, and its unflushed records", b.id)
		b.turn.take(func() {
			b.kill()
			b.disk.LoseUnflushed()
		})
	}
}

// Wipe is Kill, and replaces the broker's disks by empty ones.
func (b *Broker) Wipe() {
	b.c.helper()()
	b.c.notef("broker %d is killed, and its disks are wiped", b.id)
	var err error
	b.turn.take(func() {
		b.kill()
		b.disk.Wipe()
		b.Controller().wipe()
		err = os.RemoveAll(b.dir())
	})
	b.c.must(err)
}

// Stop is a controlled shutdown. It returns when the leaderships have moved and the process has ended. Restart undoes it.
func (b *Broker) Stop() {
	b.c.notef("broker %d is stopped", b.id)
	b.turn.take(b.stop)
}

// Restart starts the process on its old address, after a Stop if it is running. It does not wait;
// Settle does. After a crash the broker gets in only when its old session has timed out.
func (b *Broker) Restart() {
	b.c.helper()()
	b.c.notef("broker %d is restarted", b.id)
	var err error
	b.turn.take(func() {
		b.stop()
		err = b.start()
	})
	b.c.must(err)
}

// Remove stops the broker for good, and unregisters it. It stays in the replica lists that name it.
// A controller in its process leaves the quorum first.
func (b *Broker) Remove() {
	c := b.c
	c.helper()()
	c.notef("broker %d is removed", b.id)
	ctx, cancel := context.WithTimeout(c.running, c.options.WaitTimeout)
	defer cancel()
	if !c.must(b.Controller().leaveQuorum(ctx)) {
		return
	}
	b.turn.take(func() {
		b.stop()
		c.mu.Lock()
		defer c.mu.Unlock()
		c.brokers = slices.DeleteFunc(c.brokers, func(other *Broker) bool { return other == b })
	})
	if err := c.admin.UnregisterBroker(ctx, b.id); err != nil {
		c.must(fmt.Errorf("unregistering broker %d: %w", b.id, err))
	}
}

// Expire ends the broker's session at once, so that a test in real time need not wait for the
// timeout. A broker that still reaches the quorum comes back with its next heartbeat.
func (b *Broker) Expire() {
	c := b.c
	c.helper()()
	c.notef("broker %d's session is ended", b.id)
	ctx, cancel := context.WithTimeout(c.running, c.options.WaitTimeout)
	defer cancel()
	registered, _ := c.Image().Broker(b.id)
	req := kmsg.NewPtrBrokerHeartbeatRequest()
	req.BrokerID = b.id
	req.BrokerEpoch = int64(registered.Epoch)
	protocol.AskToExpire(req)
	if _, err := c.admin.Request(ctx, req); err != nil {
		c.must(fmt.Errorf("ending the session of broker %d: %w", b.id, err))
	}
}

// FailDir takes a log directory offline, counting from 0. A broker that has none left halts. Restart undoes it.
func (b *Broker) FailDir(dir int) {
	b.c.helper()()
	if !b.simulated("FailDir") {
		return
	}
	r := b.running()
	if r == nil {
		b.c.must(fmt.Errorf("broker %d is not running: restart it first", b.id))
		return
	}
	b.c.notef("log directory %d of broker %d fails", dir, b.id)
	b.c.must(r.simulated.FailDir(dir))
}

// Stall stops the broker's fetching as a follower.
// It stays registered, and in the ISR of a partition until a write leaves it behind.
func (b *Broker) Stall() *Fault {
	b.c.helper()()
	b.simulated("Stall")
	return b.c.inject(&Fault{
		name:   fmt.Sprintf("broker %d's replication is stalled", b.id),
		on:     []metadata.NodeID{b.id},
		stalls: b,
	})
}

// Pause makes the broker fall silent, as in a long garbage collection: connections stay open, and
// nothing is answered. When it resumes it still believes what it did before. Ending the process ends the pause.
func (b *Broker) Pause() *Fault {
	return b.c.inject(&Fault{
		name:     fmt.Sprintf("broker %d is paused", b.id),
		on:       []metadata.NodeID{b.id},
		isolates: b.c.hostOf(b.id),
	})
}

// CutFromQuorum cuts the broker's links to the controllers only. It is fenced, and goes on serving clients as a zombie.
func (b *Broker) CutFromQuorum() *Fault {
	f := &Fault{name: fmt.Sprintf("broker %d is cut off from the quorum", b.id), on: []metadata.NodeID{b.id}}
	for _, each := range b.c.controllers {
		f.links = append(f.links, link{b.id, each.id}, link{each.id, b.id})
	}
	return b.c.inject(f)
}
