package raftlog

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// Every connection between peers opens with a hello and an answer. Raft itself would take
// orders from anyone who connects.
const preambleVersion = 1

type hello struct {
	Cluster string `json:"cluster"`
	From    token  `json:"from"`
	Addr    string `json:"addr"`
	// To and Founding ask for Raft traffic. Without them the hello is a probe.
	To       token     `json:"to,omitempty"`
	Founding *founding `json:"founding,omitempty"`
}

type answer struct {
	Refusal string `json:"refusal,omitempty"`
	Token   token  `json:"token,omitempty"`
	// Listed is the ids in the node's configuration.
	Listed   []NodeID  `json:"listed,omitempty"`
	Founding *founding `json:"founding,omitempty"`
	Observer bool      `json:"observer,omitempty"`
	// Excludes is the node's word that the caller is no member.
	Excludes bool `json:"excludes,omitempty"`
}

func writePreamble[T hello | answer](w io.Writer, message T) error {
	body, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint16([]byte{PeerByte, preambleVersion}, uint16(len(body))), body...))
	}
	return err
}

func readPreamble[T hello | answer](r io.Reader) (message T, err error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return message, err
	}
	if header[0] != PeerByte || header[1] != preambleVersion {
		return message, errors.New("it does not speak this version of the peer protocol")
	}
	body := make([]byte, binary.BigEndian.Uint16(header[2:]))
	if _, err := io.ReadFull(r, body); err != nil {
		return message, err
	}
	return message, json.Unmarshal(body, &message)
}

// call connects to a node and says hello.
func (l *Log) call(node NodeID, addr string, greeting hello) (*conn, answer, error) {
	deadline := time.Now().Add(l.config.Tuning.RequestTimeout)
	ctx, cancel := context.WithDeadline(l.running, deadline)
	defer cancel()
	c, err := l.network.dial(ctx, addr)
	if err != nil {
		return nil, answer{}, err
	}
	greeting.Cluster, greeting.From, greeting.Addr = l.config.ClusterID, l.self, l.addr
	var reply answer
	if err = errors.Join(c.SetDeadline(deadline), writePreamble(c, greeting)); err == nil {
		reply, err = readPreamble[answer](c)
	}
	switch {
	case err != nil:
	case reply.Refusal != "":
		err = errors.New(reply.Refusal)
	case reply.Token.node() != node:
		err = fmt.Errorf("node %d answers at that address", reply.Token.node())
	default:
		_ = c.SetDeadline(time.Time{}) // it may fail, since a peer hangs up after answering a probe
		return c, reply, nil
	}
	_ = c.Close()
	return nil, answer{}, err
}

// greet answers a hello, and gives the connection to Raft if it is meant for it.
func (l *Log) greet(c net.Conn, refusal error) {
	deadline := time.Now().Add(l.config.Tuning.RequestTimeout)
	_ = c.SetDeadline(deadline)
	greeting, err := readPreamble[hello](c)
	if err != nil {
		return
	}
	if refusal == nil {
		refusal = l.admit(greeting, deadline)
	}
	if refusal != nil {
		_ = writePreamble(c, answer{Refusal: refusal.Error()})
		return
	}
	reply := answer{Token: l.self, Listed: l.config.voterIDs(), Observer: l.observing.Load()}
	m := l.member.Load()
	if m != nil {
		reply.Founding, reply.Excludes = &m.founding, !isMember(m.raft, greeting.From)
	}
	if writePreamble(c, reply) == nil && greeting.To != "" && c.SetDeadline(time.Time{}) == nil {
		l.peers.learn(greeting.From, greeting.Addr)
		m.transport.stream.serve(c)
		nudge(l.hungUp)
	}
}

// admit words its refusals for the caller, who shows them as the reason why this node is missing.
func (l *Log) admit(greeting hello, deadline time.Time) error {
	switch {
	case greeting.Cluster != l.config.ClusterID:
		return fmt.Errorf("it belongs to cluster %q, not %q", l.config.ClusterID, greeting.Cluster)
	case greeting.To == "":
		if l.isFounder() {
			nudge(l.probeNow) // the voter that we were waiting for may have come
		}
		return nil
	case greeting.Founding == nil:
		return errors.New("it was not told which quorum is calling")
	case greeting.To.node() != l.config.NodeID:
		return fmt.Errorf("node %d answers at that address", l.config.NodeID)
	case greeting.To != l.self:
		return fmt.Errorf("it has directory %s, and the voter had %s: it has lost its data, and counts for nothing",
			l.self.directory(), greeting.To.directory())
	}
	// If a peer knows our token before we know of a quorum, it was founded a moment ago or is adding us.
	select {
	case l.invited <- *greeting.Founding:
	default:
	}
	ctx, cancel := context.WithDeadline(l.running, deadline)
	defer cancel()
	if l.await(ctx, func() bool { return l.member.Load() != nil }) != nil {
		return errors.New("it has not joined the quorum yet")
	}
	if ours := l.member.Load().founding.ID; ours != greeting.Founding.ID {
		return fmt.Errorf("it belongs to another quorum of the same cluster id, founded as %s and not %s", ours, greeting.Founding.ID)
	}
	return nil
}
