package raftlog

import (
	"errors"
	"io"
	"slices"

	"github.com/hashicorp/raft"
)

// SetHeartbeatHandler declines Raft's shortcut for heartbeats, which handles them beside the
// main loop. A deposed leader can then append under its successor's term, and replicas diverge.
func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}

func (t *transport) Consumer() <-chan raft.RPC { return t.inbound }

// deliver passes requests on to Raft, adding the rules of the Raft paper that it leaves out.
func (t *transport) deliver(r *raft.Raft) {
	for {
		var rpc raft.RPC
		select {
		case rpc = <-t.NetworkTransport.Consumer():
		case <-t.log.running.Done():
			return
		}
		switch req := rpc.Command.(type) {
		case *raft.AppendEntriesRequest:
			t.correctAppend(req)
		case *raft.InstallSnapshotRequest:
			t.log.withSnapshotTurn(func() { rpc.RespChan <- t.install(req, rpc.Reader) })
			continue
		case *raft.RequestPreVoteRequest:
			vouchFor(r, &req.RPCHeader)
		case *raft.RequestVoteRequest:
			vouchFor(r, &req.RPCHeader)
		case *raft.TimeoutNowRequest:
			// It carries no term, so one from a leader of long ago would start an election.
			if _, leader := r.LeaderWithID(); string(leader) != string(req.ID) {
				rpc.Respond(new(raft.TimeoutNowResponse), errors.New("only the leader can hand leadership over"))
				continue
			}
		}
		t.pass(rpc)
	}
}

// vouchFor gets a candidate past Raft's demand that we know it as a voter. We may have missed the
// entry that made it one, and be needed for its majority. The vote is stored under its Addr, which stays.
func vouchFor(r *raft.Raft, candidate *raft.RPCHeader) {
	if known := voters(r); len(known) > 0 && !slices.Contains(known, token(candidate.ID)) {
		candidate.ID = []byte(known[0])
	}
}

func (t *transport) pass(rpc raft.RPC) {
	select {
	case t.inbound <- rpc:
	case <-t.log.running.Done():
	}
}

// ask passes a request to Raft and waits for the response.
func (t *transport) ask(command raft.WithRPCHeader, data io.Reader) raft.RPCResponse {
	responses := make(chan raft.RPCResponse, 1)
	t.pass(raft.RPC{Command: command, Reader: data, RespChan: responses})
	select {
	case response := <-responses:
		return response
	case <-t.log.running.Done():
		return raft.RPCResponse{Error: t.log.Err()}
	}
}

func (t *transport) correctAppend(req *raft.AppendEntriesRequest) {
	// A request vouches for our log only up to its own last entry. Raft would commit whatever
	// we hold beyond that, which may be a dead leader's.
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, req.PrevLogEntry+uint64(len(req.Entries)))

	// What our snapshot covers is committed, and so agrees with any leader. Raft would look for
	// those entries in the log, and refuse the request when they are gone.
	if covered := t.log.snapshots.covered(); req.PrevLogEntry <= covered {
		req.Entries = req.Entries[min(covered-req.PrevLogEntry, uint64(len(req.Entries))):]
		req.PrevLogEntry, req.PrevLogTerm = 0, 0
	}
}

// install lets a snapshot through only if it is news. Installing wipes the log, so one that
// arrives late would erase entries that this node has acknowledged since.
func (t *transport) install(req *raft.InstallSnapshotRequest, data io.Reader) raft.RPCResponse {
	// A heartbeat has Raft check the sender's term, and finish what it was given before.
	response := t.ask(&raft.AppendEntriesRequest{RPCHeader: req.RPCHeader, Term: req.Term}, nil)
	heartbeat, ok := response.Response.(*raft.AppendEntriesResponse)
	if !ok {
		return response
	}
	known := req.LastLogIndex <= t.log.snapshots.covered() || t.log.store.has(req.LastLogIndex, req.LastLogTerm)
	if known || !heartbeat.Success {
		// If this fails the connection is broken, and the response goes nowhere.
		_, err := io.Copy(io.Discard, data)
		return raft.RPCResponse{Response: &raft.InstallSnapshotResponse{Term: heartbeat.Term, Success: heartbeat.Success}, Error: err}
	}
	_, last := t.log.store.bounds()
	response = t.ask(req, data)
	if t.log.snapshots.covered() == req.LastLogIndex {
		t.log.store.haunt(req.LastLogIndex, last)
		t.log.announce()
	}
	return response
}
