// Package raftlog is a durable, replicated log of opaque entries, on hashicorp/raft and bbolt.
//
// [Open] starts one node, and serves its first start and every restart alike. Each node hands
// the committed entries, in order, to its own [StateMachine]. One node at a time leads: there
// [Log.Lead] returns a [Leadership], through which entries are proposed.
//
// The package founds the quorum, takes snapshots, compacts the log and checks what it reads
// from disk. When a disk or the state machine fails, the node stops and [Log.Err] says why;
// the process goes on.
package raftlog
