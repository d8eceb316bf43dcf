package statemachine

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// snapshotHeader is one line of JSON, before Kafka's checkpoint. It holds what that has no place for.
type snapshotHeader struct {
	Version    int                  `json:"version"`
	NextOffset metadata.Offset      `json:"nextOffset"`
	Epoch      metadata.QuorumEpoch `json:"epoch"`
	EpochBase  metadata.QuorumEpoch `json:"epochBase"`
	Leader     metadata.NodeID      `json:"leader"`
	Unfinished json.RawMessage      `json:"unfinished,omitempty"`
}

// Snapshot implements [raftlog.StateMachine]. An image never changes, so there is nothing to copy.
func (m *Machine) Snapshot() func(io.Writer) error {
	view := m.View()
	return snapshotOf(view.Image, snapshotHeader{view.Image.Format(), view.Image.NextOffset(), view.Image.Epoch(), view.epochBase, view.Leader, view.Unfinished})
}

// FirstSnapshot is for a new Raft cluster, whose terms start again. Its epochs go on from the image's, and its offsets from next.
func FirstSnapshot(image *metadata.Image, next metadata.Offset, unfinished []byte) func(io.Writer) error {
	return snapshotOf(image, snapshotHeader{image.Format(), next, image.Epoch(), image.Epoch(), raftlog.NoNode, unfinished})
}

// ImportedSnapshot is for a new Raft cluster that goes on from exactly where another log ended. A broker that has
// caught up with that log finds the same offset and last epoch here. The epochs that follow begin after base.
func ImportedSnapshot(image *metadata.Image, base metadata.QuorumEpoch) func(io.Writer) error {
	return snapshotOf(image, snapshotHeader{image.Format(), image.NextOffset(), image.Epoch(), base, raftlog.NoNode, nil})
}

func snapshotOf(image *metadata.Image, header snapshotHeader) func(io.Writer) error {
	return func(w io.Writer) error {
		if err := json.NewEncoder(w).Encode(header); err != nil {
			return err
		}
		return image.WriteSnapshot(w)
	}
}

// Restore implements [raftlog.StateMachine].
func (m *Machine) Restore(r io.Reader) error {
	buffered := bufio.NewReader(r)
	header, _, err := readHeader(buffered)
	if err != nil {
		return err
	}
	image, err := metadata.ReadSnapshot(buffered, header.NextOffset)
	if err != nil {
		return err
	}
	if err := configs.CheckStoredLevels(image); err != nil {
		return err
	}
	m.builder = nil
	m.publish(&View{Image: image, Leader: header.Leader, Unfinished: header.Unfinished, epochBase: header.EpochBase})
	return nil
}

func readHeader(r *bufio.Reader) (header snapshotHeader, size int64, err error) {
	line, err := r.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &header)
	}
	switch {
	case err != nil:
		return header, 0, fmt.Errorf("bad snapshot header: %w", err)
	case header.Version < decide.Format1 || header.Version > decide.NewestFormat:
		return header, 0, fmt.Errorf("the snapshot has format version %d, and this release reads up to %d: upgrade gokraft",
			header.Version, decide.NewestFormat)
	}
	return header, int64(len(line)), nil
}

// CheckpointID is how Kafka names a snapshot.
type CheckpointID struct {
	End   metadata.Offset
	Epoch metadata.QuorumEpoch
}

// Checkpoint is the part of a snapshot that is in Kafka's format.
type Checkpoint struct {
	*io.SectionReader
	io.Closer
	ID CheckpointID
}

// OpenCheckpoint returns the newest checkpoint.
func (m *Machine) OpenCheckpoint() (*Checkpoint, error) {
	snapshot, err := m.log.Load().OpenSnapshot()
	if err != nil {
		return nil, err
	}
	header, size, err := readHeader(bufio.NewReader(snapshot))
	if err != nil {
		return nil, errors.Join(err, snapshot.Close())
	}
	return &Checkpoint{io.NewSectionReader(snapshot, size, snapshot.Size()-size), snapshot, CheckpointID{header.NextOffset, header.Epoch}}, nil
}
