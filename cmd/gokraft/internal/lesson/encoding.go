package lesson

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf16"
)

const byteOrderMark = "\ufeff"

// encoding is how an editor has saved a file. Bytes that are not UTF-8 pass through unchanged.
type encoding struct {
	utf16   byteOrder // nil for UTF-8
	marked  bool
	newline string
}

type byteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// decode returns the text with "\n" at the end of each line.
func decode(file []byte) (text string, e encoding, err error) {
	// Without a mark, the zero half of the first character tells UTF-16.
	switch {
	case len(file) < 2:
	case bytes.HasPrefix(file, []byte{0xff, 0xfe}) || file[1] == 0:
		e.utf16 = binary.LittleEndian
	case bytes.HasPrefix(file, []byte{0xfe, 0xff}) || file[0] == 0:
		e.utf16 = binary.BigEndian
	}
	if text = string(file); e.utf16 != nil {
		units := make([]uint16, len(file)/2)
		for i := range units {
			units[i] = e.utf16.Uint16(file[2*i:])
		}
		text = string(utf16.Decode(units))
	}
	if strings.Contains(text, "\x00") || (e.utf16 != nil && len(file)%2 != 0) {
		return "", e, errors.New("it is not plain text: save it as UTF-8")
	}
	text, e.marked = strings.CutPrefix(text, byteOrderMark)
	e.newline = "\n"
	if strings.Contains(text, "\r\n") {
		e.newline = "\r\n"
	}
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), e, nil
}

func (e encoding) encode(text string) (file []byte) {
	if text = strings.ReplaceAll(text, "\n", e.newline); e.marked {
		text = byteOrderMark + text
	}
	if e.utf16 == nil {
		return []byte(text)
	}
	for _, unit := range utf16.Encode([]rune(text)) {
		file = e.utf16.AppendUint16(file, unit)
	}
	return file
}
