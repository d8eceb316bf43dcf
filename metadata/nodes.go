package metadata

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
)

const nodeSize = 4

// Nodes is an immutable, ordered list of node ids. The zero value is empty, and == compares
// two lists in order.
type Nodes struct {
	// A string cannot be altered, so an Image can hand it out without a copy.
	// It holds big-endian int32s, which is also the list's form on the wire.
	packed string
}

// NodesOf returns a list of ids.
func NodesOf(ids ...NodeID) Nodes {
	packed := make([]byte, 0, 8*nodeSize)
	for _, id := range ids {
		packed = binary.BigEndian.AppendUint32(packed, uint32(id))
	}
	return Nodes{string(packed)}
}

// Len returns the number of ids.
func (n Nodes) Len() int { return len(n.packed) / nodeSize }

// At returns the id at position i, which must be below Len.
func (n Nodes) At(i int) NodeID {
	b := n.packed[i*nodeSize : (i+1)*nodeSize]
	return NodeID(b[0])<<24 | NodeID(b[1])<<16 | NodeID(b[2])<<8 | NodeID(b[3])
}

// All yields the ids in order.
func (n Nodes) All() iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) {
		for i := range n.Len() {
			if !yield(n.At(i)) {
				return
			}
		}
	}
}

// Index returns the position of id, or -1.
func (n Nodes) Index(id NodeID) int {
	for i := range n.Len() {
		if n.At(i) == id {
			return i
		}
	}
	return -1
}

// Contains reports whether id is in the list.
func (n Nodes) Contains(id NodeID) bool { return n.Index(id) >= 0 }

// Filter returns the ids for which keep is true, in order.
func (n Nodes) Filter(keep func(NodeID) bool) Nodes {
	kept := make([]byte, 0, 8*nodeSize)
	for i := range n.Len() {
		if keep(n.At(i)) {
			kept = append(kept, n.packed[i*nodeSize:(i+1)*nodeSize]...)
		}
	}
	if len(kept) == len(n.packed) {
		return n
	}
	return Nodes{string(kept)}
}

// Without returns the list less id.
func (n Nodes) Without(id NodeID) Nodes {
	return n.Filter(func(member NodeID) bool { return member != id })
}

// Minus returns the ids that other lacks.
func (n Nodes) Minus(other Nodes) Nodes {
	return n.Filter(func(member NodeID) bool { return !other.Contains(member) })
}

// Union returns the list followed by those ids of other that it lacks.
func (n Nodes) Union(other Nodes) Nodes { return Nodes{n.packed + other.Minus(n).packed} }

// Sorted returns the ids in ascending order.
func (n Nodes) Sorted() Nodes {
	if n.Len() < 2 {
		return n
	}
	ids := n.Slice()
	slices.Sort(ids)
	return NodesOf(ids...)
}

// Slice returns the ids in a new slice, which is never nil.
func (n Nodes) Slice() []NodeID { return slices.AppendSeq(make([]NodeID, 0, n.Len()), n.All()) }

// Equal is ==, for libraries that compare through a method.
func (n Nodes) Equal(other Nodes) bool { return n == other }

func (n Nodes) String() string { return fmt.Sprint(n.Slice()) }

// MarshalJSON writes an array of numbers.
func (n Nodes) MarshalJSON() ([]byte, error) { return json.Marshal(n.Slice()) }
