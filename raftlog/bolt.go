package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

const directoryKey = "DirectoryID"

func storedKeys() []string {
	return []string{directoryKey, foundingKey, "CurrentTerm", "LastVoteTerm", "LastVoteCand"}
}

func boltOptions() *bbolt.Options {
	// The freelist stays synced, though that costs time: without it bbolt scans the file on a
	// goroutine of its own, where a damaged page kills the process. Without a Timeout it would
	// wait for a lock for ever.
	return &bbolt.Options{Timeout: time.Millisecond, FreelistType: bbolt.FreelistMapType, PreLoadFreelist: true}
}

func openBolt(path string) (db *raftboltdb.BoltStore, err error) {
	err = guard(func() error {
		db, err = raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: boltOptions(), MsgpackUseNewTimeFormat: true})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	return db, nil
}

func createBolt(path string, values map[string][]byte) error {
	db, err := openBolt(path)
	if err != nil {
		return err
	}
	for key, value := range values {
		err = errors.Join(err, setValue(db, key, value))
	}
	return errors.Join(err, db.Close())
}

// boltInUse reports whether the file exists and holds more than a first Open put there.
func boltInUse(path string) (used bool, err error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	err = inspectBolt(path, func(db backend) error {
		founding, err := getValue(db, foundingKey)
		used = founding != nil
		return err
	})
	return used, err
}

// checkBolt reads the whole store, so that damage shows now and not when Raft trips over it.
func checkBolt(path string, directory DirectoryID, snapshot *raft.SnapshotMeta) error {
	return inspectBolt(path, func(db backend) (err error) {
		values := map[string][]byte{}
		for _, key := range storedKeys() {
			if values[key], err = getValue(db, key); err != nil {
				return err
			}
		}
		first, last, err := bounds(db)
		switch {
		case err != nil:
			return err
		case !bytes.Equal(values[directoryKey], directory[:]):
			return fmt.Errorf("it is not the store that was created with directory.id %s", directory)
		case first > 1 && (snapshot == nil || snapshot.Index < first-1):
			return fmt.Errorf("it begins at entry %d, and no snapshot covers entry %d", first, first-1)
		case first == 0 && snapshot == nil && values[foundingKey] != nil:
			return errors.New("it has no entries, and there is no snapshot")
		}
		for index := first; err == nil && index != 0 && index <= last; index++ {
			err = getEntry(db, index, new(raft.Log))
		}
		return err
	})
}

// inspectBolt opens the file read-only, so that a damaged one stays as it was found.
func inspectBolt(path string, inspect func(backend) error) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return damaged(path, errors.New("it is missing"))
	} else if err != nil {
		return fmt.Errorf("cannot read the log: %w", err)
	}
	defer file.Close() // bbolt closes it too, unless it panics
	options := boltOptions()
	options.ReadOnly = true
	options.OpenFile = func(string, int, os.FileMode) (*os.File, error) { return file, nil }
	err = guard(func() error {
		if err := checkPages(file); err != nil {
			return err
		}
		db, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: options})
		if err != nil {
			return err
		}
		defer db.Close()
		return inspect(db)
	})
	if err != nil {
		return damaged(path, err)
	}
	return nil
}

// guard turns a panic into an error. That includes a memory fault, which is how damage to a mapped file shows.
func guard(call func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
		}
	}()
	return call()
}
