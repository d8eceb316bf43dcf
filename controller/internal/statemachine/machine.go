// Package statemachine is the end of the way of a write: what every node does with a committed entry.
//
// An [Entry] is the envelope in which Kafka's batches travel through Raft (entry.go, elections.go). The
// [Machine] applies each to the image (machine.go), and saves and restores that image (snapshot.go). It remembers
// which entry holds which of Kafka's offsets, so that brokers can fetch the log (offsets.go). Each new image
// goes to a [Feed], from which any number of readers take it (feed.go).
package statemachine

import (
	"fmt"
	"sync/atomic"

	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// View is the committed state at one moment. It never changes.
type View struct {
	Image *metadata.Image
	// Leader is the controller of the image's epoch. Only this pair may be told to a broker:
	// Raft's term and leader are read separately, and two leaders for one epoch halt a broker.
	Leader metadata.NodeID
	// Unfinished is what remains of a split operation, or nil.
	Unfinished []byte

	// epochBase is added to a Raft term to make a quorum epoch. It lets epochs go on rising
	// if the state is ever carried into a Raft cluster whose terms start again.
	epochBase metadata.QuorumEpoch
	positions []position
}

// EpochOf returns the quorum epoch of a Raft term.
func (v *View) EpochOf(term raftlog.Term) (metadata.QuorumEpoch, error) {
	epoch := metadata.QuorumEpoch(term) + v.epochBase
	if epoch < 0 || raftlog.Term(epoch-v.epochBase) != term {
		return 0, fmt.Errorf("term %d is beyond Kafka's 31-bit epochs", term)
	}
	return epoch, nil
}

// IsInherited reports whether an epoch is from before this quorum was imported or restored.
func (v *View) IsInherited(epoch metadata.QuorumEpoch) bool { return epoch <= v.epochBase }

// Machine implements [raftlog.Versioned].
type Machine struct {
	feed     *Feed
	view     atomic.Pointer[View]
	expected atomic.Pointer[expectation]
	log      atomic.Pointer[raftlog.Log]
	builder  *metadata.Builder
}

type expectation struct {
	epoch metadata.QuorumEpoch
	base  metadata.Offset
	image *metadata.Image
}

// New returns an empty state machine that publishes to a feed.
func New(to *Feed) *Machine {
	m := &Machine{feed: to}
	m.view.Store(&View{Image: new(metadata.Image), Leader: raftlog.NoNode})
	return m
}

// Attach names the log that feeds the state machine, for reading it back.
func (m *Machine) Attach(log *raftlog.Log) { m.log.Store(log) }

// View returns the committed state.
func (m *Machine) View() *View { return m.view.Load() }

// Release implements [raftlog.Versioned].
func (*Machine) Release() string { return decide.ThisRelease().String() }

// StoredFormat implements [raftlog.Versioned].
func (m *Machine) StoredFormat() int { return m.View().Image.Format() }

// Expect hands over the image that an entry leads to. The active controller has computed it
// already, so its own node need not apply the entry a second time, nor hold the state twice.
func (m *Machine) Expect(e *Entry, image *metadata.Image) {
	m.expected.Store(&expectation{e.Epoch, e.BaseOffset, image})
}

// Apply implements [raftlog.StateMachine].
func (m *Machine) Apply(committed raftlog.Entry) error {
	e, err := ParseEntry(committed.Data)
	if err != nil {
		return err
	}
	view := *m.View()
	epoch, err := view.EpochOf(committed.Term)
	if err != nil {
		return err
	}
	if e.Epoch != epoch || e.BaseOffset != view.Image.NextOffset() {
		return nil // it was decided on another state than this, and every node skips it alike
	}
	before := view.Image
	if view.Image, err = m.imageAfter(e, before); err != nil {
		return err
	}
	view.Leader = e.Leader
	view.Unfinished = append([]byte(nil), e.Unfinished...)
	if len(e.Batches) > 0 {
		at := position{index: committed.Index, base: e.BaseOffset, epoch: e.Epoch, prior: before.Epoch(), unixMilli: view.Image.Time().UnixMilli()}
		for _, batch := range e.Batches {
			at.size += batch.Size()
		}
		// Earlier views do not see the appended element, so they can share the array.
		view.positions = append(m.prune(view.positions), at)
	}
	m.publish(&view)
	return nil
}

func (m *Machine) imageAfter(e *Entry, before *metadata.Image) (*metadata.Image, error) {
	if known := m.expected.Swap(nil); known != nil && known.epoch == e.Epoch && known.base == e.BaseOffset {
		m.builder = nil
		return known.image, nil
	}
	if m.builder == nil {
		m.builder = metadata.NewBuilder(before)
	}
	for _, encoded := range e.Batches {
		if _, err := m.builder.ApplyBinary(encoded.Bytes); err != nil {
			return nil, err
		}
	}
	image := m.builder.Image()
	return image, configs.CheckStoredLevels(image)
}

func (m *Machine) publish(view *View) {
	m.view.Store(view)
	m.feed.Publish(view.Image)
}
