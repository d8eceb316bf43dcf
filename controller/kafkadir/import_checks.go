// This file finds what an import would misread, and what will not work after it.

package kafkadir

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

// The stages of a migration from ZooKeeper in which the metadata log is all there is.
const (
	neverMigrated     = 0
	migrationFinished = 3
)

func (p *plan) checkState(ctx context.Context, s state, voters []metadata.Voter) {
	image := p.Image
	switch unsupported := configs.CheckStoredLevels(image); {
	case s.openTransaction.Set:
		// Brokers that have seen it begin show nothing later until they see it end, and we write no such marker.
		p.refuse("the log ends within a metadata transaction, which began at offset %d: start Kafka's controllers, "+
			"whose leader will end it, and stop them again", s.openTransaction.Value)
	case image.Feature(metadata.MetadataVersion) == 0:
		p.refuse("the log has no %s, so the cluster has never run: found a new one instead", metadata.MetadataVersion)
	case unsupported != nil:
		p.refuse("%w", unsupported)
	default:
		if err := image.WriteSnapshot(p.begin(ctx, "Checking the state", 0)); err != nil && ctx.Err() == nil {
			p.refuse("the state cannot be stored at its own level: %w", err)
		}
	}

	onZooKeeper := func(r *metadata.RegisterBrokerRecord) bool { return r.IsMigratingZkBroker }
	migrating := s.migration != neverMigrated && s.migration != migrationFinished
	if migrating || slices.ContainsFunc(recordsOf[*metadata.RegisterBrokerRecord](image), onZooKeeper) {
		p.refuse("a migration from ZooKeeper is under way: finish it with Kafka's controllers, and unregister any broker that was left on ZooKeeper")
	}
	for _, voter := range voters {
		if _, isBroker := image.Broker(voter.ID); isBroker {
			p.refuse("node %d is both a controller and a broker, and gokraft can replace only the first: give the two roles nodes of their own", voter.ID)
		}
	}

	if image.Feature(metadata.KRaftVersion) == 0 {
		p.warn("The quorum is static, and becomes dynamic for good (%s 1). Brokers can keep controller.quorum.voters.", metadata.KRaftVersion)
	}
	if tokens := recordsOf[*metadata.DelegationTokenRecord](image); len(tokens) > 0 {
		p.warn("Delegation tokens cannot be created, renewed or expired here. The %d that exist stay as they are.", len(tokens))
	}
	p.warnOfTieredTopics()
}

func (p *plan) warnOfTieredTopics() {
	var tiered []string
	for topic := range p.Image.Topics() {
		if value, _ := p.Image.Config(metadata.TopicResource(topic.Name()), "remote.storage.enable"); configs.IsTrue(value) {
			tiered = append(tiered, topic.Name())
		}
	}
	if len(tiered) > 0 {
		p.warn("The topics %s use tiered storage. They keep their configs, but their retention cannot be changed here, and no other topic can be tiered.", some(tiered))
	}
}

// checkNode compares the new controller with the cluster that it is to serve.
func (p *plan) checkNode(config controller.Config, sources []source) {
	if config.ClusterID != "" && config.ClusterID != p.ClusterID {
		p.refuse("%s is of cluster %q, not %q: leave the cluster id out, or name that cluster's directories",
			filepath.Join(sources[0].home, metaFile), p.ClusterID, config.ClusterID)
	}
	config.ClusterID = p.ClusterID
	if err := config.Validate(); err != nil {
		p.refuse("invalid configuration: %w", err)
	}
	p.checkTarget(config.Dir, sources)
	if _, isBroker := p.Image.Broker(config.NodeID); isBroker {
		p.refuse("the node id %d is a broker's, which would halt: give this controller the id of one of Kafka's", config.NodeID)
	}
	p.checkListener(config)

	for range p.Image.ACLs() {
		if config.Security.Authorizer == nil {
			p.warn("The cluster has ACLs and this controller has no authorizer, so every client could create and delete topics and ACLs. Set authorizer.class.name.")
		}
		break
	}
	if _, stored := p.Image.Config(metadata.ClusterResource(), configs.MinISR); config.MinISR > 0 && !stored {
		p.warn("This controller's %s of %d will be stored as the cluster's, and win over the brokers' own files.", configs.MinISR, config.MinISR)
	}
}

func (p *plan) checkTarget(dir string, sources []source) {
	if dir == "" {
		p.refuse("no Dir is set: name an empty directory for the new controller")
		return
	}
	for _, s := range sources {
		if isWithin(dir, s.home) || isWithin(dir, s.folder) {
			p.refuse("%s is within Kafka's directory %s, which must stay as it is: give the new controller a directory elsewhere", dir, s.path)
			return
		}
	}
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.refuse("%w: name an empty directory for the new controller", err)
	}
	for _, entry := range entries {
		if name := entry.Name(); name == metaFile || name == "raft.db" || name == logFolder {
			p.refuse("%s holds a node's state already: move it aside, or name an empty directory", dir)
			return
		}
	}
}

// isWithin reports whether a path, which need not exist, is the directory or lies below it.
func isWithin(path, dir string) bool {
	outer, err := os.Stat(dir)
	if err != nil {
		return false
	}
	path, _ = filepath.Abs(path) // If that fails, so does everything else that is done with the path.
	for {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if info, err := os.Stat(path); err == nil && os.SameFile(info, outer) {
			return true
		}
		if path == filepath.Dir(path) {
			return false
		}
		path = filepath.Dir(path)
	}
}

// checkListener goes by the endpoints that Kafka's controllers have registered. Those are what the brokers are set up for.
func (p *plan) checkListener(config controller.Config) {
	name := cmp.Or(config.ListenerName, "CONTROLLER")
	var names, addrs []string
	var protocol metadata.SecurityProtocol
	for _, registration := range recordsOf[*metadata.RegisterControllerRecord](p.Image) {
		for _, e := range registration.Endpoints {
			names = append(names, e.Listener)
			if strings.EqualFold(e.Listener, name) {
				addrs = append(addrs, e.Addr())
				protocol = e.Protocol
			}
		}
	}
	if len(names) == 0 {
		return
	}
	if len(addrs) == 0 {
		p.refuse("this controller's listener is named %s and Kafka's have %q, so brokers would not find its address: "+
			"begin controller.listener.names as the brokers do", name, slices.Compact(slices.Sorted(slices.Values(names))))
		return
	}
	if own := ownAddr(config); !slices.Contains(slices.Concat(addrs, addrsOf(p.Image.Voters())), own) {
		p.warn("Kafka's controllers registered %s, and this one has the address %q. Brokers look only where their own files say.", strings.Join(addrs, ", "), own)
	}
	if own := protocolOf(config.Security); own != protocol {
		p.warn("Kafka's controllers use %s on this listener, and this one %s. Brokers that expect the first cannot connect.", protocolName(protocol), protocolName(own))
	}
}

func ownAddr(config controller.Config) string {
	if config.Listener != nil {
		config.Listen = config.Listener.Addr().String()
	}
	return cmp.Or(config.Voters[config.NodeID], config.Advertise, config.Listen)
}

func protocolOf(security controller.Security) metadata.SecurityProtocol {
	switch usesSASL := len(security.Mechanisms) > 0; {
	case usesSASL && security.TLS != nil:
		return metadata.SASLSSL
	case usesSASL:
		return metadata.SASLPlaintext
	case security.TLS != nil:
		return metadata.SSL
	}
	return metadata.Plaintext
}

func protocolName(protocol metadata.SecurityProtocol) string {
	return cmp.Or(map[metadata.SecurityProtocol]string{
		metadata.Plaintext: "PLAINTEXT", metadata.SSL: "SSL", metadata.SASLPlaintext: "SASL_PLAINTEXT", metadata.SASLSSL: "SASL_SSL",
	}[protocol], "an unknown protocol")
}
