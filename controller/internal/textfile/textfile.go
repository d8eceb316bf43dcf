// Package textfile reads text as editors save it.
package textfile

import (
	"bytes"
	"encoding/binary"
	"unicode/utf16"
)

// ToUTF8 drops a byte-order mark, and decodes the UTF-16 that Windows PowerShell writes.
func ToUTF8(text []byte) []byte {
	for mark, order := range map[string]binary.ByteOrder{"\xff\xfe": binary.LittleEndian, "\xfe\xff": binary.BigEndian} {
		if rest, ok := bytes.CutPrefix(text, []byte(mark)); ok {
			units := make([]uint16, len(rest)/2)
			for i := range units {
				units[i] = order.Uint16(rest[2*i:])
			}
			return []byte(string(utf16.Decode(units)))
		}
	}
	return bytes.TrimPrefix(text, []byte("\ufeff"))
}
