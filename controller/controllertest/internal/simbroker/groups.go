package simbroker

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/transactions"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/server/authz"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// The kinds of coordinator that a client may look for.
const (
	groupCoordinator       = 0
	transactionCoordinator = 1
	shareCoordinator       = 2
)

// groupHost implements groups.Broker.
type groupHost struct{ *Broker }

func (h groupHost) Image() *metadata.Image { return h.agent.Image() }

func (h groupHost) MayDescribe(from broker.Request, topic string) bool {
	policy := (*authz.Policy)(h.config.Agent.Security.Authorizer)
	host, _, _ := net.SplitHostPort(from.Remote.String())
	caller := authz.Caller{Principal: from.Principal, Host: host}
	return policy == nil || policy.Allows(h.Image(), caller, kmsg.ACLOperationDescribe, kmsg.ACLResourceTypeTopic, topic)
}

func (h groupHost) Coordinator(p metadata.Partition) *groups.Coordinator {
	r := h.replicas[partition.KeyOf(p)]
	if r == nil || !h.inRole(r) || h.failedDirs[r.dir] {
		return nil
	}
	return r.coordinator
}

func (h groupHost) Coordinators() (all []*groups.Coordinator) {
	for _, r := range h.sortedReplicas() {
		if r.coordinator != nil && h.inRole(r) {
			all = append(all, r.coordinator)
		}
	}
	return all
}

// ledPartition implements groups.Partition and transactions.Partition.
type ledPartition struct {
	sync.Locker
	broker  *Broker
	replica *replica
}

func (p ledPartition) Image() *metadata.Image           { return p.broker.agent.Image() }
func (p ledPartition) Leading() bool                    { return p.broker.inRole(p.replica) }
func (p ledPartition) Await(ctx context.Context)        { p.broker.await(ctx) }
func (p ledPartition) Announce()                        { p.broker.announce() }
func (p ledPartition) Notef(format string, args ...any) { p.broker.notef(format, args...) }

func (p ledPartition) Contents() partition.Contents {
	p.replica.refresh()
	return p.replica.Contents()
}

func (p ledPartition) Append(records []partition.Record, needsMinISR bool) error {
	return p.broker.append(p.replica, partition.NewBatch(records...), needsMinISR).err
}

func (p ledPartition) AwaitReplication(ctx context.Context) (err error) {
	if log := p.Contents(); log.HighWatermark < log.End {
		p.broker.unlocked(func() { err = p.replica.leader.Await(ctx, log.End) })
	}
	return err
}

func (p ledPartition) Replicate(ctx context.Context, records []partition.Record) error {
	return p.ReplicateBatch(ctx, partition.NewBatch(records...))
}

func (p ledPartition) ReplicateBatch(ctx context.Context, batch *partition.Batch) error {
	w := p.broker.append(p.replica, batch, true)
	if w.err != nil {
		return w.err
	}
	return p.broker.replicate(ctx, w)
}

// findCoordinator names the leader of the partition that holds a group or a transactional id. The first request
// creates its topic.
func (b *Broker) findCoordinator(ctx context.Context, req *kmsg.FindCoordinatorRequest) *kmsg.FindCoordinatorResponse {
	keys := req.CoordinatorKeys
	resp := kmsg.NewPtrFindCoordinatorResponse()
	if req.Version < 4 {
		keys = []string{req.CoordinatorKey}
	}
	topic, served := map[int8]string{
		groupCoordinator:       groups.OffsetsTopic,
		transactionCoordinator: transactions.StateTopic,
	}[req.CoordinatorType]
	if _, exists := b.agent.Image().Topic(topic); !exists && served {
		b.unlocked(func() { b.createInternalTopic(ctx, topic) })
	}
	for _, key := range keys {
		found := kmsg.FindCoordinatorResponseCoordinator{Key: key, NodeID: -1, Port: -1}
		p, exists := groups.PartitionByHash(b.agent.Image(), topic, key)
		switch leader, online := b.agent.Image().Broker(p.Leader); {
		case !served:
			found.ErrorCode, found.ErrorMessage = protocol.ErrorFields(protocol.Errorf(kerr.InvalidRequest,
				"the simulated brokers coordinate only groups and transactions"))
		case !exists || !online:
			found.ErrorCode = kerr.CoordinatorNotAvailable.Code
		default:
			found.NodeID = leader.ID
			found.Host = leader.Endpoints()[0].Host
			found.Port = int32(leader.Endpoints()[0].Port)
		}
		resp.Coordinators = append(resp.Coordinators, found)
		resp.ErrorCode = found.ErrorCode
		resp.ErrorMessage = found.ErrorMessage
		resp.NodeID = found.NodeID
		resp.Host = found.Host
		resp.Port = found.Port
	}
	return resp
}

// createInternalTopic ignores a failure. The client is then told that there is no coordinator yet, and asks again.
func (b *Broker) createInternalTopic(ctx context.Context, name string) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var brokers []metadata.NodeID
	for registered := range b.agent.Image().Brokers() {
		brokers = append(brokers, registered.ID)
	}
	spec := controller.TopicSpec{
		Name:    name,
		Configs: map[string]string{"retention.ms": "-1", "retention.bytes": "-1"},
	}
	settings := internalTopics()[name]
	replicas := b.setting(settings.replicas, min(len(brokers), 3))
	if replicas > len(brokers) {
		b.config.Witness.Note(fmt.Sprintf("%s cannot be created: %s is %d, and there are %d brokers", name, settings.replicas, replicas, len(brokers)))
		return
	}
	if settings.minISR != "" {
		spec.MinISR = b.setting(settings.minISR, min(replicas, 2))
	}
	// The replicas are not placed at random, so that a group has the same coordinator in every run.
	for id := range b.setting(settings.partitions, groups.InternalPartitions) {
		first := id % len(brokers)
		spec.Assignment = append(spec.Assignment, slices.Concat(brokers[first:], brokers[:first])[:replicas])
	}
	_, _ = b.config.Client.CreateTopic(ctx, spec)
}

func (b *Broker) forgetDeletedTopics() {
	for delta, err := range b.config.Client.Watch(b.alive) {
		for change := range delta.Topics() {
			if err == nil && !change.After.Set {
				b.mu.Lock()
				b.groups.ForgetTopic(change.Before.Value.Name())
				b.mu.Unlock()
			}
		}
	}
}

// Committed returns a group's offsets, if this broker is its coordinator.
func (b *Broker) Committed(group string) (map[controller.TopicPartition]isr.LogOffset, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.agent == nil {
		return nil, kerr.NotCoordinator
	}
	return b.groups.Committed(group)
}
