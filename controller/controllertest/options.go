package controllertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/netip"
	"time"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups"
	"github.com/gokraft/gokraft/metadata"
)

// Options describes a cluster. The zero value is three controllers and three brokers with Kafka's timeouts.
type Options struct {
	// Controllers have the ids 1001, 1002 and so on. Brokers have 1, 2 and so on.
	Controllers, Brokers int
	// Racks are dealt out to the brokers in turn.
	Racks []string
	// Layout is another cluster's state, as from [metadata.ReadSnapshot], to use instead of Brokers and Racks. This one
	// starts with its broker ids, racks, topics, replicas, leaders and configs; [Cluster.Omissions] tells the rest.
	// If a broker has an id from 1001 to 2000, the controllers begin at 2001 or the next thousand that has none.
	Layout *metadata.Image
	// ReleaseVersion is the release of Kafka whose feature levels the cluster begins with; see [controller.Config]. The default is "4.3".
	ReleaseVersion string
	// LogDirs is how many each broker has. Partition n of a topic goes to directory n modulo LogDirs. The default is 1.
	LogDirs int
	// AutoCreateTopics creates a topic when a client asks about it.
	AutoCreateTopics bool

	// Scripted takes chance out of a run under synctest. The first controller is elected first, and after that
	// only one that is told to (Node.Campaign, MakeActive). Brokers that would act at once do so in order of id.
	Scripted bool

	// TCP puts every node on a loopback port, for clients that cannot run under synctest.
	TCP bool
	// Port is that of the first broker, and the others follow. The default is any free ones.
	Port int
	// ControllerPort is the same for the controllers.
	ControllerPort int
	// Listen is the IP address at which the ports are opened. The default is 127.0.0.1, or Advertise if that is
	// another loopback address.
	Listen netip.Addr
	// Advertise is the host that clients are told to dial. The default is the address in Listen.
	Advertise string

	// Security guards every node's port. Its TLS is also what the nodes dial each other with, so the
	// certificate must name the hosts of Addrs and ControllerAddrs.
	Security controller.Security
	// Login is what the nodes and [Cluster.Client] log in with. It must be a super user's.
	Login controller.Login

	// SessionTimeout is how long a broker may be silent before it is fenced. The default is 9 s.
	SessionTimeout time.Duration
	// MaxReplicaLag is how long a follower may stay behind and still be in sync. The default is 30 s.
	MaxReplicaLag time.Duration
	// GroupJoinDelay is how long a new classic group waits for more members. The default is 3 s.
	GroupJoinDelay time.Duration
	// GroupSessionTimeout and GroupHeartbeatInterval are for members that speak the consumer protocol of KIP-848,
	// in which the brokers set both. The defaults are 45 s and 5 s.
	GroupSessionTimeout, GroupHeartbeatInterval time.Duration
	// RetentionInterval is how often old records are deleted. The default is 5 min.
	RetentionInterval time.Duration
	// Configs has settings of brokers and controllers under their names in Kafka's server.properties, such as
	// num.partitions or log.retention.ms. docs/testing.md lists those that it takes.
	Configs map[string]string
	// Controller may change each controller's other settings. Its identity, storage and network are the cluster's to set.
	Controller func(*controller.Config)

	// Service runs in place of each simulated broker. It should start a broker.Agent from what the
	// Host gives it, and shut down when ctx ends. Any error before that fails the test.
	Service func(ctx context.Context, host Host) error
	// Combined makes one process of broker 1 and the first controller, of broker 2 and the second, and so on, as in a
	// Service that embeds its quorum. What befalls either befalls both. Any further brokers run alone.
	Combined bool

	// WaitTimeout bounds Settle, Eventually and the other waits. The default is 10 min of virtual time, or 2 min of real.
	WaitTimeout time.Duration
	// Budget is the virtual time after which a test counts as blocked for good. The default is 30 min.
	Budget time.Duration
	// Logger gets the nodes' own logs. The default is silence.
	Logger *slog.Logger
}

const defaultSessionTimeout = 9 * time.Second

func (o Options) withDefaults(virtual bool) (Options, error) {
	simulated := o.LogDirs != 0 || o.AutoCreateTopics || o.MaxReplicaLag != 0 || o.GroupJoinDelay != 0 ||
		o.GroupSessionTimeout != 0 || o.GroupHeartbeatInterval != 0 || o.RetentionInterval != 0
	switch {
	case min(o.Controllers, o.Brokers, o.LogDirs) < 0 || o.Brokers >= usualFirstController:
		return o, fmt.Errorf(
			"it asks for %d controllers, %d brokers and %d log directories: use 1 to 1000, or 0 for the default",
			o.Controllers, o.Brokers, o.LogDirs)
	case o.Layout != nil && (o.Brokers != 0 || len(o.Racks) > 0):
		return o, errors.New("a Layout brings its own brokers and racks: leave out Brokers and Racks")
	case o.TCP && virtual:
		return o, errors.New("TCP is set inside synctest.Test, where a real socket would freeze the clock: use one or the other")
	case o.Scripted && !virtual:
		return o, errors.New("it is Scripted outside synctest.Test, where real time decides who is first: run it inside")
	case o.Port != 0 && !o.TCP:
		return o, errors.New("a Port is given without TCP: set that too")
	case o.Port < 0 || o.Port+cmp.Or(o.Brokers, 3)-1 > math.MaxUint16:
		return o, fmt.Errorf("the brokers' ports would begin at %d: keep them all between 1 and 65535", o.Port)
	case o.Service != nil && len(o.Configs) > 0:
		return o, errors.New("the Configs are for simulated brokers: with a Service, use Controller and the service's own settings")
	case o.Budget != 0 && !virtual:
		return o, errors.New("a Budget is given outside synctest.Test, where there is no virtual time: use go test -timeout")
	case o.Combined && (o.Service == nil || o.Scripted || o.Layout != nil):
		return o, errors.New("a Combined cluster needs a Service, and neither Scripted nor a Layout: set the one, and leave out the others")
	case o.Combined && cmp.Or(o.Brokers, 3) < cmp.Or(o.Controllers, 3):
		return o, errors.New("a Combined cluster has each controller in a broker's process: ask for at least as many Brokers as Controllers")
	case o.Service != nil && simulated:
		return o, errors.New("LogDirs, AutoCreateTopics, MaxReplicaLag, the times of groups and RetentionInterval " +
			"are for simulated brokers: with a Service, set them in it")
	}
	o.Controllers = cmp.Or(o.Controllers, 3)
	if err := errors.Join(o.defaultAddresses(), o.adoptConfigs()); err != nil {
		return o, err
	}
	o.Brokers = cmp.Or(o.Brokers, 3)
	o.LogDirs = cmp.Or(o.LogDirs, 1)
	wait := 2 * time.Minute
	if virtual {
		wait = 10 * time.Minute
	}
	return o, errors.Join(
		orDefault("SessionTimeout", &o.SessionTimeout, defaultSessionTimeout),
		orDefault("MaxReplicaLag", &o.MaxReplicaLag, 30*time.Second),
		orDefault("GroupJoinDelay", &o.GroupJoinDelay, 3*time.Second),
		o.defaultGroupTimes(),
		orDefault("RetentionInterval", &o.RetentionInterval, 5*time.Minute),
		orDefault("WaitTimeout", &o.WaitTimeout, wait),
		orDefault("Budget", &o.Budget, 30*time.Minute),
	)
}

func (o *Options) defaultGroupTimes() error {
	const longest = math.MaxInt32 * time.Millisecond
	err := errors.Join(
		orDefault("GroupSessionTimeout", &o.GroupSessionTimeout, 45*time.Second),
		orDefault("GroupHeartbeatInterval", &o.GroupHeartbeatInterval, 5*time.Second),
	)
	if err == nil && (o.GroupSessionTimeout <= o.GroupHeartbeatInterval || o.GroupSessionTimeout > longest) {
		return fmt.Errorf("GroupSessionTimeout is %v: make it longer than the GroupHeartbeatInterval of %v, and at most 24 days",
			o.GroupSessionTimeout, o.GroupHeartbeatInterval)
	}
	return err
}

func (o Options) groupSettings() groups.Settings {
	return groups.Settings{JoinDelay: o.GroupJoinDelay, SessionTimeout: o.GroupSessionTimeout, HeartbeatInterval: o.GroupHeartbeatInterval}
}

func orDefault(name string, value *time.Duration, fallback time.Duration) error {
	*value = cmp.Or(*value, fallback)
	if *value < time.Millisecond {
		return fmt.Errorf("%s is %v: use at least 1ms, or 0 for the default of %v", name, *value, fallback)
	}
	return nil
}
