package broker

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
	"time"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// Config describes one broker. ID and Addr are required.
type Config struct {
	// ID is unique among the brokers. In a process that is a controller too, use the node's id.
	ID metadata.NodeID
	// Addr is the host:port at which clients reach the service. The agent publishes it, and does not listen there.
	Addr string
	// Rack lets the controller spread a partition's replicas over failure domains.
	Rack string
	// Labels are published with the registration, for others to read with [metadata.Broker.Labels]. There may be
	// 16, with names of up to 128 bytes and values of up to 1,024. Every voter must run a release that has labels.
	Labels map[string]string
	// Dir is where the agent keeps the broker's identity and the mark of a clean stop. Put it on the
	// disk that holds the service's data. Without it, every start counts as one after a crash.
	Dir string
	// MoreDirs is for a service with several disks; see [Agent.Place] and [Agent.FailDir].
	MoreDirs []string
	// Configs is what a broker of Kafka's has in its server.properties, such as log.retention.ms. [Agent.TopicConfig]
	// falls back on it, and DescribeConfigs shows it. It is for the service to honour: the agent itself acts only on
	// min.insync.replicas.
	Configs map[string]string
	// Security guards [Agent.Serve], and is published with Addr as the listener's protocol.
	Security controller.Security

	// Exclusive makes the context of a Lead role end before that of another exclusive broker begins, whatever
	// moves the leader. It also ends before another broker can be elected in its place when this one is out of touch
	// with the quorum for nearly a session timeout and, unless Handoff is set, when Shutdown begins.
	// The price is that nothing is led while the quorum is down for that long.
	//
	// A paused process can still act after its role has ended. Guard what must never have two writers with [Role.Token].
	Exclusive bool
	// Handoff is called for each partition that an exclusive broker is about to lose, in a goroutine of its own.
	// The role lasts until it returns, and the successor waits for that. It should stop the work on that partition, and
	// save what the successor needs. An error is logged, and the partition moves all the same.
	//
	// It must return when ctx ends, since the role ends then too. The deadline is what is left of the broker's
	// lease, which is at least 65% of the session timeout while heartbeats at the default interval are answered.
	// It is not called if the lease has run out, the agent has stopped, the topic is deleted, or the successor
	// is not exclusive. It may be called for a role that the loop over [Agent.Roles] has not got to.
	Handoff func(ctx context.Context, role Role) error
	// Drain is called by Shutdown before leadership is handed over, to finish work in progress.
	// With Exclusive and no Handoff, the contexts of the Lead roles have ended by then.
	Drain func(context.Context) error
	// Flush is called by Shutdown after every role has ended, to get the service's data onto its
	// disk. Only if it succeeds is the stop marked as clean.
	Flush func(context.Context) error

	// HeartbeatInterval defaults to 2 s, or to a quarter of the controller's session timeout if that is less.
	HeartbeatInterval time.Duration
	// ShutdownTimeout is how long Shutdown waits for the handover. The default is 5 min.
	ShutdownTimeout time.Duration
	// MaxReplicaLag is how long a follower may stay behind before a [Leader] drops it from the ISR. The default is 30 s.
	MaxReplicaLag time.Duration
	// Logger is where the agent reports. The default is silence.
	Logger *slog.Logger
}

const defaultHeartbeatInterval = 2 * time.Second

func (c Config) withDefaults() (Config, metadata.Endpoint, error) {
	host, portText, _ := net.SplitHostPort(c.Addr)
	port, err := strconv.ParseUint(portText, 10, 16)
	endpoint := metadata.Endpoint{Host: host, Port: uint16(port)}
	switch {
	case len(c.MoreDirs) > 0 && (c.Dir == "" || slices.Contains(c.MoreDirs, "")):
		return c, endpoint, fmt.Errorf("the directories are %q and %q: name each", c.Dir, c.MoreDirs)
	case c.Handoff != nil && !c.Exclusive:
		return c, endpoint, errors.New("there is a Handoff, but only exclusive brokers wait for one: set Exclusive")
	case c.ID < 0:
		return c, endpoint, fmt.Errorf("ID is %d: use 0 or more", c.ID)
	case err != nil || port == 0 || host == "" || net.ParseIP(host).IsUnspecified():
		return c, endpoint, fmt.Errorf("the Addr is %q: give the host:port at which clients reach this broker", c.Addr)
	}
	for name, d := range map[string]time.Duration{
		"HeartbeatInterval": c.HeartbeatInterval, "ShutdownTimeout": c.ShutdownTimeout, "MaxReplicaLag": c.MaxReplicaLag,
	} {
		if d != 0 && d < time.Millisecond {
			return c, endpoint, fmt.Errorf("%s is %v: use at least 1ms, or 0 for the default", name, d)
		}
	}
	if err := protocol.CheckLabels(c.Labels); err != nil {
		return c, endpoint, err
	}
	c.Configs = maps.Clone(c.Configs)
	for _, name := range slices.Sorted(maps.Keys(c.Configs)) {
		if err := configs.CheckStatic(name, c.Configs[name]); err != nil {
			return c, endpoint, fmt.Errorf("in Configs, %w", err)
		}
	}
	c.ShutdownTimeout = cmp.Or(c.ShutdownTimeout, 5*time.Minute)
	c.MaxReplicaLag = cmp.Or(c.MaxReplicaLag, 30*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler)).With("broker", c.ID)
	return c, endpoint, nil
}
