package page

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/traffic"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

const (
	// writePatience outlasts the wait for a stalled follower to leave the ISR.
	writePatience = time.Minute
	mostUnderWay  = 16
	readRecords   = 10
)

// Class is the Kafka client of those who look at the page. The outcomes of its writes and reads go on the timeline.
type Class struct {
	Cluster  *controllertest.Cluster
	Recorder *Recorder
	// NeedsLogin is set if the brokers would turn it away.
	NeedsLogin bool

	mu       sync.Mutex
	underWay int
}

// request is what the page sends. Its verb is "create", "write" or "read".
type request struct {
	Verb      string               `json:"verb"`
	Topic     string               `json:"topic"`
	Partition metadata.PartitionID `json:"partition"`
	Value     string               `json:"value"`
	Acks      traffic.Acks         `json:"acks"`
}

func (c *Class) carryOut(ctx context.Context, r request) error {
	if r.Verb == "create" {
		return c.create(ctx, r.Topic)
	}
	p, exists := c.Cluster.Image().Partition(r.Topic, r.Partition)
	leader := c.broker(p.Leader)
	client := traffic.Client{Cluster: c.Cluster}
	switch {
	case !exists:
		return fmt.Errorf("there is no partition %d of a topic %q", r.Partition, r.Topic)
	case leader == nil:
		return fmt.Errorf("%s has no leader, so nothing can be written or read", p.Name())
	case c.NeedsLogin:
		return errors.New("this cluster demands a login: write and read with a Kafka client, or start it without --sasl-user")
	case r.Verb == "write" && (r.Acks == traffic.All || r.Acks == traffic.LeaderOnly):
		return c.begin(fmt.Sprintf("write %q to %s", r.Value, p.Name()), func() (string, error) {
			return client.Produce(leader, p, traffic.Write{Values: []string{r.Value}, Acks: r.Acks, Timeout: writePatience})
		})
	case r.Verb == "read":
		log := leader.Tail(p, 0)
		return c.begin("read "+p.Name(), func() (string, error) {
			return client.Consume(leader, p, int64(max(log.Start, log.HighWatermark-readRecords)), false)
		})
	}
	return errors.New(`the verb must be "create", "read", or "write" with acks of 1 or -1`)
}

func (c *Class) broker(id metadata.NodeID) *controllertest.Broker {
	for _, b := range c.Cluster.Brokers() {
		if b.ID() == id {
			return b
		}
	}
	return nil
}

// create makes the topic of the lessons: one partition, of which a write needs two copies out of three.
func (c *Class) create(ctx context.Context, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	replicas := min(len(c.Cluster.Brokers()), 3)
	_, err := c.Cluster.Client().CreateTopic(ctx, controller.TopicSpec{Name: topic, Partitions: 1, ReplicationFactor: replicas, MinISR: max(replicas-1, 1)})
	if errors.Is(err, controller.ErrNoQuorum) {
		return errors.New("no controller leads, so no topic can be created: restart or heal a majority of them")
	}
	return err
}

// begin does not wait for the outcome. A browser has few connections, and the page needs one to show why a write waits.
func (c *Class) begin(what string, do func() (string, error)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.underWay == mostUnderWay {
		return fmt.Errorf("%d requests are waiting already: let them end first", mostUnderWay)
	}
	c.underWay++
	go func() { // It ends with the cluster at the latest.
		outcome, err := do()
		if err != nil {
			outcome = fmt.Sprint("failed: ", err)
		}
		c.Recorder.Tell(what + ": " + outcome)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.underWay--
	}()
	return nil
}
