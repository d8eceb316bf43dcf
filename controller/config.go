package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/server/authn"
	"github.com/gokraft/gokraft/controller/internal/server/listener"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// Config describes one node. ClusterID and Dir are all that a quorum of one needs.
//
// A setting left at zero has Kafka's default. The settings from SessionTimeout on count while
// this node is the active controller, so give every node the same.
type Config struct {
	// NodeID is unique among the controllers. A broker in the same process may share it.
	NodeID metadata.NodeID
	// ClusterID keeps clusters apart: up to 255 letters, digits, '.', '_' and '-'.
	ClusterID string

	// Dir holds the node's state, and is created if need be. Set either Dir or Memory.
	Dir string
	// Memory holds the state instead of a directory, for tests.
	Memory *raftlog.Memory

	// Voters gives the host:port of every controller, this one included, and must list the same
	// ids on all. They found the quorum once all are up; from then on it only supplies addresses.
	// If it and Bootstrap are empty the node founds a quorum of one.
	// A node that it leaves out is an observer, until it calls [Node.Join].
	Voters map[metadata.NodeID]string
	// Bootstrap is for a node that comes to a quorum that exists: the host:port of any of its members.
	// Such a node needs no Voters, and never founds a quorum.
	Bootstrap []string
	// Advertise is the host:port at which the others reach a node that Voters leaves out. The default is where it listens.
	Advertise string
	// Listen is the address to bind, for Raft and for Kafka's protocol. The default is the node's
	// own in Voters or Advertise or, for a quorum of one, a free port on loopback.
	Listen string
	// Listener is used instead of binding Listen. Open takes it over, and closes it even if it fails.
	Listener net.Listener
	// Dial opens connections to the other controllers. The default is TCP.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)
	// Security guards the port. Give every node the same, but for its certificate.
	Security Security
	// Login is what the node logs in to the other controllers with, if Security has Mechanisms.
	Login Login
	// Limits bounds what clients can make the node hold.
	Limits Limits
	// ListenerName is what controller.listener.names begins with on Kafka's own brokers, if there are any. The default is CONTROLLER.
	ListenerName string
	// Raft holds the quorum's timeouts, and how often it takes a snapshot.
	Raft raftlog.Tuning
	// RequestTimeout is that of the node's [Client], whose ProbeTimeout is Raft.RequestTimeout; see [ClientConfig].
	RequestTimeout time.Duration
	// Logger is where the node reports, above all each decision that puts data at risk. The default is silence.
	Logger *slog.Logger

	// SessionTimeout is how long a broker may be silent before it is fenced. The default is 9 s.
	SessionTimeout time.Duration
	// PreferredElectionInterval is how often partitions go back to their first replica. The default is 5 min.
	PreferredElectionInterval time.Duration
	// DisablePreferredElections leaves leaders where they are until [Client.ElectLeaders] moves them,
	// except in the topics that have [TopicSpec.Balance].
	DisablePreferredElections bool
	// UncleanElectionInterval is how often offline partitions that allow an unclean election get one. The default is 5 min.
	UncleanElectionInterval time.Duration
	// BalanceGracePeriod is how long a fenced broker keeps its replicas of the topics that have [TopicSpec.Balance].
	// The default is 5 min.
	BalanceGracePeriod time.Duration

	// DefaultPartitions and DefaultReplicationFactor are for topics that give none. Both default to 1.
	DefaultPartitions, DefaultReplicationFactor int
	// MinISR is the min.insync.replicas of topics that set none. The default is 1. A cluster
	// that has no default stores it as that, which from then on wins and is changed with [Client.AlterConfigs].
	MinISR int
	// UncleanElection is the unclean.leader.election.enable of topics, unless they or the cluster set one.
	UncleanElection bool
	// DisableLastKnownLeader keeps a partition offline when all that is left is a last leader that
	// crashed and may have lost data. Kafka elects that one even with unclean election off.
	DisableLastKnownLeader bool
	// ReleaseVersion founds the cluster for the brokers of that release of Kafka and later ones, with that release's
	// features: "3.9" to "4.4", or the name of a metadata.version such as "4.0-IV1". The default is "4.3".
	// For a cluster that exists, the stored levels win.
	ReleaseVersion string
	// GroupSettings bounds the configs that a group may be given. It has the names and defaults of Kafka's server, such as
	// "group.consumer.min.session.timeout.ms", and should have the brokers' values.
	GroupSettings map[string]string
	// DisableELR founds the cluster without eligible leader replicas. For one that exists, the stored feature level wins.
	DisableELR bool
	// DisableTopicDeletion refuses every request to delete a topic.
	DisableTopicDeletion bool
}

// Validate reports what [Open] would refuse in the settings themselves. It touches neither disk nor network.
func (c Config) Validate() error {
	c, badSetting := c.withDefaults()
	_, _, err := c.defences()
	return errors.Join(badSetting, err, c.log(nil).Validate())
}

func (c Config) withDefaults() (Config, error) {
	if c.DisablePreferredElections && c.PreferredElectionInterval != 0 {
		return c, errors.New("both PreferredElectionInterval and DisablePreferredElections are set: choose one")
	}
	const passInterval = 5 * time.Minute
	limits, badLimit := listener.Limits(c.Limits).WithDefaults(protocol.MaxRequestBytes)
	c.Limits = Limits(limits)
	c.ListenerName = cmp.Or(c.ListenerName, "CONTROLLER")
	_, badRelease := c.foundingLevel()
	err := errors.Join(
		badLimit, badRelease, checkAddrs(c.Bootstrap), checkGroupSettings(c.GroupSettings),
		orDefault("SessionTimeout", &c.SessionTimeout, 9*time.Second),
		orDefault("PreferredElectionInterval", &c.PreferredElectionInterval, passInterval),
		orDefault("UncleanElectionInterval", &c.UncleanElectionInterval, passInterval),
		orDefault("BalanceGracePeriod", &c.BalanceGracePeriod, 5*time.Minute),
		orDefault("RequestTimeout", &c.RequestTimeout, defaultRequestTimeout),
		inRange("DefaultPartitions", c.DefaultPartitions, metadata.MaxBatchRecords-1),
		inRange("DefaultReplicationFactor", c.DefaultReplicationFactor, math.MaxInt16),
		inRange("MinISR", c.MinISR, math.MaxInt32),
	)
	if c.DisablePreferredElections {
		c.PreferredElectionInterval = 0
	}
	c.Dial = authn.Dialer(c.Dial, c.Security.TLS, authn.Login(c.Login))
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler)).With("node", c.NodeID)
	return c, err
}

// orDefault fills in the default, and refuses less than a millisecond. That catches a number without a
// unit: 9000, meant as milliseconds, is 9 µs.
func orDefault(name string, value *time.Duration, fallback time.Duration) error {
	*value = cmp.Or(*value, fallback)
	if *value < time.Millisecond {
		return fmt.Errorf("%s is %v: use at least 1ms, or 0 for the default of %v", name, *value, fallback)
	}
	return nil
}

func inRange(name string, value, most int) error {
	if value < 0 || value > most {
		return fmt.Errorf("%s is %d: use 1 to %d, or 0 for the default", name, value, most)
	}
	return nil
}

func checkGroupSettings(settings map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if err := configs.CheckGroupSetting(name, settings[name]); err != nil {
			return fmt.Errorf("GroupSettings: %w", err)
		}
	}
	return nil
}

// foundingLevel returns the metadata.version that ReleaseVersion names, or 0 if it is empty.
func (c Config) foundingLevel() (metadata.FeatureLevel, error) {
	if c.ReleaseVersion == "" {
		return 0, nil
	}
	level, err := configs.ParseRelease(c.ReleaseVersion)
	if err != nil {
		return 0, fmt.Errorf("ReleaseVersion: %w", err)
	}
	return level, nil
}

func (c Config) settings() *decide.Settings {
	level, _ := c.foundingLevel() // withDefaults has checked it
	static := map[string]string{}
	maps.Copy(static, c.GroupSettings)
	if c.MinISR > 0 {
		static[configs.MinISR] = strconv.Itoa(c.MinISR)
	}
	if c.UncleanElection {
		static[configs.Unclean] = "true"
	}
	return &decide.Settings{
		NodeID: c.NodeID, ClusterID: c.ClusterID, Static: static, SessionTimeout: c.SessionTimeout, FoundingLevel: level,
		DefaultPartitions: cmp.Or(c.DefaultPartitions, 1), DefaultReplicationFactor: cmp.Or(c.DefaultReplicationFactor, 1),
		DisableELR: c.DisableELR, DisableLastKnownLeader: c.DisableLastKnownLeader, DisableTopicDeletion: c.DisableTopicDeletion,
	}
}

func (c Config) log(serve func(net.Conn, raftlog.PeerFunc)) raftlog.Config {
	return raftlog.Config{
		NodeID: c.NodeID, ClusterID: c.ClusterID, Dir: c.Dir, Memory: c.Memory,
		Voters: c.Voters, NeverFound: len(c.Bootstrap) > 0, Advertise: c.Advertise, Listen: c.Listen, Listener: c.Listener, Dial: c.Dial, Serve: serve,
		Tuning: c.Raft, Logger: c.Logger,
	}
}
