package controllertest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

// rig is a cluster, with the shorthands that these tests share.
type rig struct {
	*controllertest.Cluster
	t *testing.T
}

func run(t *testing.T, options controllertest.Options, test func(c rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(rig{controllertest.New(t, options), t}) })
}

// runOrders begins with one partition, on brokers 1, 2 and 3.
func runOrders(t *testing.T, test func(c rig)) {
	t.Helper()
	run(t, controllertest.Options{}, func(c rig) {
		c.CreateTopic(orders())
		test(c)
	})
}

func orders() controller.TopicSpec {
	return controller.TopicSpec{Name: "orders", Assignment: [][]int32{{1, 2, 3}}, MinISR: 2}
}

// client writes to partition 0 of orders, unless a record says otherwise.
func (c rig) client(options ...kgo.Opt) *kgo.Client {
	c.t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(c.Addrs()...), kgo.Dialer(c.Dial), kgo.DefaultProduceTopic("orders"),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
	}, options...)...)
	c.must(err)
	c.t.Cleanup(client.Close)
	return client
}

// admin knows only the running brokers. franz-go takes its seeds in turn for all its requests together, and fails
// an admin request that happens to be given the same dead one twice.
func (c rig) admin() *kadm.Client {
	c.t.Helper()
	var running []string
	for _, b := range c.Brokers() {
		if b.Running() {
			running = append(running, b.Addr())
		}
	}
	return kadm.NewClient(c.client(kgo.SeedBrokers(running...)))
}

func (c rig) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("%v\n%v", err, c.Timeline())
	}
}

func (c rig) wantError(err, want error, parts ...string) {
	c.t.Helper()
	if err == nil || (want != nil && !errors.Is(err, want)) {
		c.t.Fatalf("got the error %v, want %v %q\n%v", err, want, parts, c.Timeline())
	}
	wantText(c.t, err.Error(), parts...)
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func same[T any](c rig, what string, got, want T) {
	c.t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		c.t.Fatalf("%s (-want +got):\n%s\n%v", what, diff, c.Timeline())
	}
}

func (c rig) tryWrite(client *kgo.Client, partition int32, values ...string) error {
	var records []*kgo.Record
	for _, value := range values {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte(value)})
	}
	return client.ProduceSync(c.Context(), records...).FirstErr()
}

// write makes each value a batch of its own.
func (c rig) write(client *kgo.Client, values ...string) {
	c.t.Helper()
	for _, value := range values {
		c.must(c.tryWrite(client, 0, value))
	}
}

// read polls until it has so many records.
func (c rig) read(client *kgo.Client, count int) (values []string) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), 5*time.Minute)
	defer cancel()
	for len(values) < count {
		for _, r := range client.PollRecords(ctx, count-len(values)).Records() {
			values = append(values, string(r.Value))
		}
		if ctx.Err() != nil {
			c.t.Fatalf("read only %q\n%v", values, c.Timeline())
		}
	}
	return values
}

func (c rig) wantNothingToRead(client *kgo.Client) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.Context(), 2*time.Second)
	defer cancel()
	same(c, "records read", len(client.PollFetches(ctx).Records()), 0)
}

// want settles, and compares partition 0 of orders.
func (c rig) want(state string) {
	c.t.Helper()
	c.Settle()
	p := c.Partition("orders", 0)
	same(c, "orders-0", fmt.Sprintf("leader %d isr %v", p.Leader, p.ISR.Sorted()), state)
}

func (c rig) wantLog(broker metadata.NodeID, values ...string) {
	c.t.Helper()
	same(c, fmt.Sprint("the log of broker ", broker), c.Broker(broker).Log("orders", 0).Values(), values)
}

func (c rig) wantLost(values ...string) {
	c.t.Helper()
	same(c, "lost records", controllertest.Log{Records: c.Lost("orders", 0)}.Values(), values)
}

// ask sends a request to one broker.
func ask[Response kmsg.Response](c rig, client *kgo.Client, broker int, request kmsg.Request) Response {
	c.t.Helper()
	response, err := client.Broker(broker).Request(c.Context(), request)
	c.must(err)
	return response.(Response)
}
