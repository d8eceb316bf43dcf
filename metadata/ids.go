package metadata

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
)

// NodeID identifies a broker or a controller; the two share one space of ids.
//
// It is a plain int32 because every Go Kafka client hands broker ids over as one. All other
// ids and epochs have types of their own, so it cannot be mistaken for them.
type NodeID = int32

// NoLeader is the leader of a partition that is offline.
const NoLeader NodeID = -1

// PartitionID numbers a partition within its topic, from 0.
type PartitionID int32

// Offset is a position in the metadata log. It counts records, from 0 and without gaps.
type Offset int64

// QuorumEpoch rises whenever another controller is elected. It follows the Raft term.
type QuorumEpoch int32

// BrokerEpoch tells one run of a broker from the next. It is the offset at which the run's
// registration began, so it only rises.
type BrokerEpoch int64

// NoBrokerEpoch stands for a broker epoch that is not known.
const NoBrokerEpoch BrokerEpoch = -1

// LeaderEpoch rises when a partition's leader changes or it loses a replica.
type LeaderEpoch int32

// NoLeaderEpoch is the last epoch of an empty log.
const NoLeaderEpoch LeaderEpoch = -1

// PartitionEpoch rises with every change to a partition.
type PartitionEpoch int32

// UUID is 16 bytes, written as Kafka writes them: in unpadded URL-safe base64.
type UUID [16]byte

// NewUUID draws an id from random. Like Kafka it avoids the reserved ids, and those whose
// text begins with a dash and would pass for a command-line flag.
func NewUUID(random io.Reader) (UUID, error) {
	for {
		var id UUID
		if _, err := io.ReadFull(random, id[:]); err != nil {
			return UUID{}, fmt.Errorf("drawing a random id: %w", err)
		}
		if !id.Reserved() && id.String()[0] != '-' {
			return id, nil
		}
	}
}

// ParseUUID reads the form that [UUID.String] writes.
func ParseUUID(text string) (UUID, error) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != len(UUID{}) {
		return UUID{}, fmt.Errorf("%q is not an id: expected 22 characters of URL-safe base64", text)
	}
	return UUID(raw), nil
}

// Reserved reports whether id is among the first hundred, which Kafka keeps for special meanings.
func (id UUID) Reserved() bool {
	return binary.BigEndian.Uint64(id[:8]) == 0 && binary.BigEndian.Uint64(id[8:]) < 100
}

func (id UUID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// MarshalText writes the form of [UUID.String].
func (id UUID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// TopicID tells a topic from an earlier one of the same name.
type TopicID UUID

func (id TopicID) String() string { return UUID(id).String() }

// MarshalText writes the form of [UUID.String].
func (id TopicID) MarshalText() ([]byte, error) { return UUID(id).MarshalText() }

// DirectoryID identifies a data directory. An emptied directory gets a new one.
type DirectoryID UUID

// UnassignedDirectory stands for a replica whose broker has yet to choose a directory.
func UnassignedDirectory() DirectoryID { return DirectoryID{15: 1} }

// Unknown reports whether id is one of the two placeholders for "somewhere on that broker":
// unassigned, or zero in logs older than directory ids.
func (id DirectoryID) Unknown() bool { return id == DirectoryID{} || id == UnassignedDirectory() }

func (id DirectoryID) String() string { return UUID(id).String() }

// MarshalText writes the form of [UUID.String].
func (id DirectoryID) MarshalText() ([]byte, error) { return UUID(id).MarshalText() }
