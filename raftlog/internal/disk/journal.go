package disk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/hashicorp/raft"
)

// The layout of the journal; see docs/storage-format.md.
const (
	// The write that finds the journal full waits for bbolt. With 1,023 pages, too few do so to show at the 99th percentile.
	journalSize = 4 << 20
	// A disk writes a sector whole or not at all, but the sectors of one write in any order.
	sectorSize = 512
	// Each write begins a page, so that the system never writes out again what has been acknowledged.
	sectorsPerPage = 8

	// A sector has a piece of a write, then that write's first sector and length in sectors, a checksum, and the generation.
	pieceSize    = sectorSize - 2 - 2 - checksumSize - 8
	generationAt = sectorSize - 8
)

// journal is a file of fixed size that takes entries with one flush, where bbolt needs two.
//
// Its first sector names a generation. Raising that empties the journal, since all other sectors are then out of date.
type journal struct {
	file       *os.File
	owner      ID
	generation uint64
	// next is the sector at which the next write begins.
	next int
	// msgpack is kept, since it remembers how each type is encoded.
	msgpack codec.MsgpackHandle
}

// createJournal puts an empty journal in the place of any other. All of it is written now, so that
// a later flush has no blocks to allocate and no new length to record.
func createJournal(path string, owner ID) (j *journal, err error) {
	j = &journal{owner: owner, generation: 1, next: sectorsPerPage}
	whole := make([]byte, journalSize)
	copy(whole, j.header())
	if err := createAtomically(path, func(temporary string) error { return os.WriteFile(temporary, whole, 0o600) }); err != nil {
		return nil, err
	}
	j.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	return j, err
}

func (j *journal) header() []byte {
	return addChecksum(binary.BigEndian.AppendUint64(j.owner[:], j.generation))
}

// append returns when the entries have been flushed. If they do not fit, it writes nothing.
func (j *journal) append(entries []*raft.Log) (fit bool, _ error) {
	var encoded []byte
	if err := codec.NewEncoderBytes(&encoded, &j.msgpack).Encode(entries); err != nil {
		return false, err
	}
	count := (len(encoded) + pieceSize - 1) / pieceSize
	if j.next+count > journalSize/sectorSize {
		return false, nil
	}
	sectors := make([]byte, 0, count*sectorSize)
	for i := range count {
		sector := make([]byte, pieceSize, sectorSize)
		copy(sector, encoded[i*pieceSize:])
		sector = binary.BigEndian.AppendUint16(sector, uint16(j.next))
		sector = binary.BigEndian.AppendUint16(sector, uint16(count))
		sectors = append(sectors, addChecksum(sector, j.place(j.next+i))...)
		sectors = binary.BigEndian.AppendUint64(sectors, j.generation)
	}
	at := j.next * sectorSize
	j.skip(count)
	return true, j.write(sectors, at)
}

// place is part of a sector's checksum, which therefore holds only at that place and in this generation.
func (j *journal) place(sector int) []byte {
	return binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint64(nil, j.generation), uint16(sector))
}

func (j *journal) skip(sectors int) {
	pages := (sectors + sectorsPerPage - 1) / sectorsPerPage
	j.next += pages * sectorsPerPage
}

// empty is called when bbolt has all the entries.
func (j *journal) empty() error {
	j.generation++
	j.next = sectorsPerPage
	return j.write(j.header(), 0)
}

func (j *journal) write(data []byte, at int) error {
	if _, err := j.file.WriteAt(data, int64(at)); err != nil {
		return err
	}
	return flushData(j.file)
}

// parseJournal returns the entries of all writes that were finished.
//
// A crash can leave the last write with sectors that are still of an earlier generation. That write
// was never acknowledged, so it is left out. Any other fault is damage, which may hide an entry that was.
func parseJournal(whole []byte, owner ID) (entries []*raft.Log, _ error) {
	j := &journal{owner: owner, generation: binary.BigEndian.Uint64(whole[len(owner):]), next: sectorsPerPage}
	if !bytes.HasPrefix(whole, j.header()) {
		return nil, errors.New("its first sector fails its checksum, or is another directory's")
	}
	var encoded []byte
	for n := sectorsPerPage; n < len(whole)/sectorSize; n++ {
		sector := whole[n*sectorSize:][:sectorSize]
		_, intact := stripChecksum(sector[:generationAt], j.place(n))
		start := int(binary.BigEndian.Uint16(sector[pieceSize:]))
		count := int(binary.BigEndian.Uint16(sector[pieceSize+2:]))
		switch {
		case !intact && binary.BigEndian.Uint64(sector[generationAt:]) < j.generation:
			continue
		case !intact:
			return nil, fmt.Errorf("its sector %d fails its checksum", n)
		case start != j.next:
			return nil, fmt.Errorf("the write at sector %d is incomplete, though another follows it", j.next)
		}
		encoded = append(encoded, sector[:pieceSize]...)
		if len(encoded) < count*pieceSize {
			continue
		}
		var written []*raft.Log
		if err := codec.NewDecoderBytes(encoded, &j.msgpack).Decode(&written); err != nil {
			return nil, err
		}
		entries = append(entries, written...)
		encoded = nil
		j.skip(count)
	}
	return entries, nil
}
