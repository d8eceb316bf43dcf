// Package raftlog is a durable, replicated log of opaque entries, on hashicorp/raft and bbolt.
//
// [Open] starts one node, and serves its first start and every restart alike. Each node hands
// the committed entries, in order, to its own [StateMachine]. One node at a time leads: there
// [Log.Lead] returns a [Leadership], through which entries are proposed.
//
// The package founds the quorum, takes snapshots, compacts the log and checks what it reads
// from disk. When a disk or the state machine fails, the node stops and [Log.Err] says why;
// the process goes on.
//
// The rest of this page is for those who read the source. In it, "Raft" is the library
// hashicorp/raft. A comment that begins with "Remedy" and a name marks code that works around
// a defect of Raft or bbolt; docs/architecture.md lists them all.
//
// # The first start
//
// Open binds the port, formats the directory and gives it a random id. The node's id and that
// id make its token, by which the others know it (token.go). Raft does not run yet. The node
// asks the listed voters for their tokens, and when all have answered, the one with the lowest
// id founds the quorum: it stores the set of tokens as the first entry, and starts Raft. The
// others find their own token in that set, and do the same (founding.go). A node that is not in
// the set is an observer until a leader adds it (voters.go). If empty disks have led
// to a second quorum all the same, and the two meet, one gives way and stops (rivals.go).
//
// # A restart
//
// Open locks the directory and verifies all of it, and refuses one that is damaged. It finds the
// stored founding and starts Raft at once (member.go), which restores the newest snapshot into
// the state machine. A node does not store how far its log is committed, so the entries after
// the snapshot are applied only when a leader says so.
//
// # The way of an entry
//
//  1. [Leadership.Propose] passes the data to the proposer's goroutine, which keeps one entry
//     pending at a time. It stamps the entry with its term and gives it to Raft (leadership.go).
//  2. Raft's main loop calls logStore.StoreLogs (log_store.go). On the leader that only begins
//     the write, so that the entry can be sent meanwhile (overlap.go).
//  3. The entry reaches the disk in Store.PutEntries, which adds a checksum and returns when
//     it has been flushed to the journal. It moves to bbolt later (internal/disk).
//  4. Raft sends the entry to each follower (transport.go). There the request is checked
//     (malformed.go) and corrected (forged.go), and steps 2 and 3 are finished before the follower answers.
//  5. When a majority has the entry, Raft hands it to the applier. That waits until this node's
//     own write is done, calls [StateMachine].Apply, and lets Propose return (state_machine.go).
//  6. The followers are told that the entry is committed, and apply it too (announce.go).
//  7. When enough bytes have been applied, a snapshot replaces the older entries (compaction.go).
//
// # Slow is not dead
//
// No deadline depends on a disk's speed or a request's size. A node that is long over a request
// sends notes that say so (incoming.go), and the sender waits for as long as they come (outgoing.go).
// Both sides count that traffic as a sign of life (heartbeats.go). Only silence begins an election,
// and only a write that takes longer than [Tuning.DiskTimeout] stops a node.
//
// # Goroutines
//
// Raft runs a main loop, which owns the term, the vote and the end of the log; one goroutine that
// calls the state machine; one that writes snapshots; and, on a leader, two for each follower.
// Beside those, a node runs:
//
//   - network.accept, which owns the listener, and starts a goroutine for each connection. That
//     one checks the peer's hello and then lends the connection to Raft (preamble.go).
//   - founder.run, until the node belongs to a quorum. It alone writes to the store until then.
//   - inbox.deliver, through which every request from a peer passes on its way to the main loop.
//     Only heartbeats do not: they are answered on their connection's goroutine (heartbeats.go).
//   - proposer.run, which owns the pending entry, and alone proposes entries and hands leadership over.
//   - compactor.run, which takes the snapshots.
//   - elector.electEarly, which stands for election when the leader is silent or gone (early_elections.go).
//   - elector.noticeRemoval, which finds out whether the node was removed while it was away.
//   - dialer.checkAddresses, which finds out at which of its addresses each member answers (addresses.go).
//   - candidacy.run, which holds off Raft's election timer while votes are being written.
//   - callConn.receive, one for each connection that this node has opened, and one goroutine for each heartbeat or announcement under way.
//   - One goroutine for the leader's write that is under way, if there is one.
//
// # Stopping
//
// [Log.Kill] and every failure end in lifetime.stop. It first cuts all connections, so that
// nothing more leaves the node, and then cancels the context that every goroutine watches.
// Log.release then shuts Raft down, waits for the goroutines, and unlocks the directory.
package raftlog
