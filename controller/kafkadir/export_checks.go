// This file plans an export: what Kafka's controllers could not go on from, and what they will not keep.

package kafkadir

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/decide/handoffs"
	"github.com/gokraft/gokraft/controller/internal/statemachine"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// planExport returns an error if there is no state to hand over. What it finds in that state goes into the plan.
func (p *plan) planExport(ctx context.Context, dirs []string, out string) error {
	if len(dirs) == 0 {
		return errNoDirectory
	}
	var chosen *statemachine.View
	for _, dir := range dirs {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		p.watch(dir)
		p.begin(ctx, "Reading "+dir, 0)
		id, view, err := readOwn(dir)
		if err != nil {
			return err
		}
		if id.retired {
			p.risk(dir+" has been exported before, and Kafka's controllers may have run since", "keep their directories")
		}
		isChosen, err := p.consider(id, dir, view.Image)
		if err != nil {
			return err
		}
		if isChosen {
			chosen = view
		}
	}
	const remedy = "start gokraft's controllers, wait until one is active, and stop them"
	switch {
	case chosen.Leader == raftlog.NoNode: // The voters in its log are still those of the quorum before.
		return fmt.Errorf("%s has not run since it was imported or restored: %s", p.chosen.path, remedy)
	case len(chosen.Unfinished) > 0:
		return fmt.Errorf("%s ends in the middle of an operation, which Kafka's controllers would not finish: %s", p.chosen.path, remedy)
	}
	voters := p.Image.Voters()
	p.describe(voters)
	p.chooseEpoch(p.Image.Epoch())
	if absent := p.checkMajority(voters); len(absent) > 0 {
		p.warn("The directories of the voters %v are not named, and so will not be retired. They must never be started again.", absent)
	}
	p.checkVoters(voters, out)
	p.checkOut(out)
	p.warnOfOwnState()
	p.addrs = addrsOf(voters)
	return nil
}

// readOwn reads a directory of gokraft's, unless a node is running in it.
func readOwn(dir string) (identity, *statemachine.View, error) {
	switch {
	case isKafkas(dir):
		return identity{}, nil, fmt.Errorf("%s is a directory of Apache Kafka's: name those of gokraft's controllers", dir)
	case !exists(filepath.Join(dir, metaFile)):
		return identity{}, nil, fmt.Errorf("%s is missing: name the whole directory of a controller of gokraft's", filepath.Join(dir, metaFile))
	}
	machine := statemachine.New(statemachine.NewFeed())
	if err := raftlog.Replay(dir, machine); err != nil {
		return identity{}, nil, err
	}
	if machine.View().Image.Feature(metadata.MetadataVersion) == 0 {
		return identity{}, nil, fmt.Errorf("%s holds no state: name the voters' directories, and no observer's", dir)
	}
	id, err := readIdentity(dir)
	return id, machine.View(), err
}

// checkVoters says how each of Kafka's controllers must be set up. The voters in the log win over those in its file.
func (p *plan) checkVoters(voters []metadata.Voter, out string) {
	for _, voter := range voters {
		if _, isBroker := p.Image.Broker(voter.ID); isBroker {
			p.refuse("node %d is both a controller and a broker, which Kafka allows only in one process: replace that voter by one with an id of its own", voter.ID)
		}
		if len(voter.Endpoints) == 0 {
			p.refuse("voter %d has no address in the log: give it one with `gokraft quorum add`", voter.ID)
			continue
		}
		p.found("%s is for Kafka's controller with node.id=%d, at %s://%s.",
			homeOf(out, voter), voter.ID, voter.Endpoints[0].Listener, addrsOf([]metadata.Voter{voter})[0])
	}
	for _, old := range recordsOf[*metadata.RegisterControllerRecord](p.Image) {
		if !slices.ContainsFunc(voters, func(voter metadata.Voter) bool { return voter.ID == old.Controller }) {
			p.warn("Kafka's former controller %d is still registered and is no voter. Kafka will refuse any feature level that its release lacked.", old.Controller)
		}
	}
}

// warnOfOwnState lists what gokraft has added to Kafka's metadata.
func (p *plan) warnOfOwnState() {
	if values := recordsOf[*metadata.ValueRecord](p.Image); len(values) > 0 {
		p.warn("Kafka has no values, and will drop the %d that are stored.", len(values))
	}
	hasLabels := func(r *metadata.RegisterBrokerRecord) bool { return len(r.Labels) > 0 }
	if slices.ContainsFunc(recordsOf[*metadata.RegisterBrokerRecord](p.Image), hasLabels) {
		p.warn("Kafka has no labels, and will drop those of the brokers.")
	}
	if len(p.Image.Configs(handoffs.Resource())) > 0 {
		p.warn("Some brokers rely on leases, which Kafka's controllers do not give. Stop those first.")
	}
	var topics []string
	for topic := range p.Image.Topics() {
		for name, value := range p.Image.Configs(metadata.TopicResource(topic.Name())) {
			if strings.HasPrefix(name, "gokraft.") && configs.IsTrue(value) {
				topics = append(topics, topic.Name())
				break
			}
		}
	}
	if len(topics) > 0 {
		p.warn("The topics %s are stateless or balanced. Kafka will treat them like any other.", some(topics))
	}
}
