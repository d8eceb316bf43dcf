package disk

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// journaled is bbolt with a journal in front of it. New entries go to the journal until that is
// full, and then all of them move to bbolt in one transaction.
//
// Remedy journal: a transaction of bbolt's takes two flushes, and writes its list of free pages each time.
type journaled struct {
	database

	// writing is held while the journal is written. Readers do not take it, so they never wait for a flush.
	writing sync.Mutex
	// journal is nil if the store is only being inspected.
	journal *journal
	// recent has the journal's entries, whose indexes are consecutive.
	recent atomic.Pointer[[]*raft.Log]
}

func newJournaled(bolt database, recent []*raft.Log) *journaled {
	j := &journaled{database: bolt}
	j.recent.Store(&recent)
	return j
}

func (j *journaled) StoreLogs(entries []*raft.Log) error {
	j.writing.Lock()
	defer j.writing.Unlock()
	recent := *j.recent.Load()
	if len(recent) > 0 && entries[0].Index != recent[len(recent)-1].Index+1 {
		return j.moveToBolt(entries)
	}
	fit, err := j.journal.append(entries)
	if err != nil {
		return err
	}
	if !fit {
		return j.moveToBolt(entries)
	}
	j.recent.Store(new(append(recent, entries...)))
	return nil
}

// moveToBolt stores the journal's entries and then the given ones. After a crash in the middle of
// it, some entries are in both places, and are only stored once more.
func (j *journaled) moveToBolt(more []*raft.Log) error {
	recent := *j.recent.Load()
	if err := j.database.StoreLogs(slices.Concat(recent, more)); err != nil || len(recent) == 0 {
		return err
	}
	if err := j.journal.empty(); err != nil {
		return err
	}
	j.recent.Store(new([]*raft.Log))
	return nil
}

// emptyIfHolding empties the journal if it holds an entry up to that index.
func (j *journaled) emptyIfHolding(index uint64) error {
	j.writing.Lock()
	defer j.writing.Unlock()
	if recent := *j.recent.Load(); len(recent) == 0 || recent[0].Index > index {
		return nil
	}
	return j.moveToBolt(nil)
}

// DeleteRange first takes those entries out of the journal, or a restart would bring them back.
// A compaction seldom reaches that far, and then new entries are stored while it runs.
func (j *journaled) DeleteRange(from, through uint64) error {
	if err := j.emptyIfHolding(through); err != nil {
		return err
	}
	return j.database.DeleteRange(from, through)
}

func (j *journaled) GetLog(index uint64, entry *raft.Log) error {
	recent := *j.recent.Load()
	if len(recent) == 0 || index < recent[0].Index || index > recent[len(recent)-1].Index {
		return j.database.GetLog(index, entry)
	}
	*entry = *recent[index-recent[0].Index]
	return nil
}

func (j *journaled) FirstIndex() (uint64, error) {
	recent := *j.recent.Load()
	first, err := j.database.FirstIndex()
	if first == 0 && len(recent) > 0 {
		first = recent[0].Index
	}
	return first, err
}

func (j *journaled) LastIndex() (uint64, error) {
	recent := *j.recent.Load()
	last, err := j.database.LastIndex()
	if len(recent) > 0 {
		last = max(last, recent[len(recent)-1].Index)
	}
	return last, err
}
