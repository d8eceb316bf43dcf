package partition

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// noTimestamp is the timestamp of a record that has none.
const noTimestamp = -1

// Rules is what a topic's configs ask of a producer's batch.
type Rules struct {
	// MaxBytes is max.message.bytes, and SegmentBytes is segment.bytes.
	MaxBytes, SegmentBytes int64
	// MaxRecordBytes is max.decompressed.message.bytes. It bounds each record of a compressed batch.
	MaxRecordBytes int64
	// Compression is compression.type.
	Compression string
	// LogAppendTime is set if the leader replaces the timestamps. Otherwise they may lie at most
	// MillisBefore before its clock, and MillisAfter after it.
	LogAppendTime             bool
	MillisBefore, MillisAfter int64
	// NeedsKeys is set for a compacted topic.
	NeedsKeys bool
}

// Validate reads every record of a producer's batch, as Kafka's leader does, and returns the batch to append.
// That has the topic's compression, and the highest timestamp of its records whatever the producer claimed.
func (b *Batch) Validate(rules Rules, now time.Time) (*Batch, error) {
	if err := b.checkHeader(rules); err != nil {
		return nil, err
	}
	records, err := b.decode()
	if err != nil {
		return nil, err
	}
	header := b.header
	header.MaxTimestamp = noTimestamp
	var plain []byte
	misnumbered := false
	for i, r := range records {
		timestamp := b.header.FirstTimestamp + r.TimestampDelta64
		if b.HasLogAppendTime() {
			timestamp = b.header.MaxTimestamp
		}
		if err := rules.checkTimestamp(timestamp, b.HasLogAppendTime(), now); err != nil {
			return nil, err
		}
		if b.codec() != kgo.CodecNone && int64(r.Length) > rules.MaxRecordBytes {
			return nil, protocol.Errorf(kerr.InvalidRecord,
				"record %d takes %d bytes, which is over the topic's max.decompressed.message.bytes", i, r.Length)
		}
		if rules.NeedsKeys && r.Key == nil {
			return nil, protocol.Errorf(kerr.InvalidRecord, "record %d has no key, and the topic is compacted", i)
		}
		header.MaxTimestamp = max(header.MaxTimestamp, timestamp)
		misnumbered = misnumbered || r.OffsetDelta != int32(i)
		r.OffsetDelta = int32(i)
		r.TimestampDelta64 = timestamp - header.FirstTimestamp
		plain = appendRecord(plain, r)
	}
	header.Attributes &^= logAppendTime | deleteHorizon

	codec := codecFor(rules.Compression, b.codec())
	// Kafka numbers the records anew only in a batch that it has had to decompress.
	if codec != b.codec() || (misnumbered && codec != kgo.CodecNone) {
		header.Attributes = header.Attributes&^codecMask | int16(codec)
		if header.Records, err = compress(plain, codec); err != nil {
			return nil, err
		}
	}
	valid := seal(header)
	if int64(valid.Size()) > rules.SegmentBytes && valid.checkSize(rules) == nil {
		return nil, protocol.Errorf(kerr.RecordListTooLarge, "the batch takes %d bytes, which is over the topic's segment.bytes", valid.Size())
	}
	return valid, valid.checkSize(rules)
}

func (b *Batch) checkSize(rules Rules) error {
	if int64(b.Size()) > rules.MaxBytes {
		return protocol.Errorf(kerr.MessageTooLarge, "the batch takes %d bytes, which is over the topic's max.message.bytes", b.Size())
	}
	return nil
}

func (b *Batch) checkHeader(rules Rules) error {
	switch h := &b.header; {
	case h.FirstOffset != 0:
		return protocol.Errorf(kerr.InvalidRecord, "the batch begins at offset %d: a producer numbers its records from 0", h.FirstOffset)
	case b.checkSize(rules) != nil:
		return b.checkSize(rules)
	case b.checkIntact() != nil:
		return b.checkIntact()
	case h.NumRecords <= h.LastOffsetDelta:
		return protocol.Errorf(kerr.InvalidRecord, "the batch has gaps, which only compaction may leave")
	case h.Attributes&transactional != 0 && h.ProducerID < 0:
		return protocol.Errorf(kerr.InvalidRecord, "the batch is part of a transaction, and has no producer id")
	case h.Attributes&control != 0:
		return protocol.Errorf(kerr.InvalidRecord, "only brokers write control batches")
	case h.ProducerID >= 0 && h.FirstSequence < 0:
		return protocol.Errorf(kerr.InvalidRecord, "the batch of producer %d has no sequence number", h.ProducerID)
	}
	return nil
}

// FromProducer parses what a Produce request has for one partition. That must be one whole batch, in today's format.
// All else is for Validate to check.
func FromProducer(src []byte) (*Batch, error) {
	const magicAt = 16
	if len(src) <= magicAt || src[magicAt] != 2 || int64(binary.BigEndian.Uint32(src[lengthEnd-4:])) != int64(len(src)-lengthEnd) {
		return nil, protocol.Errorf(kerr.InvalidRecord, "a request holds one whole batch for each partition, in the format of Kafka 0.11 or later")
	}
	return frame(src)
}

// BeginsWithTransaction reports whether the first of a producer's batches is transactional, whatever follows it.
func BeginsWithTransaction(src []byte) bool {
	b, err := frame(src)
	return err == nil && b.header.Attributes&transactional != 0
}

// AsksForTransaction reports whether a producer's batch needs the word of a transaction's coordinator.
func (b *Batch) AsksForTransaction() bool {
	return b.header.Attributes&transactional != 0 && b.header.ProducerID >= 0
}

// decode returns the records, and fails unless they are exactly what the header announces.
func (b *Batch) decode() (records []kmsg.Record, _ error) {
	plain, err := b.plain()
	if err != nil {
		// Kafka has no code for this, and answers UNKNOWN_SERVER_ERROR too.
		return nil, protocol.Errorf(kerr.UnknownServerError, "the batch is not compressed as its attributes say: %v", err)
	}
	for len(plain) > 0 {
		length, prefix := kbin.Varint(plain)
		var r kmsg.Record
		if prefix <= 0 || length < 0 || int(length) > len(plain)-prefix || r.ReadFrom(plain[:prefix+int(length)]) != nil ||
			!bytes.Equal(appendRecord(nil, r), plain[:prefix+int(length)]) {
			return nil, protocol.Errorf(kerr.InvalidRecord, "record %d of the batch is malformed", len(records))
		}
		records = append(records, r)
		plain = plain[prefix+int(length):]
	}
	if len(records) != int(b.header.NumRecords) {
		return nil, protocol.Errorf(kerr.InvalidRecord, "the batch claims %d records, and has %d", b.header.NumRecords, len(records))
	}
	return records, nil
}

// appendRecord encodes a record with the length that it has.
func appendRecord(dst []byte, r kmsg.Record) []byte {
	r.Length = 0
	r.TimestampDelta = 0 // kmsg writes this older field if the other is 0
	r.Length = int32(len(r.AppendTo(nil)) - 1)
	return r.AppendTo(dst)
}

func (r Rules) checkTimestamp(timestamp int64, claimsAppendTime bool, now time.Time) error {
	age := now.UnixMilli() - timestamp
	var problem string
	switch checked := !r.LogAppendTime && timestamp != noTimestamp; {
	case checked && age > r.MillisBefore:
		problem = fmt.Sprintf("is %d ms old, which is over the topic's message.timestamp.before.max.ms", age)
	case checked && -age > r.MillisAfter:
		problem = fmt.Sprintf("is %d ms ahead, which is over the topic's message.timestamp.after.max.ms", -age)
	case !checked && claimsAppendTime:
		problem = "is marked as LogAppendTime, which only a broker may do"
	default:
		return nil
	}
	return protocol.Errorf(kerr.InvalidTimestamp, "the timestamp %d %s", timestamp, problem)
}
