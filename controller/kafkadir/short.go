// This file notices a copy that was interrupted. A segment that lacks its end looks just like one that ended there,
// but Kafka's other files say how far the log had got.

package kafkadir

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gokraft/gokraft/metadata"
)

// checkSegmentsPresent refuses a directory that lacks a segment at its end. One that is missing earlier shows as a gap in the offsets.
func (d *directory) checkSegmentsPresent() error {
	if len(d.indexes) > 0 {
		if base := slices.Max(d.indexes); len(d.segments) == 0 || base > slices.Max(d.segments) {
			return short(d.path, filepath.Base(d.file(base, segmentSuffix))+" is missing, though its index is there")
		}
	}
	if len(d.segments) == 0 && exists(filepath.Join(d.path, quorumStateFile)) {
		return short(d.path, "it has no "+segmentSuffix+" file")
	}
	return nil
}

// lastIndexed returns the byte at which the last batch in a segment's index begins, or 0 if there is none.
// Kafka adds one for every 4 KiB of the segment.
func (d *directory) lastIndexed(base metadata.Offset) (at int64) {
	file, err := os.Open(d.file(base, indexSuffix))
	if err != nil {
		return 0 // People leave the indexes out of a copy, since they are large and Kafka can rebuild them.
	}
	defer file.Close()
	in := bufio.NewReader(file)
	var entry [8]byte // an offset, and then a position
	for {
		_, err := io.ReadFull(in, entry[:])
		next := int64(binary.BigEndian.Uint32(entry[4:]))
		if err != nil || next <= at { // An index that is in use is filled up with zeros.
			return at
		}
		at = next
	}
}

// checkEnd goes by the producers' state, which Kafka saves under the log's end offset when it stops or begins a segment.
func (d *directory) checkEnd(end metadata.Offset) error {
	if len(d.producerStates) == 0 || slices.Max(d.producerStates) <= end {
		return nil
	}
	reached := slices.Max(d.producerStates)
	path := d.path
	if len(d.segments) > 0 {
		path = d.file(slices.Max(d.segments), segmentSuffix)
	}
	return short(path, fmt.Sprintf("it ends at offset %d, and %s shows that the log had reached %d",
		end-1, filepath.Base(d.file(reached, producerStateSuffix)), reached-1))
}
