package controllertest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest/internal/layout"
	"github.com/gokraft/gokraft/controller/controllertest/internal/watchdog"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

const (
	clusterID            = "controllertest"
	usualFirstController = 1001
)

// Cluster is a running quorum with its brokers. Its methods are safe for concurrent use.
//
// They return no errors. What goes wrong fails the test or, without one, is kept for [Cluster.Err].
type Cluster struct {
	options Options
	t       testing.TB // nil without a test
	virtual bool
	dir     string
	network *network
	history *history
	clients *clients
	admin   *controller.Client

	layout *layout.Layout // nil without one

	firstController metadata.NodeID
	controllers     []*Controller

	running context.Context
	stop    context.CancelCauseFunc
	tasks   sync.WaitGroup
	closed  chan struct{}

	// mu is never held while waiting, since that would stop a virtual clock.
	mu          sync.Mutex
	brokers     []*Broker
	lastBroker  metadata.NodeID
	brokersMade int
	faults      []*Fault
	failures    error
	closing     bool
}

// New starts a cluster, and returns when all its nodes are ready. It is closed when the test ends.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	c, err := start(t, options)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// Start is [New] without a test. The caller must Close the cluster.
func Start(options Options) (*Cluster, error) { return start(nil, options) }

func start(t testing.TB, options Options) (*Cluster, error) {
	bubble, virtual := watchdog.Bubble()
	options, err := options.withDefaults(virtual)
	if err != nil {
		return nil, fmt.Errorf("controllertest: invalid options: %w", err)
	}
	c := &Cluster{
		options: options,
		t:       t,
		virtual: virtual,
		network: newNetwork(options),
		clients: newClients(),
		closed:  make(chan struct{}),
	}
	c.firstController = usualFirstController
	c.lastBroker = -1
	if options.Layout != nil {
		if err := c.adoptLayout(); err != nil {
			return nil, fmt.Errorf("controllertest: invalid options: %w", err)
		}
	}
	c.history = newHistory(c.violate)
	c.running, c.stop = context.WithCancelCause(context.Background())
	if t != nil {
		// Close has already reported any failure to the test.
		t.Cleanup(func() { _ = c.Close() })
	}
	if virtual {
		c.tasks.Go(func() { c.enforceBudget(bubble) })
	}
	if err := c.boot(); err != nil {
		return nil, fmt.Errorf("controllertest: %w", errors.Join(err, c.Close()))
	}
	return c, nil
}

func (c *Cluster) boot() (err error) {
	if c.dir, err = os.MkdirTemp("", "controllertest"); err != nil {
		return err
	}
	// The brokers get their ports first. Otherwise a controller's free port could be one that Options.Port gives to a
	// broker.
	for _, id := range c.firstBrokers() {
		if _, err := c.newBroker(id); err != nil {
			return err
		}
	}
	for i := range c.options.Controllers {
		id := c.firstController + metadata.NodeID(i)
		addr, err := c.network.assign(c.hostOf(id), 9093, nthPort(c.options.ControllerPort, i))
		if err != nil {
			return err
		}
		c.controllers = append(c.controllers, &Controller{c: c, id: id, addr: addr, turn: newTurn(), memory: new(raftlog.Memory)})
	}
	for _, each := range c.controllers {
		if err := each.start(); err != nil {
			return err
		}
	}
	if c.admin, err = c.dialQuorum("admin"); err != nil {
		return err
	}
	if c.options.Scripted {
		c.changeFaults(func() {})
		if err := c.electFirst(); err != nil {
			return err
		}
	}
	// The brokers start after the election. One that started sooner would back off, and be ready later.
	if err := c.await("the first election", func() string { _, obstacle := c.quorum(); return obstacle }); err != nil {
		return err
	}
	for _, b := range c.Brokers() {
		if err := b.start(); err != nil {
			return err
		}
	}
	if err = c.settle(); err == nil && c.layout != nil {
		err = c.buildLayout()
	}
	return errors.Join(err, c.Err())
}

func (c *Cluster) dialQuorum(from host) (*controller.Client, error) {
	config := controller.ClientConfig{
		ClusterID: clusterID,
		Dial:      c.network.Dialer(string(from)),
		TLS:       c.options.Security.TLS,
		Login:     c.options.Login,
	}
	return controller.DialWith(config, c.ControllerAddrs()...)
}

// Close stops every node and removes their files. It returns what [Cluster.Err] would.
func (c *Cluster) Close() error {
	c.mu.Lock()
	again := c.closing
	c.closing = true
	c.mu.Unlock()
	if again {
		<-c.closed
		return c.Err()
	}
	c.nameOpenClients()
	c.stop(controller.ErrClosed)
	c.catchUp() // in a combined cluster the controllers die with the brokers
	for _, b := range c.Brokers() {
		b.turn.take(b.kill)
	}
	c.catchUp()
	for _, each := range c.controllers {
		each.turn.take(func() { each.end((*controller.Node).Kill) })
	}
	if c.admin != nil {
		_ = c.admin.Close()
	}
	c.network.close()
	close(c.closed)
	c.tasks.Wait()
	c.report(os.RemoveAll(c.dir))
	return c.Err()
}

// Context ends when the cluster is closed, or its test has used up [Options.Budget]. Give it to the clients' calls.
func (c *Cluster) Context() context.Context { return c.running }

// Client returns an administrator's client of the quorum. No fault cuts its links.
func (c *Cluster) Client() *controller.Client { return c.admin }

// Addrs returns the brokers' addresses, for a Kafka client to start from.
func (c *Cluster) Addrs() (addrs []string) {
	for _, b := range c.Brokers() {
		addrs = append(addrs, b.addr)
	}
	return addrs
}

// ControllerAddrs returns the controllers' addresses.
func (c *Cluster) ControllerAddrs() (addrs []string) {
	for _, each := range c.controllers {
		addrs = append(addrs, each.addr)
	}
	return addrs
}

// Brokers returns the brokers that have not been removed, running or not, in order of id.
func (c *Cluster) Brokers() []*Broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.brokers)
}

// Controllers returns every controller, running or not, in order of id.
func (c *Cluster) Controllers() []*Controller { return slices.Clone(c.controllers) }

// CreateTopic creates a topic, and returns when every reachable broker has taken up its roles in it.
// A Service has done so when the body of its loop over Agent.Roles has returned for each.
func (c *Cluster) CreateTopic(spec controller.TopicSpec) {
	c.helper()()
	ctx, cancel := context.WithTimeout(c.running, c.options.WaitTimeout)
	defer cancel()
	if _, err := c.admin.CreateTopic(ctx, spec); err != nil {
		c.must(fmt.Errorf("creating topic %q: %w", spec.Name, err))
		return
	}
	c.must(c.await(fmt.Sprintf("the brokers to take up topic %q", spec.Name),
		func() string { return c.topicObstacle(spec.Name) }))
}
