package raftlog

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"math"
	"sync"
	"syscall"

	"github.com/hashicorp/raft"
)

// Snapshot is the bytes that a state machine wrote. They stay readable until Close, even
// after a newer snapshot has replaced this one.
type Snapshot struct {
	*io.SectionReader
	file io.Closer
}

// Close releases the snapshot.
func (s *Snapshot) Close() error { return s.file.Close() }

// snapshots is Raft's snapshot store. It replaces Raft's own, whose metadata has no checksum,
// which passes over a damaged snapshot in silence, and which cannot be read from the middle.
//
// A file is a header, the state machine's bytes, and a checksum of both. Only the newest is
// kept: once the log is compacted, an older one no longer connects to it.
type snapshots struct {
	shelf   shelf
	running context.Context
	stop    func(error)

	mu     sync.Mutex
	newest *raft.SnapshotMeta
}

type snapshotHeader struct {
	Index              uint64             `json:"index"`
	Term               uint64             `json:"term"`
	Configuration      raft.Configuration `json:"configuration"`
	ConfigurationIndex uint64             `json:"configurationIndex"`
}

func (h snapshotHeader) meta(size int64) *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: fmt.Sprintf("%020d%s", h.Index, snapshotSuffix), Size: size,
		Index: h.Index, Term: h.Term, Configuration: h.Configuration, ConfigurationIndex: h.ConfigurationIndex,
	}
}

// newestSnapshot returns nil if the shelf is empty.
func newestSnapshot(from shelf) (*raft.SnapshotMeta, error) {
	names, err := from.names()
	if err != nil || len(names) == 0 {
		return nil, err
	}
	meta, snapshot, err := readSnapshot(from, names[len(names)-1])
	if err != nil {
		return nil, err
	}
	return meta, snapshot.Close()
}

func (s *snapshots) latest() *raft.SnapshotMeta {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newest
}

// covered returns the last index in the newest snapshot, or 0.
func (s *snapshots) covered() uint64 {
	if meta := s.latest(); meta != nil {
		return meta.Index
	}
	return 0
}

func (s *snapshots) List() ([]*raft.SnapshotMeta, error) {
	if meta := s.latest(); meta != nil {
		return []*raft.SnapshotMeta{meta}, nil
	}
	return nil, nil
}

func (s *snapshots) Open(name string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	meta, snapshot, err := readSnapshot(s.shelf, name)
	if err != nil {
		s.unreadable(name, err)
		return nil, nil, err
	}
	return meta, snapshot, nil
}

// unreadable stops the node if that is the newest snapshot. An older one has merely been replaced.
func (s *snapshots) unreadable(name string, cause error) {
	if s.latest().ID == name {
		s.stop(cause)
	}
}

// outOfDescriptors is the process's trouble, and passes. It says nothing about the disk.
func outOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

func readSnapshot(from shelf, name string) (*raft.SnapshotMeta, *Snapshot, error) {
	file, size, err := from.open(name)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read a snapshot: %w", err)
	}
	header, state, err := parseSnapshot(file, size)
	if err == nil && header.meta(0).ID != name {
		err = fmt.Errorf("it holds the snapshot of entry %d", header.Index)
	}
	if err != nil {
		return nil, nil, errors.Join(damaged(from.path(name), err), file.Close())
	}
	return header.meta(state.Size()), &Snapshot{state, file}, nil
}

// parseSnapshot checks the whole file first, so that no damaged byte reaches a state machine or a peer.
func parseSnapshot(file io.ReaderAt, size int64) (header snapshotHeader, state *io.SectionReader, err error) {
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

func (s *snapshots) Create(_ raft.SnapshotVersion, index, term uint64, configuration raft.Configuration,
	configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	k := &sink{owner: s, header: snapshotHeader{index, term, configuration, configurationIndex}, sum: crc32.New(castagnoli())}
	var err error
	if k.draft, err = s.shelf.create(k.ID()); outOfDescriptors(err) {
		return nil, err
	} else if err != nil {
		return nil, k.check(err)
	}
	k.out = bufio.NewWriterSize(io.MultiWriter(k.draft, k.sum), 64<<10)
	if err := json.NewEncoder(k.out).Encode(k.header); err != nil {
		k.draft.discard()
		return nil, k.check(err)
	}
	return k, nil
}

// writeSnapshot is for a node that is not running.
func writeSnapshot(to shelf, header snapshotHeader, state func(io.Writer) error) error {
	s := &snapshots{shelf: to, running: context.Background(), stop: func(error) {}} // each call returns its error too
	sink, err := s.Create(raft.SnapshotVersionMax, header.Index, header.Term, header.Configuration, header.ConfigurationIndex, nil)
	if err != nil {
		return err
	}
	if err := state(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

// sink is a snapshot being written.
type sink struct {
	owner  *snapshots
	header snapshotHeader
	draft  draft
	out    *bufio.Writer
	sum    hash.Hash32
	size   int64
}

func (k *sink) ID() string { return k.header.meta(0).ID }

func (k *sink) check(err error) error {
	if err != nil {
		k.owner.stop(writeFailed(k.owner.shelf.path(k.ID()), err))
	}
	return err
}

func (k *sink) Write(data []byte) (int, error) {
	if k.owner.running.Err() != nil {
		return 0, context.Cause(k.owner.running) // Close need not wait for a large snapshot
	}
	n, err := k.out.Write(data)
	k.size += int64(n)
	return n, k.check(err)
}

func (k *sink) Cancel() error {
	k.draft.discard()
	return nil
}

func (k *sink) Close() error {
	err := k.out.Flush()
	if err == nil {
		_, err = k.draft.Write(k.sum.Sum(nil))
	}
	if err == nil {
		err = k.draft.publish()
	}
	if err != nil {
		k.draft.discard()
		return k.check(err)
	}
	k.owner.mu.Lock()
	k.owner.newest = k.header.meta(k.size)
	k.owner.mu.Unlock()
	k.owner.shelf.keepOnly(k.ID())
	return nil
}
