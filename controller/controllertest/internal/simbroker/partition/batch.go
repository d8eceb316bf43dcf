package partition

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// The bits of a batch's attributes.
const (
	codecMask     = 0x07
	logAppendTime = 0x08
	transactional = 0x10
	control       = 0x20 // The batch is a transaction's marker.
)

// Positions in an encoded batch: its length counts the bytes from lengthEnd, and its checksum covers those from
// checksumStart.
const (
	lengthEnd     = 12
	checksumStart = 21
)

// Batch is records as a producer sent them, compressed or not. It never changes once it is in a log.
type Batch struct {
	header kmsg.RecordBatch
	bytes  []byte
	// arrived is when this broker got it. Retention goes by that if its records have no timestamps.
	arrived time.Time
}

// Base returns the offset of the first record.
func (b *Batch) Base() isr.LogOffset { return isr.LogOffset(b.header.FirstOffset) }

// End returns the offset after the last record.
func (b *Batch) End() isr.LogOffset { return b.Base() + isr.LogOffset(b.header.LastOffsetDelta) + 1 }

// Epoch returns the epoch of the leader that appended the batch.
func (b *Batch) Epoch() metadata.LeaderEpoch {
	return metadata.LeaderEpoch(b.header.PartitionLeaderEpoch)
}

// Equal compares every byte.
func (b *Batch) Equal(other *Batch) bool { return bytes.Equal(b.bytes, other.bytes) }

// Size returns how many bytes the batch takes.
func (b *Batch) Size() int { return len(b.bytes) }

// MaxTimestamp returns the highest timestamp of the batch's records, in milliseconds.
func (b *Batch) MaxTimestamp() int64 { return b.header.MaxTimestamp }

// HasLogAppendTime reports whether the leader has replaced the producer's timestamps by its own.
func (b *Batch) HasLogAppendTime() bool { return b.header.Attributes&logAppendTime != 0 }

// Transactional reports whether the batch belongs to a transaction or ends one.
func (b *Batch) Transactional() bool { return b.header.Attributes&(transactional|control) != 0 }

// At returns a copy of the batch as a leader appends it: with its first offset and the leader's epoch.
func (b *Batch) At(base isr.LogOffset, epoch metadata.LeaderEpoch) *Batch {
	header := b.header
	header.FirstOffset = int64(base)
	header.PartitionLeaderEpoch = int32(epoch)
	return seal(header)
}

// WithLogAppendTime returns a copy of the batch in which every record has the given time.
func (b *Batch) WithLogAppendTime(now time.Time) *Batch {
	header := b.header
	header.Attributes |= logAppendTime
	header.MaxTimestamp = now.UnixMilli()
	return seal(header)
}

func checksum(encoded []byte) int32 {
	return int32(crc32.Checksum(encoded[checksumStart:], crc32.MakeTable(crc32.Castagnoli)))
}

// CutBatch parses and checks the batch at the start of src. The result shares memory with src.
func CutBatch(src []byte) (_ *Batch, rest []byte, _ error) {
	b, err := frame(src)
	if err == nil {
		err = b.checkIntact()
	}
	if err != nil {
		return nil, nil, err
	}
	return b, src[b.Size():], nil
}

// frame parses the header of the batch at the start of src.
func frame(src []byte) (*Batch, error) {
	b := &Batch{arrived: time.Now()}
	if err := b.header.ReadFrom(src); err != nil || b.header.Length < 0 || int(b.header.Length) > len(src)-lengthEnd {
		return nil, protocol.Errorf(kerr.CorruptMessage, "the batch is cut short")
	}
	if b.header.Magic != 2 {
		return nil, protocol.Errorf(kerr.UnsupportedForMessageFormat,
			"the batch has format %d: use a client for Kafka 0.11 or later", b.header.Magic)
	}
	size := lengthEnd + int(b.header.Length)
	b.bytes = src[:size:size]
	return b, nil
}

func (b *Batch) checkIntact() error {
	switch {
	case b.Size() < checksumStart || checksum(b.bytes) != b.header.CRC:
		return protocol.Errorf(kerr.CorruptMessage, "the batch fails its checksum")
	case b.header.NumRecords < 0 || b.header.LastOffsetDelta < max(b.header.NumRecords-1, 0):
		return protocol.Errorf(kerr.InvalidRecord,
			"the batch claims %d records and a last offset delta of %d", b.header.NumRecords, b.header.LastOffsetDelta)
	}
	return nil
}

// seal encodes a batch, and fills in its length and its checksum.
func seal(header kmsg.RecordBatch) *Batch {
	encoded := header.AppendTo(nil)
	header.Length = int32(len(encoded) - lengthEnd)
	header.CRC = checksum(encoded)
	binary.BigEndian.PutUint32(encoded[lengthEnd-4:], uint32(header.Length))
	binary.BigEndian.PutUint32(encoded[checksumStart-4:], uint32(header.CRC))
	header.Records = encoded[len(encoded)-len(header.Records):]
	return &Batch{header: header, bytes: encoded, arrived: time.Now()}
}

// NewBatch makes a batch of keys and values that the broker itself writes.
func NewBatch(records ...Record) *Batch {
	now := time.Now().UnixMilli()
	header := kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
	}
	for i, r := range records {
		record := kmsg.Record{OffsetDelta: int32(i), Key: r.Key, Value: r.Value}
		record.Length = int32(len(record.AppendTo(nil)) - 1)
		header.Records = record.AppendTo(header.Records)
	}
	return seal(header)
}

// Record is one record in a replica's log.
type Record struct {
	Offset isr.LogOffset
	// LeaderEpoch is that of the leader that appended it.
	LeaderEpoch metadata.LeaderEpoch
	Time        time.Time
	Key, Value  []byte
}

// Records decompresses the batch. If its producer garbled it, the result is the records before the damage.
func (b *Batch) Records() (records []Record) {
	plain, _ := b.plain()
	for len(plain) > 0 {
		length, prefix := kbin.Varint(plain)
		var r kmsg.Record
		if prefix <= 0 || length < 0 || int(length) > len(plain)-prefix || r.ReadFrom(plain[:prefix+int(length)]) != nil {
			break
		}
		timestamp := b.header.FirstTimestamp + r.TimestampDelta64
		if b.HasLogAppendTime() {
			timestamp = b.header.MaxTimestamp
		}
		records = append(records, Record{
			Offset:      b.Base() + isr.LogOffset(r.OffsetDelta),
			LeaderEpoch: b.Epoch(),
			Time:        time.UnixMilli(timestamp),
			Key:         bytes.Clone(r.Key),
			Value:       bytes.Clone(r.Value),
		})
		plain = plain[prefix+int(length):]
	}
	return records
}
