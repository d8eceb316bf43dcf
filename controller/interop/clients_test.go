package interop

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/IBM/sarama"
	kafkago "github.com/segmentio/kafka-go"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
)

// client is one producer with acks=all, and one consumer in the group "billing". Both live through the whole test.
type client struct {
	produce func(value string) error
	// consume returns when ctx ends.
	consume func(ctx context.Context, deliver func(value string))
	// check, if set, looks at the cluster in the end, while the consumer still runs.
	check func()
}

// survivesTheLeadersDeath kills the broker that is both the partition's leader and the group's coordinator.
func survivesTheLeadersDeath(t *testing.T, connect func(ctx context.Context, addrs []string) client) {
	t.Parallel()
	c := simulated(t)
	c.CreateTopic(controller.TopicSpec{Name: "orders", Assignment: [][]int32{{2, 3, 1}}, MinISR: 2})
	ctx, stop := context.WithTimeout(t.Context(), waitLimit)
	var consumer sync.WaitGroup
	defer consumer.Wait()
	defer stop()
	tested := connect(ctx, c.Addrs())
	delivered := make(chan string, 100)
	consumer.Go(func() { tested.consume(ctx, func(value string) { delivered <- value }) })

	var sent, received []string
	exchange := func() {
		t.Helper()
		for range 5 {
			sent = append(sent, fmt.Sprint("order ", len(sent)))
			must(t, tested.produce(sent[len(sent)-1]))
		}
		for len(received) < len(sent) {
			select {
			case value := <-delivered:
				if !slices.Contains(received, value) { // a consumer may start again from its last commit
					received = append(received, value)
				}
			case <-ctx.Done():
				t.Fatalf("received only %q\n%v\n%v", received, c.Errors(), c.Timeline())
			}
		}
	}
	exchange()
	if coordinator := c.Coordinator("billing"); coordinator != c.Leader("orders", 0) {
		t.Fatalf("the coordinator is broker %d", coordinator.ID())
	}
	c.Broker(2).Kill()
	time.AfterFunc(time.Second, c.Broker(2).Expire) // the clients first find it dead and not yet replaced
	exchange()

	stored := c.Broker(3).Log("orders", 0).Values()
	if !slices.Equal(received, sent) || !slices.Equal(slices.Compact(stored), sent) {
		t.Errorf("sent %q, received %q, stored %q", sent, received, stored)
	}
	wantCommitted(c, len(stored))
	if tested.check != nil {
		tested.check()
	}
}

func wantCommitted(c *controllertest.Cluster, offset int) {
	c.Eventually("the consumer to commit", func() bool {
		return int(c.Committed("billing")[controller.TopicPartition{Topic: "orders"}]) == offset
	})
}

type saramaHandler func(string)

func (saramaHandler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (saramaHandler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (deliver saramaHandler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		deliver(string(message.Value))
		session.MarkMessage(message, "")
	}
	return nil
}

func TestSarama(t *testing.T) {
	survivesTheLeadersDeath(t, func(_ context.Context, addrs []string) client {
		config := sarama.NewConfig()
		config.Producer.RequiredAcks = sarama.WaitForAll
		config.Producer.Idempotent = true
		config.Net.MaxOpenRequests = 1
		config.Producer.Return.Successes = true
		config.Producer.Retry.Max = 1000
		config.Consumer.Offsets.Initial = sarama.OffsetOldest
		producer, err := sarama.NewSyncProducer(addrs, config)
		must(t, err)
		t.Cleanup(func() { must(t, producer.Close()) })
		group, err := sarama.NewConsumerGroup(addrs, "billing", config)
		must(t, err)
		return client{
			produce: func(value string) error {
				_, _, err := producer.SendMessage(&sarama.ProducerMessage{Topic: "orders", Value: sarama.StringEncoder(value)})
				return err
			},
			consume: func(ctx context.Context, deliver func(string)) {
				defer group.Close()
				for ctx.Err() == nil {
					if err := group.Consume(ctx, []string{"orders"}, saramaHandler(deliver)); err != nil {
						t.Log(err)
					}
				}
			},
		}
	})
}

func TestKafkaGo(t *testing.T) {
	survivesTheLeadersDeath(t, func(ctx context.Context, addrs []string) client {
		transport := &kafkago.Transport{MetadataTTL: 500 * time.Millisecond}
		writer := &kafkago.Writer{
			Addr:         kafkago.TCP(addrs...),
			Transport:    transport,
			Topic:        "orders",
			RequiredAcks: kafkago.RequireAll,
			BatchSize:    1,
			MaxAttempts:  100,
		}
		t.Cleanup(func() {
			must(t, writer.Close())
			transport.CloseIdleConnections()
		})
		return client{
			produce: func(value string) error { return writer.WriteMessages(ctx, kafkago.Message{Value: []byte(value)}) },
			consume: func(ctx context.Context, deliver func(string)) {
				reader := kafkago.NewReader(kafkago.ReaderConfig{
					Brokers: addrs, GroupID: "billing", Topic: "orders", MaxWait: 200 * time.Millisecond,
					CommitInterval: 200 * time.Millisecond, JoinGroupBackoff: 200 * time.Millisecond,
					// It rejoins under a new id, and must outwait its old one.
					SessionTimeout: 6 * time.Second, RebalanceTimeout: 6 * time.Second,
				})
				defer reader.Close()
				for ctx.Err() == nil {
					if message, err := reader.ReadMessage(ctx); err == nil {
						deliver(string(message.Value))
					}
				}
			},
		}
	})
}

func TestKcat(t *testing.T) {
	need(t, "kcat")
	survivesTheLeadersDeath(t, func(ctx context.Context, addrs []string) client {
		brokers := "-b" + strings.Join(addrs, ",")
		execute(t, exec.CommandContext(ctx, "kcat", brokers, "-L")).says("3 brokers",
			"partition 0, leader 2, replicas: 2,3,1, isrs: 2,3,1")
		return client{
			// kcat sends only when its input ends, so each record gets a process of its own.
			produce: func(value string) error {
				cmd := exec.CommandContext(ctx, "kcat", brokers, "-P", "-t", "orders", "-z", "zstd", "-X",
					"enable.idempotence=true")
				cmd.Stdin = strings.NewReader(value + "\n")
				if result := execute(t, cmd); result.err != nil {
					return fmt.Errorf("%w: %s", result.err, result.text)
				}
				return nil
			},
			consume: func(ctx context.Context, deliver func(string)) {
				cmd := exec.CommandContext(ctx, "kcat", brokers, "-u", "-G", "billing", "-X",
					"auto.offset.reset=earliest", "-X", "auto.commit.interval.ms=200", "orders")
				eachLine(t, cmd, deliver)
			},
		}
	})
}

func eachLine(t *testing.T, cmd *exec.Cmd, deliver func(string)) {
	reader, writer := io.Pipe()
	var stderr strings.Builder
	cmd.Stdout = writer
	cmd.Stderr = &stderr
	go func() { _ = writer.CloseWithError(cmd.Run()) }()
	lines := bufio.NewScanner(reader)
	for lines.Scan() {
		deliver(lines.Text())
	}
	t.Logf("%s ended with %v: %s", cmd.Path, lines.Err(), &stderr)
}
