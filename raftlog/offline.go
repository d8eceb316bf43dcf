package raftlog

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
)

// Replay gives an empty state machine what a stopped node has stored, and changes nothing. The
// last entries may never have been committed: a node does not store how far that is.
func Replay(dir string, state StateMachine) error {
	meta, err := readMeta(dir)
	if err != nil {
		return err
	}
	unlock, err := lockDirectory(dir)
	if err != nil {
		return err
	}
	return errors.Join(replay(dir, meta.directory, state), unlock())
}

func replay(dir string, directory DirectoryID, state StateMachine) error {
	path := filepath.Join(dir, boltFile)
	snapshot, err := newestSnapshot(diskShelf(dir))
	if err == nil {
		err = checkBolt(path, directory, snapshot)
	}
	if err != nil {
		return err
	}
	covered := new(raft.SnapshotMeta)
	if snapshot != nil {
		var file *Snapshot
		if covered, file, err = readSnapshot(diskShelf(dir), snapshot.ID); err != nil {
			return err
		}
		if err := errors.Join(state.Restore(file), file.Close()); err != nil {
			return err
		}
	}
	var refused error // the state machine's, which says nothing of the file
	err = inspectBolt(path, func(db backend) error {
		first, last, err := bounds(db)
		var entry raft.Log
		if snapshot != nil && first <= covered.Index && (getEntry(db, covered.Index, &entry) != nil || entry.Term != covered.Term) {
			return err // see dropStaleLog
		}
		for index := covered.Index + 1; index <= last && err == nil && refused == nil; index++ {
			err = getEntry(db, index, &entry)
			if mark, valid := markOf(&entry); err == nil && valid && !mark.barrier {
				refused = state.Apply(Entry{Index(index), Term(entry.Term), entry.Data})
			}
		}
		return err
	})
	return errors.Join(err, refused)
}

// Found prepares an empty Dir as the only voter of a new quorum, whose state machines begin by
// restoring what state writes. The node's next [Open] starts it, and other nodes can then be added.
func Found(config Config, state func(io.Writer) error) error {
	config, err := config.offline()
	if err == nil {
		err = makeDirectory(config.Dir)
	}
	if err != nil {
		return err
	}
	unlock, err := lockDirectory(config.Dir)
	if err != nil {
		return err
	}
	if used, _ := boltInUse(filepath.Join(config.Dir, boltFile)); used || formatted(config.Dir) {
		return errors.Join(fmt.Errorf("%s holds a node's state already: move it aside, or name an empty directory", config.Dir), unlock())
	}
	return errors.Join(found(config, state), unlock())
}

// Refound is for the loss of a majority. It replays a stopped node's Dir into state, and calls
// rewrite, which may refuse. Then it keeps a copy of the files in a folder within Dir, whose path it
// returns, and does as [Found] with what rewrite gave. The old quorum's other nodes can never join the new one.
func Refound(config Config, state StateMachine, rewrite func() (func(io.Writer) error, error)) (kept string, err error) {
	if config, err = config.offline(); err != nil {
		return "", err
	}
	directory, err := readOwnMeta(config)
	if err != nil {
		return "", err
	}
	unlock, err := lockDirectory(config.Dir)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	if err := replay(config.Dir, directory, state); err != nil {
		return "", err
	}
	rewritten, err := rewrite()
	if err != nil {
		return "", err
	}
	if kept, err = keepCopy(config.Dir); err != nil {
		return "", fmt.Errorf("cannot keep a copy, and so has changed nothing: %w", err)
	}
	// Without this file Open refuses the directory, so a crash from here on cannot leave a mixture to be served.
	if err = errors.Join(os.Remove(filepath.Join(config.Dir, metaFile)), syncDirectory(config.Dir)); err == nil {
		err = found(config, rewritten)
	}
	if err != nil {
		return kept, fmt.Errorf("%w; to begin again, replace the files in %s by those in %s", err, config.Dir, kept)
	}
	return kept, nil
}

func (c Config) offline() (Config, error) {
	c, err := c.withDefaults()
	if err == nil && c.Dir == "" {
		err = errors.New("it has Memory, and this needs a Dir")
	}
	if err != nil {
		return c, fmt.Errorf("invalid configuration: %w", err)
	}
	return c, nil
}

func keepCopy(dir string) (string, error) {
	kept, err := os.MkdirTemp(dir, "before-"+time.Now().UTC().Format("2006-01-02-150405")+"-")
	if err != nil {
		return "", err
	}
	snapshots, err := diskShelf(dir).names()
	for _, name := range append(snapshots, boltFile, metaFile) {
		if err == nil {
			err = createAtomically(filepath.Join(kept, name), func(temporary string) error { return copyFile(filepath.Join(dir, name), temporary) })
		}
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(kept))
	}
	return kept, syncDirectory(dir)
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

// found writes the store, the snapshot and meta.properties, in that order: Open refuses a used store without the last.
func found(c Config, state func(io.Writer) error) error {
	directory := newDirectoryID()
	founded := founding{ID: rand.Text(), Voters: []token{tokenOf(c.NodeID, directory)}}
	if addr := c.advertised(); addr != "" {
		founded.Addrs = map[NodeID]string{c.NodeID: addr}
	}
	encoded, err := json.Marshal(founded)
	if err != nil {
		return err
	}
	if err := createAtomically(filepath.Join(c.Dir, boltFile), func(temporary string) error {
		return createBolt(temporary, map[string][]byte{directoryKey: directory[:], foundingKey: encoded})
	}); err != nil {
		return err
	}
	// Entry 1 is the founding, which every newcomer writes for itself. The snapshot must be news to it.
	if err := writeSnapshot(diskShelf(c.Dir), snapshotHeader{2, 1, founded.configuration(), 1}, state); err != nil {
		return err
	}
	return writeMeta(c, directory)
}
