package disk

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
)

// This file works on the directory of a node that is not running. Except for Create, the caller holds the lock.

// Replay gives restore the newest snapshot, if there is one, and then gives apply each entry after it.
func (d Directory) Replay(id ID, restore func(io.Reader) error, apply func(*raft.Log) error) error {
	found, err := d.check(id)
	if err != nil {
		return err
	}
	snapshot := found.snapshot
	var covered uint64
	if snapshot != nil {
		covered = snapshot.Index
		file, err := d.snapshots(id, Hardware{}).Open(snapshot.ID)
		if err != nil {
			return err
		}
		if err := errors.Join(restore(file), file.Close()); err != nil {
			return err
		}
	}
	var applyErr error // It is kept apart, since inspectBolt would report it as damage to the file.
	err = inspectBolt(d.path(boltFile), found.journal, func(store *Store) error {
		first, last, err := store.Bounds()
		if err != nil {
			return err
		}
		var entry raft.Log
		has := func(index, term uint64) bool { return store.Entry(index, &entry) == nil && entry.Term == term }
		if StaleLog(first, snapshot, has) {
			return nil
		}
		for index := covered + 1; index <= last && applyErr == nil; index++ {
			if err := store.Entry(index, &entry); err != nil {
				return err
			}
			applyErr = apply(&entry)
		}
		return nil
	})
	return errors.Join(err, applyErr)
}

// StaleLog reports whether a log that begins at first is one that the snapshot has replaced. A node
// leaves such a log behind if it crashes between installing its leader's snapshot and wiping the log.
func StaleLog(first uint64, snapshot *raft.SnapshotMeta, has func(index, term uint64) bool) bool {
	return snapshot != nil && first != 0 && first <= snapshot.Index && !has(snapshot.Index, snapshot.Term)
}

// Contents is all that the directory of a newly founded node holds.
type Contents struct {
	Owner    Owner
	ID       ID
	Founding []byte
	Snapshot SnapshotHeader
	// State writes the state machine's part of the snapshot.
	State func(io.Writer) error
}

// Create fills a directory that holds no node's state.
func (d Directory) Create(contents Contents) (err error) {
	if err := makeDirectory(string(d)); err != nil {
		return err
	}
	unlock, err := d.Lock()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	founded, unreadable := boltHasFounding(d.path(boltFile))
	if founded || unreadable != nil || d.Formatted() || d.checkNoSnapshot() != nil {
		return fmt.Errorf("%s holds a node's state already: move it aside, or name an empty directory", d)
	}
	return d.fill(contents)
}

// Replace copies the directory's files into a folder within it, whose path it returns, and then fills it anew.
func (d Directory) Replace(contents Contents) (kept string, err error) {
	kept, err = d.keepCopy()
	if err != nil {
		return "", fmt.Errorf("cannot keep a copy, and so has changed nothing: %w", err)
	}
	// Without this file Open refuses the directory, so a crash from here on cannot leave a mixture to be served.
	err = errors.Join(os.Remove(d.path(metaFile)), syncDirectory(string(d)))
	if err == nil {
		err = d.fill(contents)
	}
	if err != nil {
		return kept, fmt.Errorf("%w; to begin again, replace the files in %s by those in %s", err, d, kept)
	}
	return kept, nil
}

func (d Directory) keepCopy() (string, error) {
	names, err := snapshotsOnDisk{d}.names()
	if err != nil {
		return "", err
	}
	if _, err := os.Stat(d.path(journalFile)); !errors.Is(err, fs.ErrNotExist) {
		names = append(names, journalFile)
	}
	kept, err := os.MkdirTemp(string(d), "before-"+time.Now().UTC().Format("2006-01-02-150405")+"-")
	if err != nil {
		return "", err
	}
	for _, name := range append(names, boltFile, metaFile) {
		err := createAtomically(filepath.Join(kept, name), func(temporary string) error { return copyFile(d.path(name), temporary) })
		if err != nil {
			return "", errors.Join(err, os.RemoveAll(kept))
		}
	}
	return kept, syncDirectory(string(d))
}

// fill writes meta.properties last. Open refuses a founded store without that file, and so any unfinished work.
func (d Directory) fill(contents Contents) error {
	values := map[string][]byte{directoryKey: contents.ID[:], FoundingKey: contents.Founding}
	if err := d.createStore(values); err != nil {
		return err
	}
	snapshots := d.snapshots(contents.ID, Hardware{})
	writer, err := snapshots.Create(contents.Snapshot)
	if err != nil {
		return err
	}
	if err := contents.State(writer); err != nil {
		writer.Discard()
		return err
	}
	if _, err := writer.Publish(); err != nil {
		return err
	}
	snapshots.KeepOnly(contents.Snapshot.Name())
	return d.writeMeta(contents.Owner, contents.ID, firstFormat)
}
