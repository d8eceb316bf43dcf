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

func (n *network) dial(ctx context.Context, addr string) (*conn, error) {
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

func (n *network) route(c *conn) {
	defer c.Close()
	if serve := n.log.config.Serve; serve != nil {
		serve(c, n.log.greet)
	} else {
		n.log.greet(c, nil)
	}
}

type conn struct {
	net.Conn
	network *network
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
