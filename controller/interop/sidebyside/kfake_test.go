package main

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
)

const benchTopic = "orders"

// testCluster starts three brokers on loopback ports, with a topic of one partition.
type testCluster func(b *testing.B) (addrs []string, stop func())

func ourTestCluster(replicas int) testCluster {
	return func(b *testing.B) ([]string, func()) {
		c, err := controllertest.Start(controllertest.Options{TCP: true})
		if err != nil {
			b.Fatal(err)
		}
		c.CreateTopic(controller.TopicSpec{Name: benchTopic, Partitions: 1, ReplicationFactor: replicas})
		return c.Addrs(), func() {
			if err := c.Close(); err != nil {
				b.Fatal(err)
			}
		}
	}
}

func kfakeCluster(b *testing.B) ([]string, func()) {
	c, err := kfake.NewCluster(kfake.SeedTopics(1, benchTopic))
	if err != nil {
		b.Fatal(err)
	}
	return c.ListenAddrs(), c.Close
}

func onEachTestCluster(b *testing.B, bench func(*testing.B, testCluster)) {
	b.Run("kfake", func(b *testing.B) { bench(b, kfakeCluster) })
	b.Run("one-replica", func(b *testing.B) { bench(b, ourTestCluster(1)) })
	b.Run("three-replicas", func(b *testing.B) { bench(b, ourTestCluster(3)) })
}

func BenchmarkBoot(b *testing.B) {
	onEachTestCluster(b, func(b *testing.B, start testCluster) {
		for b.Loop() {
			_, stop := start(b)
			stop()
		}
	})
}

// BenchmarkRecords writes 100,000 records of 100 bytes with franz-go's defaults, and then reads them.
func BenchmarkRecords(b *testing.B) {
	const count = 100_000
	onEachTestCluster(b, func(b *testing.B, start testCluster) {
		for b.Loop() {
			b.StopTimer()
			addrs, stop := start(b)
			b.StartTimer()
			writeAndRead(b, addrs, count)
			b.StopTimer()
			stop()
			b.StartTimer()
		}
		b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "records/s")
	})
}

func writeAndRead(b *testing.B, addrs []string, count int) {
	client, err := kgo.NewClient(kgo.SeedBrokers(addrs...), kgo.DefaultProduceTopic(benchTopic))
	if err != nil {
		b.Fatal(err)
	}
	defer client.Close()
	records := make([]*kgo.Record, count)
	for i := range records {
		records[i] = kgo.SliceRecord(make([]byte, 100))
	}
	if err := client.ProduceSync(b.Context(), records...).FirstErr(); err != nil {
		b.Fatal(err)
	}
	client.AddConsumeTopics(benchTopic)
	for read := 0; read < count; {
		fetches := client.PollFetches(b.Context())
		if err := fetches.Err(); err != nil {
			b.Fatal(err)
		}
		read += fetches.NumRecords()
	}
}
