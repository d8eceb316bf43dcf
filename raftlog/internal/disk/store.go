package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/hashicorp/raft"
)

// The keys of our own values. Raft stores its term and its vote beside them.
const (
	// FoundingKey holds the founding of the quorum, once the node belongs to one.
	FoundingKey  = "Founding"
	directoryKey = "DirectoryID"
)

// TermKey is where Raft stores its term.
const TermKey = "CurrentTerm"

func storedKeys() []string {
	return []string{directoryKey, FoundingKey, TermKey, "LastVoteTerm", "LastVoteCand"}
}

// Store holds the entries and a few small values.
//
// Remedy checksums: bbolt checks nothing but its two meta pages, and would return a changed entry or
// vote as if it were right. So each is stored with a checksum, which is verified on every read.
type Store struct {
	// Path names the store in messages.
	Path string
	db   database
	// device is called before each read and write, and may delay or fail it. Only tests have one that does.
	device Device
}

// database is raft-boltdb's store, with or without a journal, or Raft's in-memory one.
type database interface {
	StoreLogs(entries []*raft.Log) error
	GetLog(index uint64, entry *raft.Log) error
	DeleteRange(from, through uint64) error
	FirstIndex() (uint64, error)
	LastIndex() (uint64, error)
	Set(key, value []byte) error
	Get(key []byte) ([]byte, error)
}

// PutEntries writes all of the entries or none, and returns when they have been flushed.
func (s *Store) PutEntries(entries []*raft.Log) error {
	if err := s.device.BeforeWrite(); err != nil {
		return err
	}
	checked := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		checked[i] = new(*entry)
		checked[i].Extensions = addChecksum(entry.Extensions, entryHeader(entry), entry.Data)
	}
	return s.db.StoreLogs(checked)
}

// Entry reads the entry at an index.
func (s *Store) Entry(index uint64, entry *raft.Log) error {
	*entry = raft.Log{}
	err := s.device.BeforeRead()
	if err == nil {
		err = s.db.GetLog(index, entry)
	}
	if err != nil {
		return fmt.Errorf("entry %d: %w", index, err)
	}
	extensions, intact := stripChecksum(entry.Extensions, entryHeader(entry), entry.Data)
	if !intact || entry.Index != index {
		return fmt.Errorf("entry %d fails its checksum", index)
	}
	entry.Extensions = extensions
	return nil
}

// DeleteEntries removes a range of entries, both ends included.
func (s *Store) DeleteEntries(from, through uint64) error {
	if err := s.device.BeforeWrite(); err != nil {
		return err
	}
	return s.db.DeleteRange(from, through)
}

// Bounds returns the first and the last index. Both are 0 if there are no entries.
func (s *Store) Bounds() (first, last uint64, err error) {
	first, firstErr := s.db.FirstIndex()
	last, lastErr := s.db.LastIndex()
	return first, last, errors.Join(firstErr, lastErr)
}

// SetValue writes a value, and returns when it has been flushed.
func (s *Store) SetValue(key string, value []byte) error {
	if err := s.device.BeforeWrite(); err != nil {
		return err
	}
	return s.db.Set([]byte(key), addChecksum(value, []byte(key)))
}

// Value returns nil for a key that was never set.
func (s *Store) Value(key string) ([]byte, error) {
	stored, err := s.db.Get([]byte(key))
	if err != nil {
		if err.Error() == "not found" { // Raft's stores share this text, but no error value.
			return nil, nil
		}
		return nil, err
	}
	value, intact := stripChecksum(stored, []byte(key))
	if !intact {
		return nil, fmt.Errorf("the value of %s fails its checksum", key)
	}
	return value, nil
}

const checksumSize = 4

func castagnoli() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) }

// addChecksum returns data followed by a checksum, which also covers the related bytes that are stored elsewhere.
func addChecksum(data []byte, related ...[]byte) []byte {
	sum := crc32.Checksum(data, castagnoli())
	for _, part := range related {
		sum = crc32.Update(sum, castagnoli(), part)
	}
	return binary.BigEndian.AppendUint32(slices.Clip(data), sum)
}

func stripChecksum(stored []byte, related ...[]byte) (data []byte, intact bool) {
	data = stored[:max(len(stored)-checksumSize, 0)]
	return data, bytes.Equal(addChecksum(data, related...), stored)
}

func entryHeader(entry *raft.Log) []byte {
	header := binary.BigEndian.AppendUint64(make([]byte, 0, 17), entry.Index)
	return append(binary.BigEndian.AppendUint64(header, entry.Term), byte(entry.Type))
}
