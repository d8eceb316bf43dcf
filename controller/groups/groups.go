// Package groups describes groups of every type, with what each member subscribes to and is assigned.
//
// Groups are the brokers' state, not the controller's, so it works through any Kafka client that
// can send a kmsg request to the right broker, such as franz-go's, and against any Kafka cluster.
package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// Type says which of Kafka's protocols a group speaks.
type Type string

// The types of group. In a classic one a member assigns the partitions, and in the others the coordinator does.
const (
	Classic Type = "classic"
	// Consumer is the protocol of KIP-848.
	Consumer Type = "consumer"
	// In a Share group, several members may be assigned one partition.
	Share   Type = "share"
	Streams Type = "streams"
)

// Group is a group and its members.
type Group struct {
	ID   string
	Type Type
	// State is Kafka's word, such as Empty, PreparingRebalance, Reconciling or Stable. It is Dead if there is no such group.
	State string
	// ProtocolType is "consumer" for consumers of either protocol. Protocol names the assignor.
	ProtocolType, Protocol string
	Members                []Member
	// Coordinator is the broker that has answered. It is known only with franz-go's client.
	Coordinator metadata.Optional[metadata.NodeID]
	// Err is why the group could not be described.
	Err error
}

// Member is one member of a group.
type Member struct {
	ID, InstanceID, ClientID, Host string
	// Metadata and Assignment are nil in a classic group, unless it is one of consumers and has sent them.
	// In a streams group they are the topics that its topology reads, and the partitions of the member's active tasks.
	Metadata   *MemberMetadata
	Assignment Partitions
	// Target is the assignment that a member of a consumer or streams group is moving to. It is nil in the other types.
	Target Partitions
	// Err is why its metadata or assignment could not be read. It concerns this member alone.
	Err error
}

// MemberMetadata is what a consumer told the group when it joined.
type MemberMetadata struct {
	Topics []string
	// Pattern is a regular expression for more topics. Only a group of type Consumer has it.
	Pattern string
	// UserData is the assignor's own, in a classic group.
	UserData []byte
	// Owned is what it held before a classic rebalance. Subscriptions of version 0 do not say.
	Owned Partitions
}

// Partitions lists partitions by topic.
type Partitions map[string][]metadata.PartitionID

func (p Partitions) add(topic string, ids []int32) {
	for _, id := range ids {
		p[topic] = append(p[topic], metadata.PartitionID(id))
	}
	slices.Sort(p[topic])
}

const dead = "Dead"

// Describe returns the named groups, or all if none is named, in order of id.
//
// If some brokers do not answer, it returns the groups of the others as well as the error. To that end, each step
// takes at most half of the time that ctx has left. A group of a type that came after Kafka 4.4 has only
// its Type, State and ProtocolType, and an Err that is [errors.ErrUnsupported].
func Describe(ctx context.Context, client kmsg.Requestor, ids ...string) ([]Group, error) {
	ids = slices.Compact(slices.Sorted(slices.Values(ids)))
	if franz, ok := client.(router); ok {
		return describeRouted(ctx, franz, ids)
	}
	return describeThrough(ctx, client, ids)
}

// describeThrough is Describe for one broker, or for a client that routes each request itself.
func describeThrough(ctx context.Context, client kmsg.Requestor, ids []string) (groups []Group, err error) {
	var wanted []Group
	for _, id := range ids {
		wanted = append(wanted, Group{ID: id, Type: Classic})
	}
	if len(ids) == 0 {
		wanted, err = list(ctx, client)
	}
	found := map[string]Group{}
	err = errors.Join(err, describe(ctx, client, wanted, found), findUnderOtherTypes(ctx, client, found))
	for _, id := range slices.Sorted(maps.Keys(found)) {
		// A listed group may have been deleted since.
		if len(ids) > 0 || found[id].State != dead {
			groups = append(groups, found[id])
		}
	}
	return groups, err
}

// findUnderOtherTypes looks again for the groups that seem dead. A coordinator says that of any group whose type is not
// the one asked for, and a group can change its type at any time.
func findUnderOtherTypes(ctx context.Context, client kmsg.Requestor, found map[string]Group) error {
	anyDead := func() bool {
		return slices.ContainsFunc(slices.Collect(maps.Values(found)), func(g Group) bool { return g.State == dead })
	}
	if !anyDead() {
		return nil
	}
	listed, err := list(ctx, client)
	listed = slices.DeleteFunc(listed, func(g Group) bool { return found[g.ID].State != dead })
	for _, g := range listed {
		delete(found, g.ID)
	}
	failure := describe(ctx, client, listed, found)
	if !anyDead() {
		return failure
	}
	return errors.Join(err, failure)
}

// list returns what ListGroups says of each group.
func list(ctx context.Context, client kmsg.Requestor) (groups []Group, _ error) {
	ctx, cancel := halfTheTime(ctx)
	defer cancel()
	listed, err := kmsg.NewPtrListGroupsRequest().RequestWith(ctx, client)
	listed = cmp.Or(listed, new(kmsg.ListGroupsResponse))
	for _, g := range listed.Groups {
		// Brokers before Kafka 3.8 give no type.
		of := cmp.Or(Type(strings.ToLower(g.GroupType)), Classic)
		groups = append(groups, Group{ID: g.Group, Type: of, State: g.GroupState, ProtocolType: g.ProtocolType})
	}
	if failure := cmp.Or(err, kerr.ErrorForCode(listed.ErrorCode)); failure != nil {
		return groups, fmt.Errorf("listing groups: %w", failure)
	}
	return groups, nil
}

// describe adds the wanted groups to found. It asks about each with the request for its type.
func describe(ctx context.Context, client kmsg.Requestor, wanted []Group, found map[string]Group) (failures error) {
	describers := map[Type]func(context.Context, kmsg.Requestor, []string) ([]Group, error){
		Classic: describeClassic, Consumer: describeConsumer, Share: describeShare, Streams: describeStreams,
	}
	ids := map[Type][]string{}
	for _, g := range wanted {
		if describers[g.Type] == nil {
			g.Err = fmt.Errorf("%w: its type is %q, which this release does not know", errors.ErrUnsupported, g.Type)
			found[g.ID] = g
			continue
		}
		ids[g.Type] = append(ids[g.Type], g.ID)
	}
	for _, of := range slices.Sorted(maps.Keys(ids)) {
		ctx, cancel := halfTheTime(ctx)
		groups, err := describers[of](ctx, client, ids[of])
		cancel()
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("describing groups: %w", err))
		}
		for _, g := range groups {
			g.Type = of
			if errors.Is(g.Err, kerr.GroupIDNotFound) {
				g.State = dead
			}
			found[g.ID] = g
		}
	}
	return failures
}

// halfTheTime is for one step, so that a silent broker leaves time for the next.
func halfTheTime(ctx context.Context) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, time.Until(deadline)/2)
}

func text(s *string) string { return *cmp.Or(s, new("")) }
