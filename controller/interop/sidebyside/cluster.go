package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
)

const (
	brokers            = 6
	partitionsPerTopic = 100
	// topicsPerRequest stays under Kafka's 10,000 records an operation.
	topicsPerRequest  = 50
	isrConnections    = 64
	createConnections = 4
)

// cluster is the brokers, which exist only as registrations.
type cluster struct{ epochs [brokers]int64 }

func (b *bench) registerBrokers() error {
	for id := range int32(brokers) {
		req := kmsg.NewPtrBrokerRegistrationRequest()
		req.Version = 4
		req.BrokerID = id
		req.ClusterID = clusterID
		req.IncarnationID = [16]byte{1, byte(id)}
		req.LogDirs = [][16]byte{{2, byte(id)}}
		req.Listeners = []kmsg.BrokerRegistrationRequestListener{{Name: "PLAINTEXT", Host: "localhost", Port: uint16(9092 + id)}}
		for _, f := range configs.SupportedFeatures() {
			req.Features = append(req.Features,
				kmsg.BrokerRegistrationRequestFeature{Name: f.Name, MaxSupportedVersion: int16(f.Max)})
		}
		resp, err := ask[*kmsg.BrokerRegistrationResponse](b.conn, req)
		if err != nil {
			return err
		}
		b.epochs[id] = resp.BrokerEpoch
		if err := b.heartbeat(id, false); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) heartbeat(id int32, fence bool) error {
	resp, err := ask[*kmsg.BrokerHeartbeatResponse](b.conn, &kmsg.BrokerHeartbeatRequest{
		BrokerID: id, BrokerEpoch: b.epochs[id], CurrentMetadataOffset: math.MaxInt64, WantFence: fence,
	})
	if err == nil && resp.IsFenced != fence {
		err = fmt.Errorf("broker %d asked to be fenced: %t, and is: %t", id, fence, resp.IsFenced)
	}
	return err
}

// inParallel gives each worker a connection of its own.
func (b *bench) inParallel(workers int, work func(worker int, c *conn) error) (err error) {
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	done := make(chan error)
	for worker := range workers {
		go func() {
			c, err := dial(ctx, b.active.addr)
			if err == nil {
				err = work(worker, c)
			}
			done <- err
		}()
	}
	for range workers {
		if failure := <-done; err == nil {
			err = failure
		}
	}
	return err
}

func createTopics(c *conn, topics ...kmsg.CreateTopicsRequestTopic) (*kmsg.CreateTopicsResponse, error) {
	return ask[*kmsg.CreateTopicsResponse](c, &kmsg.CreateTopicsRequest{
		Version:       7,
		TimeoutMillis: int32(waitLimit.Milliseconds()),
		Topics:        topics,
	})
}

// alterPartitions has each connection take one follower out of its own partition's ISR and put it back, again and again.
func (b *bench) alterPartitions() error {
	topic := kmsg.CreateTopicsRequestTopic{Topic: "isr", NumPartitions: -1, ReplicationFactor: -1}
	replicas := func(id int32) []int32 { return []int32{id % brokers, (id + 1) % brokers, (id + 2) % brokers} }
	for id := range int32(isrConnections) {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: id, Replicas: replicas(id)})
	}
	created, err := createTopics(b.conn, topic)
	if err != nil {
		return err
	}
	var count atomic.Int64
	var enough atomic.Bool
	rate := make(chan float64, 1)
	go func() {
		rate <- steadyRate(&count, b.span())
		enough.Store(true)
	}()
	err = b.inParallel(isrConnections, func(worker int, c *conn) error {
		id := int32(worker)
		for epoch := int32(0); ; epoch++ {
			p := kmsg.AlterPartitionRequestTopicPartition{Partition: id, PartitionEpoch: epoch, NewISR: replicas(id)[:2+epoch%2]}
			resp, err := exchange[*kmsg.AlterPartitionResponse](c, &kmsg.AlterPartitionRequest{
				Version: 2, BrokerID: p.NewISR[0], BrokerEpoch: b.epochs[p.NewISR[0]],
				Topics: []kmsg.AlterPartitionRequestTopic{
					{TopicID: created.Topics[0].TopicID, Partitions: []kmsg.AlterPartitionRequestTopicPartition{p}},
				},
			})
			if err == nil {
				err = kerr.ErrorForCode(resp.ErrorCode)
			}
			if err == nil {
				err = kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
			}
			count.Add(1)
			if err != nil || enough.Load() {
				return err
			}
		}
	})
	b.note(isrChanges, <-rate)
	return err
}

// steadyRate waits for the JIT compiler to finish. It measures one span, after three in a row in which the rate
// has not risen.
func steadyRate(count *atomic.Int64, span time.Duration) float64 {
	rate := func() float64 {
		before := count.Load()
		began := time.Now()
		time.Sleep(span)
		return float64(count.Load()-before) / time.Since(began).Seconds()
	}
	for record, flat := 0.0, 0; flat < 3; flat++ {
		if now := rate(); now > 1.05*record {
			record = now
			flat = -1
		}
	}
	return rate()
}

func (b *bench) createPartitions(partitions int) error {
	var next atomic.Int64
	return b.timed(creation, func() error {
		return b.inParallel(createConnections, func(_ int, c *conn) (err error) {
			for err == nil {
				var topics []kmsg.CreateTopicsRequestTopic
				end := int(next.Add(topicsPerRequest))
				for i := end - topicsPerRequest; i < min(end, partitions/partitionsPerTopic); i++ {
					topics = append(topics, kmsg.CreateTopicsRequestTopic{
						Topic:             fmt.Sprintf("topic-%06d", i),
						NumPartitions:     partitionsPerTopic,
						ReplicationFactor: 3,
					})
				}
				if len(topics) == 0 {
					break
				}
				_, err = createTopics(c, topics...)
			}
			return err
		})
	})
}

// fenceBroker ends when an observer, which has been fetching all along, has all that was committed when the answer came.
func (b *bench) fenceBroker() error {
	before, err := b.describe()
	if err != nil {
		return err
	}
	var end atomic.Int64
	end.Store(math.MaxInt64)
	return b.timed(fencing, func() error {
		observed := make(chan error, 1)
		go func() { observed <- b.inParallel(1, func(_ int, c *conn) error { return observe(c, before, &end) }) }()
		err := b.heartbeat(0, true)
		after, unknown := b.describe()
		end.Store(after.HighWatermark)
		return errors.Join(err, unknown, <-observed)
	})
}

// observe reads only the batches' headers, so that the client's own speed is not part of the measure.
func observe(c *conn, from kmsg.DescribeQuorumResponseTopicPartition, end *atomic.Int64) error {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.FetchOffset = from.HighWatermark
	asked.CurrentLeaderEpoch = from.LeaderEpoch
	asked.LastFetchedEpoch = from.LeaderEpoch
	asked.PartitionMaxBytes = 8 << 20
	for asked.FetchOffset < end.Load() {
		req := kmsg.NewPtrFetchRequest()
		req.Version = 17
		req.MaxBytes = asked.PartitionMaxBytes
		req.MaxWaitMillis = 10
		req.Topics = []kmsg.FetchRequestTopic{
			{TopicID: protocol.MetadataTopicID(), Partitions: []kmsg.FetchRequestTopicPartition{asked}},
		}
		resp, err := ask[*kmsg.FetchResponse](c, req)
		if err != nil {
			return err
		}
		answer := resp.Topics[0].Partitions[0]
		if answer.SnapshotID.EndOffset >= 0 || answer.DivergingEpoch.EndOffset >= 0 {
			return errors.New("the observer has fallen off the log")
		}
		const lengthAt, lengthEnd, lastDeltaAt = 8, 12, 23
		for batches := answer.RecordBatches; len(batches) >= lengthEnd; {
			size := lengthEnd + int(binary.BigEndian.Uint32(batches[lengthAt:]))
			if size > len(batches) { // Kafka cuts the last one short
				break
			}
			asked.FetchOffset = int64(binary.BigEndian.Uint64(batches)) + int64(
				binary.BigEndian.Uint32(batches[lastDeltaAt:])) + 1
			batches = batches[size:]
		}
	}
	return nil
}
