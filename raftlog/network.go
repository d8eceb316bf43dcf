package raftlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"
)

// network owns the listener and every connection, so that all of them can be cut at once.
// Raft's own transport leaves connections open when it closes.
type network struct {
	log *Log

	mu      sync.Mutex
	open    map[io.Closer]struct{}
	severed bool
}

func newNetwork(l *Log) *network { return &network{log: l, open: map[io.Closer]struct{}{}} }

// adopt registers something to close, or closes it at once if the network is already severed.
func (n *network) adopt(c io.Closer) {
	n.mu.Lock()
	severed := n.severed
	if !severed {
		n.open[c] = struct{}{}
	}
	n.mu.Unlock()
	if severed {
		_ = c.Close()
	}
}

func (n *network) sever() {
	n.mu.Lock()
	n.severed = true
	var open []io.Closer
	for c := range n.open {
		open = append(open, c)
	}
	n.mu.Unlock()
	for _, c := range open {
		_ = c.Close()
	}
}

func (n *network) isSevered() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.severed
}

func (n *network) track(raw net.Conn) *conn {
	c := &conn{Conn: raw, network: n}
	n.adopt(c)
	return c
}

func (n *network) dial(ctx context.Context, node NodeID) (*conn, error) {
	addr, _ := n.log.peers.reachability(node)
	if addr == "" {
		return nil, errors.New("its address is unknown: list it in Voters")
	}
	raw, err := n.log.config.Dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return n.track(raw), nil
}

func (n *network) serve(listener net.Listener) {
	for {
		raw, err := listener.Accept()
		switch {
		case err == nil:
			c := n.track(raw)
			n.log.tasks.Go(func() { n.route(c) })
		case n.isSevered():
			return
		case errors.Is(err, net.ErrClosed):
			n.log.stop(fmt.Errorf("the listener was closed under the node: %w", err))
			return
		default: // out of file descriptors, most likely
			n.log.config.Logger.Warn("cannot accept a connection", "error", err)
			pause(n.log.running, retryInterval)
		}
	}
}

// firstByteTimeout is how long a new connection may stay silent.
const firstByteTimeout = time.Minute

// route tells the two protocols on the port apart by their first byte.
func (n *network) route(c *conn) {
	defer c.Close()
	first := make([]byte, 1)
	_ = c.SetReadDeadline(time.Now().Add(firstByteTimeout))
	if _, err := io.ReadFull(c, first); err != nil {
		return
	}
	_ = c.SetReadDeadline(time.Time{})
	c.unread = first
	if first[0] == preambleByte {
		n.log.greet(c)
	} else if serve := n.log.config.ServeOther; serve != nil {
		serve(c)
	}
}

type conn struct {
	net.Conn
	network *network
	unread  []byte
}

func (c *conn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.Conn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *conn) Close() error {
	err := c.Conn.Close()
	c.network.mu.Lock()
	defer c.network.mu.Unlock()
	delete(c.network.open, c)
	return err
}

// pause sleeps, and reports whether ctx outlasted it.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// ownListener gives a caller's listener an identity: not every type can be a map key.
type ownListener struct{ net.Listener }
