package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/gofrs/flock"
	"github.com/magiconair/properties"
)

// The files of a data directory; see docs/storage-format.md.
const (
	metaFile        = "meta.properties"
	lockFile        = ".lock"
	boltFile        = "raft.db"
	temporarySuffix = ".tmp"
)

const (
	formatKey     = "gokraft.format.version"
	formatVersion = 1
)

// claimDirectory locks the directory, and formats it if it is new. One that it refuses is left as it was.
func claimDirectory(c Config) (_ *storage, err error) {
	// Look before locking, since even the lock file would be a change to somebody else's directory.
	if _, err := readOwnMeta(c); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if err := makeDirectory(c.Dir); err != nil {
		return nil, fmt.Errorf("cannot create the data directory: %w", err)
	}
	unlock, err := lockDirectory(c.Dir)
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, unlock())
		}
	}()

	directory, err := readOwnMeta(c)
	if errors.Is(err, fs.ErrNotExist) {
		directory, err = format(c)
	}
	if err != nil {
		return nil, err
	}
	path := filepath.Join(c.Dir, boltFile)
	snapshot, err := newestSnapshot(diskShelf(c.Dir))
	if err != nil {
		return nil, err
	}
	if err := checkBolt(path, directory, snapshot); err != nil {
		return nil, err
	}
	db, err := openBolt(path)
	if err != nil {
		return nil, err
	}
	return &storage{
		directory: directory, backend: db, path: path, shelf: diskShelf(c.Dir), snapshot: snapshot,
		release: func() error { return errors.Join(db.Close(), unlock()) },
	}, nil
}

func lockDirectory(dir string) (unlock func() error, _ error) {
	lock := flock.New(filepath.Join(dir, lockFile))
	if locked, err := lock.TryLock(); err != nil {
		return nil, fmt.Errorf("cannot lock %s: %w", dir, err)
	} else if !locked {
		return nil, fmt.Errorf("%s is locked by a running node: stop that one, or give each its own directory", dir)
	}
	return lock.Unlock, nil
}

// owner is what meta.properties says.
type owner struct {
	node      NodeID
	cluster   string
	directory DirectoryID
}

func readOwnMeta(c Config) (DirectoryID, error) {
	meta, err := readMeta(c.Dir)
	if err == nil {
		err = checkOwner(c.Dir, meta.node, meta.cluster, c)
	}
	return meta.directory, err
}

// readMeta refuses a directory that is not in a format that we read.
func readMeta(dir string) (none owner, _ error) {
	path := filepath.Join(dir, metaFile)
	text, err := os.ReadFile(path)
	if err != nil {
		return none, fmt.Errorf("cannot read the data directory: %w", err)
	}
	meta, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes(bytes.TrimPrefix(text, []byte("\ufeff")))
	if err != nil {
		return none, damaged(path, err)
	}
	version := meta.GetInt(formatKey, 0)
	node, nodeErr := strconv.ParseInt(meta.GetString("node.id", ""), 10, 32)
	directory, ok := parseDirectoryID(meta.GetString("directory.id", ""))
	switch {
	case version > formatVersion:
		return none, fmt.Errorf("%s has format version %d, and this release reads up to %d: upgrade gokraft", dir, version, formatVersion)
	case nodeErr != nil || !ok:
		return none, damaged(path, errors.New("it lacks a valid node.id or directory.id"))
	case version < 1:
		return none, fmt.Errorf("%s has no %s, so it is a broker's or Apache Kafka's: give this node a directory of its own", path, formatKey)
	}
	return owner{NodeID(node), meta.GetString("cluster.id", ""), directory}, nil
}

func writeMeta(c Config, directory DirectoryID) error {
	meta := fmt.Appendf(nil, "version=1\ncluster.id=%s\nnode.id=%d\ndirectory.id=%s\n%s=%d\n", c.ClusterID, c.NodeID, directory, formatKey, formatVersion)
	return createAtomically(filepath.Join(c.Dir, metaFile), func(temporary string) error { return os.WriteFile(temporary, meta, 0o600) })
}

// format creates the store and then meta.properties. So wherever that file exists there must be
// a store, which tells an emptied store from a new one, and a crash before it leaves nothing of value.
func format(c Config) (DirectoryID, error) {
	directory, path := newDirectoryID(), filepath.Join(c.Dir, boltFile)
	if used, err := boltInUse(path); err != nil {
		return directory, err
	} else if used {
		return directory, fmt.Errorf("%s has a log but no %s: put that file back, or use an empty directory", c.Dir, metaFile)
	}
	err := createAtomically(path, func(temporary string) error {
		return createBolt(temporary, map[string][]byte{directoryKey: directory[:]})
	})
	if err == nil {
		err = writeMeta(c, directory)
	}
	if err != nil {
		return directory, fmt.Errorf("cannot format %s: %w", c.Dir, err)
	}
	return directory, nil
}

func createAtomically(path string, write func(temporary string) error) error {
	temporary := path + temporarySuffix
	if err := os.Remove(temporary); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := write(temporary); err != nil {
		return err
	}
	return publishFile(temporary, path)
}

// publishFile gives a finished file its name, such that a power cut leaves all of it or nothing.
func publishFile(temporary, path string) error {
	if err := syncPath(temporary, os.O_RDWR); err != nil {
		return err
	}
	if err := os.Rename(temporary, path); err != nil {
		return err
	}
	return syncDirectory(filepath.Dir(path))
}

// makeDirectory is os.MkdirAll, made to survive a power cut.
func makeDirectory(path string) error {
	parent := filepath.Dir(filepath.Clean(path))
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDirectory(parent); err != nil {
		return err
	}
	if err := os.MkdirAll(path, 0o750); err != nil {
		return err
	}
	return syncDirectory(parent)
}

func syncDirectory(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call
	}
	return syncPath(path, os.O_RDONLY)
}

func syncPath(path string, mode int) error {
	file, err := os.OpenFile(path, mode, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

func formatted(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, metaFile))
	return err == nil
}
