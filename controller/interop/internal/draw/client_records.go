package draw

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

type sequenceKey struct {
	topic     string
	partition int32
	producer  int64
	epoch     int16
}

func (d clientDrawer) produce(version int16) kmsg.Request {
	topic := kmsg.ProduceRequestTopic{Topic: rarely(d.drawer, 40, d.topic(), "__consumer_offsets")}
	topic.TopicID = d.idOf(topic.Topic)
	req := &kmsg.ProduceRequest{
		Version: version, Acks: rarely(d.drawer, 30, oneOf[int16](d.drawer, -1, 1), 2, -2), TimeoutMillis: timeoutMillis,
	}
	p := d.transactor()
	inTransaction := d.oneIn(2)
	if inTransaction != d.oneIn(30) {
		req.TransactionID = &p.transactionalID
	}
	for _, id := range d.partitions() {
		b := d.batch()
		if inTransaction {
			d.enlist(&b, p, topic.Topic, id)
		} else if d.oneIn(3) {
			d.number(&b, sequenceKey{topic: topic.Topic, partition: id, producer: idempotentProducer})
		}
		topic.Partitions = append(topic.Partitions, kmsg.ProduceRequestTopicPartition{Partition: id, Records: d.finish(b)})
	}
	req.Topics = append(req.Topics, topic)
	return req
}

// timestamp keeps far from every limit, and from the times that a broker's own clock shows during a run.
func (d clientDrawer) timestamp() int64 {
	usual := -time.Duration(1+d.IntN(20)) * time.Minute
	return d.Began.Add(rarely(d.drawer, 12, usual, 50*time.Minute, 3*time.Hour, -48*time.Hour)).UnixMilli()
}

func (d clientDrawer) batch() kmsg.RecordBatch {
	b := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: d.timestamp(), MaxTimestamp: -1,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 1 + d.Int32N(3),
	}
	b.LastOffsetDelta = b.NumRecords - 1
	for i := range b.NumRecords {
		at := rarely(d.drawer, 3, b.FirstTimestamp, d.timestamp())
		b.MaxTimestamp = max(b.MaxTimestamp, at)
		r := kmsg.Record{OffsetDelta: i, TimestampDelta64: at - b.FirstTimestamp}
		r.Key = rarely(d.drawer, 4, fmt.Append(nil, d.IntN(5)), nil)
		r.Value = rarely(d.drawer, 8, fmt.Append(nil, d.IntN(1000)), nil, []byte{}, []byte(strings.Repeat("long", 1000)))
		r.Headers = rarely(d.drawer, 8, nil, []kmsg.Header{{Key: "h", Value: []byte("v")}, {Key: "null"}})
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records = r.AppendTo(b.Records)
	}
	return b
}

// finish encodes a batch. It may compress it, or give it one fault.
func (d clientDrawer) finish(b kmsg.RecordBatch) []byte {
	if d.oneIn(3) {
		codec := oneOf(d.drawer, kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression())
		compressor, _ := kgo.DefaultCompressor(codec) // it knows all four
		compressed, used := compressor.Compress(new(bytes.Buffer), b.Records)
		b.Records = compressed
		b.Attributes |= int16(used)
		return encode(b)
	}
	if d.oneIn(4) {
		return d.spoil(b)
	}
	return encode(b)
}

// number makes the batch an idempotent producer's. It may be a retry, leave a gap, or be of another epoch.
func (d clientDrawer) number(b *kmsg.RecordBatch, to sequenceKey) {
	b.ProducerID = to.producer
	b.ProducerEpoch = d.idempotentEpoch()
	b.FirstSequence = rarely(d.drawer, 3, d.sequences[to], 0, d.Int32N(6))
	d.sequences[to] = b.FirstSequence + b.NumRecords
}

func (d clientDrawer) idempotentEpoch() int16 { return rarely[int16](d.drawer, 8, 1, 0, 2) }

func (d clientDrawer) spoil(b kmsg.RecordBatch) []byte {
	switch d.IntN(14) {
	case 0, 1:
		b.MaxTimestamp = -1
	case 2:
		b.MaxTimestamp = d.timestamp()
	case 3:
		b.Attributes |= 1 // gzip, which it is not
	case 4:
		b.Attributes |= 8 // LogAppendTime
	case 5:
		b.FirstOffset = 5
	case 6:
		b.LastOffsetDelta++
	case 7:
		b.NumRecords++
		b.LastOffsetDelta++
	case 8:
		b.Records = slices.Concat(b.Records, b.Records)
	case 9:
		b.ProducerID = unknownProducer
		b.ProducerEpoch = 0
		b.FirstSequence = -1
	case 10:
		encoded := encode(b)
		encoded[len(encoded)-1]++
		return encoded
	case 11:
		return slices.Concat(encode(b), encode(b))
	case 12:
		return encode(b)[:d.IntN(61)]
	case 13:
		b.Magic = 1
	}
	return encode(b)
}

// encode fills in the length and the checksum.
func encode(b kmsg.RecordBatch) []byte {
	encoded := b.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-12))
	binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli)))
	return encoded
}

func (d clientDrawer) offset() int64 { return rarely(d.drawer, 8, d.Int64N(8), -1, -5, 1000) }

// fetch has limits that take one batch or all, since two brokers compress a batch to different sizes.
func (d clientDrawer) fetch(version int16) kmsg.Request {
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaID = -1
	req.MaxBytes = rarely[int32](d.drawer, 8, 1<<20, 1)
	req.IsolationLevel = oneOf[int8](d.drawer, 0, 1)
	if d.oneIn(8) {
		req.SessionID = oneOf[int32](d.drawer, 0, 7)
		req.SessionEpoch = oneOf[int32](d.drawer, -1, 0, 1)
	}
	topic := kmsg.FetchRequestTopic{Topic: d.topic()}
	topic.TopicID = d.idOf(topic.Topic)
	for _, id := range d.partitions() {
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition = id
		p.CurrentLeaderEpoch = d.leaderEpoch()
		p.FetchOffset = d.offset()
		p.PartitionMaxBytes = rarely[int32](d.drawer, 8, 1<<20, 1)
		if version >= 12 {
			p.LastFetchedEpoch = rarely[int32](d.drawer, 8, -1, 0, 3)
		}
		topic.Partitions = append(topic.Partitions, p)
	}
	req.Topics = append(req.Topics, topic)
	return req
}

func (d clientDrawer) listOffsets(int16) kmsg.Request {
	const newest = -3
	topic := kmsg.ListOffsetsRequestTopic{Topic: d.topic()}
	for _, id := range rarely(d.drawer, 15, d.partitions(), []int32{0, 1, 0}) {
		at := rarely(d.drawer, 12, oneOf(d.drawer, -1, -2, newest, d.timestamp(), d.timestamp()), 0, -9)
		if at == newest && d.trimmed[topic.Topic] { // Kafka may name a record that is deleted
			at = -1
		}
		if d.limited[topic.Topic] { // Kafka applies that limit to a search too
			at = -2
		}
		topic.Partitions = append(topic.Partitions,
			kmsg.ListOffsetsRequestTopicPartition{Partition: id, CurrentLeaderEpoch: d.leaderEpoch(), Timestamp: at})
	}
	return &kmsg.ListOffsetsRequest{
		ReplicaID: -1, IsolationLevel: oneOf[int8](d.drawer, 0, 1), Topics: []kmsg.ListOffsetsRequestTopic{topic},
	}
}

func (d clientDrawer) epochEnd(int16) kmsg.Request {
	topic := kmsg.OffsetForLeaderEpochRequestTopic{Topic: d.topic()}
	for _, id := range d.partitions() {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetForLeaderEpochRequestTopicPartition{
			Partition: id, CurrentLeaderEpoch: d.leaderEpoch(), LeaderEpoch: oneOf[int32](d.drawer, 0, 0, -1, 3),
		})
	}
	return &kmsg.OffsetForLeaderEpochRequest{ReplicaID: -1, Topics: []kmsg.OffsetForLeaderEpochRequestTopic{topic}}
}

func (d clientDrawer) recordDeletion(int16) kmsg.Request {
	topic := kmsg.DeleteRecordsRequestTopic{Topic: rarely(d.drawer, 20, d.topic(), "__consumer_offsets")}
	for _, id := range d.partitions() {
		offset := d.offset()
		// A cut inside a batch of an open transaction would leave Kafka's last stable offset below the log's start.
		if offset > 0 && d.transactedIn(topic.Topic, id) {
			offset = -1
		}
		topic.Partitions = append(topic.Partitions, kmsg.DeleteRecordsRequestTopicPartition{Partition: id, Offset: offset})
	}
	return &kmsg.DeleteRecordsRequest{TimeoutMillis: timeoutMillis, Topics: []kmsg.DeleteRecordsRequestTopic{topic}}
}

func (d clientDrawer) logDirs(int16) kmsg.Request {
	return &kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: d.topic(), Partitions: d.partitions()}}}
}
