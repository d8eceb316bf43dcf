package disk

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

func boltOptions() *bbolt.Options {
	// The freelist stays synced, though that costs time: without it bbolt scans the file on a
	// goroutine of its own, where a damaged page kills the process. Without a Timeout it would
	// wait for a lock for ever.
	return &bbolt.Options{Timeout: time.Millisecond, FreelistType: bbolt.FreelistMapType, PreLoadFreelist: true}
}

func openBolt(path string) (db *raftboltdb.BoltStore, err error) {
	err = CatchPanic(func() error {
		db, err = raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: boltOptions(), MsgpackUseNewTimeFormat: true})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	return db, nil
}

// createBolt puts a new store, which holds only the given values, in the place of any other.
func createBolt(path string, values map[string][]byte) error {
	return createAtomically(path, func(temporary string) error {
		db, err := openBolt(temporary)
		if err != nil {
			return err
		}
		store := &Store{Path: temporary, db: db, device: Hardware{}}
		for key, value := range values {
			err = errors.Join(err, store.SetValue(key, value))
		}
		return errors.Join(err, db.Close())
	})
}

// boltHasFounding reports whether the file exists, and its node has joined a quorum.
func boltHasFounding(path string) (founded bool, err error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	err = inspectBolt(path, nil, func(store *Store) error {
		founding, err := store.Value(FoundingKey)
		founded = founding != nil
		return err
	})
	return founded, err
}

// checkBolt reads the whole store, so that damage shows at once and not when Raft comes upon it.
func checkBolt(path string, id ID, found holdings) error {
	snapshot := found.snapshot
	return inspectBolt(path, found.journal, func(store *Store) (err error) {
		values := map[string][]byte{}
		for _, key := range storedKeys() {
			if values[key], err = store.Value(key); err != nil {
				return err
			}
		}
		first, last, err := store.Bounds()
		switch {
		case err != nil:
			return err
		case !bytes.Equal(values[directoryKey], id[:]):
			return fmt.Errorf("it is not the store that was created with directory.id %s", id)
		case snapshot != nil && values[FoundingKey] == nil:
			return fmt.Errorf("it has never been in a quorum, so the snapshot %s beside it is another node's", snapshot.ID)
		case first > 1 && (snapshot == nil || snapshot.Index < first-1):
			return fmt.Errorf("it begins at entry %d, and no snapshot covers entry %d", first, first-1)
		case first == 0 && snapshot == nil && values[FoundingKey] != nil:
			return errors.New("it has no entries, and there is no snapshot")
		}
		for index := first; err == nil && index != 0 && index <= last; index++ {
			err = store.Entry(index, new(raft.Log))
		}
		return err
	})
}

// inspectBolt opens the file read-only, so that a damaged one stays as it was found. The store that it gives
// to inspect has the journal's entries too.
func inspectBolt(path string, journal []*raft.Log, inspect func(*Store) error) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return Damaged(path, errors.New("it is missing"))
	} else if err != nil {
		return fmt.Errorf("cannot read the log: %w", err)
	}
	defer file.Close() // bbolt closes it too, unless it panics.
	options := boltOptions()
	options.ReadOnly = true
	options.OpenFile = func(string, int, os.FileMode) (*os.File, error) { return file, nil }
	err = CatchPanic(func() error {
		if err := checkPages(file); err != nil {
			return err
		}
		db, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options})
		if err != nil {
			return err
		}
		defer db.Close()
		return inspect(&Store{Path: path, db: newJournaled(db, journal), device: Hardware{}})
	})
	if unknown, ok := errors.AsType[unknownKeyError](err); ok {
		return fmt.Errorf("%s has the key %.64q, which this release does not know: if a later release has used the directory, "+
			"upgrade gokraft; otherwise the file is damaged, so move the whole data directory aside and replace the voter", path, string(unknown))
	}
	if err != nil {
		return Damaged(path, err)
	}
	return nil
}
