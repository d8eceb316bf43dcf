package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/hashicorp/raft"
)

// bbolt checks nothing but its two root pages, so all that we put in it carries a checksum.

const checksumSize = 4

func castagnoli() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) }

// seal returns data followed by a checksum of it and of context.
func seal(data []byte, context ...[]byte) []byte {
	sum := crc32.Checksum(data, castagnoli())
	for _, part := range context {
		sum = crc32.Update(sum, castagnoli(), part)
	}
	return binary.BigEndian.AppendUint32(slices.Clip(data), sum)
}

func unseal(sealed []byte, context ...[]byte) (data []byte, ok bool) {
	data = sealed[:max(len(sealed)-checksumSize, 0)]
	return data, bytes.Equal(seal(data, context...), sealed)
}

func entryHeader(entry *raft.Log) []byte {
	header := binary.BigEndian.AppendUint64(make([]byte, 0, 17), entry.Index)
	return append(binary.BigEndian.AppendUint64(header, entry.Term), byte(entry.Type))
}

func putEntries(db backend, entries []*raft.Log) error {
	sealed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		sealed[i] = new(*entry)
		sealed[i].Extensions = seal(entry.Extensions, entryHeader(entry), entry.Data)
	}
	return db.StoreLogs(sealed)
}

func getEntry(db backend, index uint64, entry *raft.Log) error {
	*entry = raft.Log{}
	if err := db.GetLog(index, entry); err != nil {
		return fmt.Errorf("entry %d: %w", index, err)
	}
	var ok bool
	if entry.Extensions, ok = unseal(entry.Extensions, entryHeader(entry), entry.Data); !ok || entry.Index != index {
		return fmt.Errorf("entry %d fails its checksum", index)
	}
	return nil
}

func bounds(db backend) (first, last uint64, err error) {
	first, firstErr := db.FirstIndex()
	last, lastErr := db.LastIndex()
	return first, last, errors.Join(firstErr, lastErr)
}

func setValue(db backend, key string, value []byte) error {
	return db.Set([]byte(key), seal(value, []byte(key)))
}

// getValue returns nil for a key that was never set.
func getValue(db backend, key string) ([]byte, error) {
	sealed, err := db.Get([]byte(key))
	if err != nil {
		if err.Error() == "not found" { // Raft's stores share this text, but no error value
			return nil, nil
		}
		return nil, err
	}
	value, ok := unseal(sealed, []byte(key))
	if !ok {
		return nil, fmt.Errorf("the value of %s fails its checksum", key)
	}
	return value, nil
}
