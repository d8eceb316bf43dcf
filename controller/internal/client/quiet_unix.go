//go:build unix

package client

import (
	"crypto/tls"
	"errors"
	"net"
	"syscall"
)

// isQuiet reports whether a socket is known to have nothing to read, not even its end. It does not wait.
func isQuiet(socket net.Conn) (quiet bool) {
	if secured, ok := socket.(*tls.Conn); ok {
		socket = secured.NetConn()
	}
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return false
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return false
	}
	err = raw.Control(func(fd uintptr) {
		_, _, err := syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
		quiet = errors.Is(err, syscall.EAGAIN)
	})
	return quiet && err == nil
}
