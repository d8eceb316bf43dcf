package disk

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"github.com/hashicorp/raft"
	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The files of a data directory; see docs/storage-format.md.
const (
	metaFile        = "meta.properties"
	lockFile        = ".lock"
	boltFile        = "raft.db"
	journalFile     = "raft.journal"
	snapshotSuffix  = ".snapshot"
	temporarySuffix = ".tmp"
)

// Directory is the path of a data directory.
type Directory string

func (d Directory) path(name string) string { return filepath.Join(string(d), name) }

// Formatted reports whether some node has been given the directory.
func (d Directory) Formatted() bool {
	_, err := os.Stat(d.path(metaFile))
	return err == nil
}

// Open locks the directory, formats it if it is new, and checks all that it holds. One that it refuses is left as it was.
func (d Directory) Open(owner Owner, device Device) (_ *Disk, err error) {
	// Look before locking, since even the lock file would be a change to somebody else's directory.
	_, err = d.IDFor(owner)
	if errors.Is(err, fs.ErrNotExist) {
		err = d.checkNoSnapshot()
	}
	if err != nil {
		return nil, err
	}
	if err := makeDirectory(string(d)); err != nil {
		return nil, fmt.Errorf("cannot create the data directory: %w", err)
	}
	unlock, err := d.Lock()
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, unlock())
		}
	}()

	id, err := d.IDFor(owner)
	if errors.Is(err, fs.ErrNotExist) {
		id, err = d.format(owner)
	}
	if err != nil {
		return nil, err
	}
	found, err := d.check(id)
	if err != nil {
		return nil, err
	}
	db, err := openBolt(d.path(boltFile))
	if err != nil {
		return nil, err
	}
	store, err := d.beginJournal(id, db, found.journal)
	if err != nil {
		return nil, errors.Join(WriteFailed(d.path(journalFile), err), db.Close())
	}
	return &Disk{
		ID:        id,
		Store:     &Store{Path: d.path(boltFile), db: store, device: device},
		Snapshots: d.snapshots(id, device),
		Newest:    found.snapshot,
		directory: d,
		release: func(clean bool) error {
			return errors.Join(d.endJournal(store, clean), db.Close(), unlock())
		},
	}, nil
}

func (d Directory) snapshots(id ID, device Device) *Snapshots {
	return &Snapshots{files: snapshotsOnDisk{d}, device: device, owner: id}
}

// holdings is what a directory has beside its store.
type holdings struct {
	// snapshot is the newest one, or nil.
	snapshot *raft.SnapshotMeta
	// journal has the entries that a node left there when it crashed.
	journal []*raft.Log
}

// check verifies the newest snapshot, the journal and the store.
func (d Directory) check(id ID) (found holdings, err error) {
	if found.snapshot, err = d.snapshots(id, Hardware{}).newest(); err != nil {
		return holdings{}, err
	}
	if found.journal, err = d.readJournal(id); err != nil {
		return holdings{}, err
	}
	return found, checkBolt(d.path(boltFile), id, found)
}

// Lock keeps other nodes, Kafka's too, out of the directory, and fails at once if one is in it.
func (d Directory) Lock() (unlock func() error, _ error) { return d.LockAgainst("node") }

// LockAgainst is Lock with a word for whoever may hold the lock, for the error.
func (d Directory) LockAgainst(holder string) (unlock func() error, _ error) {
	unlock, err := tryLock(d.path(lockFile))
	if err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", d, err)
	}
	if unlock == nil {
		return nil, fmt.Errorf("%s is %w by a running %s: stop that one, or give each its own directory", d, ErrLocked, holder)
	}
	return unlock, nil
}

// IDFor returns the directory's id, provided that it belongs to the given node.
func (d Directory) IDFor(claimant Owner) (ID, error) {
	id, owner, err := d.ReadMeta()
	if err != nil {
		return ID{}, err
	}
	return id, cmp.Or(d.checkNotRetired(), owner.check(string(d), claimant))
}

// ReadMeta returns what meta.properties says. It refuses a directory in a format that this release does not read.
func (d Directory) ReadMeta() (ID, Owner, error) {
	path := d.path(metaFile)
	meta, err := readProperties(path)
	if err != nil {
		return ID{}, Owner{}, err
	}
	version := meta.GetInt(formatKey, meta.GetInt(retiredKey, 0))
	node, nodeErr := strconv.ParseInt(meta.GetString("node.id", ""), 10, 32)
	id, validID := ParseID(meta.GetString("directory.id", ""))
	switch {
	case version%journalInUse > newestFormat || version/journalInUse > 1:
		err = fmt.Errorf("%s has format version %d, and this release reads up to %d: upgrade gokraft", d, version, newestFormat)
	case nodeErr != nil || !validID:
		err = Damaged(path, errors.New("it lacks a valid node.id or directory.id"))
	case version < 1:
		err = fmt.Errorf("%s has no %s, so it is a broker's or Apache Kafka's: give this node a directory of its own", path, formatKey)
	}
	return id, Owner{Node: int32(node), Cluster: meta.GetString("cluster.id", "")}, err
}

func readProperties(path string) (*properties.Properties, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the data directory: %w", err)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return nil, Damaged(path, errors.New("it is not plain text (if it was edited, save it as UTF-8)"))
	}
	meta, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(text)
	if err != nil {
		return nil, Damaged(path, err)
	}
	return meta, nil
}

func (d Directory) writeMeta(owner Owner, id ID, format int) error {
	meta := fmt.Appendf(nil, "version=1\ncluster.id=%s\nnode.id=%d\ndirectory.id=%s\n%s=%d\n",
		owner.Cluster, owner.Node, id, formatKey, format)
	return createAtomically(d.path(metaFile), func(temporary string) error { return os.WriteFile(temporary, meta, 0o600) })
}

// checkNoSnapshot is for a directory without meta.properties. Nothing says which cluster a snapshot
// there is of, and a node that adopted it would claim entries that it was never sent.
func (d Directory) checkNoSnapshot() error {
	names, err := snapshotsOnDisk{d}.names()
	if err != nil || len(names) == 0 {
		return err
	}
	return fmt.Errorf("%s has the snapshot %s but no %s: put the missing files back, or use an empty directory", d, names[0], metaFile)
}

// format creates the store and then meta.properties. So wherever that file exists there must be
// a store, which tells an emptied store from a new one, and a crash before it leaves nothing of value.
func (d Directory) format(owner Owner) (ID, error) {
	founded, err := boltHasFounding(d.path(boltFile))
	if err != nil {
		return ID{}, err
	}
	if founded {
		return ID{}, fmt.Errorf("%s has a log but no %s: put that file back, or use an empty directory", d, metaFile)
	}
	id := NewID()
	err = d.createStore(map[string][]byte{directoryKey: id[:]})
	if err == nil {
		err = d.writeMeta(owner, id, firstFormat)
	}
	if err != nil {
		return ID{}, fmt.Errorf("cannot format %s: %w", d, err)
	}
	return id, nil
}

// createStore puts a new store in the place of any other, and of that one's journal.
func (d Directory) createStore(values map[string][]byte) error {
	if err := os.RemoveAll(d.path(journalFile)); err != nil {
		return err
	}
	return createBolt(d.path(boltFile), values)
}
