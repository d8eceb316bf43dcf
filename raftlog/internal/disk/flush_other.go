//go:build !linux

package disk

import "os"

func flushData(file *os.File) error { return file.Sync() }
