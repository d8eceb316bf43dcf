package metadata

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Kafka's limits on one batch.
const (
	MaxBatchRecords = 10_000
	MaxBatchBytes   = 8 << 20
)

// Where the fields of a batch's header lie.
const (
	batchLengthAt     = 8
	batchEpochAt      = 12 // the length counts from here
	batchChecksumAt   = 17
	batchAttributesAt = 21 // the checksum covers from here
	batchHeaderSize   = 61
)

const (
	batchMagic       = 2
	controlAttribute = 0x20
	absent           = -1
)

// Batch is records that take effect together. They are all ordinary or all control records.
type Batch struct {
	// BaseOffset is the offset of the first record.
	BaseOffset Offset
	// Epoch is that of the controller that wrote the batch.
	Epoch QuorumEpoch
	// Time is kept to the millisecond.
	Time    time.Time
	Records []Record
	// MetadataVersion is the cluster's level before the batch. It selects the versions in which [Batch.AppendBinary]
	// writes the records, until one of them changes the level. It is not stored. 0 stands for the newest level.
	MetadataVersion FeatureLevel
}

// NextOffset returns the offset that follows the last record.
func (b Batch) NextOffset() Offset { return b.BaseOffset + Offset(len(b.Records)) }

// AppendBinary appends the batch as Kafka stores it. It refuses one that Kafka could not read.
func (b Batch) AppendBinary(dst []byte) ([]byte, error) {
	if len(b.Records) == 0 || len(b.Records) > MaxBatchRecords {
		return dst, fmt.Errorf("a batch holds 1 to %d records, not %d", MaxBatchRecords, len(b.Records))
	}
	isControl := b.Records[0].kind().control
	e := encoder{out: b.appendHeader(dst, isControl)}
	level := cmp.Or(b.MetadataVersion, newestLevel)
	for i, r := range b.Records {
		if r.kind().control != isControl {
			return dst, errors.New("ordinary and control records cannot share a batch")
		}
		if change, ok := r.(*FeatureLevelRecord); ok && change.Name == MetadataVersion {
			level = change.Level
		}
		version, err := versionAt(level, r)
		if err != nil {
			return dst, err
		}
		e.batchRecord(int32(i), r, version)
	}
	written := e.out[len(dst):]
	switch {
	case e.err != nil:
		return dst, e.err
	case len(written) > MaxBatchBytes:
		return dst, fmt.Errorf("the records take %d bytes; one batch holds at most %d", len(written), MaxBatchBytes)
	}
	binary.BigEndian.PutUint32(written[batchLengthAt:], uint32(len(written)-batchEpochAt))
	binary.BigEndian.PutUint32(written[batchChecksumAt:], batchChecksum(written))
	return e.out, nil
}

func (b Batch) appendHeader(out []byte, isControl bool) []byte {
	var attributes int16
	if isControl {
		attributes = controlAttribute
	}
	out = kbin.AppendInt64(out, int64(b.BaseOffset))
	out = kbin.AppendInt32(out, 0) // length, once known
	out = kbin.AppendInt32(out, int32(b.Epoch))
	out = kbin.AppendInt8(out, batchMagic)
	out = kbin.AppendInt32(out, 0) // checksum, once known
	out = kbin.AppendInt16(out, attributes)
	out = kbin.AppendInt32(out, int32(len(b.Records)-1)) // last offset delta
	out = kbin.AppendInt64(out, b.Time.UnixMilli())      // first timestamp
	out = kbin.AppendInt64(out, b.Time.UnixMilli())      // last timestamp
	out = kbin.AppendInt64(out, absent)                  // producer id
	out = kbin.AppendInt16(out, absent)                  // producer epoch
	out = kbin.AppendInt32(out, absent)                  // sequence
	return kbin.AppendInt32(out, int32(len(b.Records)))
}

// batchRecord frames one record. Lengths here are zigzag varints: twice the value.
func (e *encoder) batchRecord(offsetDelta int32, r Record, version int16) {
	lengthAt := e.reserve()
	e.out = append(e.out, 0, 0) // attributes, timestamp delta
	e.out = kbin.AppendVarint(e.out, offsetDelta)
	if kind := r.kind(); kind.control {
		e.out = kbin.AppendVarintBytes(e.out, []byte{0, 0, 0, byte(kind.key)})
	} else {
		e.out = kbin.AppendVarint(e.out, absent)
	}
	valueAt := e.reserve()
	e.record(r, version)
	e.fill(valueAt, 2*e.writtenSince(valueAt))
	e.out = append(e.out, 0) // headers
	e.fill(lengthAt, 2*e.writtenSince(lengthAt))
}

func batchChecksum(batch []byte) uint32 {
	return crc32.Checksum(batch[batchAttributesAt:], crc32.MakeTable(crc32.Castagnoli))
}

// batchSize reads from the start of a batch how long the whole of it is.
func batchSize(start []byte) (int, error) {
	if len(start) < batchEpochAt {
		return 0, fmt.Errorf("bad batch: %w", errCutShort)
	}
	size := batchEpochAt + int64(binary.BigEndian.Uint32(start[batchLengthAt:]))
	if size < batchHeaderSize || size > MaxBatchBytes {
		return 0, fmt.Errorf("bad batch: it claims %d bytes, not %d to %d", size, batchHeaderSize, MaxBatchBytes)
	}
	return int(size), nil
}

// ParseBatch reads the batch at the start of src, and returns what follows it.
// The batch shares no memory with src.
func ParseBatch(src []byte) (batch Batch, rest []byte, err error) {
	var records []Record
	batch, rest, err = new(decoder).batch(src, func(r Record) error {
		records = append(records, r)
		return nil
	})
	if err != nil {
		return Batch{}, nil, err
	}
	batch.Records = records
	return batch, rest, nil
}

// batch gives the records to visit, and returns the batch without them.
func (d *decoder) batch(src []byte, visit func(Record) error) (header Batch, rest []byte, err error) {
	size, err := batchSize(src)
	if err != nil {
		return header, nil, err
	}
	if size > len(src) {
		return header, nil, fmt.Errorf("bad batch: %w: %d of %d bytes", errCutShort, len(src), size)
	}
	if err := d.wholeBatch(src[:size], &header, visit); err != nil {
		return header, nil, fmt.Errorf("bad batch at offset %d: %w", header.BaseOffset, err)
	}
	return header, src[size:], nil
}

func (d *decoder) wholeBatch(src []byte, header *Batch, visit func(Record) error) error {
	in := kbin.Reader{Src: src}
	header.BaseOffset = Offset(in.Int64())
	in.Int32() // length
	header.Epoch = QuorumEpoch(in.Int32())
	magic := in.Int8()
	checksum := in.Uint32()
	attributes := in.Int16()
	lastOffsetDelta := in.Int32()
	in.Int64() // first timestamp
	header.Time = time.UnixMilli(in.Int64())
	in.Span(8 + 2 + 4) // producer id, producer epoch, sequence
	count := int(in.Int32())
	switch {
	case magic != batchMagic:
		return fmt.Errorf("format %d, expected %d", magic, batchMagic)
	case checksum != batchChecksum(src):
		return errors.New("its checksum does not match")
	case attributes&^controlAttribute != 0:
		return fmt.Errorf("attributes %#x: compressed and transactional batches hold no metadata", attributes)
	case count < 1 || count > len(in.Src) || int(lastOffsetDelta) != count-1:
		return fmt.Errorf("it claims %d records and a last offset delta of %d", count, lastOffsetDelta)
	}
	for i := range count {
		r, err := d.batchRecord(in.Span(int(in.Varint())), attributes == controlAttribute)
		if err == nil {
			err = visit(r)
		}
		if err != nil {
			return fmt.Errorf("record %d: %w", i, err)
		}
	}
	if len(in.Src) > 0 {
		return fmt.Errorf("%d bytes follow its last record", len(in.Src))
	}
	return nil
}

func (d *decoder) batchRecord(src []byte, isControl bool) (Record, error) {
	in := kbin.Reader{Src: src}
	in.Int8()    // attributes
	in.Varlong() // timestamp delta
	in.Varint()  // offset delta
	key := in.VarintBytes()
	value := in.VarintBytes()
	headers := in.Varint()
	switch {
	case !in.Ok():
		return nil, errCutShort
	case headers != 0 || len(in.Src) > 0 || (key != nil && !isControl):
		return nil, errors.New("it has a key or headers, so this is not a metadata log")
	case isControl:
		return d.controlRecord(key, value)
	}
	return d.record(value)
}
