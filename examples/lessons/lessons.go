// Package lessons holds the scenarios that "gokraft play" knows by name. docs/teaching.md describes them.
package lessons

import (
	"embed"
	"io/fs"
)

//go:embed *.txt
var files embed.FS

// Files returns the lessons, each named NUMBER-NAME.txt.
func Files() fs.FS { return files }
