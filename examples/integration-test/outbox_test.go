package outbox

import (
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
)

// In virtual time Kafka's real timeouts cost nothing.
func TestInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		survivesALostAcknowledgement(t, controllertest.New(t, controllertest.Options{}))
	})
}

// Over TCP any client or process can connect, and the time is real.
func TestOverTCP(t *testing.T) {
	survivesALostAcknowledgement(t, controllertest.New(t, controllertest.Options{TCP: true}))
}

func survivesALostAcknowledgement(t *testing.T, c *controllertest.Cluster) {
	c.CreateTopic(controller.TopicSpec{Name: "orders", Assignment: [][]int32{{1, 2, 3}}, MinISR: 2})
	client := connect(t, c, kgo.MetadataMinAge(100*time.Millisecond))
	box := Outbox{Pending: []Event{{"order-1", "placed"}, {"order-1", "paid"}}}

	// Broker 1 stores each record and never says so. Then it dies.
	lost := c.Requests(kmsg.Produce, controllertest.Match{Broker: 1}).DropReply()
	published := make(chan error, 1)
	go func() { published <- box.Publish(c.Context(), client, "orders") }()
	c.Eventually("the first record to be sent again", func() bool { return lost.Hits() >= 2 })
	c.Broker(1).Kill()
	c.Broker(1).Expire() // in real time, this saves waiting 9 s for the controller to notice

	if err := <-published; err != nil {
		t.Fatal(err)
	}
	if got := c.Leader("orders", 0).Log("orders", 0).Values(); !slices.Equal(got, []string{"placed", "paid"}) {
		t.Errorf("the topic holds %q\n%v", got, c.Timeline())
	}
}

func TestAnEventStaysPendingWhileKafkaRefusesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := controllertest.New(t, controllertest.Options{})
		c.CreateTopic(controller.TopicSpec{Name: "orders", Assignment: [][]int32{{1, 2, 3}}, MinISR: 2})
		client := connect(t, c, kgo.RecordRetries(2)) // by default it would try for ever
		box := Outbox{Pending: []Event{{"order-1", "placed"}}}

		c.Broker(1).Kill()
		c.Broker(3).Kill()
		c.Settle()
		if err := box.Publish(c.Context(), client, "orders"); !errors.Is(err, kerr.NotEnoughReplicas) || len(box.Pending) != 1 {
			t.Fatalf("got %v, with %v pending", err, box.Pending)
		}

		c.Broker(3).Restart()
		c.Settle()
		if err := box.Publish(c.Context(), client, "orders"); err != nil {
			t.Fatal(err)
		}
	})
}

func connect(t *testing.T, c *controllertest.Cluster, options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.Addrs()...), kgo.Dialer(c.Dial))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}
