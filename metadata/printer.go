package metadata

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
)

// RecordText returns a record as one line for people to read. Users' strings are quoted, and
// key material is shown by its length alone.
func RecordText(r Record) string {
	p := printer{version: newestVersion(r), out: []byte(RecordName(r))}
	p.object("", r)
	return string(p.out)
}

// RecordJSON returns a record's fields in Kafka's own JSON form, secrets included.
func RecordJSON(r Record) json.RawMessage {
	p := printer{version: newestVersion(r), json: true}
	p.object("", r)
	return p.out
}

// printer writes both readable forms, which differ only in punctuation.
type printer struct {
	out     []byte
	version int16
	json    bool
	follows bool // an earlier field or element needs separating from the next
}

func (p *printer) since(version int16) bool        { return p.version >= version }
func (p *printer) tag(_ uint32, present bool) bool { return present }

// field writes a value that is already text. Elements of an array have no name.
func (p *printer) field(name, value string) {
	separator, label := " ", name+"="
	if p.json {
		separator, label = ",", `"`+name+`":`
	}
	if p.follows {
		p.out = append(p.out, separator...)
	}
	if name != "" {
		p.out = append(p.out, label...)
	}
	p.out = append(p.out, value...)
	p.follows = true
}

func (p *printer) enclose(name, open, closing string, contents func()) {
	p.field(name, open)
	p.follows = false
	contents()
	p.out = append(p.out, closing...)
	p.follows = true
}

func (p *printer) object(name string, value describer) {
	p.enclose(name, "{", "}", func() { value.describe(p) })
}

func (p *printer) array(name string, length int, element func(int)) {
	p.enclose(name, "[", "]", func() {
		for i := range length {
			element(i)
		}
	})
}

func (p *printer) integer(name string, v int64)  { p.field(name, strconv.FormatInt(v, 10)) }
func (p *printer) bool(name string, v *bool)     { p.field(name, strconv.FormatBool(*v)) }
func (p *printer) int8(name string, v *int8)     { p.integer(name, int64(*v)) }
func (p *printer) int16(name string, v *int16)   { p.integer(name, int64(*v)) }
func (p *printer) uint16(name string, v *uint16) { p.integer(name, int64(*v)) }
func (p *printer) int32(name string, v *int32)   { p.integer(name, int64(*v)) }
func (p *printer) int64(name string, v *int64)   { p.integer(name, *v) }

func (p *printer) float64(name string, v *float64) {
	text := strconv.FormatFloat(*v, 'f', -1, 64)
	if math.IsNaN(*v) || math.IsInf(*v, 0) {
		p.word(name, text) // JSON has no such numbers
	} else {
		p.field(name, text)
	}
}

// word writes text of ours that needs no escaping.
func (p *printer) word(name, text string) {
	if p.json {
		text = `"` + text + `"`
	}
	p.field(name, text)
}

func (p *printer) uuid(name string, v *UUID) { p.word(name, v.String()) }

func (p *printer) string(name string, v *string) {
	if !p.json {
		p.field(name, strconv.Quote(*v))
		return
	}
	quoted, _ := json.Marshal(*v) // a string always marshals
	p.field(name, string(quoted))
}

func (p *printer) nullableString(name string, v *Optional[string]) {
	if v.Set {
		p.string(name, &v.Value)
	} else {
		p.field(name, "null")
	}
}

func (p *printer) bytes(name string, v *[]byte) {
	if p.json {
		p.word(name, base64.StdEncoding.EncodeToString(*v))
	} else {
		p.field(name, fmt.Sprintf("(%d bytes)", len(*v)))
	}
}

func (p *printer) nodes(name string, v *Nodes) {
	p.array(name, v.Len(), func(i int) { p.integer("", int64(v.At(i))) })
}

func (p *printer) directories(name string, v *Directories) {
	p.array(name, v.Len(), func(i int) { p.word("", v.At(i).String()) })
}
