package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/controller/interop/internal/process"
)

const (
	firstController = 3000
	// retryPause is how soon a client asks a controller again that is down or not active.
	retryPause = 2 * time.Millisecond
	waitLimit  = 15 * time.Minute
)

// quorum is three processes, and a connection to the active one.
type quorum struct {
	ctx    context.Context
	nodes  []*node
	active *node
	conn   *conn
	writes atomic.Int64
}

func newQuorum(ctx context.Context, newNode nodeMaker, dir string, large bool) (*quorum, error) {
	q := &quorum{ctx: ctx}
	addrs := map[int32]string{}
	for id := int32(firstController); id < firstController+3; id++ {
		var err error
		if addrs[id], err = process.FreeAddr(ctx); err != nil {
			return nil, err
		}
	}
	// The brokers are only registrations, so their sessions must last.
	// Kafka gives a heartbeat half its interval to be decided.
	sessions := kafka.Settings{
		"broker.session.timeout.ms":    "86400000",
		"broker.heartbeat.interval.ms": "3600000",
		"auto.leader.rebalance.enable": "false",
	}
	for id, addr := range addrs {
		n, err := newNode(ctx, filepath.Join(dir, fmt.Sprint(id)),
			kafka.ControllerSettings(id, addr).With(kafka.Voters(addrs), sessions), large)
		if err != nil {
			return nil, err
		}
		n.id = id
		n.addr = addr
		q.nodes = append(q.nodes, n)
	}
	return q, nil
}

// start returns when the first write has succeeded.
func (q *quorum) start() error {
	for _, n := range q.nodes {
		if err := n.start(q.ctx); err != nil {
			return err
		}
	}
	return q.awaitWrite(nil)
}

func (q *quorum) kill() {
	for _, n := range q.nodes {
		if p := n.process(); p != nil {
			p.Kill()
		}
	}
}

// write gives a quota a new value. A broker config would have each JVM reconfigure itself, at some cost.
func (q *quorum) write(c *conn) error {
	_, err := ask[kmsg.Response](c, &kmsg.AlterClientQuotasRequest{Version: 1, Entries: []kmsg.AlterClientQuotasRequestEntry{{
		Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "user", Name: new("someone")}},
		Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: float64(q.writes.Add(1))}},
	}}})
	return err
}

// awaitWrite tries every node but one at once, so that no way of finding the active controller is part of the measure.
func (q *quorum) awaitWrite(except *node) (err error) {
	ctx, cancel := context.WithTimeout(q.ctx, waitLimit)
	defer cancel()
	found := make(chan *node, len(q.nodes))
	for _, n := range q.nodes {
		go func() {
			for c := (*conn)(nil); n != except && ctx.Err() == nil; time.Sleep(retryPause) {
				var err error
				if c == nil {
					c, err = dial(ctx, n.addr)
				}
				if err == nil {
					err = q.write(c)
				}
				if err == nil {
					found <- n
					return
				} else if _, refused := errors.AsType[*kerr.Error](err); !refused {
					c = nil
				}
			}
		}()
	}
	select {
	case q.active = <-found:
		q.conn, err = dial(q.ctx, q.active.addr)
		return err
	case <-ctx.Done():
		return fmt.Errorf("no write succeeded: %w\n%s", context.Cause(ctx), q.nodes[0].process().Tail(20))
	}
}

func (q *quorum) describe() (state kmsg.DescribeQuorumResponseTopicPartition, _ error) {
	resp, err := ask[*kmsg.DescribeQuorumResponse](q.conn, &kmsg.DescribeQuorumRequest{
		Version: 2,
		Topics: []kmsg.DescribeQuorumRequestTopic{
			{Topic: protocol.MetadataTopic, Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)},
		},
	})
	if err != nil {
		return state, err
	}
	return resp.Topics[0].Partitions[0], nil
}

// rest waits until every voter has a new write, and then until the processes are idle: the next measure must not
// pay for the last.
func (q *quorum) rest() error {
	if err := q.awaitWrite(nil); err != nil {
		return err
	}
	written, err := q.describe()
	behind := func(voter kmsg.DescribeQuorumResponseTopicPartitionReplicaState) bool {
		return voter.LogEndOffset < written.HighWatermark
	}
	const window, idleTicks = 500 * time.Millisecond, 10 // a fifth of one core
	for state, deadline := written, time.Now().Add(time.Minute); err == nil; {
		before := ticks(q.processes())
		time.Sleep(window)
		if !slices.ContainsFunc(state.CurrentVoters, behind) && (ticks(q.processes())-before <= idleTicks || time.Now().After(deadline)) {
			return nil
		}
		state, err = q.describe()
	}
	return err
}

func (q *quorum) processes() (all []*process.Process) {
	for _, n := range q.nodes {
		all = append(all, n.process())
	}
	return all
}

// ticks is the processor time of some processes, in hundredths of a second.
func ticks(processes []*process.Process) (total float64) {
	for _, p := range processes {
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", p.PID()))
		user, _ := numberIn(stat, `\)(?: \S+){11} (\d+)`, err)
		system, _ := numberIn(stat, `\)(?: \S+){12} (\d+)`, err)
		total += user + system
	}
	return total
}

func (n *node) resident() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.process().PID()))
	kibibytes, err := numberIn(status, `VmRSS:\s+(\d+)`, err)
	return kibibytes * 1024, err
}
