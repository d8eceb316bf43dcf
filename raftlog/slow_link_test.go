package raftlog

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// slowLinks carries what one node sends. All its connections to a peer share one queue, as behind a router with a large buffer.
type slowLinks struct {
	bytesPerSecond int
	// silent drops everything, and breakAfter, unless it is 0, ends a connection that has carried that many bytes.
	silent     atomic.Bool
	breakAfter atomic.Int64

	mu        sync.Mutex
	busyUntil map[string]time.Time
}

const (
	packetBytes = 4 << 10
	// socketPackets is the send buffer of one connection.
	socketPackets = 256
)

type packet struct {
	data    []byte
	arrives time.Time
}

type slowConn struct {
	net.Conn
	links  *slowLinks
	to     string
	queue  chan packet
	open   context.Context
	cancel context.CancelFunc
}

func (s *slowLinks) install(c *Config) {
	s.busyUntil = map[string]time.Time{}
	dial := c.Dial
	c.Dial = func(ctx context.Context, network, to string) (net.Conn, error) {
		raw, err := dial(ctx, network, to)
		if err != nil {
			return nil, err
		}
		conn := &slowConn{Conn: raw, links: s, to: to, queue: make(chan packet, socketPackets)}
		conn.open, conn.cancel = context.WithCancel(context.Background())
		go conn.carry()
		return conn, nil
	}
}

func (s *slowLinks) arrival(to string, size int) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := max(time.Until(s.busyUntil[to]), 0)
	s.busyUntil[to] = time.Now().Add(wait + time.Duration(size)*time.Second/time.Duration(s.bytesPerSecond))
	return s.busyUntil[to]
}

func (c *slowConn) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		part := rest[:min(len(rest), packetBytes)]
		rest = rest[len(part):]
		select {
		case c.queue <- packet{bytes.Clone(part), c.links.arrival(c.to, len(part))}:
		case <-c.open.Done():
			return 0, net.ErrClosed
		}
	}
	return len(data), nil
}

func (c *slowConn) carry() {
	defer c.Close()
	for carried := int64(0); c.links.breakAfter.Load() == 0 || carried < c.links.breakAfter.Load(); {
		select {
		case next := <-c.queue:
			if !sleep(c.open, time.Until(next.arrives)) || c.links.silent.Load() {
				continue
			}
			if _, err := c.Conn.Write(next.data); err != nil {
				return
			}
			carried += int64(len(next.data))
		case <-c.open.Done():
			return
		}
	}
}

func (*slowConn) SetWriteDeadline(time.Time) error { return nil }

func (c *slowConn) Close() error {
	c.cancel()
	return c.Conn.Close()
}

// onSlowLinks begins with node 1 leading, and node 3 down.
func onSlowLinks(t *testing.T, tuning Tuning, bytesPerSecond int, test func(q *quorum, links *slowLinks, startThird func())) {
	t.Helper()
	inQuorum(t, 3, func(q *quorum) {
		q.tuning = tuning
		links := &slowLinks{bytesPerSecond: bytesPerSecond}
		third := inMemory()
		q.start(1, inMemory(), links.install)
		q.start(2, inMemory())
		q.start(3, third)
		q.write(1, 0)
		q.converge(time.Second)
		q.kill(3)
		test(q, links, func() { q.start(3, third) })
	})
}

// Remedy progress-deadline: without it, the entry is sent again and again.
// Remedy notes-are-contact: without it, the leader steps down while its heartbeats wait behind the entry.
// Remedy bytes-are-contact: without it, the followers elect another meanwhile.
func TestALargeEntryCrossesSlowLinksUnderOneLeader(t *testing.T) {
	for bytesPerSecond, size := range map[int]int{1_000_000: 7_500_000, 250_000: 3_000_000, 30_000: 500_000} {
		onSlowLinks(t, Tuning{}, bytesPerSecond, func(q *quorum, _ *slowLinks, startThird func()) {
			startThird()
			time.Sleep(time.Second)
			_, leadership := q.leader()
			began := time.Now()
			_, err := leadership.Propose(q.patience(), make([]byte, size))
			if err != nil {
				q.Fatalf("at %d bytes a second the entry did not get through: %v", bytesPerSecond, err)
			}
			if took := time.Since(began); took > time.Duration(size/bytesPerSecond+2)*time.Second {
				q.Errorf("at %d bytes a second the entry took %v", bytesPerSecond, took)
			}
			q.wantStillLeading(leadership)
		})
	}
}

func TestAVoterCatchesUpOverASlowLink(t *testing.T) {
	for name, tuning := range map[string]Tuning{"by entries": {}, "by a snapshot": {SnapshotBytes: 2_500_000, TrailingEntries: 1}} {
		t.Run(name, func(t *testing.T) {
			onSlowLinks(t, tuning, 250_000, func(q *quorum, _ *slowLinks, startThird func()) {
				q.write(6, 500_000)
				_, leadership := q.leader()
				startThird()
				time.Sleep(time.Second)
				q.kill(2) // The leader depends on the busy link alone.
				time.Sleep(5 * time.Second)
				q.must(q.nodes[1].Status().Voters[2].Err)
				q.converge(10 * time.Second)
				q.wantStillLeading(leadership)
			})
		})
	}
}

func TestTheLeadersStatusShowsAVoterThatOnlyHeartbeatsReach(t *testing.T) {
	for _, tuning := range []Tuning{{}, {SnapshotBytes: 1000, TrailingEntries: 1}} {
		onSlowLinks(t, tuning, 1_000_000, func(q *quorum, links *slowLinks, startThird func()) {
			q.write(2, 300_000)
			links.breakAfter.Store(200_000)
			startThird()
			time.Sleep(2 * time.Second)
			for range 20 {
				time.Sleep(70 * time.Millisecond)
				if q.nodes[1].Status().Voters[2].Err == nil {
					q.Fatal("the status shows nothing wrong")
				}
			}
			links.breakAfter.Store(0)
			q.converge(15 * time.Second)
			time.Sleep(time.Second)
			q.must(q.nodes[1].Status().Voters[2].Err)
		})
	}
}

func TestALeaderThatFallsSilentInATransferIsReplacedAndHasNoLease(t *testing.T) {
	for _, tuning := range []Tuning{{}, {SnapshotBytes: 1000, TrailingEntries: 1}} {
		for range 20 { // Raft's timers are random.
			onSlowLinks(t, tuning, 250_000, func(q *quorum, links *slowLinks, startThird func()) {
				q.write(2, 400_000)
				time.Sleep(time.Second)
				_, old := q.leader()
				startThird()
				time.Sleep(time.Second)
				links.silent.Store(true)
				silentSince := time.Now()
				// Node 3 lacks entries, so only node 2 can win.
				q.within(3*time.Second, "a successor", func() bool { return q.nodes[2].Status().Role == Leader })
				if age, valid := old.Lease(); valid || age < time.Since(silentSince) {
					q.Errorf("the lease is %v old, after %v of silence", age, time.Since(silentSince))
				}
			})
		}
	}
}

// Remedy elect-when-silent: without it, a successor takes 2 s on average.
func TestASilentLeaderIsReplacedSoonAfterOneElectionTimeout(t *testing.T) {
	for trial := range 40 {
		onSlowLinks(t, Tuning{}, 1<<30, func(q *quorum, links *slowLinks, startThird func()) {
			startThird()
			time.Sleep(time.Second + time.Duration(trial)*7*time.Millisecond)
			if trial%2 == 0 { // Node 2 lacks the last entry, and cannot win.
				q.net.setCut(q.voters[2], true)
				q.write(1, 0)
			}
			_, old := q.leader()
			links.silent.Store(true)
			q.net.setCut(q.voters[2], false)
			var next *Leadership
			q.within(1500*time.Millisecond, "a successor", func() bool {
				_, next = q.leading()
				return next != nil && next != old
			})
			q.write(1, 0)
		})
	}
}
