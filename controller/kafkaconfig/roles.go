package kafkaconfig

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/server/authn"
	"github.com/gokraft/gokraft/controller/internal/server/authz"
	"github.com/gokraft/gokraft/controller/internal/server/listener"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// balanceGraceKey is our own: Kafka has no such key.
const balanceGraceKey = "gokraft.balance.grace.period.ms"

func (n node) controller(dir string, isBrokerToo bool) *controller.Config {
	name := n.ofControllers[0]
	config := &controller.Config{
		NodeID: n.id, Dir: dir, ListenerName: name, Limits: n.limits(name),
		Raft: raftlog.Tuning{
			ElectionTimeout: n.raftTimeout("controller.quorum.election.timeout.ms"),
			RequestTimeout:  n.raftTimeout("controller.quorum.request.timeout.ms"),
			SnapshotBytes:   n.number("metadata.log.max.record.bytes.between.snapshots", 1, math.MaxInt64),
		},
		RequestTimeout:            n.duration("request.timeout.ms", time.Millisecond),
		SessionTimeout:            n.duration("broker.session.timeout.ms", time.Millisecond),
		DisablePreferredElections: !n.flag("auto.leader.rebalance.enable", true),
		UncleanElectionInterval:   n.duration("unclean.leader.election.interval.ms", time.Millisecond),
		BalanceGracePeriod:        n.duration(balanceGraceKey, time.Millisecond),
		DefaultPartitions:         int(n.number("num.partitions", 1, metadata.MaxBatchRecords-1)),
		DefaultReplicationFactor:  int(n.number("default.replication.factor", 1, math.MaxInt16)),
		MinISR:                    n.count("min.insync.replicas"),
		UncleanElection:           n.flag("unclean.leader.election.enable", false),
		DisableTopicDeletion:      !n.flag("delete.topic.enable", true),
		GroupSettings:             n.groupSettings(),
	}
	if !config.DisablePreferredElections {
		config.PreferredElectionInterval = n.duration("leader.imbalance.check.interval.seconds", time.Second)
	}
	if !n.hasControllerListeners(isBrokerToo) {
		return config
	}
	n.warnOfOthers(name, true)
	n.locate(config, name)
	config.Security = n.security(name)
	if config.Security.TLS != nil {
		n.scope(name).dialWith(config.Security.TLS)
	}
	if n.protocols[name].usesSASL() && (len(config.Voters) != 1 || config.Advertise != "" || n.has("sasl.mechanism.controller.protocol")) {
		config.Login = n.toControllers().Login
		if config.Login.User != "" {
			n.addOwnLogin(config, n.jaasKey(name, config.Login.Mechanism))
		}
	}
	return config
}

// groupSettings returns nil if the file has none.
func (f *file) groupSettings() (settings map[string]string) {
	for _, key := range configs.GroupSettingNames() {
		value := f.text(key)
		if value == "" {
			continue
		}
		if err := configs.CheckGroupSetting(key, value); err != nil {
			f.fail("%v", err)
			continue
		}
		if settings == nil {
			settings = map[string]string{}
		}
		settings[key] = value
	}
	return settings
}

func (f *file) raftTimeout(key string) time.Duration {
	const shortest = 10
	return time.Duration(f.number(key, shortest, math.MaxInt32)) * time.Millisecond
}

func (n node) hasControllerListeners(isBrokerToo bool) bool {
	before := len(n.problems)
	for _, name := range n.ofControllers {
		if _, bound := find(n.bound, name); !bound {
			n.fail("controller.listener.names has %s, and listeners does not: add %[1]s://host:port there", name)
		}
	}
	for _, e := range n.bound {
		if !isBrokerToo && !slices.Contains(n.ofControllers, e.name) {
			n.fail("listeners has %s, which is not in controller.listener.names: a node that is only a controller has no other", e.name)
		}
	}
	return len(n.problems) == before
}

// locate says where the controllers are. Founding a quorum takes every voter's id, and bootstrap
// servers give no ids, so with them a node can found a quorum only if it is the only one.
func (n node) locate(config *controller.Config, listener string) {
	config.Voters = map[metadata.NodeID]string{}
	for id, addr := range n.voters {
		config.Voters[id] = addr.String()
	}
	own, listed := n.voters[n.id]
	if !listed {
		own = n.advertisedAs(listener)
	}
	switch advertised, explicit := find(n.advertised, listener); {
	case listed && explicit && advertised != own:
		n.warn("advertised.listeners has %v for this controller, but the %v of %s is what others are told", advertised, own, votersKey)
	case listed:
	case len(n.voters) == 0 && n.isOnly(own):
		config.Voters[n.id] = own.String()
	default:
		for _, addr := range n.bootstrap {
			config.Bootstrap = append(config.Bootstrap, addr.String())
		}
		config.Advertise = own.String()
		n.warn("this controller is not in %s, so it can only join a quorum that exists: to found one, list all its voters there, as id@host:port", votersKey)
	}
	config.Listen = n.bindFor(listener, own)
}

func (n node) broker(dirs []string, isControllerToo bool) *Broker {
	name := n.brokerListener()
	n.warnOfOthers(name, false)
	addr := n.advertisedAs(name)
	b := &Broker{
		Listen: n.bindFor(name, addr),
		Server: broker.ServerConfig{AutoCreateTopics: n.flag("auto.create.topics.enable", true), Limits: n.limits(name)},
		Agent: broker.Config{
			ID: n.id, Addr: addr.String(), Rack: n.text("broker.rack"), Dir: dirs[0], MoreDirs: dirs[1:], Security: n.security(name),
			HeartbeatInterval: n.duration("broker.heartbeat.interval.ms", time.Millisecond),
			MaxReplicaLag:     n.duration("replica.lag.time.max.ms", time.Millisecond),
		},
		Client: n.toControllers(),
	}
	b.Client.RequestTimeout = n.duration("request.timeout.ms", time.Millisecond)
	b.Client.ProbeTimeout = n.raftTimeout("controller.quorum.request.timeout.ms")
	for _, id := range slices.Sorted(maps.Keys(n.voters)) {
		b.Controllers = append(b.Controllers, n.voters[id].String())
	}
	for _, addr := range n.bootstrap {
		b.Controllers = append(b.Controllers, addr.String())
	}
	if !isControllerToo {
		n.checkNoController()
	}
	if len(n.problems) == 0 {
		n.checkListener(b)
	}
	return b
}

func (n node) checkListener(b *Broker) {
	s := b.Agent.Security
	_, err := authn.NewAcceptor(s.TLS, s.Mechanisms, s.Users, s.FormerUsers)
	n.failOn(err)
	_, err = listener.Limits(b.Server.Limits).WithDefaults(protocol.MaxBrokerRequestBytes)
	n.failOn(err)
	if s.Authorizer != nil {
		n.failOn(authz.Policy(*s.Authorizer).Check())
	}
}

func (n node) brokerListener() string {
	const byName, byProtocol = "inter.broker.listener.name", "security.inter.broker.protocol"
	if n.has(byName) && n.has(byProtocol) {
		n.fail("both %s and %s are set: keep one", byName, byProtocol)
	}
	name := cmp.Or(strings.ToUpper(n.text(byName)), n.choice(byProtocol, "PLAINTEXT", protocols()...))
	_, bound := find(n.bound, name)
	_, advertised := find(n.advertised, name)
	switch {
	case !bound || slices.Contains(n.ofControllers, name):
		n.fail("the broker's listener is %s, which must be in listeners and not the controllers': set %s to the one that clients use", name, byName)
	case n.has("advertised.listeners") && !advertised:
		n.fail("advertised.listeners lacks the broker's listener: add %s://host:port", name)
	}
	return name
}

func (n node) checkNoController() {
	if _, listed := n.voters[n.id]; listed {
		n.fail("node.id %d is a controller's in %s: give the broker an id of its own", n.id, votersKey)
	}
	if n.flag("controller.quorum.auto.join.enable", false) {
		n.fail("controller.quorum.auto.join.enable is for controllers: remove it")
	}
	for _, name := range n.ofControllers {
		if _, bound := find(n.bound, name); bound {
			n.fail("listeners has %s, which is the controllers': remove it, or add controller to process.roles", name)
		}
	}
}

func (l *listeners) limits(name string) controller.Limits {
	limits := controller.Limits{
		MaxRequestBytes:  l.count("socket.request.max.bytes"),
		MaxBytesInFlight: int(max(l.number("queued.max.request.bytes", -1, math.MaxInt), 0)),
		MaxConnections:   l.count(l.scope(name).key("max.connections")),
	}
	const idleKey, never = "connections.max.idle.ms", 100 * 365 * 24 * time.Hour
	switch idle := l.number(idleKey, -1, math.MaxInt64); {
	case idle < 0 || idle > never.Milliseconds():
		limits.IdleTimeout = never
	case l.values[idleKey] == "0":
		l.fail("%s is 0, which would close every connection: use -1 for no limit", idleKey)
	default:
		limits.IdleTimeout = time.Duration(idle) * time.Millisecond
	}
	return limits
}
