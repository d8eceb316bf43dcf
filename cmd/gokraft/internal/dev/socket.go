package dev

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
)

// SocketVariable is the environment variable that leads a cluster's test command to its socket.
const SocketVariable = "GOKRAFT_DEV_SOCKET"

// Socket is the path of a cluster's control socket.
type Socket string

// SocketOf returns the socket of this user's cluster whose first broker has a port.
func SocketOf(port int) Socket {
	const longest = 103 // bytes in the name of a socket on macOS; Linux has a few more
	name := filepath.Join(fmt.Sprint("gokraft-", os.Getuid()), fmt.Sprintf("dev-%05d.sock", port))
	path := filepath.Join(os.TempDir(), name)
	if len(path) > longest {
		path = filepath.Join("/tmp", name)
	}
	return Socket(path)
}

// checkDir refuses a directory that another user may have prepared, since its name is easy to guess.
func (s Socket) checkDir() error {
	dir := filepath.Dir(string(s))
	info, err := os.Lstat(dir)
	if err == nil && (!info.IsDir() || !isPrivate(info)) {
		return fmt.Errorf("%s is not a directory that only you can use: remove it, or set TMPDIR to another place", dir)
	}
	return err
}

func (s Socket) dial(ctx context.Context) (net.Conn, error) {
	if err := s.checkDir(); err != nil {
		return nil, err
	}
	return new(net.Dialer).DialContext(ctx, "unix", string(s))
}

// Listen replaces a socket that a killed cluster has left.
func (s Socket) Listen(ctx context.Context) (net.Listener, error) {
	if err := os.Mkdir(filepath.Dir(string(s)), 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("there is no place for the control socket: %w; set TMPDIR to one", err)
	}
	if err := s.checkDir(); err != nil {
		return nil, err
	}
	if conn, err := s.dial(ctx); err == nil {
		_ = conn.Close()
		return nil, errors.New("another cluster of yours has the same port on another address: choose others with --port")
	}
	if err := os.RemoveAll(string(s)); err != nil {
		return nil, err
	}
	return new(net.ListenConfig).Listen(ctx, "unix", string(s))
}
