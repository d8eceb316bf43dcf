package raftlog

import "github.com/hashicorp/raft"

// announceCommitToAll is called when the leader has applied an entry.
func (t *transport) announceCommitToAll() {
	for _, member := range servers(t.proposer.membership.member().raft) {
		t.announceCommit(member.ID, member.Address)
	}
}

// announceCommit tells a follower that has the whole log that all of it is committed. One that
// lacks an entry needs no such word, since the append that brings the entry carries it.
//
// Remedy announce-commit: followers learn of a commit only from the next append, and when no write
// follows, Raft sends that some 70 ms later. So we make up one that has no entries, and needs no disk.
func (t *transport) announceCommit(id raft.ServerID, target raft.ServerAddress) {
	follower := t.peers.progress(token(id))
	_, last := t.store.bounds()
	// What this node has applied is committed, and is on its own disk too.
	if uint64(follower.match) != last || t.applier.lastIndex.Load() != last || !t.proposer.leadsIn(follower.term) {
		return
	}
	if t.stream.links.to(token(id)).announced.Swap(last) == last {
		return
	}
	term := uint64(follower.term) // A leader's log ends with an entry of its own term.
	req := &raft.AppendEntriesRequest{
		RPCHeader: t.header(), Term: term,
		PrevLogEntry: last, PrevLogTerm: term, LeaderCommitIndex: last,
	}
	t.life.tasks.Go(func() {
		_ = t.appendOnce(id, target, req, new(raft.AppendEntriesResponse)) // If it is lost, Raft's own follows.
	})
}

// header is the one that Raft gives this node's requests.
func (t *transport) header() raft.RPCHeader {
	self := raft.ServerID(t.proposer.self)
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(self), Addr: t.EncodePeer(self, t.LocalAddr())}
}
