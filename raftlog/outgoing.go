package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A node that is long over a request says so at short intervals, with one of these bytes before
// its response. No response begins with either. They are sent only to a peer whose hello asks for them.
const (
	noteReceiving = 0x01
	noteStoring   = 0x02
)

// noteInterval is the time between two notes. It is that between Raft's heartbeats, unless the lease is shorter than usual.
func (t Tuning) noteInterval() time.Duration {
	return min(t.ElectionTimeout/10, t.LeaseTimeout/5, t.RequestTimeout/5)
}

var errOutrun = errors.New("it needs one snapshot after another: give it a faster link, or raise TrailingEntries")

// link is what all our connections to one peer have in common.
type link struct {
	// heartbeat is the last one that was sent, which may still be under way.
	heartbeat atomic.Pointer[heartbeatCall]
	// announced is the last index whose commit was announced.
	announced atomic.Uint64

	mu       sync.Mutex
	lastNote time.Time
	// storingSince is zero unless the peer has a whole request, and is working on it.
	storingSince time.Time
	// setback is why the last entries or snapshot did not bring the peer up to date, or nil.
	setback error
	// sentSnapshot is set from the end of a snapshot until the peer next accepts an append.
	sentSnapshot bool
}

func (l *link) heard(note byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastNote = time.Now()
	if _, wasAway := errors.AsType[dialError](l.setback); wasAway {
		l.setback = nil
	}
	if note == noteStoring && l.storingSince.IsZero() {
		l.storingSince = l.lastNote
	}
}

// busyWithin reports whether the peer has lately said that it is at one of our requests.
func (l *link) busyWithin(d time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return time.Since(l.lastNote) < d
}

// beginTransfer is called before entries or a snapshot are sent.
func (l *link) beginTransfer() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.storingSince = time.Time{}
}

// endTransfer notes how sending entries or a snapshot has ended.
func (l *link) endTransfer(setback error, snapshot bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.storingSince = time.Time{}
	l.setback = setback
	if setback != nil {
		return
	}
	if snapshot && l.sentSnapshot {
		l.setback = errOutrun
	}
	l.sentSnapshot = snapshot
}

// problem returns why a peer that may well answer heartbeats does not catch up, or nil.
func (l *link) problem(patience time.Duration) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if storing := l.lastNote.Sub(l.storingSince); !l.storingSince.IsZero() && storing > patience {
		return fmt.Errorf("it cannot catch up: it has been storing the same entries for %v; check its disk", storing.Round(time.Second))
	}
	if l.setback != nil {
		return fmt.Errorf("it cannot catch up: %w", l.setback)
	}
	return nil
}

// links has a link for each node that has been called.
type links struct {
	mu     sync.Mutex
	byNode map[token]*link
}

func (s *links) to(peer token) *link {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byNode[peer] == nil {
		s.byNode[peer] = new(link)
	}
	return s.byNode[peer]
}

// callConn is a connection on which Raft sends requests. It fails when nothing has moved for a timeout.
//
// Remedy progress-deadline: Raft allows an exchange a fixed time. A large one on a slow link, or
// one that waits for a disk, would be broken off and begun again for ever.
type callConn struct {
	net.Conn
	link    *link
	timeout time.Duration

	// awaiting is set from the start of a request until the start of its response. Only then are there notes.
	awaiting atomic.Bool
	// received carries the bytes of responses. When it is closed, readErr says why.
	received chan []byte
	readErr  error
	unread   []byte
	closed   chan struct{}
	once     sync.Once
}

// writePiece is how much of a request must leave within one timeout, if the peer sends no notes.
const writePiece = 32 << 10

func newCallConn(life *lifetime, conn net.Conn, link *link, timeout time.Duration) *callConn {
	c := &callConn{Conn: conn, link: link, timeout: timeout, received: make(chan []byte), closed: make(chan struct{})}
	go c.receive(life)
	return c
}

// receive reads for as long as the connection is open, because notes arrive while the request is still being written.
func (c *callConn) receive(life *lifetime) {
	defer close(c.received)
	buffer := make([]byte, 512)
	for c.readErr == nil {
		var n int
		n, c.readErr = c.Conn.Read(buffer)
		response := c.takeNotes(buffer[:n])
		if len(response) == 0 {
			continue
		}
		select {
		case c.received <- bytes.Clone(response):
		case <-c.closed:
			c.readErr = net.ErrClosed
		case <-life.done():
			c.readErr = net.ErrClosed
		}
	}
}

// takeNotes returns what is left of the data without them.
func (c *callConn) takeNotes(data []byte) []byte {
	for len(data) > 0 && c.awaiting.Load() {
		if data[0] != noteReceiving && data[0] != noteStoring {
			c.awaiting.Store(false)
			break
		}
		c.link.heard(data[0])
		_ = c.SetWriteDeadline(time.Now().Add(c.timeout)) // If the connection is broken, the write says so.
		data = data[1:]
	}
	return data
}

func (c *callConn) Write(request []byte) (written int, err error) {
	c.awaiting.Store(true)
	for err == nil && written < len(request) {
		var n int
		_ = c.SetWriteDeadline(time.Now().Add(c.timeout))
		n, err = c.Conn.Write(request[written:min(written+writePiece, len(request))])
		written += n
	}
	return written, err
}

// Read goes on waiting while the peer sends notes on any connection, since this request may be queued behind that one.
func (c *callConn) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		select {
		case data, open := <-c.received:
			if !open {
				return 0, c.readErr
			}
			c.unread = data
		case <-time.After(c.timeout):
			if !c.link.busyWithin(c.timeout) {
				return 0, os.ErrDeadlineExceeded
			}
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *callConn) Close() error {
	c.once.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
