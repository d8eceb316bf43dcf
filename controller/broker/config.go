package broker

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/gokraft/gokraft/controller"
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
	// Dir is where the agent keeps the broker's identity and the mark of a clean stop. Put it on the
	// disk that holds the service's data. Without it, every start counts as one after a crash.
	Dir string
	// MoreDirs is for a service with several disks; see [Agent.Place] and [Agent.FailDir].
	MoreDirs []string
	// Security guards [Agent.Serve], and is published with Addr as the listener's protocol.
	Security controller.Security

	// Exclusive makes the context of a Lead role end before another broker can be elected in its
	// place: when this one is out of touch with the quorum for nearly a session timeout, and when
	// Shutdown begins. The price is that nothing is led while the quorum is down for that long.
	//
	// A paused process and a planned move can still make two leaders overlap, and the periodic
	// preferred election is a planned move. Guard what must never have two writers with [Role.Token].
	Exclusive bool
	// Drain is called by Shutdown before leadership is handed over, to finish work in progress.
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
	c.ShutdownTimeout = cmp.Or(c.ShutdownTimeout, 5*time.Minute)
	c.MaxReplicaLag = cmp.Or(c.MaxReplicaLag, 30*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler)).With("broker", c.ID)
	return c, endpoint, nil
}
