// Package output prints what others have written, such as names and configs, so that it
// can neither steer a terminal nor pass for more rows or columns than it is.
package output

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Escape writes whatever is not visible text as Go would in a string literal.
func Escape(text string) string {
	var escaped strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if char := text[:size]; r != utf8.RuneError && strconv.IsPrint(r) {
			escaped.WriteString(char)
		} else {
			quoted := strconv.Quote(char)
			escaped.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return escaped.String()
}
