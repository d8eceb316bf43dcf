package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"

	"github.com/hashicorp/raft"
)

// A directory has a journal from Open until a clean Close, and its format version says so. The
// steps are in such an order that, after a crash at any of them, a journal with entries is never overlooked.

// readJournal returns the entries that a crash has left in the journal.
func (d Directory) readJournal(id ID) ([]*raft.Log, error) {
	version, err := d.storedFormat()
	if err != nil {
		return nil, err
	}
	inUse := version > journalInUse
	path := d.path(journalFile)
	whole, err := os.ReadFile(path)
	switch {
	case errors.Is(err, fs.ErrNotExist) && inUse:
		return nil, Damaged(path, errors.New("it is missing"))
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("cannot read the log: %w", err)
	case len(whole) != journalSize:
		return nil, Damaged(path, fmt.Errorf("it is %d bytes long, and should be %d", len(whole), journalSize))
	}
	entries, err := parseJournal(whole, id)
	if err != nil {
		return nil, Damaged(path, err)
	}
	if len(entries) > 0 && !inUse {
		return nil, Damaged(d.path(metaFile), fmt.Errorf("it is from a time when the node was stopped, and %s has entries", journalFile))
	}
	return entries, nil
}

// beginJournal moves the entries that a crash has left to bbolt, and then begins an empty journal.
func (d Directory) beginJournal(id ID, bolt database, left []*raft.Log) (_ *journaled, err error) {
	if len(left) > 0 {
		if err := bolt.StoreLogs(left); err != nil {
			return nil, err
		}
	}
	store := newJournaled(bolt, nil)
	if store.journal, err = createJournal(d.path(journalFile), id); err != nil {
		return nil, err
	}
	if err := d.changeFormat(func(stored int) int { return stored%journalInUse + journalInUse }); err != nil {
		return nil, errors.Join(err, store.journal.file.Close())
	}
	return store, nil
}

// endJournal closes the journal. If the end is clean, it leaves a directory that has none.
func (d Directory) endJournal(store *journaled, clean bool) error {
	if !clean {
		return store.journal.file.Close()
	}
	err := CatchPanic(func() error { return store.emptyIfHolding(math.MaxUint64) })
	err = errors.Join(err, store.journal.file.Close())
	if err == nil {
		err = d.changeFormat(func(stored int) int { return stored % journalInUse })
	}
	if err != nil {
		return WriteFailed(string(d), err)
	}
	return os.Remove(d.path(journalFile))
}
