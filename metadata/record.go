package metadata

import (
	"fmt"
	"reflect"

	"github.com/twmb/franz-go/pkg/kbin"
)

// Record is one entry of the metadata log: a pointer to one of this package's ...Record types.
type Record interface {
	describer
	kind() recordKind
}

// recordKind is what the log calls a record type.
type recordKind struct {
	key        int16
	maxVersion int16
	// control marks the quorum's own records, which have their own keys and batches.
	control bool
}

// frameVersion opens every ordinary record.
const frameVersion = 1

// RecordName returns Kafka's name for a record's type, such as "TopicRecord".
func RecordName(r Record) string { return reflect.TypeOf(r).Elem().Name() }

// AppendRecord appends a record's value as Kafka writes it at metadata.version 30 to 33.
// It refuses a record that Kafka could not read.
func AppendRecord(dst []byte, r Record) ([]byte, error) {
	e := encoder{out: dst}
	e.record(r, newestVersion(r))
	return e.out, e.err
}

// ParseRecord reads the value of an ordinary record, of any version that Kafka 4.4 knows.
// Control records can be read only as part of a batch, which holds their type.
func ParseRecord(value []byte) (Record, error) { return new(decoder).record(value) }

func (e *encoder) record(r Record, version int16) {
	if e.err != nil {
		return
	}
	e.version = version
	if kind := r.kind(); kind.control {
		e.out = kbin.AppendInt16(e.out, version)
	} else {
		// Three varints, each small enough for one byte.
		e.out = append(e.out, frameVersion, byte(kind.key), byte(version))
	}
	e.object("", r)
	if e.err != nil {
		e.err = fmt.Errorf("cannot write %s: %w", RecordName(r), e.err)
	}
}

func (d *decoder) record(value []byte) (Record, error) {
	d.begin(value)
	frame := d.in.Uvarint()
	key := d.in.Uvarint()
	version := d.in.Uvarint()
	switch {
	case !d.in.Ok():
		return nil, fmt.Errorf("bad record: %w", errCutShort)
	case frame != frameVersion:
		return nil, fmt.Errorf("bad record: frame version %d, expected %d", frame, frameVersion)
	}
	r := d.emptyRecord(key)
	if r == nil {
		return nil, fmt.Errorf("record type %d is unknown: a newer release wrote it", key)
	}
	return d.body(r, int64(version))
}

func (d *decoder) controlRecord(key, value []byte) (Record, error) {
	keyReader := kbin.Reader{Src: key}
	keyVersion, controlType := keyReader.Int16(), keyReader.Int16()
	r := newControlRecord(controlType)
	if r == nil || keyVersion != 0 || !keyReader.Ok() {
		return nil, fmt.Errorf("control record key %x is unknown", key)
	}
	d.begin(value)
	return d.body(r, int64(d.in.Int16()))
}

func (d *decoder) body(r Record, version int64) (Record, error) {
	if newest := r.kind().maxVersion; version < 0 || version > int64(newest) {
		return nil, fmt.Errorf("%s version %d is unknown (the newest is %d): a newer release wrote it",
			RecordName(r), version, newest)
	}
	d.version = int16(version)
	d.object("", r)
	if err := d.finish(); err != nil {
		return nil, fmt.Errorf("bad %s: %w", RecordName(r), err)
	}
	return r, nil
}
