package metadata

import "github.com/twmb/franz-go/pkg/kbin"

// Kafka's brokers halt at a record type that they do not know, but they skip an unknown tagged field, and do
// nothing for a NoOpRecord. So each record type of our own is written as a NoOpRecord with one tagged field,
// numbered far above Kafka's.
const (
	noOpKey        = 20
	formatTag      = 10_000
	valueTag       = 10_001
	removeValueTag = 10_002
)

// labelsTag is a field of our own in Kafka's RegisterBrokerRecord.
const labelsTag = 10_000

// newNoOpRecord returns the type of record that the body of a NoOpRecord stands for.
func newNoOpRecord(body []byte) Record {
	in := kbin.Reader{Src: body}
	if tags := in.Uvarint(); tags == 0 {
		return new(NoOpRecord)
	}
	switch in.Uvarint() {
	case formatTag:
		return new(FormatRecord)
	case valueTag:
		return new(ValueRecord)
	case removeValueTag:
		return new(RemoveValueRecord)
	default:
		return new(NoOpRecord)
	}
}

// FormatRecord comes before the first record that an earlier release of gokraft would lose.
// To Kafka, and to those releases, it is a [NoOpRecord].
type FormatRecord struct{ Version int16 }

func (*FormatRecord) kind() recordKind { return ordinary(noOpKey, 0) }

func (r *FormatRecord) describe(v visitor) {
	if v.tag(formatTag, true) {
		v.int16("version", &r.Version)
	}
}

// ValueRecord gives a key its value. To Kafka it is a [NoOpRecord].
type ValueRecord struct {
	Key     string
	Data    []byte
	Version int64
}

func (*ValueRecord) kind() recordKind { return ordinary(noOpKey, 0) }

func (r *ValueRecord) describe(v visitor) {
	if v.tag(valueTag, true) {
		v.string("key", &r.Key)
		v.int64("version", &r.Version)
		v.bytes("data", &r.Data)
	}
}

// RemoveValueRecord deletes a key's value. To Kafka it is a [NoOpRecord].
type RemoveValueRecord struct{ Key string }

func (*RemoveValueRecord) kind() recordKind { return ordinary(noOpKey, 0) }

func (r *RemoveValueRecord) describe(v visitor) {
	if v.tag(removeValueTag, true) {
		v.string("key", &r.Key)
	}
}

// Format returns the version of gokraft's storage format that is needed to keep the image. It begins at 1, and never falls.
func (im *Image) Format() int { return max(int(im.format), 1) }

// formatOfLevel returns the format that the metadata.version calls for, with no [FormatRecord] to say so, or 0.
// The first release would write the records of level 30 at any level, so it must not open a cluster at another.
func (im *Image) formatOfLevel() int16 {
	if level := im.Feature(MetadataVersion); level != 0 && level != 30 {
		return 2
	}
	return 0
}

func (im *Image) ownRecords(yield func(Record) bool) {
	if im.format > im.formatOfLevel() && !yield(&FormatRecord{im.format}) {
		return
	}
	for value := range im.Values("") {
		if !yield(new(ValueRecord(value))) {
			return
		}
	}
}
