package raftlog

import (
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
)

// This file, heartbeats.go and announce.go have every place where we edit, drop or make up one of Raft's requests.
// Elsewhere they pass unchanged. First come the requests that arrive, then those that leave, and last the forged ones.

// inbox is the only way by which a request reaches Raft's main loop.
type inbox struct {
	life       *lifetime
	changes    *changes
	store      *logStore
	snapshots  *snapshotStore
	compactor  *compactor
	membership *membership
	candidacy  *candidacy
	intake     *intake

	toRaft chan raft.RPC
	// lastHeartbeat is the last one that was not from an earlier term.
	lastHeartbeat atomic.Pointer[raft.AppendEntriesRequest]
	// lastHeard is when that leader last gave a sign of life. Unlike Raft's own record, it does not wait for the disk.
	lastHeard atomic.Pointer[time.Time]
}

// deliver passes the peers' requests on to Raft, adding the rules of the Raft paper that it leaves out.
func (in *inbox) deliver(r *raft.Raft, fromPeers <-chan raft.RPC) {
	for {
		var rpc raft.RPC
		select {
		case rpc = <-fromPeers:
		case <-in.life.done():
			return
		}
		switch req := rpc.Command.(type) {
		case *raft.AppendEntriesRequest:
			if err := checkEntries(req); err != nil {
				rpc.Respond(new(raft.AppendEntriesResponse), err)
				continue
			}
			in.store.backlog.awaitRoom(in.life, r.CommitIndex())
			capCommitIndex(req)
			skipCoveredEntries(req, in.snapshots.covered())
		case *raft.InstallSnapshotRequest:
			if err := checkMembers(req.Configuration); err != nil {
				rpc.Respond(new(raft.InstallSnapshotResponse), err)
				continue
			}
			data := streamedSnapshot{rpc.Reader, in.intake}
			in.compactor.withSnapshotTurn(func() { rpc.RespChan <- in.installIfNew(req, data) })
			continue
		case *raft.RequestPreVoteRequest:
			// Remedy no-pre-vote-while-standing: Raft would help a rival to depose this node just as its last vote is written.
			if in.candidacy.isStanding() {
				rpc.Respond(&raft.RequestPreVoteResponse{RPCHeader: noSender(), Term: r.CurrentTerm()}, nil)
				continue
			}
			disguiseUnknownCandidate(r, &req.RPCHeader)
		case *raft.RequestVoteRequest:
			disguiseUnknownCandidate(r, &req.RPCHeader)
		case *raft.TimeoutNowRequest:
			if !sentByLeader(r, req) {
				rpc.Respond(new(raft.TimeoutNowResponse), errors.New("only the leader can hand leadership over"))
				continue
			}
			in.candidacy.expectHandover()
		}
		in.pass(rpc)
	}
}

func (in *inbox) pass(rpc raft.RPC) {
	select {
	case in.toRaft <- rpc:
	case <-in.life.done():
	}
}

// ask passes a request to Raft and waits for the response.
func (in *inbox) ask(command raft.WithRPCHeader, data io.Reader) raft.RPCResponse {
	responses := make(chan raft.RPCResponse, 1)
	in.pass(raft.RPC{Command: command, Reader: data, RespChan: responses})
	select {
	case response := <-responses:
		return response
	case <-in.life.done():
		return raft.RPCResponse{Error: in.life.err()}
	}
}

// capCommitIndex lowers the commit index to the request's last entry.
//
// Remedy cap-commit-index: a request shows that our log matches the leader's only that far.
// Raft would commit whatever we hold beyond, which may be a former leader's uncommitted entries.
func capCommitIndex(req *raft.AppendEntriesRequest) {
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, req.PrevLogEntry+uint64(len(req.Entries)))
}

// skipCoveredEntries removes the entries that our snapshot covers, and the check of the entry before them.
//
// Remedy skip-covered-entries: those are committed, and so agree with any leader. Raft would
// look for them in the log, and refuse the request when they are gone.
func skipCoveredEntries(req *raft.AppendEntriesRequest, covered uint64) {
	if req.PrevLogEntry <= covered {
		req.Entries = req.Entries[min(covered-req.PrevLogEntry, uint64(len(req.Entries))):]
		req.PrevLogEntry, req.PrevLogTerm = 0, 0
	}
}

// installIfNew gives a snapshot to Raft only if it goes beyond what this node has.
//
// Remedy drop-late-snapshot: installing wipes the log, so a snapshot that arrives late would erase
// entries that this node has acknowledged since. Such a one is acknowledged and thrown away.
func (in *inbox) installIfNew(req *raft.InstallSnapshotRequest, data io.Reader) raft.RPCResponse {
	// A heartbeat has Raft check the sender's term, and finish the requests that it was given before.
	response := in.ask(heartbeat(req.RPCHeader, req.Term), nil)
	termCheck, answered := response.Response.(*raft.AppendEntriesResponse)
	if !answered {
		return response
	}
	known := req.LastLogIndex <= in.snapshots.covered() || in.store.has(req.LastLogIndex, req.LastLogTerm)
	if known || !termCheck.Success {
		// If this fails the connection is broken, and the response goes nowhere.
		_, err := io.Copy(io.Discard, data)
		return raft.RPCResponse{Response: &raft.InstallSnapshotResponse{Term: termCheck.Term, Success: termCheck.Success}, Error: err}
	}
	_, lastBeforeWipe := in.store.bounds()
	response = in.ask(req, data)
	if in.snapshots.covered() == req.LastLogIndex {
		in.store.showPlaceholders(req.LastLogIndex, lastBeforeWipe)
		in.changes.announce()
	} else {
		// The leader may have gone silent long ago, and Raft would refuse a vote that has been waiting since.
		in.forgetLeader(req.Term)
	}
	return response
}

// disguiseUnknownCandidate gives a candidate the id of a voter that we know.
//
// Remedy vote-for-unknown-candidate: Raft refuses a candidate that is not in our configuration. But
// we may have missed the entry that added it, and be needed for its majority (Raft thesis, 4.1).
// Raft stores the vote under the candidate's Addr, which is left as it is.
func disguiseUnknownCandidate(r *raft.Raft, candidate *raft.RPCHeader) {
	if known := voterTokens(r); len(known) > 0 && !slices.Contains(known, token(candidate.ID)) {
		candidate.ID = []byte(known[0])
	}
}

// sentByLeader reports whether a request to stand for election comes from the leader that we follow.
//
// Remedy timeout-now-from-leader: it carries no term, so Raft would obey one from a leader of long ago.
func sentByLeader(r *raft.Raft, req *raft.TimeoutNowRequest) bool {
	_, leader := r.LeaderWithID()
	return string(leader) == string(req.ID)
}

// maxAppendBytes bounds the entries of one request. A larger entry travels alone.
const maxAppendBytes = 1 << 20

// editOutgoingAppend holds back a commit that is not on our disk yet (see overlap.go), and shortens a long request.
//
// Remedy append-by-bytes: Raft limits a request only by the number of its entries.
func editOutgoingAppend(req *raft.AppendEntriesRequest, writer *writer) {
	req.LeaderCommitIndex = writer.limitToFlushed(req.LeaderCommitIndex)
	size := 0
	for i, entry := range req.Entries {
		size += len(entry.Data)
		if size > maxAppendBytes && i > 0 {
			clear(req.Entries[i:])        // The array must not keep them alive.
			req.Entries = req.Entries[:i] // Raft reads back from the request how far it got.
			return
		}
	}
}

// errManualElections is the answer to Raft's own pre-votes under [Tuning.ManualElections]. They are
// never sent, so Raft never begins an election by itself.
var errManualElections = errors.New("elections are manual")

// heartbeat makes up an append that has no entries, and so only asserts the sender's term.
func heartbeat(sender raft.RPCHeader, term uint64) *raft.AppendEntriesRequest {
	return &raft.AppendEntriesRequest{RPCHeader: sender, Term: term}
}

// noSender is the header of a request that no peer has sent.
func noSender() raft.RPCHeader { return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax} }

// forgetLeader sends Raft a heartbeat with no leader id. That makes it a follower that knows no
// leader, so it will grant votes. It reports false if the term has moved on.
func (in *inbox) forgetLeader(term uint64) bool {
	response, answered := in.ask(heartbeat(noSender(), term), nil).Response.(*raft.AppendEntriesResponse)
	return answered && response.Success
}

// settle has the main loop take notice of a setting that has just been changed. That loop picks at
// random among all that waits for it, so it is given many turns, with requests that it refuses unread.
func (in *inbox) settle() {
	const turns = 20
	for range turns {
		in.ask(heartbeat(raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax + 1}, 0), nil)
	}
}

// beginElection sends Raft the request by which a leader hands over, on which a follower stands at once.
// Raft has no call for this.
func (in *inbox) beginElection() {
	in.candidacy.expectHandover()
	in.ask(&raft.TimeoutNowRequest{RPCHeader: noSender()}, nil)
}

// preVoteRequest makes up the question that Raft asks before it stands for election in that term.
func preVoteRequest(candidate token, term, lastIndex, lastTerm uint64) *raft.RequestPreVoteRequest {
	return &raft.RequestPreVoteRequest{
		RPCHeader:    headerOf(candidate),
		Term:         term,
		LastLogIndex: lastIndex,
		LastLogTerm:  lastTerm,
	}
}

// voteRequest makes up the request that Raft sends when it stands for election in that term.
func voteRequest(candidate token, term, lastIndex, lastTerm uint64, handover bool) *raft.RequestVoteRequest {
	return &raft.RequestVoteRequest{
		RPCHeader:          headerOf(candidate),
		Term:               term,
		LastLogIndex:       lastIndex,
		LastLogTerm:        lastTerm,
		LeadershipTransfer: handover,
	}
}

func headerOf(sender token) raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(sender), Addr: []byte(sender)}
}
