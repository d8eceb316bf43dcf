//go:build !unix

package dev

import "io/fs"

// isPrivate relies on Windows giving each user a temporary directory of their own.
func isPrivate(fs.FileInfo) bool { return true }
