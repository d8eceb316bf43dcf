package decide

import (
	"fmt"
	"slices"

	"github.com/gokraft/gokraft/metadata"
)

// LeaderChange opens a quorum epoch. It lists the voters too if the log does not yet have them as they are.
func LeaderChange(s State, voters []metadata.Voter) Result {
	change := &metadata.LeaderChangeRecord{Leader: s.Settings.NodeID}
	logged, voters := s.Image.Voters(), slices.Clone(voters)
	for i, voter := range voters {
		change.Voters = append(change.Voters, metadata.VoterKey{ID: voter.ID})
		// A voter whose address this node was not given keeps the one in the log.
		if at := slices.IndexFunc(logged, func(v metadata.Voter) bool { return v.ID == voter.ID }); at >= 0 && len(voter.Endpoints) == 0 {
			voters[i].Endpoints = logged[at].Endpoints
		}
	}
	// Raft does not tell who voted for us, beyond ourselves.
	change.GrantingVoters = []metadata.VoterKey{{ID: change.Leader}}

	result := Result{Cause: fmt.Sprintf("controller %d became active", change.Leader), Records: []metadata.Record{change}}
	if s.Image.Feature(metadata.KRaftVersion) == 0 {
		result.add(&metadata.KRaftVersionRecord{Version: 1})
	}
	if !slices.EqualFunc(voters, logged, sameVoter) {
		result.add(&metadata.VotersRecord{Voters: voters})
	}
	return result
}

func sameVoter(a, b metadata.Voter) bool {
	return a.ID == b.ID && a.Directory == b.Directory && slices.Equal(a.Endpoints, b.Endpoints)
}
