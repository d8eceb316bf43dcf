package raftlog

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// storage is a claimed directory, or a claimed Memory.
type storage struct {
	directory DirectoryID
	backend   backend
	path      string // of the backend, for messages
	shelf     shelf
	snapshot  *raft.SnapshotMeta // the newest when it was claimed, or nil
	release   func() error
}

// backend holds the entries and a few small values: raft-boltdb's store, or Raft's in-memory one.
type backend interface {
	raft.LogStore
	Set(key, value []byte) error
	Get(key []byte) ([]byte, error)
}

// Memory is a node's state, held in memory. It outlives the [Log], so opening it again is a
// restart. The zero value is like an empty directory.
type Memory struct {
	inUse     atomic.Bool
	node      NodeID
	cluster   string
	directory DirectoryID
	backend   *raft.InmemStore
	shelf     memoryShelf
}

func (m *Memory) claim(c Config) (*storage, error) {
	if m.inUse.Swap(true) {
		return nil, errors.New("that Memory is in use: close the node that has it, or give each node its own")
	}
	release := func() error {
		m.inUse.Store(false)
		return nil
	}
	if m.backend == nil {
		m.node, m.cluster, m.directory, m.backend = c.NodeID, c.ClusterID, newDirectoryID(), raft.NewInmemStore()
	}
	if err := checkOwner("that Memory", m.node, m.cluster, c); err != nil {
		return nil, errors.Join(err, release())
	}
	snapshot, err := newestSnapshot(&m.shelf)
	if err != nil {
		return nil, errors.Join(err, release())
	}
	return &storage{
		directory: m.directory, backend: m.backend, path: "the log in memory", shelf: &m.shelf, snapshot: snapshot, release: release,
	}, nil
}

func checkOwner(what string, node NodeID, cluster string, c Config) error {
	switch {
	case cluster != c.ClusterID:
		return fmt.Errorf("%s belongs to cluster %q, but ClusterID is %q: correct ClusterID, or use an empty directory",
			what, cluster, c.ClusterID)
	case node != c.NodeID:
		return fmt.Errorf("%s belongs to node %d, but NodeID is %d: correct NodeID, or use an empty directory",
			what, node, c.NodeID)
	}
	return nil
}
