// Without this tag, a transactional session of franz-go can wait on a mutex, which freezes the virtual clock.
//go:build synctests

package pipeline

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
)

func TestEachWordIsShoutedOnceThoughTheCoordinatorDies(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := controllertest.New(t, controllertest.Options{})
		for _, topic := range []string{"words", "shouts"} {
			c.CreateTopic(controller.TopicSpec{Name: topic, Partitions: 1, ReplicationFactor: 3, MinISR: 2})
		}
		cluster := []kgo.Opt{kgo.SeedBrokers(c.Addrs()...), kgo.Dialer(c.Dial)}
		client, err := kgo.NewClient(append(cluster, kgo.ConsumeTopics("shouts"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))...)
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		const text = "a b c d e f g h i j k l"
		for word := range strings.FieldsSeq(text) {
			if err := client.ProduceSync(c.Context(), &kgo.Record{Topic: "words", Value: []byte(word)}).FirstErr(); err != nil {
				t.Fatal(err)
			}
		}

		// The second transaction is decided, and its coordinator dies before anyone has heard of that.
		death := c.Requests(kmsg.EndTxn, controllertest.Match{Skip: 1, Count: 1}).KillAfterPrepare()
		worker := Worker{ID: "shouter-1", Group: "shouters", Input: "words", Transform: func(r *kgo.Record) []*kgo.Record {
			return []*kgo.Record{{Topic: "shouts", Value: bytes.ToUpper(r.Value)}}
		}}
		ctx, stop := context.WithCancel(c.Context())
		var running sync.WaitGroup
		defer running.Wait()
		defer stop()
		running.Go(func() {
			for ctx.Err() == nil {
				t.Log("the worker has stopped:", worker.Run(ctx, cluster...))
			}
		})

		var shouts []string
		for !slices.Contains(shouts, "L") && ctx.Err() == nil {
			client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { shouts = append(shouts, string(r.Value)) })
		}
		if got := strings.Join(shouts, " "); got != strings.ToUpper(text) || death.Hits() != 1 {
			t.Errorf("read %q\n%v", got, c.Timeline())
		}
	})
}

func TestAWorkerStopsThoughItsWriteIsNeverAcknowledged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := controllertest.New(t, controllertest.Options{})
		c.CreateTopic(controller.TopicSpec{Name: "words"})
		c.CreateTopic(controller.TopicSpec{Name: "shouts"})
		cluster := []kgo.Opt{kgo.SeedBrokers(c.Addrs()...), kgo.Dialer(c.Dial)}
		client, err := kgo.NewClient(cluster...)
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		if err := client.ProduceSync(c.Context(), &kgo.Record{Topic: "words"}).FirstErr(); err != nil {
			t.Fatal(err)
		}

		silence := c.Requests(kmsg.Produce, controllertest.Match{Topic: "shouts"}).DropReply()
		worker := Worker{ID: "shouter-1", Group: "shouters", Input: "words", Transform: func(*kgo.Record) []*kgo.Record {
			return []*kgo.Record{{Topic: "shouts"}}
		}}
		ctx, stop := context.WithCancel(c.Context())
		ended := make(chan error, 1)
		go func() { ended <- worker.Run(ctx, cluster...) }()
		c.Eventually("the worker to write", func() bool { return silence.Hits() > 0 })
		stop()
		select {
		case <-ended:
		case <-time.After(20 * time.Second):
			t.Error("the worker is still running")
			silence.Undo()
			<-ended
		}
	})
}
