package kafkadir

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/statemachine"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// Import makes the empty config.Dir the only voter of a quorum that goes on from where Kafka's stopped controllers left
// off. Brokers that are running carry on with it. Call it for one node only; then [controller.Open] that node, and
// have the others [controller.Node.Join] with empty directories.
//
// Each of dirs is a controller's log directory, or the __cluster_metadata-0 in it, or a copy. They must be those of a
// majority of the voters. config.ClusterID may be empty, since the report has the one that was found.
func Import(ctx context.Context, config controller.Config, dirs []string, options Options) (Report, error) {
	if options.Dial == nil {
		options.Dial = config.Dial
	}
	p := newPlan(options)
	if err := p.planImport(ctx, config, dirs); err != nil {
		return Report{}, err
	}
	if err := p.agree(ctx); err != nil || options.DryRun {
		return p.Report, err
	}
	return p.Report, raftlog.Found(raftlog.Config{
		NodeID: config.NodeID, ClusterID: p.ClusterID, Dir: config.Dir,
		Voters: config.Voters, Advertise: config.Advertise, Listen: config.Listen, Listener: config.Listener,
	}, p.metered("Writing "+config.Dir, statemachine.ImportedSnapshot(p.Image, p.epoch)))
}

// source is one of Kafka's directories.
type source struct {
	identity
	// path is as the user gave it. It is home, which has the node's meta.properties, or folder, which has its log.
	path, home, folder string
	quorum             quorumState
}

// planImport returns an error if a directory cannot be read. What it finds in them goes into the plan.
func (p *plan) planImport(ctx context.Context, config controller.Config, dirs []string) error {
	if len(dirs) == 0 {
		return errNoDirectory
	}
	var sources []source
	var chosen state
	for _, dir := range dirs {
		s, last, err := p.readSource(ctx, dir)
		if err != nil {
			return err
		}
		isChosen, err := p.consider(s.identity, dir, last.image)
		if err != nil {
			return err
		}
		if isChosen {
			chosen = last
		}
		sources = append(sources, s)
	}
	voters := votersOf(p.Image, sources)
	p.describe(voters)

	knownEpoch := p.Image.Epoch()
	for _, s := range sources {
		knownEpoch = max(knownEpoch, s.quorum.Epoch)
	}
	p.chooseEpoch(knownEpoch)
	if len(voters) == 0 {
		p.risk(fmt.Sprintf("without %s it is not known who the voters are", filepath.Join(sources[0].folder, quorumStateFile)), "copy that file too")
	} else {
		p.checkMajority(voters)
	}
	p.checkState(ctx, chosen, voters)
	p.checkNode(config, sources)
	p.addrs = controllerAddrs(config, p.Image, voters)
	return nil
}

func (p *plan) readSource(ctx context.Context, path string) (s source, last state, err error) {
	d, err := find(path)
	if err != nil {
		return s, last, err
	}
	s.path = path
	s.folder = d.path
	if s.home, err = d.home(); err != nil {
		return s, last, err
	}
	p.watch(s.folder)
	p.watch(s.home)
	if s.identity, err = readIdentity(s.home); err != nil {
		return s, last, err
	}
	switch inUse := checkUnlocked(s.home); {
	case inUse != nil && p.options.DryRun:
		p.found("For the import itself: %v.", inUse)
	case inUse != nil:
		return s, last, inUse
	}
	if s.quorum, err = d.readQuorumState(); err != nil {
		return s, last, err
	}
	d.meter = p.begin(ctx, "Reading "+path, d.bytesFrom(d.newest()))
	last, err = d.lastState()
	if last.tornBytes > 0 {
		p.found("The last %d bytes in %s are a batch that was not written to its end, and are left out.", last.tornBytes, path)
	}
	return s, last, cmp.Or(context.Cause(ctx), err)
}

// votersOf returns a dynamic quorum's voters from its log. Those of a static quorum are in every node's quorum-state,
// and have no directory or address. Should the nodes differ, any that one of them lists counts.
func votersOf(image *metadata.Image, sources []source) (voters []metadata.Voter) {
	if image.Feature(metadata.KRaftVersion) > 0 {
		return image.Voters()
	}
	ids := map[metadata.NodeID]bool{}
	for _, s := range sources {
		for _, voter := range s.quorum.Voters {
			ids[voter.ID] = true
		}
	}
	for _, id := range slices.Sorted(maps.Keys(ids)) {
		voters = append(voters, metadata.Voter{ID: id})
	}
	return voters
}

// controllerAddrs has those of the new quorum too. If a node of that answers, the cluster may have been imported there already.
func controllerAddrs(config controller.Config, image *metadata.Image, old []metadata.Voter) []string {
	addrs := slices.Concat(addrsOf(old), slices.Collect(maps.Values(config.Voters)), config.Bootstrap)
	// A static quorum's addresses are only in its controllers' registrations.
	for _, r := range recordsOf[*metadata.RegisterControllerRecord](image) {
		isStaticVoter := func(voter metadata.Voter) bool { return voter.ID == r.Controller && len(voter.Endpoints) == 0 }
		if slices.ContainsFunc(old, isStaticVoter) && len(r.Endpoints) > 0 {
			addrs = append(addrs, r.Endpoints[0].Addr())
		}
	}
	if config.Listener == nil {
		return addrs
	}
	return slices.DeleteFunc(addrs, func(addr string) bool { return addr == ownAddr(config) }) // The caller has bound that itself.
}
