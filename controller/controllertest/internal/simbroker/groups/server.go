// Package groups is the group coordinator of a simulated broker. It speaks Kafka's classic protocol (group.go), and the
// consumer protocol of KIP-848 (consumer_group.go).
//
// As in Kafka, groups and their offsets are records in the offsets topic, and the leader of a partition of that
// topic runs a [Coordinator] for the groups in it. A [Server] takes each request to the right coordinator.
// Everything here runs under the broker's lock, and releases it only to wait.
package groups

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/metadata"
)

// Broker is what a Server needs of the broker that it runs in.
type Broker interface {
	Image() *metadata.Image
	// Time returns the value of a broker config that is in milliseconds.
	Time(config string, byDefault time.Duration) time.Duration
	// Coordinator returns nil unless the broker leads this partition and can write to it.
	Coordinator(p metadata.Partition) *Coordinator
	// Coordinators returns one for each partition of the offsets topic that the broker leads, in order.
	Coordinators() []*Coordinator
	// MayDescribe reports whether the ACLs let the sender of a request see a topic.
	MayDescribe(from broker.Request, topic string) bool
}

// Server answers one broker's requests about groups.
type Server struct{ broker Broker }

// NewServer returns the server for a broker.
func NewServer(b Broker) *Server { return &Server{b} }

// coordinatorOf returns a group's coordinator, up to date with its log, if this broker runs it.
func (s *Server) coordinatorOf(group string) (*Coordinator, error) {
	if group == "" {
		return nil, kerr.InvalidGroupID
	}
	return s.coordinatorOfAny(group)
}

// coordinatorOfAny takes the empty id too. No member can join that group, but it can have offsets.
func (s *Server) coordinatorOfAny(group string) (*Coordinator, error) {
	p, exists := PartitionOf(s.broker.Image(), group)
	c := s.broker.Coordinator(p)
	if !exists || c == nil {
		return nil, kerr.NotCoordinator
	}
	c.catchUp()
	return c, nil
}
