// Package disk holds what one node stores: the data directory, the entries and votes in bbolt, and
// the snapshot files, or the same in memory. It starts no goroutine, and knows nothing of elections.
//
// An entry reaches the disk in [Store.PutEntries]. It is written to a journal (journal.go), and moves to bbolt
// later, together with many others (journaled.go). Every write has been flushed when it returns, and
// everything that is read back has passed a checksum. docs/storage-format.md describes the bytes.
package disk

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"

	"github.com/hashicorp/raft"
)

// Disk is a directory or a [Memory] that one node has opened, and keeps others out of.
type Disk struct {
	ID        ID
	Store     *Store
	Snapshots *Snapshots
	// Newest is the newest snapshot at the time of opening, or nil.
	Newest *raft.SnapshotMeta

	// directory is empty for a Memory. format is the version that it is known to have at least.
	directory Directory
	format    int
	release   func(clean bool) error
}

// Close moves the journal's entries to bbolt, and lets another node open the disk.
func (d *Disk) Close() error { return d.release(true) }

// Abandon is Close after a [Fault]. It writes nothing more, and so leaves what a crash would.
func (d *Disk) Abandon() error { return d.release(false) }

// Device stands for the hardware. It is asked before each read of an entry, and before each write
// of entries, a value or a finished snapshot. It may take its time, and an error from it fails the
// operation, which then changes nothing. That is enough to simulate a slow disk, a full one, or a power cut.
type Device interface {
	BeforeRead() error
	BeforeWrite() error
}

// Hardware is the Device that adds no delay or fault to those of the real disk.
type Hardware struct{}

// BeforeRead lets the read go ahead.
func (Hardware) BeforeRead() error { return nil }

// BeforeWrite lets the write go ahead.
func (Hardware) BeforeWrite() error { return nil }

// ID is drawn at random when a directory is formatted.
type ID [16]byte

// NewID draws an ID.
func NewID() (id ID) {
	_, _ = rand.Read(id[:]) // It never fails.
	return id
}

func (id ID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// ParseID is the reverse of [ID.String].
func ParseID(text string) (ID, bool) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != len(ID{}) {
		return ID{}, false
	}
	return ID(raw), true
}

// Owner is the node that a directory belongs to.
type Owner struct {
	Node    int32
	Cluster string
}

// check refuses a claimant that is not the owner of the named place.
func (o Owner) check(place string, claimant Owner) error {
	switch {
	case o.Cluster != claimant.Cluster:
		return fmt.Errorf("%s belongs to cluster %q, but ClusterID is %q: correct ClusterID, or use an empty directory",
			place, o.Cluster, claimant.Cluster)
	case o.Node != claimant.Node:
		return fmt.Errorf("%s belongs to node %d, but NodeID is %d: correct NodeID, or use an empty directory",
			place, o.Node, claimant.Node)
	}
	return nil
}
