package metadata

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
)

// maxStringLength is the longest string that Java reads. A longer one in the log would
// halt every Java broker, and again at each restart.
const maxStringLength = math.MaxInt16

// encoder writes Kafka's flexible encoding.
type encoder struct {
	out     []byte
	version int16
	tags    tagSection
	err     error
}

// tagSection is the end of the struct being written. Its count, and each tag's size, precede
// what they measure, so a byte is set aside and filled in afterwards.
type tagSection struct {
	count   int
	countAt int
	sizeAt  int
}

func (e *encoder) since(version int16) bool { return e.version >= version }

func (e *encoder) tag(number uint32, present bool) bool {
	if !present {
		return false
	}
	if e.tags.count == 0 {
		e.tags.countAt = e.reserve()
	} else {
		e.fillSize(e.tags.sizeAt)
	}
	e.tags.count++
	e.out = kbin.AppendUvarint(e.out, number)
	e.tags.sizeAt = e.reserve()
	return true
}

func (e *encoder) object(_ string, value describer) {
	outer := e.tags
	e.tags = tagSection{}
	value.describe(e)
	if e.tags.count == 0 {
		e.out = append(e.out, 0)
	} else {
		e.fillSize(e.tags.sizeAt)
		e.fill(e.tags.countAt, uint64(e.tags.count))
	}
	e.tags = outer
}

func (e *encoder) reserve() int {
	e.out = append(e.out, 0)
	return len(e.out) - 1
}

// writtenSince counts the bytes that follow a reserved one.
func (e *encoder) writtenSince(at int) uint64 { return uint64(len(e.out) - at - 1) }

func (e *encoder) fillSize(at int) { e.fill(at, e.writtenSince(at)) }

// fill puts a varint in place of a reserved byte, making room if it needs more.
func (e *encoder) fill(at int, value uint64) {
	if value < 0x80 {
		e.out[at] = byte(value)
		return
	}
	var varint [binary.MaxVarintLen64]byte
	e.out = slices.Replace(e.out, at, at+1, binary.AppendUvarint(varint[:0], value)...)
}

func (e *encoder) bool(_ string, v *bool)       { e.out = kbin.AppendBool(e.out, *v) }
func (e *encoder) int8(_ string, v *int8)       { e.out = kbin.AppendInt8(e.out, *v) }
func (e *encoder) int16(_ string, v *int16)     { e.out = kbin.AppendInt16(e.out, *v) }
func (e *encoder) uint16(_ string, v *uint16)   { e.out = kbin.AppendUint16(e.out, *v) }
func (e *encoder) int32(_ string, v *int32)     { e.out = kbin.AppendInt32(e.out, *v) }
func (e *encoder) int64(_ string, v *int64)     { e.out = kbin.AppendInt64(e.out, *v) }
func (e *encoder) float64(_ string, v *float64) { e.out = kbin.AppendFloat64(e.out, *v) }
func (e *encoder) uuid(_ string, v *UUID)       { e.out = append(e.out, v[:]...) }
func (e *encoder) bytes(_ string, v *[]byte)    { e.out = kbin.AppendCompactBytes(e.out, *v) }

func (e *encoder) string(name string, v *string) {
	if len(*v) > maxStringLength && e.err == nil {
		e.err = fmt.Errorf("%s is %d bytes long; the limit is %d", name, len(*v), maxStringLength)
	}
	e.out = kbin.AppendCompactString(e.out, *v)
}

func (e *encoder) nullableString(name string, v *Optional[string]) {
	if v.Set {
		e.string(name, &v.Value)
	} else {
		e.out = append(e.out, 0)
	}
}

func (e *encoder) nodes(_ string, v *Nodes) {
	e.out = append(kbin.AppendCompactArrayLen(e.out, v.Len()), v.packed...)
}

func (e *encoder) directories(_ string, v *Directories) {
	e.out = append(kbin.AppendCompactArrayLen(e.out, v.Len()), v.packed...)
}

func (e *encoder) array(_ string, length int, element func(int)) {
	e.out = kbin.AppendCompactArrayLen(e.out, length)
	for i := range length {
		element(i)
	}
}
