// Package transactions is the transaction coordinator of a simulated broker.
//
// As in Kafka, the state of each transactional id is a record in [StateTopic], and the leader of a partition of
// that topic runs a [Coordinator] for the ids in it. A transaction goes through these records:
//
//	Ongoing    names the partitions that the producer may write to
//	Prepare    decides on commit or abort; once it is replicated, the producer gets its answer
//	Complete   says that each of those partitions has a marker with the decision
//
// A new coordinator that finds a Prepare sends the markers again, so the decision outlives any broker.
//
// Clients speak one of two generations of the protocol. In the older, a producer adds each partition itself, and
// keeps its epoch. In the newer (KIP-890), a partition's leader adds it, and the epoch rises with each transaction.
//
// Everything here runs under the broker's lock, and releases it only to wait.
package transactions

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// StateTopic holds the state of every transactional id, in Kafka's records.
const StateTopic = "__transaction_state"

// The broker configs that this package reads.
const (
	MaxTimeoutConfig   = "transaction.max.timeout.ms"
	TimeoutCheckConfig = "transaction.abort.timed.out.transaction.cleanup.interval.ms"
)

// PartitionOf returns the partition that holds a transactional id.
func PartitionOf(image *metadata.Image, id string) (metadata.Partition, bool) {
	return groups.PartitionByHash(image, StateTopic, id)
}

// Broker is what this package needs of the broker that it runs in.
type Broker interface {
	Image() *metadata.Image
	// Coordinator returns nil unless the broker leads this partition and can write to it.
	Coordinator(p metadata.Partition) *Coordinator
	// Coordinators returns one for each partition of the state topic that the broker leads, in order.
	Coordinators() []*Coordinator
	// Time returns the value of a broker config that is in milliseconds.
	Time(config string, byDefault time.Duration) time.Duration
	// NewProducerID may release the lock.
	NewProducerID(ctx context.Context) (int64, error)
	// Send releases the lock until a broker, which may be this one, has answered.
	Send(ctx context.Context, to metadata.NodeID, request kmsg.Request) (kmsg.Response, error)
	// Go runs a task in the background, under the lock.
	Go(task func())
	// Crash ends the broker's process.
	Crash()
}

// Server answers one broker's requests about transactions.
type Server struct{ broker Broker }

// NewServer returns the server for a broker.
func NewServer(b Broker) *Server { return &Server{b} }

// coordinatorOf returns an id's coordinator, up to date with its log, if this broker runs it.
func (s *Server) coordinatorOf(id string) (*Coordinator, error) {
	if id == "" {
		return nil, kerr.InvalidRequest
	}
	p, exists := PartitionOf(s.broker.Image(), id)
	c := s.broker.Coordinator(p)
	if !exists || c == nil {
		return nil, kerr.NotCoordinator
	}
	return c, c.catchUp()
}

// idle returns the state of an id that has a producer, unless a change to it is under way.
func (s *Server) idle(id string) (*transaction, error) {
	c, err := s.coordinatorOf(id)
	if err != nil {
		return nil, err
	}
	switch t := c.transactions[id]; {
	case t == nil || !t.exists():
		return nil, kerr.InvalidProducerIDMapping
	case t.changing:
		return nil, kerr.ConcurrentTransactions
	default:
		return t, nil
	}
}

// errorCode tells a client that is too old to know PRODUCER_FENCED that its epoch is invalid.
func errorCode(err error, knowsFenced bool) int16 {
	if errors.Is(err, kerr.ProducerFenced) && !knowsFenced {
		return kerr.InvalidProducerEpoch.Code
	}
	return protocol.ErrorCode(err)
}
