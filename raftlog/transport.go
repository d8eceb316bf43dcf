package raftlog

import (
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	// pooledConns is one for heartbeats and one for entries.
	pooledConns   = 2
	retryInterval = 100 * time.Millisecond
	// maxAppendBytes bounds one append, which Raft limits only in entries. A larger entry travels alone.
	maxAppendBytes = 1 << 20
)

// transport is Raft's network transport with our remedies. This file has those for sending,
// and inbound.go those for receiving.
type transport struct {
	*raft.NetworkTransport
	log     *Log
	stream  *stream
	inbound chan raft.RPC
}

func newTransport(l *Log, founded founding, logger hclog.Logger) *transport {
	s := &stream{log: l, founding: &founded, accepted: make(chan net.Conn), closed: make(chan struct{})}
	return &transport{
		log: l, stream: s, inbound: make(chan raft.RPC),
		NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: s, Logger: logger, MaxPool: pooledConns, Timeout: l.config.Tuning.RequestTimeout,
			MaxRPCsInFlight:         1, // Raft's pipeline deadlocks when a follower fails an append under load
			MsgpackUseNewTimeFormat: true,
		}),
	}
}

// send makes one exchange. A pooled connection may have died while idle, which says nothing
// about the peer, and would cost a candidate a whole election; so that is tried again at once.
func (t *transport) send(to raft.ServerID, exchange func() error) (err error) {
	for range pooledConns + 1 {
		err = exchange()
		if _, unreachable := errors.AsType[dialError](err); err == nil || unreachable || errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	t.log.noteReachability(token(to).node(), err)
	return err
}

func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	if req.PrevLogEntry == 0 && len(req.Entries) == 0 {
		return t.appendOnce(id, target, req, resp) // a heartbeat, which Raft repeats by itself
	}
	req.LeaderCommitIndex = t.log.store.onDisk(req.LeaderCommitIndex)
	size := 0
	for i, entry := range req.Entries {
		if size += len(entry.Data); size > maxAppendBytes && i > 0 {
			req.Entries = req.Entries[:i] // Raft reads back from the request how far it got
			break
		}
	}
	return t.appendUntilAnswered(id, target, req, resp)
}

// appendUntilAnswered hides failures from Raft, which would back off for up to ten seconds, and
// so leave a follower that has returned far behind.
func (t *transport) appendUntilAnswered(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	for {
		err := t.appendOnce(id, target, req, resp)
		if err == nil || !t.leads(Term(req.Term), token(id)) || !pause(t.log.running, retryInterval) {
			return err
		}
	}
}

func (t *transport) leads(term Term, follower token) bool {
	elected := t.log.elected.Load()
	return elected != nil && elected.term == term && isMember(elected.raft, follower)
}

func (t *transport) appendOnce(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	sent := time.Now()
	if err := t.send(id, func() error { return t.NetworkTransport.AppendEntries(id, target, req, resp) }); err != nil {
		return err
	}
	if resp.Term == req.Term {
		var match Index
		if resp.Success {
			match = Index(req.PrevLogEntry) + Index(len(req.Entries))
		}
		t.log.peers.confirm(token(id), Term(req.Term), sent, match)
	}
	return nil
}

func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	// A snapshot cannot be read twice, so wait until the follower answers before sending it.
	heartbeat := &raft.AppendEntriesRequest{RPCHeader: req.RPCHeader, Term: req.Term}
	if err := t.appendUntilAnswered(id, target, heartbeat, new(raft.AppendEntriesResponse)); err != nil {
		return err
	}
	return t.NetworkTransport.InstallSnapshot(id, target, req, resp, data)
}

func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	if t.log.config.Tuning.ManualElections {
		return errWithheld
	}
	return t.preVote(id, target, req, resp)
}

func (t *transport) preVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return t.send(id, func() error { return t.NetworkTransport.RequestPreVote(id, target, req, resp) })
}

func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return t.send(id, func() error { return t.NetworkTransport.RequestVote(id, target, req, resp) })
}

func (t *transport) TimeoutNow(id raft.ServerID, target raft.ServerAddress, req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse) error {
	return t.send(id, func() error { return t.NetworkTransport.TimeoutNow(id, target, req, resp) })
}
