package client

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// conn is a connection to one controller, used by one call at a time.
type conn struct {
	addr string
	// socket is nil for the controller in this process, which local then reaches.
	socket   *idleTimeoutConn
	in       *bufio.Reader
	local    Handler
	versions map[int16]kmsg.ApiVersionsResponseApiKey
	sent     int32
	// released is when the last call had its answer.
	released time.Time
}

// justAnswered is how long an answer counts as proof that the controller is there.
const justAnswered = 10 * time.Millisecond

// isKnownAlive reports whether the controller has just answered, and has not hung up since.
func (c *conn) isKnownAlive() bool {
	return c.socket != nil && time.Since(c.released) < justAnswered && isQuiet(c.socket.Conn)
}

// idleTimeoutConn times out on silence, not on slowness, so that a large frame can take as long as it needs.
type idleTimeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c *idleTimeoutConn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(c.timeout)) // if it fails, so does the read
	return c.Conn.Read(p)
}

func (c *idleTimeoutConn) Write(p []byte) (written int, err error) {
	const step = 32 << 10
	for part := range slices.Chunk(p, step) {
		_ = c.SetWriteDeadline(time.Now().Add(c.timeout))
		n, err := c.Conn.Write(part)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (l *Link) connect(ctx context.Context, addr string) (*conn, error) {
	c := &conn{addr: addr, local: l.config.Local}
	if c.local == nil || addr != l.config.LocalAddr {
		dialing, cancel := context.WithTimeout(ctx, l.config.ProbeTimeout)
		defer cancel()
		socket, err := l.config.Dial(dialing, "tcp", addr)
		if err != nil {
			return nil, err
		}
		c.socket = &idleTimeoutConn{Conn: socket}
		c.in = bufio.NewReader(c.socket)
	}
	// Version 0 is the one that every release, older or newer, understands.
	response, _, err := c.exchange(ctx, kmsg.NewPtrApiVersionsRequest(), l.config.ProbeTimeout)
	if err != nil {
		c.close()
		if protocol.HungUp(err) {
			err = fmt.Errorf("%w: does the listener demand TLS?", err)
		}
		return nil, err
	}
	c.versions = map[int16]kmsg.ApiVersionsResponseApiKey{}
	for _, api := range response.(*kmsg.ApiVersionsResponse).ApiKeys {
		c.versions[api.ApiKey] = api
	}
	return c, nil
}

func (c *conn) close() {
	if c.socket != nil {
		_ = c.socket.Close()
	}
}

// negotiate sets the request's version to the newest that both sides know.
func (c *conn) negotiate(request kmsg.Request) error {
	api, ok := c.versions[request.Key()]
	if !ok || api.MinVersion > request.MaxVersion() {
		return protocol.Errorf(kerr.UnsupportedVersion, "the controller at %s does not answer %s", c.addr, protocol.Name(request))
	}
	request.SetVersion(min(api.MaxVersion, request.MaxVersion()))
	return nil
}

// errTooLarge refuses a request before any of it is sent, so its connection stays usable.
type errTooLarge struct{ error }

func (e errTooLarge) Unwrap() error { return e.error }

// exchange sends a request and reads its response. After an error the connection is useless.
func (c *conn) exchange(ctx context.Context, request kmsg.Request, timeout time.Duration) (kmsg.Response, protocol.Outcome, error) {
	c.sent++
	frame := protocol.AppendRequest(nil, request, c.sent, true)
	if len(frame)-4 > protocol.MaxRequestBytes {
		return nil, protocol.Outcome{}, errTooLarge{protocol.Errorf(kerr.PolicyViolation,
			"the request takes %d bytes, and the limit is %d: split it into several", len(frame)-4, protocol.MaxRequestBytes)}
	}
	frame, err := c.roundTrip(ctx, frame, timeout)
	if err != nil {
		return nil, protocol.Outcome{}, fmt.Errorf("%s: %w", protocol.Name(request), err)
	}
	return protocol.ParseResponse(frame, request, c.sent)
}

func (c *conn) roundTrip(ctx context.Context, frame []byte, timeout time.Duration) (response []byte, err error) {
	if c.socket == nil {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		if response, err = c.local(ctx, frame[4:]); err != nil {
			return nil, err
		}
		return response[4:], nil
	}
	uninterrupted := context.AfterFunc(ctx, c.close)
	c.socket.timeout = timeout
	if _, err = c.socket.Write(frame); err == nil {
		response, err = protocol.ReadFrame(c.in, protocol.MaxResponseBytes)
	}
	if !uninterrupted() {
		return nil, context.Cause(ctx)
	}
	return response, err
}
