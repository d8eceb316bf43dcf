package protocol

import (
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// apis is every request that a controller answers. The client, the server, the authorizer and a
// broker's listener all go by it. A new request needs a row here and one handler: in package
// decide if it is a Decision, and in server/handlers.go if it is not. docs/contributing.md has the rare cases that need more.
var apis = [...]API{
	// Finding the active controller, and reading its log.
	{kmsg.ApiVersions, Range{0, 5}, Read, 0, Right{On: Nothing}},
	// Kafka asks for ALTER here, but this is how every client of ours finds the active controller.
	{kmsg.DescribeCluster, Range{0, 2}, Read, 0, onCluster(describe, clusterAction)},
	{kmsg.Fetch, Range{16, 18}, Read, 0, onCluster(clusterAction)},
	{kmsg.FetchSnapshot, Range{0, 1}, Read, 0, onCluster(clusterAction)},
	{SyncKey, Range{0, 0}, Read, 0, onCluster(clusterAction)},

	// The quorum.
	{kmsg.DescribeQuorum, Range{0, 2}, Read, Forwarded, onCluster(describe, clusterAction)},
	{kmsg.AddRaftVoter, Range{0, 1}, Action, Forwarded, onCluster(alter)},
	{kmsg.RemoveRaftVoter, Range{0, 0}, Action, Forwarded, onCluster(alter)},
	{HandOverKey, Range{0, 0}, Action, 0, onCluster(alter)},

	// What brokers send.
	{kmsg.BrokerRegistration, Range{0, 4}, Decision, Repeatable, onCluster(clusterAction)},
	{kmsg.BrokerHeartbeat, Range{0, 2}, Decision, Repeatable, onCluster(clusterAction)},
	{HandoffKey, Range{0, 0}, Action, Repeatable, onCluster(clusterAction)},
	{kmsg.AlterPartition, Range{2, 3}, Decision, 0, onCluster(clusterAction)},
	{kmsg.AssignReplicasToDirs, Range{0, 0}, Decision, 0, onCluster(clusterAction)},
	{kmsg.AllocateProducerIDs, Range{0, 0}, Decision, Repeatable, onCluster(clusterAction)},
	{kmsg.Envelope, Range{0, 0}, Action, 0, onCluster(clusterAction)},

	// Topics, partitions and brokers.
	{kmsg.CreateTopics, Range{2, 7}, Decision, Forwarded, on(ClusterOrEachTopic, create)},
	{kmsg.CreatePartitions, Range{0, 3}, Decision, Forwarded, on(EachTopic, alter)},
	{kmsg.DeleteTopics, Range{1, 6}, Decision, Forwarded, on(ClusterOrEachTopic, remove)},
	{kmsg.ElectLeaders, Range{0, 2}, Decision, Forwarded, onCluster(alter)},
	{kmsg.AlterPartitionAssignments, Range{0, 1}, Decision, Forwarded, onCluster(alter)},
	{kmsg.ListPartitionReassignments, Range{0, 0}, Read, Forwarded, onCluster(describe)},
	{kmsg.UnregisterBroker, Range{0, 0}, Decision, Forwarded, onCluster(alter)},
	{kmsg.UnregisterController, Range{0, 0}, Decision, Forwarded, onCluster(alter)},

	// Configs and features.
	{kmsg.IncrementalAlterConfigs, Range{0, 1}, Decision, Forwarded, on(EachConfigResource, alterConfigs)},
	{kmsg.AlterConfigs, Range{0, 2}, Decision, Forwarded, on(EachConfigResource, alterConfigs)},
	{kmsg.DescribeConfigs, Range{1, 4}, Read, 0, on(EachConfigResource, describeConfigs)},
	{kmsg.UpdateFeatures, Range{0, 2}, Decision, Forwarded, onCluster(alter)},

	// ACLs, quotas and users.
	{kmsg.CreateACLs, Range{1, 3}, Decision, Forwarded, onCluster(alter)},
	{kmsg.DeleteACLs, Range{1, 3}, Decision, Forwarded, onCluster(alter)},
	{kmsg.DescribeACLs, Range{1, 3}, Read, 0, onCluster(describe)},
	{kmsg.AlterClientQuotas, Range{0, 1}, Decision, Forwarded, onCluster(alterConfigs)},
	{kmsg.DescribeClientQuotas, Range{0, 1}, Read, 0, onCluster(describeConfigs)},
	{kmsg.AlterUserSCRAMCredentials, Range{0, 0}, Decision, Forwarded, onCluster(alter)},
	{kmsg.DescribeUserSCRAMCredentials, Range{0, 0}, Read, 0, onCluster(describe)},

	// A service's values. None of Kafka's requests asks for WRITE on the cluster, so that right allows nothing else.
	{CommitKey, Range{0, 0}, Decision, 0, onCluster(write)},
}

// API is one row of the table.
type API struct {
	Key      kmsg.Key
	Versions Range
	Kind     Kind
	Flags    Flags
	Right    Right
}

// Kind is what a request does.
type Kind int8

const (
	// Read changes nothing.
	Read Kind = iota + 1
	// Decision goes through the active controller's queue, and may write records.
	Decision
	// Action changes something without the queue: it acts on Raft itself, or carries another request.
	Action
)

// Flags says how a request may travel.
type Flags int8

const (
	// Forwarded marks an administrator's request, which a broker passes to the controller in an Envelope.
	Forwarded Flags = 1 << iota
	// Repeatable marks a write that does no harm if it arrives twice, so a client may send it again unasked.
	Repeatable
)

// Right is what the ACLs must allow the caller.
type Right struct {
	On Scope
	// AnyOf holds operations of which one is enough. A refusal names the first.
	AnyOf []kmsg.ACLOperation
}

// Scope is the resource on which a right is needed.
type Scope int8

const (
	// Nothing is for a request that anyone may send.
	Nothing Scope = iota + 1
	// Cluster allows or refuses the request as a whole.
	Cluster
	// EachTopic refuses topics one by one, and serves the rest.
	EachTopic
	// ClusterOrEachTopic is EachTopic, unless the caller has the right on the cluster.
	ClusterOrEachTopic
	// EachConfigResource is the topic or group whose configs are meant. A broker's configs are the cluster's.
	EachConfigResource
)

const (
	create          = kmsg.ACLOperationCreate
	write           = kmsg.ACLOperationWrite
	remove          = kmsg.ACLOperationDelete
	alter           = kmsg.ACLOperationAlter
	describe        = kmsg.ACLOperationDescribe
	clusterAction   = kmsg.ACLOperationClusterAction
	describeConfigs = kmsg.ACLOperationDescribeConfigs
	alterConfigs    = kmsg.ACLOperationAlterConfigs
)

func on(scope Scope, anyOf ...kmsg.ACLOperation) Right { return Right{scope, anyOf} }

func onCluster(anyOf ...kmsg.ACLOperation) Right { return on(Cluster, anyOf...) }

// APIs yields the rows of the table.
func APIs() iter.Seq[API] { return slices.Values(apis[:]) }

// Lookup returns the row of a key, or the zero API if a controller does not answer it.
func Lookup(key kmsg.Key) API {
	for i := range apis {
		if apis[i].Key == key {
			return apis[i]
		}
	}
	return API{}
}

// APIOf is [Lookup] for a request.
func APIOf(request kmsg.Request) API { return Lookup(kmsg.Key(request.Key())) }

// Is reports whether the row has a flag.
func (a API) Is(flag Flags) bool { return a.Flags&flag != 0 }
