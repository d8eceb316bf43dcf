package kafkadir

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/gokraft/gokraft/metadata"
)

// Where the fields of a batch's header lie.
const (
	lengthAt     = 8
	epochAt      = 12 // The length counts from here.
	magicAt      = 16
	checksumAt   = 17
	attributesAt = 21 // The checksum covers from here.
	lastDeltaAt  = 23
	producerAt   = 43
	countAt      = 57
	headerSize   = 61
)

const batchMagic = 2

// rawBatch is a batch whose records have not been decoded. Its methods need a whole header.
type rawBatch []byte

func (b rawBatch) base() metadata.Offset { return metadata.Offset(binary.BigEndian.Uint64(b)) }

func (b rawBatch) size() int64 { return epochAt + int64(binary.BigEndian.Uint32(b[lengthAt:])) }

func (b rawBatch) end() position {
	records := metadata.Offset(binary.BigEndian.Uint32(b[lastDeltaAt:])) + 1
	return position{b.base() + records, metadata.QuorumEpoch(binary.BigEndian.Uint32(b[epochAt:]))}
}

func (b rawBatch) passesChecksum() bool {
	return binary.BigEndian.Uint32(b[checksumAt:]) == crc32.Checksum(b[attributesAt:], crc32.MakeTable(crc32.Castagnoli))
}

// extent says how much of a file is whole batches, and how much follows them.
type extent struct{ whole, torn int64 }

// readBatches shows visit each batch of a segment or a checkpoint. The batch is valid only during the call.
// It stops at a last batch that was not written to its end, and refuses any other damage.
func readBatches(path string, visit func(rawBatch) error) (extent, error) {
	file, err := os.Open(path)
	if err != nil {
		return extent{}, unreadable(err)
	}
	defer file.Close()
	info, err := file.Stat() // A running node appends meanwhile, so the reading ends at this size.
	if err != nil {
		return extent{}, err
	}
	in := bufio.NewReaderSize(file, 1<<16)
	var batch rawBatch
	for at := int64(0); at < info.Size(); at += int64(len(batch)) {
		left := info.Size() - at
		batch, err = readBatch(in, left, batch)
		if bad, ok := errors.AsType[badBatchError](err); ok {
			if isTorn(io.NewSectionReader(file, at, left), at) {
				return extent{whole: at, torn: left}, nil
			}
			return extent{}, damaged(path, fmt.Errorf("the batch at byte %d %w", at, bad))
		}
		if err != nil {
			return extent{}, fmt.Errorf("reading %s: %w", path, err)
		}
		if err := visit(batch); err != nil {
			return extent{}, err
		}
	}
	return extent{whole: info.Size()}, nil
}

type badBatchError string

func (e badBatchError) Error() string { return string(e) }

// readBatch reads at most left bytes, into the memory of the batch before.
func readBatch(in *bufio.Reader, left int64, buffer rawBatch) (rawBatch, error) {
	if left < headerSize {
		return nil, badBatchError("has no whole header")
	}
	header, err := in.Peek(headerSize)
	if err != nil {
		return nil, err
	}
	size := rawBatch(header).size()
	if header[magicAt] != batchMagic || size < headerSize || size > min(left, metadata.MaxBatchBytes) {
		return nil, badBatchError("has a header that cannot be right")
	}
	batch := slices.Grow(buffer[:0], int(size))[:size]
	if _, err := io.ReadFull(in, batch); err != nil {
		return nil, err
	}
	if !batch.passesChecksum() {
		return nil, badBatchError("fails its checksum")
	}
	return batch, nil
}

// sectorSize is the least that a disk writes at once.
const sectorSize = 512

// isTorn reports whether the rest of a file, from a bad batch at the given byte, is what an interrupted write leaves:
// the beginning of one batch, and perhaps zeros for sectors that never reached the disk. Such a batch was never
// acknowledged, and Kafka would drop it too. Anything else may be a committed batch that was damaged later.
func isTorn(rest *io.SectionReader, at int64) bool {
	if rest.Size() > 2*metadata.MaxBatchBytes {
		return false
	}
	tail, err := io.ReadAll(rest)
	if err != nil {
		return false
	}
	nonZero := int64(len(bytes.TrimRight(tail, "\x00")))
	toSectorEnd := (sectorSize - (at+nonZero)%sectorSize) % sectorSize
	written := rawBatch(tail[:min(nonZero+toSectorEnd, rest.Size())])
	if nonZero == 0 || len(written) < headerSize {
		return true
	}
	cutShort := written[magicAt] == batchMagic && written.size() > int64(len(written)) && written.size() <= metadata.MaxBatchBytes
	// The checksum leaves out the length. If that is what was damaged, the batch is whole, or another follows it.
	return cutShort && !rawBatch(tail).passesChecksum() && !holdsHeader(written[headerSize:])
}

// holdsHeader looks for what every batch of the metadata log has: its magic byte, and -1 for its producer's id, epoch and sequence.
func holdsHeader(data []byte) bool {
	noProducer := bytes.Repeat([]byte{0xff}, countAt-producerAt)
	for at := range len(data) - countAt + 1 {
		if data[at+magicAt] == batchMagic && bytes.HasPrefix(data[at+producerAt:], noProducer) {
			return true
		}
	}
	return false
}
