// Package simbroker is a Kafka broker that keeps its records in memory, and replicates them over the network
// with Kafka's own Fetch.
//
// It takes its roles from the public package broker and its replication rules from the public package isr, as a
// real broker would. For framing, error codes and the parsing of configs it uses the controller's internal packages.
//
// This package runs the process, and answers the requests in the table in apis.go. Package partition holds a
// replica's log, and packages groups and transactions are the two coordinators. One lock guards a whole broker.
package simbroker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/transactions"
	"github.com/gokraft/gokraft/controller/internal/harness"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// Witness is told what a broker does, under the broker's lock.
type Witness interface {
	// Leads gives the log with which the broker begins a leader epoch.
	Leads(role broker.Role, log partition.Contents)
	// Acknowledged is a write with acks=all that the leader of that epoch has confirmed.
	Acknowledged(p metadata.Partition, b *partition.Batch, logStart isr.LogOffset)
	// Appended is a batch of a transaction that a leader has taken.
	Appended(p metadata.Partition, b *partition.Batch)
	// Reached is a replicated record of a transaction coordinator. Each new coordinator tells of them all again.
	Reached(coordinator metadata.Partition, id string, state transactions.State, at isr.LogOffset)
	// Served is the answer to a read_committed fetch.
	Served(p metadata.Partition, batches []*partition.Batch, aborted []kmsg.FetchResponseTopicPartitionAbortedTransaction)
	// Compacted is a replica's log before and after a round of compaction.
	Compacted(p metadata.Partition, before, after partition.Contents)
	// Note adds a line to the timeline.
	Note(text string)
}

// Config describes one run of a broker.
type Config struct {
	Agent  broker.Config
	Server broker.ServerConfig
	Disk   *Disk
	// Client is closed when the run ends.
	Client *controller.Client
	Listen func() (net.Listener, error)
	Dial   func(ctx context.Context, network, addr string) (net.Conn, error)
	Groups groups.Settings
	// RetentionInterval is log.retention.check.interval.ms.
	RetentionInterval time.Duration
	// Controller has the defaults for new topics, which DescribeConfigs shows.
	Controller controller.Config
	// Stalled is whether it begins with its replication stalled.
	Stalled bool
	Witness Witness
	// Failed is called if the broker cannot start, or meets a bug.
	Failed func(error)
}

// Broker is one run of a broker.
type Broker struct {
	config Config
	id     metadata.NodeID
	dirs   []string
	logger *slog.Logger
	groups *groups.Server
	txns   *transactions.Server
	alive  context.Context
	die    context.CancelCauseFunc
	ended  chan struct{}
	tasks  sync.WaitGroup

	// mu is the lock of the Disk. It guards everything below.
	mu         *sync.Mutex
	agent      *broker.Agent
	replicas   map[partition.Key]*replica
	fetchers   map[metadata.NodeID]*fetcher
	failedDirs map[int]bool
	stalled    bool
	// idle has the open connections to other brokers that no request is using.
	idle map[peer][]net.Conn
	// placed is closed when the last call of place has ended.
	placed chan struct{}
	// changed is closed when a log, a watermark or a role has changed.
	changed chan struct{}
}

// ErrStopped is what Err returns after Kill or Stop.
var ErrStopped = errors.New("the broker was stopped")

var errNoDirectory = errors.New("its last log directory has failed")

// Start returns at once. The broker opens its port when it is unfenced, which may take as long as its last session.
func Start(config Config) *Broker {
	b := &Broker{
		config: config, id: config.Agent.ID, dirs: append([]string{config.Agent.Dir}, config.Agent.MoreDirs...),
		ended: make(chan struct{}), mu: &config.Disk.mu, changed: make(chan struct{}), stalled: config.Stalled,
		replicas: map[partition.Key]*replica{}, fetchers: map[metadata.NodeID]*fetcher{}, failedDirs: map[int]bool{},
	}
	b.logger = cmp.Or(config.Agent.Logger, slog.New(slog.DiscardHandler)).With("broker", b.id)
	b.config.Agent.Logger = slog.New(absenceLog{cmp.Or(config.Agent.Logger, slog.New(slog.DiscardHandler)).Handler(), b})
	b.config.Agent.Configs = b.fixedConfigs()
	b.idle = map[peer][]net.Conn{}
	b.txns = transactions.NewServer(transactionHost{b})
	b.groups = groups.NewServer(groupHost{b})
	b.alive, b.die = context.WithCancelCause(context.Background())
	go func() {
		defer close(b.ended)
		defer config.Client.Close()
		b.die(b.run())
		agent := b.Agent()
		switch err := b.Err(); {
		case errors.Is(err, ErrStopped):
		case errors.Is(err, errNoDirectory), agent != nil && errors.Is(err, agent.Err()):
			b.notef("halts: %v", err)
		default:
			config.Failed(err)
		}
		b.tasks.Wait()
		b.closeIdle()
	}()
	return b
}

func (b *Broker) run() error {
	b.config.Agent.Flush = func(context.Context) error {
		b.config.Disk.Flush()
		return context.Cause(b.alive)
	}
	harness.Attach(b.config.Client).ImitateKafka()
	agent, err := broker.Start(b.alive, b.config.Client, b.config.Agent)
	if err != nil {
		return err
	}
	defer agent.Kill()
	listener, err := b.config.Listen()
	if err != nil {
		return err
	}
	b.open(agent)
	server := b.config.Server
	server.APIs = b.apis()
	server.Intercept = b.intercept
	// Serve returns when the agent stops, and the loop below reports why.
	b.tasks.Go(func() { _ = agent.Serve(listener, server) })
	b.tasks.Go(b.enforceRetention)
	b.tasks.Go(b.forgetDeletedTopics)
	for role, err := range agent.Roles(b.alive) {
		// Stop has shut the agent down, and ends the run itself.
		if errors.Is(err, controller.ErrClosed) {
			<-b.alive.Done()
		}
		if err == nil {
			err = b.takeRole(role)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// open deletes the logs of partitions that left while the broker was down.
func (b *Broker) open(agent *broker.Agent) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.agent = agent
	if b.config.Disk.logs == nil {
		b.config.Disk.logs = map[partition.Key]*storedLog{}
	}
	for dir := range b.failedDirs {
		// FailDir fails only for a directory that the agent does not have.
		_ = agent.FailDir(b.dirs[dir])
	}
	for key := range b.config.Disk.logs {
		topic, _ := agent.Image().TopicByID(key.Topic)
		if p, _ := topic.Partition(key.ID); !p.Replicas.Contains(b.id) {
			delete(b.config.Disk.logs, key)
		}
	}
}

// announce wakes everything that waits in await.
func (b *Broker) announce() {
	close(b.changed)
	b.changed = make(chan struct{})
}

// await releases the lock until something changes or ctx ends.
func (b *Broker) await(ctx context.Context) {
	changed := b.changed
	b.unlocked(func() {
		select {
		case <-changed:
		case <-ctx.Done():
		}
	})
}

// unlocked releases the broker's lock while wait runs.
func (b *Broker) unlocked(wait func()) {
	b.mu.Unlock()
	defer b.mu.Lock()
	wait()
}

func (b *Broker) topicConfig(topic, name string) string {
	value, _ := b.agent.TopicConfig(topic, name)
	return value
}

func (b *Broker) notef(format string, args ...any) {
	b.config.Witness.Note(fmt.Sprintf("broker %d ", b.id) + fmt.Sprintf(format, args...))
}

// Kill ends the run as a crash of the process would, and waits for its goroutines.
func (b *Broker) Kill() {
	b.mu.Lock()
	b.die(ErrStopped)
	b.mu.Unlock()
	<-b.ended
}

// Stop ends the run with a controlled shutdown.
func (b *Broker) Stop(ctx context.Context) (err error) {
	if agent := b.Agent(); agent != nil {
		err = agent.Shutdown(ctx)
	}
	b.Kill()
	return err
}

// Err returns nil while the broker runs or is starting, and otherwise why it does not.
func (b *Broker) Err() error { return context.Cause(b.alive) }

// Agent returns nil until the broker has started.
func (b *Broker) Agent() *broker.Agent {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.agent
}

// Stall stops or resumes the broker's fetching as a follower.
func (b *Broker) Stall(stalled bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stalled = stalled
	for _, f := range b.fetchers {
		f.sawStall = f.sawStall || stalled
	}
	b.announce()
}

// FailDir takes a directory offline. As in Kafka, a broker that has none left halts.
func (b *Broker) FailDir(dir int) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if dir < 0 || dir >= len(b.dirs) {
		return fmt.Errorf("broker %d has the log directories 0 to %d, not %d: raise Options.LogDirs", b.id, len(b.dirs)-1, dir)
	}
	b.failedDirs[dir] = true
	if len(b.failedDirs) == len(b.dirs) {
		b.die(errNoDirectory)
	}
	b.announce()
	if b.agent == nil {
		// The broker is still starting, and open will report the failure.
		return nil
	}
	return b.agent.FailDir(b.dirs[dir])
}
