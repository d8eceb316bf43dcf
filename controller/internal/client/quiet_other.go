//go:build !unix

package client

import "net"

// isQuiet reports whether a socket is known to have nothing to read. Here there is no way to know without waiting.
func isQuiet(net.Conn) bool { return false }
