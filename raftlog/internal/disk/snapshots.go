package disk

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"math"

	"github.com/hashicorp/raft"
)

// Snapshots reads and writes snapshots. A file is a header, the state machine's bytes, and a checksum of both.
//
// Remedy snapshot-files: Raft's own file store has no checksum on its metadata, passes over a
// damaged snapshot in silence, and cannot be read from the middle.
type Snapshots struct {
	files  snapshotFiles
	device Device
	owner  ID
}

// SnapshotHeader says which part of the log a snapshot replaces, and who the members were at its end.
type SnapshotHeader struct {
	Index              uint64             `json:"index"`
	Term               uint64             `json:"term"`
	Configuration      raft.Configuration `json:"configuration"`
	ConfigurationIndex uint64             `json:"configurationIndex"`
	// Directory is the id of the directory that the file was written in. The first release left it out.
	Directory string `json:"directory,omitempty"`
}

// Name returns the name of the snapshot's file, which is also Raft's id for it.
func (h SnapshotHeader) Name() string { return fmt.Sprintf("%020d%s", h.Index, snapshotSuffix) }

func (h SnapshotHeader) meta(size int64) *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: h.Name(), Size: size,
		Index: h.Index, Term: h.Term, Configuration: h.Configuration, ConfigurationIndex: h.ConfigurationIndex,
	}
}

// Path names a snapshot in messages.
func (s *Snapshots) Path(name string) string { return s.files.path(name) }

// KeepOnly removes every other snapshot, finished or not.
func (s *Snapshots) KeepOnly(name string) { s.files.keepOnly(name) }

// newest returns nil if there is no snapshot.
func (s *Snapshots) newest() (*raft.SnapshotMeta, error) {
	names, err := s.files.names()
	if err != nil || len(names) == 0 {
		return nil, err
	}
	snapshot, err := s.Open(names[len(names)-1])
	if err != nil {
		return nil, err
	}
	return snapshot.Meta, snapshot.Close()
}

// SnapshotReader reads the state machine's bytes.
type SnapshotReader struct {
	*io.SectionReader
	io.Closer
	Meta *raft.SnapshotMeta
}

// Open checks the whole file first, so that no damaged byte reaches a state machine or a peer.
func (s *Snapshots) Open(name string) (*SnapshotReader, error) {
	file, size, err := s.files.open(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read a snapshot: %w", err)
	}
	header, state, err := parseSnapshot(file, size)
	if err == nil && header.Name() != name {
		err = fmt.Errorf("it holds the snapshot of entry %d", header.Index)
	}
	if err != nil {
		return nil, errors.Join(Damaged(s.Path(name), err), file.Close())
	}
	if header.Directory != "" && header.Directory != s.owner.String() {
		return nil, errors.Join(fmt.Errorf("%s is another node's: it was written in directory %.22q, and this is %q; "+
			"take it out again, and put back the snapshot that was here, if there was one", s.Path(name), header.Directory, s.owner), file.Close())
	}
	return &SnapshotReader{SectionReader: state, Closer: file, Meta: header.meta(state.Size())}, nil
}

func parseSnapshot(file io.ReaderAt, size int64) (header SnapshotHeader, state *io.SectionReader, err error) {
	end := size - checksumSize
	var stored [checksumSize]byte
	if _, err := file.ReadAt(stored[:], max(end, 0)); err != nil {
		return header, nil, err
	}
	sum := crc32.New(castagnoli())
	if _, err := io.Copy(sum, io.NewSectionReader(file, 0, end)); err != nil {
		return header, nil, err
	}
	if sum.Sum32() != binary.BigEndian.Uint32(stored[:]) {
		return header, nil, errors.New("it fails its checksum")
	}
	line, err := bufio.NewReader(io.NewSectionReader(file, 0, min(end, math.MaxUint16))).ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &header)
	}
	return header, io.NewSectionReader(file, int64(len(line)), end-int64(len(line))), err
}

// SnapshotWriter takes the state machine's bytes. Either Publish or Discard must follow.
type SnapshotWriter struct {
	header SnapshotHeader
	device Device
	file   unfinishedFile
	out    *bufio.Writer
	sum    hash.Hash32
	size   int64
}

// Create begins a snapshot.
func (s *Snapshots) Create(header SnapshotHeader) (*SnapshotWriter, error) {
	file, err := s.files.create(header.Name())
	if err != nil {
		return nil, err
	}
	header.Directory = s.owner.String()
	w := &SnapshotWriter{header: header, device: s.device, file: file, sum: crc32.New(castagnoli())}
	w.out = bufio.NewWriterSize(io.MultiWriter(file, w.sum), 64<<10)
	if err := json.NewEncoder(w.out).Encode(header); err != nil {
		w.Discard()
		return nil, err
	}
	return w, nil
}

func (w *SnapshotWriter) Write(data []byte) (int, error) {
	n, err := w.out.Write(data)
	w.size += int64(n)
	return n, err
}

// Publish flushes the snapshot and gives it its name. If that fails, it discards the snapshot.
func (w *SnapshotWriter) Publish() (*raft.SnapshotMeta, error) {
	err := w.device.BeforeWrite()
	if err == nil {
		err = w.out.Flush()
	}
	if err == nil {
		_, err = w.file.Write(w.sum.Sum(nil))
	}
	if err == nil {
		err = w.file.publish()
	}
	if err != nil {
		w.Discard()
		return nil, err
	}
	return w.header.meta(w.size), nil
}

// Discard removes what has been written.
func (w *SnapshotWriter) Discard() { w.file.discard() }
