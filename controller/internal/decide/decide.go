// This file has what goes into a decision and what comes out, and Request, which finds the decision for a
// request. Every request must also keep to the limits in limits.go (POLICY_VIOLATION).

package decide

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/decide/sessions"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// Settings is the part of a node's configuration that decisions depend on.
type Settings struct {
	NodeID    metadata.NodeID
	ClusterID string
	// Static holds broker configs that apply where the log sets none.
	Static                   map[string]string
	DefaultPartitions        int
	DefaultReplicationFactor int
	// FoundingLevel is the metadata.version of a new cluster, or 0 for the default.
	FoundingLevel metadata.FeatureLevel
	// DisableELR turns eligible leader replicas off. It has an effect only when the cluster is new.
	DisableELR             bool
	DisableLastKnownLeader bool
	DisableTopicDeletion   bool
	// SessionTimeout is also the longest promise that this controller gives.
	SessionTimeout time.Duration
}

// Resolver returns the configs in force on this node.
func (s *Settings) Resolver(image *metadata.Image) configs.Resolver {
	return configs.Resolver{Image: image, Node: s.NodeID, Static: s.Static}
}

// State is all that a decision may look at.
type State struct {
	// Image includes the records that are decided but not yet committed.
	Image    *metadata.Image
	Settings *Settings
	// Standing returns the state of a broker's session.
	Standing func(metadata.NodeID) sessions.Standing
	// Holds is [handoffs.Table.Holds]. It is nil where no broker is exclusive.
	Holds func(metadata.Fence) bool
	// Voters returns what is known of each voter's release; see releases.go. It is nil where there is no quorum.
	Voters func() []VoterRelease
	Random *rand.ChaCha8
	// Spare is optional memory for the result's partition changes, which the caller may reuse once it has
	// encoded them. Otherwise these records would be half of all that fencing a large broker allocates.
	Spare []metadata.PartitionChangeRecord
}

func (s State) level() metadata.FeatureLevel { return s.Image.Feature(metadata.MetadataVersion) }

func (s State) elrEnabled() bool { return s.Image.Feature(metadata.ELRVersion) > 0 }

// Result is what a decision wants written.
type Result struct {
	// Cause says, for people, why the records were written.
	Cause   string
	Records []metadata.Record
	// Divisible records need not take effect together, so they may fill more than one batch.
	Divisible bool
	// Elections explains each new leader and each risk to data.
	Elections []Election
	// Sweep is the rest of the operation, if that may be too large to decide at once.
	Sweep *Sweep
	// Event, unless it is zero, is what the decision means for the session of Broker.
	Event  sessions.Event
	Broker metadata.NodeID
}

// Writes reports whether the decision changes the log.
func (r *Result) Writes() bool { return len(r.Records) > 0 || r.Sweep != nil }

func (r *Result) add(records ...metadata.Record) { r.Records = append(r.Records, records...) }

// ErrNoDecision is what [Request] returns for a kind of request that it has no decision for.
// On the wire it is INVALID_REQUEST.
var ErrNoDecision = protocol.Errorf(kerr.InvalidRequest, "the controller has no decision for this kind of request")

// Request decides any request that can write. An error refuses the request as a whole.
func Request(s State, request kmsg.Request) (response kmsg.Response, result Result, err error) {
	if err := checkLengths(request); err != nil {
		return nil, Result{}, err
	}
	d := newDraft(s)
	switch r := request.(type) {
	case *kmsg.BrokerRegistrationRequest:
		response, err = d.registerBroker(r)
	case *kmsg.BrokerHeartbeatRequest:
		response, err = d.heartbeat(r)
	case *kmsg.UnregisterBrokerRequest:
		response, err = d.unregisterBroker(r)
	case *kmsg.UnregisterControllerRequest:
		response, err = d.unregisterController(r)
	case *kmsg.AlterPartitionRequest:
		response, err = d.alterPartitions(r)
	case *kmsg.AssignReplicasToDirsRequest:
		response, err = d.assignDirectories(r)
	case *kmsg.AllocateProducerIDsRequest:
		response, err = d.allocateProducerIDs(r)
	case *kmsg.CreateTopicsRequest:
		response, err = d.createTopics(r)
	case *kmsg.CreatePartitionsRequest:
		response = d.createPartitions(r)
	case *kmsg.DeleteTopicsRequest:
		response, err = d.deleteTopics(r)
	case *kmsg.ElectLeadersRequest:
		response, err = d.electLeaders(r)
	case *kmsg.AlterPartitionAssignmentsRequest:
		response = d.reassignPartitions(r)
	case *kmsg.IncrementalAlterConfigsRequest:
		response = d.alterConfigs(r)
	case *kmsg.AlterConfigsRequest:
		response = d.replaceConfigs(r)
	case *kmsg.UpdateFeaturesRequest:
		response, err = d.updateFeatures(r)
	case *kmsg.CreateACLsRequest:
		response = d.createACLs(r)
	case *kmsg.DeleteACLsRequest:
		response, err = d.deleteACLs(r)
	case *kmsg.AlterClientQuotasRequest:
		response = d.alterQuotas(r)
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		response = d.alterCredentials(r)
	case *protocol.CommitRequest:
		response, err = d.commit(r)
	default:
		err = fmt.Errorf("%s: %w", kmsg.NameForKey(request.Key()), ErrNoDecision)
	}
	if err == nil && !d.Divisible {
		err = d.overrun()
	}
	if err != nil {
		return nil, Result{}, err
	}
	if d.validateOnly {
		return response, Result{}, nil
	}
	return response, d.Result, nil
}
