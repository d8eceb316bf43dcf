// This file is the gate for whatever an earlier release of gokraft cannot handle. During a rolling upgrade the
// voters run different releases, and any of them may become the active controller. So a request that needs a later
// release is refused (UNSUPPORTED_VERSION), with the name of a voter, until every voter is known to have it.
//
// A decision calls RequireFormat if only the active controller's behaviour is new, and RaiseFormat before it
// writes something that an earlier release would lose. After that there is no way back.

package decide

import (
	"encoding/json"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// The versions of the storage format. docs/storage-format.md says what each adds.
const (
	Format1 = 1
	Format2 = 2
	// NewestFormat is the last that this release reads.
	NewestFormat = Format2
)

// Release is what a release of gokraft can read. Nodes tell each other as JSON, so its fields are never renamed.
type Release struct {
	// Format is the newest version of the storage format.
	Format   int                     `json:"format"`
	Features []metadata.FeatureRange `json:"features"`
}

// ThisRelease returns what this node can read.
func ThisRelease() Release {
	return Release{Format: NewestFormat, Features: configs.SupportedFeatures()}
}

// firstRelease is the one that says nothing about itself. Every node can read at least this much.
func firstRelease() Release {
	return Release{Format: Format1, Features: []metadata.FeatureRange{
		{Name: metadata.MetadataVersion, Min: 30, Max: 30},
		{Name: metadata.KRaftVersion, Min: 1, Max: 1},
		{Name: metadata.ELRVersion, Max: 1},
		{Name: "group.version", Max: 1},
		{Name: "share.version", Max: 1},
		{Name: "streams.version", Max: 1},
		{Name: "transaction.version", Max: 2},
	}}
}

func (r Release) String() string {
	text, _ := json.Marshal(r) // Text and numbers always marshal.
	return string(text)
}

// ParseRelease is the reverse of [Release.String]. It takes any other text for the first release.
func ParseRelease(text string) Release {
	var release Release
	if json.Unmarshal([]byte(text), &release) != nil {
		return firstRelease()
	}
	return release
}

// VoterRelease is what the active controller knows of a voter, or of a node that is being made one.
type VoterRelease struct {
	ID metadata.NodeID
	// Release is what it last said. Unless it was Heard since this controller started, that is taken to be the first release.
	Release
	Heard bool
	// Missing is set if it does not answer. It might then come back with another release.
	Missing bool
}

// ErrVoterSilent is wrapped by a refusal that will end as soon as a voter answers.
var ErrVoterSilent = errors.New("a voter is silent")

type silentVoterError struct{ error }

func (e silentVoterError) Unwrap() []error { return []error{e.error, ErrVoterSilent} }

func errVoterSilent(id metadata.NodeID, what string) error {
	return silentVoterError{protocol.Errorf(kerr.UnsupportedVersion,
		"voter %d does not answer, so it is not known whether its release of gokraft can keep %s: start it, or remove it from the voters", id, what)}
}

func (s State) voters() []VoterRelease {
	if s.Voters == nil {
		return nil
	}
	return s.Voters()
}

// RequireOfVoters refuses unless the release that each voter last had passes a test. what names the new thing, for the message.
func (s State) RequireOfVoters(what string, passes func(Release) bool) error {
	var silent error
	for _, voter := range s.voters() {
		switch {
		case passes(voter.Release):
		case voter.Heard:
			return protocol.Errorf(kerr.UnsupportedVersion, "voter %d runs a release of gokraft that cannot keep %s: upgrade every voter first", voter.ID, what)
		case silent == nil:
			silent = errVoterSilent(voter.ID, what)
		}
	}
	return silent
}

// RequireFormat refuses unless every voter has at least the release that brought a format. It stores nothing.
func (s State) RequireFormat(format int, what string) error {
	if s.Image.Format() >= format {
		return nil // Every voter had it then, and no earlier release can run as a voter since.
	}
	return s.RequireOfVoters(what, func(r Release) bool { return r.Format >= format })
}

// CheckNewVoter refuses a node that could not keep what is stored.
func CheckNewVoter(s State, node VoterRelease) error {
	if node.Format < s.Image.Format() {
		return protocol.Errorf(kerr.UnsupportedVersion, "node %d runs a release of gokraft that reads up to format version %d, "+
			"and the cluster stores version %d: upgrade it first", node.ID, node.Format, s.Image.Format())
	}
	for name, level := range s.Image.Features() {
		if !configs.AllowsLevel(node.Features, name, level) {
			return protocol.Errorf(kerr.UnsupportedVersion, "node %d runs a release of gokraft that does not support %s at the cluster's level, %d: upgrade it first",
				node.ID, name, level)
		}
	}
	return nil
}

// RaiseFormat returns the record, if any is needed, that must precede the first of a later format.
// Since that cannot be undone, every voter must be answering at this moment.
func (s State) RaiseFormat(format int, what string) ([]metadata.Record, error) {
	if s.Image.Format() >= format {
		return nil, nil
	}
	if err := s.RequireFormat(format, what); err != nil {
		return nil, err
	}
	for _, voter := range s.voters() {
		if voter.Missing {
			return nil, errVoterSilent(voter.ID, what)
		}
	}
	return []metadata.Record{&metadata.FormatRecord{Version: int16(format)}}, nil
}
