package raftlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gokraft/gokraft/raftlog/internal/disk"
)

// NodeID identifies a node within its cluster. 0 is valid.
type NodeID = int32

// NoNode stands for "no leader is known".
const NoNode NodeID = -1

// Index is an entry's position in the log. The entries that a state machine sees have gaps between them.
type Index uint64

// Term rises with each election. It has at most one leader.
type Term uint64

// DialFunc opens a connection, as [net.Dialer.DialContext] does.
type DialFunc func(ctx context.Context, network, addr string) (net.Conn, error)

// PeerByte is the first byte that one node sends to another. As the start of a signed length it is
// negative, so a protocol that begins with one can share the port.
const PeerByte = 0xFF

// PeerFunc serves another node's connection until that ends. Given a refusal, it only passes that on to the node.
type PeerFunc func(conn net.Conn, refusal error)

// Config describes one node.
type Config struct {
	NodeID NodeID
	// ClusterID keeps nodes of different clusters apart: up to 255 letters, digits, '.', '_' and '-'.
	ClusterID string

	// Dir holds the node's state, and is created if need be. Set either Dir or Memory.
	Dir string
	// Memory holds the state instead of a directory, for as long as the process lives.
	Memory *Memory

	// Voters gives the host:port of every voter, this one included, and must list the same ids
	// on all of them. They found the quorum together; from then on it only supplies addresses.
	// If it is empty the node founds a quorum of one. A node that it leaves out is an observer.
	Voters map[NodeID]string
	// NeverFound makes an empty node an observer, which waits to be added to a quorum that exists.
	NeverFound bool
	// Advertise is the host:port at which the others reach a node that Voters leaves out. The default is where it listens.
	Advertise string
	// Listen is the address to bind. The default is the node's own in Voters or Advertise or, for a
	// quorum of one, a free port on loopback.
	Listen string
	// Listener is used instead of binding Listen. Open takes it over, and closes it even if it fails.
	Listener net.Listener
	// Dial opens connections to other nodes. The default is TCP.
	Dial DialFunc
	// Serve, if set, is given every accepted connection: to authenticate it, or to carry a second
	// protocol on the port. It passes to peer those that go on with [PeerByte], leaving that unread.
	// It must return once its connection is closed.
	Serve func(conn net.Conn, peer PeerFunc)

	Tuning Tuning
	// Logger is where the node reports. The default is silence. Raft's own messages are at debug level.
	Logger *slog.Logger
}

// Memory is a node's state, held in memory. It outlives the [Log], so opening it again is a
// restart. The zero value is like an empty directory.
type Memory struct{ contents disk.Memory }

// Tuning holds the settings that few need to change. Zero selects the default.
type Tuning struct {
	// ElectionTimeout is how long a voter goes without a leader before it stands for election.
	// A failover takes little longer, and begins at once if the leader's port refuses connections.
	// The default is 1 s; a busy machine needs at least 500 ms.
	ElectionTimeout time.Duration
	// LeaseTimeout is how long a leader goes without hearing from a majority before it steps
	// down. The default is half of ElectionTimeout.
	LeaseTimeout time.Duration
	// RequestTimeout is how long an exchange with a peer may make no progress. The default is 2 s.
	RequestTimeout time.Duration
	// DiskTimeout is how long one write to the log may take before the node gives up on its
	// disk and stops, so that another can lead. The default is 30 s.
	DiskTimeout time.Duration
	// SnapshotBytes is how much is logged between snapshots. If the last snapshot is larger, its
	// size counts instead, so that snapshots never cost more than the log. The default is 20 MiB.
	SnapshotBytes int64
	// TrailingEntries is how many entries stay in the log after a snapshot, so that a node
	// slightly behind needs no snapshot. The default is 1024, or as many as fit in 16 MiB if those
	// are fewer. A number that is set here is kept whatever the entries weigh.
	TrailingEntries int
	// ManualElections is for tests and demonstrations: the node stands only on [Log.Campaign] or
	// a handover, so a leader that fails is not replaced. A sole voter still elects itself.
	ManualElections bool
}

// shortestTimeout leaves hashicorp/raft's minimum of 5 ms for a lease of half of it.
const shortestTimeout = 10 * time.Millisecond

func (t Tuning) withDefaults() (Tuning, error) {
	t.ElectionTimeout = cmp.Or(t.ElectionTimeout, time.Second)
	t.LeaseTimeout = cmp.Or(t.LeaseTimeout, t.ElectionTimeout/2)
	t.RequestTimeout = cmp.Or(t.RequestTimeout, 2*time.Second)
	t.DiskTimeout = cmp.Or(t.DiskTimeout, 30*time.Second)
	t.SnapshotBytes = cmp.Or(t.SnapshotBytes, 20<<20)
	switch {
	case min(t.ElectionTimeout, t.RequestTimeout, t.DiskTimeout) < shortestTimeout:
		return t, fmt.Errorf("ElectionTimeout (%v), RequestTimeout (%v) and DiskTimeout (%v) must each be at least %v",
			t.ElectionTimeout, t.RequestTimeout, t.DiskTimeout, shortestTimeout)
	case t.LeaseTimeout < shortestTimeout/2 || t.LeaseTimeout > t.ElectionTimeout:
		return t, fmt.Errorf("LeaseTimeout is %v: set it between %v and ElectionTimeout (%v)",
			t.LeaseTimeout, shortestTimeout/2, t.ElectionTimeout)
	case t.SnapshotBytes < 0 || t.TrailingEntries < 0:
		return t, fmt.Errorf("SnapshotBytes (%d) and TrailingEntries (%d) cannot be negative: use 0 for the default",
			t.SnapshotBytes, t.TrailingEntries)
	}
	return t, nil
}

func validClusterID(id string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"
	return id != "" && len(id) <= 255 && strings.Trim(id, allowed) == ""
}

// Validate reports what [Open] would refuse in the settings themselves. It touches neither disk nor network.
func (c Config) Validate() error {
	_, err := c.withDefaults()
	return err
}

func (c Config) withDefaults() (Config, error) {
	_, listed := c.Voters[c.NodeID]
	switch {
	case c.NodeID < 0:
		return c, fmt.Errorf("NodeID is %d: use 0 or more", c.NodeID)
	case !validClusterID(c.ClusterID):
		return c, fmt.Errorf("ClusterID is %q: use 1 to 255 letters, digits, '.', '_' or '-', the same on every node", c.ClusterID)
	case c.Dir == "" && c.Memory == nil:
		return c, errors.New("no Dir is set: name a directory for the node's state, or set Memory to keep none on disk")
	case c.Dir != "" && c.Memory != nil:
		return c, fmt.Errorf("both Dir (%q) and Memory are set: choose one", c.Dir)
	case c.Listen != "" && c.Listener != nil:
		return c, fmt.Errorf("both Listen (%q) and Listener are set: choose one", c.Listen)
	case len(c.Voters) > 0 && !listed && c.Listen == "" && c.Listener == nil && c.Advertise == "":
		return c, fmt.Errorf("NodeID %d is not among the Voters %v: add it there, or set Listen to run an observer",
			c.NodeID, c.voterIDs())
	case c.Advertise != "" && (!dialable(c.Advertise) || c.Advertise != c.advertised()):
		return c, fmt.Errorf("the address to Advertise is %q: give the host:port at which the others reach this node, "+
			"and no other than in Voters", c.Advertise)
	}
	if err := c.checkVoters(); err != nil {
		return c, err
	}
	c.Voters = maps.Clone(c.Voters)
	c.Listen = cmp.Or(c.Listen, c.advertised(), "127.0.0.1:0")
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Dial == nil {
		c.Dial = new(net.Dialer).DialContext
	}
	var err error
	c.Tuning, err = c.Tuning.withDefaults()
	return c, err
}

func (c Config) owner() disk.Owner { return disk.Owner{Node: c.NodeID, Cluster: c.ClusterID} }

// device returns what the node's reads and writes wait for. This module's tests simulate a disk by giving
// their Listener the methods of one. A field for it would either be offered to users, or break their cmp.Diff.
func (c Config) device() disk.Device {
	if simulated, ok := c.Listener.(disk.Device); ok {
		return simulated
	}
	return disk.Hardware{}
}

func (c Config) advertised() string { return cmp.Or(c.Voters[c.NodeID], c.Advertise) }

func (c Config) voterIDs() []NodeID { return slices.Sorted(maps.Keys(c.Voters)) }

func (c Config) checkVoters() error {
	owners := map[string]NodeID{}
	for _, id := range c.voterIDs() {
		addr := c.Voters[id]
		if id < 0 {
			return fmt.Errorf("the Voters include the id %d: use 0 or more", id)
		}
		if !dialable(addr) {
			return fmt.Errorf("voter %d has the address %q: give the host:port at which the others reach it "+
				"(to bind another address, set Listen)", id, addr)
		}
		if other, taken := owners[addr]; taken {
			return fmt.Errorf("voters %d and %d both have the address %q: give each its own", other, id, addr)
		}
		owners[addr] = id
	}
	return nil
}

func dialable(addr string) bool {
	host, portText, err := net.SplitHostPort(addr)
	if err != nil || host == "" || net.ParseIP(host).IsUnspecified() {
		return false
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	return err == nil && port != 0
}
