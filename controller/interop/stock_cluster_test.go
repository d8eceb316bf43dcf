package interop

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/interop/internal/gokraft"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/metadata"
)

// stock is Kafka's own brokers on a quorum of `gokraft serve` processes.
type stock struct {
	// whole is the test that the processes last for.
	whole       *testing.T
	jars        kafka.Jars
	dir         string
	program     gokraft.Program
	voters      map[metadata.NodeID]string
	controllers map[metadata.NodeID]*gokraft.Server
	brokers     map[metadata.NodeID]*stockBroker
	quorum      *controller.Client
	client      *kgo.Client
	admin       *kadm.Client
	markers     int
}

type stockBroker struct {
	*kafka.Server
	addr, saslAddr string
}

func withACLs() kafka.Settings {
	return kafka.Settings{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users":           "User:ANONYMOUS",
	}
}

// newStock starts nothing.
func newStock(t *testing.T, release kafka.Release) *stock {
	return &stock{
		whole:       t,
		jars:        jarsOf(t, release),
		dir:         t.TempDir(),
		program:     command(t),
		voters:      map[metadata.NodeID]string{3001: freeAddr(t), 3002: freeAddr(t), 3003: freeAddr(t)},
		controllers: map[metadata.NodeID]*gokraft.Server{}, brokers: map[metadata.NodeID]*stockBroker{},
	}
}

// startStock gives broker 1 the voters, and the others only addresses to start from.
func startStock(t *testing.T) *stock {
	c := newStock(t, kafka.Newest)
	for id, addr := range c.voters {
		c.addController(id, addr, withACLs().With(kafka.Settings{"metadata.log.max.record.bytes.between.snapshots": "500000"}))
		c.startController(t, id)
	}
	c.dialQuorum(t, controller.ClientConfig{}, c.voterAddrs()...)
	bootstrap := kafka.BootstrapServers(c.voterAddrs()...)
	c.addBrokers(t, map[metadata.NodeID]kafka.Settings{1: kafka.Voters(c.voters), 2: bootstrap, 3: bootstrap})
	c.dialBrokers(t)
	c.settle(t)
	return c
}

// addController does not start it.
func (c *stock) addController(id metadata.NodeID, addr string, settings kafka.Settings) {
	c.controllers[id] = &gokraft.Server{
		Program:   c.program,
		ClusterID: clusterID,
		Dir:       filepath.Join(c.dir, fmt.Sprint(id)),
		Settings:  kafka.ControllerSettings(id, addr).With(kafka.Voters(c.voters), settings),
	}
}

// startController is for a controller's first start.
func (c *stock) startController(t *testing.T, id metadata.NodeID) {
	must(t, c.controllers[id].Start(c.whole.Context()))
	killAtEnd(c.whole, fmt.Sprint("controller ", id), c.controllers[id])
}

// addVoter waits for a controller that has just been started.
func (c *stock) addVoter(t *testing.T, id metadata.NodeID, addr string) {
	eventually(t, fmt.Sprintf("controller %d is added", id), func() error { return c.quorum.AddVoter(attempt(t), id, addr) })
}

func (c *stock) dialQuorum(t *testing.T, config controller.ClientConfig, addrs ...string) {
	quorum, err := controller.DialWith(config, addrs...)
	must(t, err)
	c.whole.Cleanup(func() { _ = quorum.Close() })
	c.quorum = quorum
}

func (c *stock) dialBrokers(t *testing.T) {
	c.client = c.newClient(t)
	c.admin = kadm.NewClient(c.client)
}

func (c *stock) voterAddrs() []string { return slices.Sorted(maps.Values(c.voters)) }

// addBrokers takes for each a way to find the quorum, and any settings of its own.
func (c *stock) addBrokers(t *testing.T, settings map[metadata.NodeID]kafka.Settings) {
	var formatting sync.WaitGroup
	for id, own := range settings {
		b := &stockBroker{addr: freeAddr(t), saslAddr: freeAddr(t)}
		b.Server = &kafka.Server{Jars: c.jars, Dir: filepath.Join(c.dir, fmt.Sprint(id)), Settings: kafka.BrokerSettings(id, b.addr).With(withACLs(), kafka.Settings{
			"listeners":                      fmt.Sprintf("PLAINTEXT://%s,SASL_PLAINTEXT://%s", b.addr, b.saslAddr),
			"listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
			"sasl.enabled.mechanisms":        "SCRAM-SHA-256",
			"listener.name.sasl_plaintext.scram-sha-256.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule required;",
			"initial.broker.registration.timeout.ms":                      fmt.Sprint(waitLimit.Milliseconds()),
			// These only keep it small and quick.
			"offsets.topic.num.partitions":                 "1",
			"transaction.state.log.num.partitions":         "1",
			"group.initial.rebalance.delay.ms":             "0",
			"group.streams.initial.rebalance.delay.ms":     "0",
			"share.coordinator.state.topic.num.partitions": "1",
			"log.cleaner.dedupe.buffer.size":               "2097152",
			"controller.socket.timeout.ms":                 "5000",
			"num.io.threads":                               "2",
			"num.network.threads":                          "1",
		}, own)}
		c.brokers[id] = b
		ctx := bounded(t)
		formatting.Go(func() {
			if err := b.Format(ctx, clusterID); err != nil {
				t.Error(err)
			}
		})
	}
	formatting.Wait()
	if t.Failed() {
		t.FailNow()
	}
	for id := range settings {
		c.startBroker(t, id)
		killAtEnd(c.whole, fmt.Sprint("broker ", id), c.brokers[id])
	}
}

func (c *stock) startBroker(t *testing.T, id metadata.NodeID) {
	must(t, c.brokers[id].Start(c.whole.Context()))
}

func (c *stock) newClient(t *testing.T, options ...kgo.Opt) *kgo.Client {
	defaults := []kgo.Opt{
		kgo.SeedBrokers(c.brokers[1].addr, c.brokers[2].addr, c.brokers[3].addr),
		kgo.MetadataMinAge(100 * time.Millisecond),
	}
	client, err := kgo.NewClient(append(defaults, options...)...)
	must(t, err)
	t.Cleanup(client.Close)
	return client
}

func (c *stock) image(t *testing.T) *metadata.Image {
	image, err := c.quorum.Latest(bounded(t))
	must(t, err)
	return image
}

func (c *stock) active(t *testing.T) metadata.NodeID {
	status, err := c.quorum.Quorum(bounded(t))
	must(t, err)
	return status.Active
}

// attempt returns the context for one try within a longer wait.
func attempt(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit/8)
	t.Cleanup(cancel)
	return ctx
}

// createTopic goes through a broker, and tries again if the outcome is unknown.
func (c *stock) createTopic(t *testing.T, name string, partitions int32, configs map[string]*string) {
	eventually(t, "topic "+name+" is created", func() error {
		_, err := c.admin.CreateTopic(attempt(t), partitions, 3, configs, name)
		if errors.Is(err, kerr.TopicAlreadyExists) {
			return nil
		}
		return err
	})
}

// propagate writes through a broker, and waits until every broker has applied that, and so all that came before.
func (c *stock) propagate(t *testing.T) {
	c.markers++
	topic := marker(c.markers)
	// The replicas are named. Otherwise, while one of Kafka's brokers is fenced, its place could go to
	// labelledBroker, which is fenced too and never runs.
	replicas := slices.Sorted(maps.Keys(c.brokers))[:3]
	request := &kmsg.CreateTopicsRequest{TimeoutMillis: 15_000, Topics: []kmsg.CreateTopicsRequestTopic{{
		Topic: topic, NumPartitions: -1, ReplicationFactor: -1,
		ReplicaAssignment: []kmsg.CreateTopicsRequestTopicReplicaAssignment{{Replicas: replicas}},
	}}}
	eventually(t, "topic "+topic+" is created", func() error {
		response, err := request.RequestWith(attempt(t), c.client)
		if err != nil || response.Topics[0].ErrorCode == kerr.TopicAlreadyExists.Code {
			return err
		}
		return kerr.ErrorForCode(response.Topics[0].ErrorCode)
	})
	for id := range c.brokers {
		eventually(t, fmt.Sprintf("broker %d knows of %s", id, topic), func() error {
			c.wantAllRunning(t)
			return c.lookUp(t, id, topic)
		})
	}
}

func marker(n int) string { return fmt.Sprint("marker-", n) }

// lookUp returns no error if a broker knows of a topic.
func (c *stock) lookUp(t *testing.T, id metadata.NodeID, topic string) error {
	request := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: &topic}}}
	known, err := request.RequestWith(attempt(t), c.client.Broker(int(id)))
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(known.Topics[0].ErrorCode)
}

func (c *stock) wantAllRunning(t *testing.T) {
	for id, b := range c.brokers {
		if !b.Running() {
			t.Fatalf("broker %d has halted", id)
		}
	}
}

// settle waits until every broker is at work and in sync, and every controller has the whole log.
func (c *stock) settle(t *testing.T) {
	eventually(t, "the cluster is whole", func() error {
		c.wantAllRunning(t)
		image := c.image(t)
		for id := range c.brokers {
			if b, registered := image.Broker(id); !registered || !b.Active() {
				return fmt.Errorf("broker %d is not active", id)
			}
		}
		for p := range image.Partitions() {
			if p.ISR.Len() < p.Replicas.Len() || p.Reassigning() {
				return fmt.Errorf("%s has the replicas %v and the ISR %v", p.Name(), p.Replicas, p.ISR)
			}
		}
		status, err := c.quorum.Quorum(bounded(t))
		for _, voter := range status.Voters {
			if voter.NextOffset < image.NextOffset() {
				return fmt.Errorf("controller %d is behind", voter.ID)
			}
		}
		return err
	})
	c.propagate(t)
}

// metadataErrors matches what Kafka logs when it cannot follow the log, apply it or stay registered, and any fault handler.
var metadataErrors = regexp.MustCompile(
	`(?m)^\S+ (FATAL|ERROR (\S*(?i:raft|image|metadata|fault|lifecycle)\S*|kafka\.Kafka\S*|kafka\.server\.BrokerServer)) .*`)

func (c *stock) wantNoMetadataErrors(t *testing.T) {
	for id, b := range c.brokers {
		for _, line := range metadataErrors.FindAllString(b.Output(), 5) {
			t.Errorf("broker %d logged: %s", id, line)
		}
	}
}
