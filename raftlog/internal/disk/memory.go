package disk

import (
	"errors"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// Memory holds what a directory would. The zero value is like an empty directory.
type Memory struct {
	inUse     atomic.Bool
	owner     Owner
	id        ID
	db        *raft.InmemStore
	snapshots snapshotsInMemory
}

// Open is like [Directory.Open].
func (m *Memory) Open(owner Owner, device Device) (*Disk, error) {
	if m.inUse.Swap(true) {
		return nil, errors.New("that Memory is in use: close the node that has it, or give each node its own")
	}
	release := func(bool) error {
		m.inUse.Store(false)
		return nil
	}
	if m.db == nil {
		m.owner = owner
		m.id = NewID()
		m.db = raft.NewInmemStore()
	}
	if err := m.owner.check("that Memory", owner); err != nil {
		return nil, errors.Join(err, release(false))
	}
	snapshots := &Snapshots{files: &m.snapshots, device: device, owner: m.id}
	newest, err := snapshots.newest()
	if err != nil {
		return nil, errors.Join(err, release(false))
	}
	return &Disk{
		ID:        m.id,
		Store:     &Store{Path: "the log in memory", db: m.db, device: device},
		Snapshots: snapshots,
		Newest:    newest,
		release:   release,
	}, nil
}
