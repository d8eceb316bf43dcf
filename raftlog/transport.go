package raftlog

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	// pooledConns is one for heartbeats, one for entries and one for announcing commits.
	pooledConns   = 3
	retryInterval = 100 * time.Millisecond
)

// transport sends Raft's requests, retries them, and notes what each follower has confirmed.
// The methods with capital letters are Raft's to call. What arrives goes through the inbox.
type transport struct {
	*raft.NetworkTransport
	life      *lifetime
	peers     *peers
	proposer  *proposer
	store     *logStore
	applier   *applier
	candidacy *candidacy
	tuning    Tuning

	stream *stream
	inbox  *inbox
}

func (l *Log) newTransport(founded founding, logger hclog.Logger) *transport {
	tuning := l.config.Tuning
	inbox := &inbox{
		life: l.life, changes: l.changes, membership: l.membership, store: l.store, snapshots: l.snapshots,
		compactor: l.compactor, candidacy: l.candidacy, intake: new(intake), toRaft: make(chan raft.RPC),
	}
	stream := newStream(l.dialer, &founded, tuning, inbox)
	// It is given no Timeout, because the stream's connections have their own.
	network := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: stream, Logger: logger, MaxPool: pooledConns, MsgpackUseNewTimeFormat: true,
		// Remedy no-pipeline: with more in flight, Raft deadlocks when a follower fails an append under load.
		MaxRPCsInFlight: 1,
	})
	network.SetHeartbeatHandler(inbox.answerHeartbeat)
	return &transport{
		NetworkTransport: network,

		life: l.life, peers: l.peers, proposer: l.proposer, store: l.store, applier: l.applier,
		candidacy: l.candidacy, tuning: tuning, stream: stream, inbox: inbox,
	}
}

// Consumer is where Raft's main loop takes its requests from.
func (t *transport) Consumer() <-chan raft.RPC { return t.inbox.toRaft }

// SetHeartbeatHandler ignores Raft's offer to handle heartbeats beside its main loop.
//
// Remedy heartbeats-in-main-loop: a heartbeat could change the term under a leader that is
// appending. That deposed leader would append under its successor's term, and replicas would diverge.
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

// send makes one exchange with a peer, and notes whether that peer could be reached.
//
// Remedy retry-stale-connection: a pooled connection may have died while idle. That says nothing
// about the peer, and would cost a candidate a whole election, so the exchange is repeated at once.
func (t *transport) send(to raft.ServerID, exchange func() error) (err error) {
	for range pooledConns + 1 {
		err = exchange()
		_, unreachable := errors.AsType[dialError](err)
		if err == nil || unreachable || errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	if err == nil || !t.isBusy(t.stream.links.to(token(to))) {
		t.peers.noteReachability(token(to).node(), err)
	}
	return err
}

func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress,
	req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse,
) error {
	if req.PrevLogEntry == 0 && len(req.Entries) == 0 {
		return t.sendHeartbeat(id, target, req, resp)
	}
	editOutgoingAppend(req, t.store.writer)
	err := t.appendUntilAnswered(id, target, req, resp)
	t.announceCommit(id, target)
	return err
}

// appendUntilAnswered gives up only when this node has no more reason to send to that follower.
//
// Remedy retry-appends: Raft does not see the failures. It would back off for up to ten seconds,
// and so leave a follower that has returned far behind.
func (t *transport) appendUntilAnswered(id raft.ServerID, target raft.ServerAddress,
	req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse,
) error {
	link := t.stream.links.to(token(id))
	for {
		link.beginTransfer()
		err := t.appendOnce(id, target, req, resp)
		if err != nil || resp.Success && req.PrevLogEntry > 0 {
			link.endTransfer(err, false)
		}
		if err == nil || !t.proposer.replicatesTo(token(id), Term(req.Term)) || !sleep(t.life.ctx, retryInterval) {
			return err
		}
	}
}

func (t *transport) appendOnce(id raft.ServerID, target raft.ServerAddress,
	req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse,
) error {
	sent := time.Now()
	if err := t.send(id, func() error { return t.NetworkTransport.AppendEntries(id, target, req, resp) }); err != nil {
		return err
	}
	if resp.Term == req.Term {
		var match Index
		if resp.Success {
			match = Index(req.PrevLogEntry) + Index(len(req.Entries))
		}
		t.peers.confirm(token(id), Term(req.Term), sent, match)
	}
	return nil
}

func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress,
	req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader,
) error {
	// The data can be read only once, so wait until the follower answers before sending it.
	if err := t.appendUntilAnswered(id, target, heartbeat(req.RPCHeader, req.Term), new(raft.AppendEntriesResponse)); err != nil {
		return err
	}
	link := t.stream.links.to(token(id))
	link.beginTransfer()
	wanted := func() bool { return t.proposer.replicatesTo(token(id), Term(req.Term)) }
	err := t.NetworkTransport.InstallSnapshot(id, target, req, resp, whileWanted{data, wanted})
	link.endTransfer(err, true)
	return err
}

// whileWanted breaks off the snapshot of a node that has ceased to lead. The follower attends to nobody else until that ends.
type whileWanted struct {
	data   io.Reader
	wanted func() bool
}

func (w whileWanted) Read(p []byte) (int, error) {
	if !w.wanted() {
		return 0, ErrNotLeader
	}
	return w.data.Read(p)
}

// catchUpProblem returns why a follower does not get the entries of this leader, or nil.
func (t *transport) catchUpProblem(follower token) error {
	return t.stream.links.to(follower).problem(2 * t.tuning.RequestTimeout)
}

func (t *transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress,
	req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse,
) error {
	if t.tuning.ManualElections {
		return errManualElections
	}
	err := t.preVote(id, target, req, resp)
	if err == nil && resp.Granted {
		t.candidacy.suspendTimer()
		t.inbox.settle()
	}
	return err
}

func (t *transport) preVote(id raft.ServerID, target raft.ServerAddress,
	req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse,
) error {
	return t.send(id, func() error { return t.NetworkTransport.RequestPreVote(id, target, req, resp) })
}

func (t *transport) RequestVote(id raft.ServerID, target raft.ServerAddress,
	req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse,
) error {
	return t.send(id, func() error { return t.NetworkTransport.RequestVote(id, target, req, resp) })
}

func (t *transport) TimeoutNow(id raft.ServerID, target raft.ServerAddress,
	req *raft.TimeoutNowRequest, resp *raft.TimeoutNowResponse,
) error {
	return t.send(id, func() error { return t.NetworkTransport.TimeoutNow(id, target, req, resp) })
}
