package raftlog

import (
	"errors"

	"github.com/gokraft/gokraft/raftlog/internal/disk"
)

var (
	// ErrNotLeader means that the node does not lead, and that the entry will never be applied.
	ErrNotLeader = errors.New("this node does not lead the quorum")
	// ErrOutcomeUnknown means that an entry was proposed, and may or may not be applied.
	ErrOutcomeUnknown = errors.New("the outcome is unknown")
	// ErrClosed means that the node was closed.
	ErrClosed = errors.New("the node is closed")
	// ErrCompacted means that only a snapshot still covers the entry.
	ErrCompacted = errors.New("that part of the log has been replaced by a snapshot")
	// ErrRefused means that a change of voters would be unsafe, or names a node that cannot be one.
	ErrRefused = errors.New("the change of voters is refused")
	// ErrDenied is in a [Voter]'s Err if that node turns this one away, for its cluster id or by [Config].Serve.
	// Trying again does not help until a setting is changed.
	ErrDenied = errors.New("the peer turns this node away")
	// ErrNoSuchVoter means that a node is not among the voters.
	ErrNoSuchVoter = errors.New("there is no such voter")
	// ErrLocked means that a node is running in the directory.
	ErrLocked = disk.ErrLocked
	// ErrNoSnapshot means that the node has not taken a snapshot yet.
	ErrNoSnapshot = errors.New("there is no snapshot yet")
)
