// Package health finds what is wrong with a cluster now, and the settings that will hurt at its next failure.
//
// It has no clock and no network, so a service can run it on every image and export the result.
package health

import (
	"cmp"
	"slices"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

// Severity says how soon someone must act.
type Severity string

const (
	// Error is something that does not work now.
	Error Severity = "error"
	// Warning is something that works, with less safety than it could have.
	Warning Severity = "warning"
)

// Kind tells findings apart, for programs. Later versions may add kinds.
type Kind string

// A partition is reported under the first of these three that fits.
const (
	// Offline partitions have no leader.
	Offline Kind = "offline"
	// UnderMinISR partitions refuse writes with acks=all.
	UnderMinISR Kind = "under-min-isr"
	// UnderReplicated partitions have fewer replicas in sync than they should. Replicas that a move is adding do not count as missing.
	UnderReplicated Kind = "under-replicated"
)

const (
	// FailedDirectory is a running broker that has replicas in a log directory that has failed.
	FailedDirectory Kind = "failed-directory"
	// StuckReassignment is a reassignment that waits for a replica that is down or gone, or that can never complete.
	StuckReassignment Kind = "stuck-reassignment"
	// SingleReplica is a replication factor of 1.
	SingleReplica Kind = "single-replica"
	// NoSpareReplica is a min.insync.replicas that needs every replica.
	NoSpareReplica Kind = "no-spare-replica"
	// UncleanElection is unclean.leader.election.enable turned on.
	UncleanElection Kind = "unclean-election"
	// NoRack is brokers that name no rack.
	NoRack Kind = "no-rack"
	// SingleRack is all the brokers, or all the replicas of a partition, in one rack.
	SingleRack Kind = "single-rack"
	// EvenQuorum is an even number of voters.
	EvenQuorum Kind = "even-quorum"
	// LopsidedLeaders is one active broker leading at least twice as many partitions as another, and at least five more.
	LopsidedLeaders Kind = "lopsided-leaders"
)

// Finding is one problem. The partitions of a topic that have the same problem share a finding.
type Finding struct {
	Severity Severity
	Kind     Kind
	// Subject is a topic or the cluster.
	Subject metadata.Resource
	// Partitions lists all of a topic's that are concerned, if the finding is about partitions. Message names only the first few.
	Partitions []metadata.PartitionID
	// Message says what is wrong, and Remedy what to do about it. Their wording may change.
	Message, Remedy string
}

// Check returns the errors and then the warnings, the cluster's before those of each topic.
//
// The quorum is from [controller.Client.Quorum]. It may be the zero value: the voters are then those
// of the image, and configs that are set on the active controller's node alone go unseen.
// [controller.Config.UncleanElection] is in no image, and always goes unseen.
func Check(image *metadata.Image, quorum controller.QuorumStatus) []Finding {
	voters := len(quorum.Voters)
	active := quorum.Active
	if voters == 0 {
		voters = len(image.Voters())
		active = -1
	}
	c := checker{image: image, configs: configs.Resolver{Image: image, Node: active}}
	c.checkVoters(voters)
	c.checkRacks()
	c.checkUncleanDefault()
	c.checkLeaders()
	c.checkDirectories()
	for topic := range image.Topics() {
		c.checkTopic(topic)
	}
	slices.SortStableFunc(c.findings, func(a, b Finding) int { return cmp.Compare(a.Severity.rank(), b.Severity.rank()) })
	return c.findings
}

func (s Severity) rank() int { return slices.Index([]Severity{Error, Warning}, s) }

type checker struct {
	image   *metadata.Image
	configs configs.Resolver
	// severalRacks is false if all brokers are in one rack. No placement can do better then, so topics are not reported for it.
	severalRacks bool
	findings     []Finding
}

// problem is a finding without its subject. The zero value means that there is no problem.
type problem struct {
	severity        Severity
	kind            Kind
	message, remedy string
}

func (c *checker) report(subject metadata.Resource, p problem, partitions ...metadata.PartitionID) {
	if len(partitions) > 0 {
		p.message = listOf("partition", partitions) + ": " + p.message
	}
	c.findings = append(c.findings, Finding{p.severity, p.kind, subject, partitions, p.message, p.remedy})
}
