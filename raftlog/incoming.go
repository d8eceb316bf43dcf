package raftlog

import (
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// The first byte of each of Raft's requests is its kind. These kinds are treated apart.
const (
	kindSnapshot = 2
	kindPreVote  = 4
)

// lentConn is a connection that Raft reads requests from. It gives up on a silent peer, and tells
// a waiting one that its request is not forgotten.
type lentConn struct {
	net.Conn
	stream *stream
	peer   token
	// wantsNotes is false for a peer of a release that knows none.
	wantsNotes bool
	returned   chan struct{}
	once       sync.Once

	// reading is set while Raft waits for bytes, and arrived when some have come since the last note.
	reading, arrived atomic.Bool
	// inRequest is set from the first byte of a request until its response.
	inRequest atomic.Bool
	// turn is full during a write, so that no note gets into a response.
	turn     chan struct{}
	nextNote *time.Timer

	// These belong to Raft's goroutine, and describe the current request.
	kind           byte
	size, reserved int
	values         *valueCounter
}

func (s *stream) lend(conn net.Conn, greeting hello) *lentConn {
	c := &lentConn{
		Conn: conn, stream: s, peer: greeting.From, wantsNotes: greeting.Notes,
		returned: make(chan struct{}), turn: make(chan struct{}, 1),
	}
	c.nextNote = time.AfterFunc(time.Hour, c.noteProgress)
	c.nextNote.Stop()
	return c
}

// Read waits twice as long for the next request as for the rest of one.
//
// Remedy receive-deadline: Raft sets no deadline when it receives, so a leader that vanished in
// the middle of a snapshot would block this node's main loop for ever.
func (c *lentConn) Read(p []byte) (int, error) {
	timeout := c.stream.tuning.RequestTimeout
	if !c.inRequest.Load() {
		timeout *= 2
	}
	if err := c.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return 0, err
	}
	c.reading.Store(true)
	n, err := c.Conn.Read(p)
	c.reading.Store(false)
	if n == 0 {
		return 0, err
	}
	c.arrived.Store(true)
	encoded := p[:n]
	if !c.inRequest.Swap(true) {
		c.beginRequest(p[0])
		encoded = encoded[1:]
	}
	if err := c.values.count(encoded); err != nil {
		return 0, err
	}
	c.size += n
	if c.size > smallRequest {
		reserved, fits := c.stream.intake.reserve(n, c.kind == kindSnapshot)
		if !fits {
			return 0, errIntakeFull
		}
		c.reserved += reserved
	}
	return n, err
}

func (c *lentConn) beginRequest(kind byte) {
	c.kind = kind
	c.values = newValueCounter()
	c.stream.intake.noteUse(c)
	// A candidate has no use for a pre-vote that comes late.
	if kind != kindPreVote {
		c.nextNote.Reset(c.stream.tuning.noteInterval())
	}
}

func (c *lentConn) endRequest() {
	c.inRequest.Store(false)
	c.nextNote.Stop()
	c.stream.intake.release(c.reserved)
	c.size = 0
	c.reserved = 0
}

// noteProgress runs at intervals for as long as a request has no response.
func (c *lentConn) noteProgress() {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	if !c.inRequest.Load() {
		return
	}
	arrived := c.arrived.Swap(false)
	if arrived {
		c.stream.inbox.hearFrom(c.peer)
	}
	if c.wantsNotes {
		note := byte(noteStoring)
		if arrived || c.reading.Load() {
			note = noteReceiving
		}
		_, _ = c.write([]byte{note}) // If the connection is broken, Raft finds out by itself.
	}
	c.nextNote.Reset(c.stream.tuning.noteInterval())
}

// Write sends Raft's response.
func (c *lentConn) Write(response []byte) (int, error) {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()
	c.endRequest()
	return c.write(response)
}

func (c *lentConn) write(data []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.stream.tuning.RequestTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}

// Close is called by Raft's goroutine, when that is done with the connection.
func (c *lentConn) Close() error {
	c.endRequest()
	c.once.Do(func() { close(c.returned) })
	return c.Conn.Close()
}

const (
	// maxPeerConns is far more than a quorum needs, which is two or three for each other node.
	maxPeerConns = 64
	// smallRequest is the size up to which a request is outside the budget, so that votes and heartbeats always get through.
	smallRequest = 64 << 10
	// intakeBytes is the budget for all other requests together. It has room for the largest entry.
	intakeBytes = maxEntryBytes + 8<<20
	// snapshotReadAhead is more than Raft reads of a snapshot before it passes that on.
	snapshotReadAhead = 1 << 20
)

var errIntakeFull = errors.New("the peers' requests are too large to hold at once")

// intake bounds the memory that peers can take.
//
// Remedy bounded-intake: Raft gives each connection a buffer of 256 KiB, and reads a request of any size into memory.
type intake struct {
	mu sync.Mutex
	// conns ends with the one that has last begun a request.
	conns    []*lentConn
	reserved int
	// streamed is how much of a snapshot has gone to the disk, and so may be read again without taking more memory.
	streamed int
}

// admit makes room for a connection, if need be by closing the one that has been quiet for longest.
func (in *intake) admit(c *lentConn) {
	in.mu.Lock()
	var quietest *lentConn
	if len(in.conns) == maxPeerConns {
		quietest = in.conns[0]
		in.conns = slices.Delete(in.conns, 0, 1)
	}
	in.conns = append(in.conns, c)
	in.mu.Unlock()
	if quietest != nil {
		_ = quietest.Conn.Close()
	}
}

func (in *intake) noteUse(c *lentConn) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if i := slices.Index(in.conns, c); i >= 0 {
		in.conns = append(slices.Delete(in.conns, i, i+1), c)
	}
}

func (in *intake) remove(c *lentConn) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.conns = slices.DeleteFunc(in.conns, func(other *lentConn) bool { return other == c })
}

// reserve accounts for bytes that have been read, and returns how many of them must be released later.
func (in *intake) reserve(n int, ofSnapshot bool) (reserved int, fits bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if ofSnapshot {
		free := min(n, in.streamed)
		in.streamed -= free
		n -= free
	}
	if in.reserved+n > intakeBytes {
		return 0, false
	}
	in.reserved += n
	return n, true
}

func (in *intake) release(n int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.reserved -= n
}

// streamedSnapshot is the data of a snapshot that is being received. What is read from it leaves the budget.
type streamedSnapshot struct {
	data   io.Reader
	intake *intake
}

func (s streamedSnapshot) Read(p []byte) (int, error) {
	n, err := s.data.Read(p)
	s.intake.mu.Lock()
	defer s.intake.mu.Unlock()
	s.intake.streamed = min(s.intake.streamed+n, snapshotReadAhead)
	return n, err
}
