package controllertest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

const dialTimeout = 10 * time.Second

// SentError is an error code that a broker has sent to clients.
type SentError struct {
	Broker metadata.NodeID
	Key    kmsg.Key
	// Name is the topic or group that the error was for, if any, and Partition is -1 unless it was for one.
	Name      string
	Partition metadata.PartitionID
	Err       *kerr.Error
	// Count is how often it was sent.
	Count int
}

// clients records the Kafka clients' connections, and the errors that they were sent.
type clients struct {
	mu sync.Mutex
	// open has the client id, once it is known, for the local address of each connection from Dial.
	open   map[string]string
	errors []SentError
	index  map[SentError]int
	// failures counts those that have come with no time between them. The last ends at lastFailure.
	failures    int
	lastFailure time.Time
}

func newClients() *clients { return &clients{open: map[string]string{}, index: map[SentError]int{}} }

// Dial connects to a broker or a controller as one of the [Clients]. Give it to the Kafka client as its dialer.
// It gives up after 10 s, as the dialer of franz-go that it replaces would.
func (c *Cluster) Dial(ctx context.Context, network, addr string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if c.options.TCP {
		return new(net.Dialer).DialContext(ctx, network, c.network.bound(addr))
	}
	conn, err := c.network.Dialer(string(c.hostOf(Clients)))(ctx, network, addr)
	if err != nil {
		c.clients.brake(ctx)
		return nil, err
	}
	c.clients.mu.Lock()
	defer c.clients.mu.Unlock()
	c.clients.open[conn.LocalAddr().String()] = ""
	return clientConn{conn, c.clients}, nil
}

// brake follows a failed dial, and an answer with an error. It returns at once unless these have been coming with no
// time between them. A client may retry without a pause, as franz-go does while a transaction's coordinator is dead.
// If that took no time, the virtual clock would never reach the election that ends it.
func (s *clients) brake(ctx context.Context) {
	const freeFailures, pause = 200, 20 * time.Millisecond
	s.mu.Lock()
	if time.Now().After(s.lastFailure) {
		s.failures = 0
	}
	s.failures++
	free := s.failures <= freeFailures
	s.lastFailure = time.Now()
	if !free {
		s.lastFailure = s.lastFailure.Add(pause)
	}
	s.mu.Unlock()
	if !free {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

type clientConn struct {
	net.Conn
	clients *clients
}

func (c clientConn) Close() error {
	c.clients.mu.Lock()
	defer c.clients.mu.Unlock()
	delete(c.clients.open, c.LocalAddr().String())
	return c.Conn.Close()
}

func (s *clients) heardFrom(request broker.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, open := s.open[request.Remote.String()]; open {
		s.open[request.Remote.String()] = request.ClientID
	}
}

func (s *clients) connected() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Compact(slices.Sorted(maps.Values(s.open)))
}

// nameOpenClients reports the clients that the test has not closed. Otherwise synctest would panic over their
// goroutines, without saying whose they are.
func (c *Cluster) nameOpenClients() {
	if !c.virtual || len(c.clients.connected()) == 0 {
		return
	}
	// A client may still be closing in the background.
	time.Sleep(time.Millisecond)
	if ids := c.clients.connected(); len(ids) > 0 {
		c.report(fmt.Errorf("clients with the ids %q are still connected: close each before the test ends", ids))
	}
}

// sent reports whether the response has any error.
func (s *clients) sent(by metadata.NodeID, response kmsg.Response, image *metadata.Image) (failed bool) {
	for failure := range protocol.Failures(response) {
		failed = true
		e := SentError{
			Broker:    by,
			Key:       kmsg.Key(response.Key()),
			Name:      cmp.Or(failure.Name, failure.NameIn(image)),
			Partition: metadata.PartitionID(failure.Partition),
			Err:       failure.Err,
		}
		s.mu.Lock()
		if _, seen := s.index[e]; !seen {
			s.index[e] = len(s.errors)
			s.errors = append(s.errors, e)
		}
		s.errors[s.index[e]].Count++
		s.mu.Unlock()
	}
	return failed
}

// Errors returns the error codes that clients were sent, in the order in which each first was.
// A client retries most of them without a word.
func (c *Cluster) Errors() []SentError {
	c.clients.mu.Lock()
	defer c.clients.mu.Unlock()
	return slices.Clone(c.clients.errors)
}

// Sent returns how often clients were sent an error code.
func (c *Cluster) Sent(err *kerr.Error) (count int) {
	for _, e := range c.Errors() {
		if e.Err.Code == err.Code {
			count += e.Count
		}
	}
	return count
}
