package metadata

import (
	"errors"
	"fmt"
	"io"
	"slices"
)

// snapshotBatchRecords keeps a snapshot's batches small enough to stream.
const snapshotBatchRecords = 1000

// WriteSnapshot writes the image in the format of Kafka's .checkpoint files, at its own metadata.version.
// Equal images give equal bytes.
func (im *Image) WriteSnapshot(w io.Writer) error {
	out := snapshotWriter{w: w, batch: Batch{Epoch: im.epoch, Time: im.Time(), MetadataVersion: im.Feature(MetadataVersion)}}
	out.add(&snapshotHeaderRecord{im.timestamp})
	for r := range im.Records() {
		out.add(r)
		if out.err != nil {
			break
		}
	}
	out.flush()
	out.add(new(snapshotFooterRecord))
	out.flush()
	return out.err
}

type snapshotWriter struct {
	w       io.Writer
	batch   Batch
	encoded []byte
	err     error
}

func (s *snapshotWriter) add(r Record) {
	held := s.batch.Records
	if len(held) == snapshotBatchRecords || (len(held) > 0 && held[0].kind().control != r.kind().control) {
		s.flush()
	}
	s.batch.Records = append(s.batch.Records, r)
}

func (s *snapshotWriter) flush() {
	if len(s.batch.Records) > 0 && s.err == nil {
		s.err = s.write(s.batch)
	}
	s.batch.BaseOffset = s.batch.NextOffset()
	s.batch.Records = s.batch.Records[:0]
}

// write halves a batch until it is within the limit on bytes. A single record always fits,
// since it came through the log in a batch.
func (s *snapshotWriter) write(batch Batch) (err error) {
	if s.encoded, err = batch.AppendBinary(s.encoded[:0]); err == nil {
		_, err = s.w.Write(s.encoded)
		return err
	}
	if len(batch.Records) == 1 {
		return err
	}
	half := len(batch.Records) / 2
	first, second := batch, batch
	first.Records = batch.Records[:half]
	second.BaseOffset = first.NextOffset()
	second.Records = batch.Records[half:]
	if err := s.write(first); err != nil {
		return err
	}
	return s.write(second)
}

// ReadSnapshot reads a checkpoint, up to and including its footer. A checkpoint does not hold
// the offset at which it was taken; Kafka keeps that in the file's name.
func ReadSnapshot(r io.Reader, next Offset) (*Image, error) {
	b := NewBuilder(new(Image))
	d := decoder{scratch: new(scratch)}
	var header *snapshotHeaderRecord
	var encoded []byte
	for ended := false; !ended; {
		var batch Batch
		var err error
		if encoded, err = readBatchBytes(r, encoded); err == nil {
			batch, _, err = d.batch(encoded, func(r Record) error {
				_, ended = r.(*snapshotFooterRecord)
				if header != nil {
					return b.apply(r)
				}
				header, _ = r.(*snapshotHeaderRecord)
				if header == nil {
					return errors.New("it does not begin with a header")
				}
				return nil
			})
		}
		if err != nil {
			return nil, fmt.Errorf("reading a snapshot: %w", err)
		}
		b.next.next = next
		b.next.epoch = batch.Epoch
		b.next.timestamp = header.lastTimestamp
	}
	b.freeze()
	return b.last, nil
}

func readBatchBytes(r io.Reader, buffer []byte) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], batchEpochAt)[:batchEpochAt]
	_, err := io.ReadFull(r, buffer)
	if err == nil {
		var size int
		if size, err = batchSize(buffer); err != nil {
			return nil, err
		}
		buffer = slices.Grow(buffer, size-batchEpochAt)[:size]
		_, err = io.ReadFull(r, buffer[batchEpochAt:])
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("it ends before its footer")
	}
	return buffer, err
}
