// This file chooses the log to go on from. A committed record is on a majority of the voters, so the furthest
// log among any majority has it. That is why Raft elects only such a voter.

package kafkadir

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gokraft/gokraft/metadata"
)

// replica is one node's copy of the log, in a directory of Kafka's or of ours.
type replica struct {
	identity
	// path is as the user gave it.
	path string
	end  position
}

// isVoter is false for a node that has a voter's id but another directory. It has lost what that voter acknowledged.
func (r replica) isVoter(voter metadata.Voter) bool {
	return r.node == voter.ID && (voter.Directory == metadata.DirectoryID{} || r.directory == voter.Directory)
}

// errNoDirectory is for a move that has nothing to start from.
var errNoDirectory = errors.New("no directory is named: name those of the stopped controllers")

// consider adds a replica, and chooses it if it is the furthest so far. Only that one's image is kept.
func (p *plan) consider(id identity, path string, image *metadata.Image) (isChosen bool, _ error) {
	if p.Image != nil && id.cluster != p.ClusterID {
		return false, fmt.Errorf("by their %s, %s is of cluster %q and %s of cluster %q: name the directories of one cluster",
			metaFile, p.chosen.path, p.ClusterID, path, id.cluster)
	}
	r := replica{id, path, endOf(image)}
	p.replicas = append(p.replicas, r)
	if p.Image != nil && !r.end.after(p.chosen.end) {
		return false, nil
	}
	p.chosen = r
	p.ClusterID = id.cluster
	p.Image = image
	return true, nil
}

// describe reports each replica, and the state that was chosen.
func (p *plan) describe(voters []metadata.Voter) {
	for _, r := range p.replicas {
		role := "node %d, which is no voter,"
		if slices.ContainsFunc(voters, r.isVoter) || len(voters) == 0 {
			role = "controller %d,"
		}
		p.found("%s is of %s and ends at offset %d in epoch %d.", r.path, fmt.Sprintf(role, r.node), r.end.next-1, r.end.epoch)
	}
	p.describeState()
}

// checkMajority returns the voters of whom there is no replica.
func (p *plan) checkMajority(voters []metadata.Voter) (absent []metadata.NodeID) {
	for _, voter := range voters {
		if !slices.ContainsFunc(p.replicas, func(r replica) bool { return r.isVoter(voter) }) {
			absent = append(absent, voter.ID)
		}
	}
	if present := len(voters) - len(absent); present <= len(voters)/2 {
		p.risk(fmt.Sprintf("these are the directories of %d of the %d voters, which is no majority", present, len(voters)),
			fmt.Sprint("add those of the voters ", absent))
	}
	return absent
}
