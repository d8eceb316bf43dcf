package raftlog

import (
	"errors"
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/gokraft/gokraft/raftlog/internal/disk"
)

// This file refuses the requests that no Raft node sends, and that Raft would not survive.
// It does not defend the log against a peer that lies: only authentication keeps such a one out.

// checkEntries is called before an append reaches Raft.
//
// Remedy refuse-malformed: Raft panics at a missing entry, at one of an unknown type, and at a list of members that it cannot decode.
func checkEntries(req *raft.AppendEntriesRequest) error {
	for i, entry := range req.Entries {
		switch {
		case entry == nil || entry.Index != req.PrevLogEntry+1+uint64(i):
			return errors.New("the request lacks one of its entries")
		case entry.Type == raft.LogConfiguration:
			if err := checkMembers(entry.Data); err != nil {
				return err
			}
		case entry.Type != raft.LogCommand && entry.Type != raft.LogNoop:
			return fmt.Errorf("entry %d has the unknown type %d", entry.Index, entry.Type)
		}
	}
	return nil
}

func checkMembers(encoded []byte) error {
	err := newValueCounter().count(encoded)
	if err == nil {
		err = disk.CatchPanic(func() error {
			raft.DecodeConfiguration(encoded)
			return nil
		})
	}
	if err != nil {
		return fmt.Errorf("the list of members is malformed: %w", err)
	}
	return nil
}

// maxValues is far above what one request holds. An entry is 13 values, and Raft sends at most 64 entries at once.
const maxValues = 4096

var errTooManyValues = fmt.Errorf("it has more than %d values", maxValues)

// valueCounter follows a request, which is one MessagePack value, as its bytes arrive.
//
// Remedy count-values: one byte on the wire can decode into an entry of over a hundred, so a limit on bytes does not bound memory.
type valueCounter struct {
	// announced counts every value that is known of, and awaited those that have not begun yet.
	announced, awaited int64

	// The fields below describe the value that is arriving. It has a length of lengthBytes, and then payload bytes.
	lengthBytes, length, payload int64
	// valuesPerItem is 1 for an array and 2 for a map. It is 0 where the length counts bytes.
	valuesPerItem int64
}

func newValueCounter() *valueCounter { return &valueCounter{announced: 1, awaited: 1} }

// count passes over whatever follows the request, such as the bytes of a snapshot.
func (c *valueCounter) count(data []byte) error {
	for len(data) > 0 {
		used := int64(1)
		switch {
		case c.lengthBytes > 0:
			c.lengthBytes--
			c.length = c.length<<8 | int64(data[0])
		case c.payload > 0:
			used = min(c.payload, int64(len(data)))
			c.payload -= used
		case c.awaited > 0:
			c.awaited--
			c.begin(data[0])
		default:
			return nil
		}
		data = data[used:]
		if c.lengthBytes == 0 {
			c.applyLength()
		}
		if c.announced > maxValues {
			return errTooManyValues
		}
	}
	return nil
}

func (c *valueCounter) applyLength() {
	if c.valuesPerItem == 0 {
		c.payload += c.length
	}
	c.announced += c.length * c.valuesPerItem
	c.awaited += c.length * c.valuesPerItem
	c.length = 0
}

// begin reads the first byte of a value, which gives its kind. Nil, booleans and small integers are that byte alone.
func (c *valueCounter) begin(first byte) {
	c.valuesPerItem = 0
	switch {
	case 0x80 <= first && first <= 0x8f: // a short map
		c.length, c.valuesPerItem = int64(first-0x80), 2
	case 0x90 <= first && first <= 0x9f: // a short array
		c.length, c.valuesPerItem = int64(first-0x90), 1
	case 0xa0 <= first && first <= 0xbf: // a short string
		c.length = int64(first - 0xa0)
	case 0xc4 <= first && first <= 0xc6: // bytes
		c.lengthBytes = 1 << (first - 0xc4)
	case 0xc7 <= first && first <= 0xc9: // an extension, which has a byte for its type
		c.lengthBytes, c.payload = 1<<(first-0xc7), 1
	case 0xca <= first && first <= 0xd3: // a number, whose last two bits give its size
		c.payload = 1 << (first & 3)
	case 0xd4 <= first && first <= 0xd8: // an extension of a fixed size
		c.payload = 1 + 1<<(first-0xd4)
	case 0xd9 <= first && first <= 0xdb: // a string
		c.lengthBytes = 1 << (first - 0xd9)
	case 0xdc <= first && first <= 0xdd: // an array
		c.lengthBytes, c.valuesPerItem = 2<<(first-0xdc), 1
	case 0xde <= first && first <= 0xdf: // a map
		c.lengthBytes, c.valuesPerItem = 2<<(first-0xde), 2
	}
}
