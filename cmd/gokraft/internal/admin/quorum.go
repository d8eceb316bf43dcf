package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

// Quorum returns the quorum as the active controller sees it.
func (c *Cluster) Quorum(ctx context.Context) (status controller.QuorumStatus, _ error) {
	if c.controllers != nil {
		return c.controllers.Quorum(ctx)
	}
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
	resp, err := ask[*kmsg.DescribeQuorumResponse](ctx, c.to, req)
	if err != nil {
		return status, fmt.Errorf("%w; it needs an active controller for that", err)
	}
	if err := errorOf(resp.ErrorCode, resp.ErrorMessage); err != nil || len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		return status, fmt.Errorf("describing the quorum: %w", cmp.Or(err, errMismatch))
	}
	quorum := resp.Topics[0].Partitions[0]
	if err := errorOf(quorum.ErrorCode, quorum.ErrorMessage); err != nil {
		return status, fmt.Errorf("describing the quorum: %w", err)
	}
	addrs := map[metadata.NodeID]string{}
	for _, node := range resp.Nodes {
		for _, l := range node.Listeners {
			addrs[node.NodeID] = metadata.Endpoint{Host: l.Host, Port: l.Port}.Addr()
		}
	}
	return controller.QuorumStatus{
		ClusterID: c.id, Active: quorum.LeaderID, Epoch: metadata.QuorumEpoch(quorum.LeaderEpoch), HighWatermark: metadata.Offset(quorum.HighWatermark),
		Voters: replicasOf(quorum.CurrentVoters, addrs), Observers: replicasOf(quorum.Observers, nil),
	}, nil
}

func replicasOf(states []kmsg.DescribeQuorumResponseTopicPartitionReplicaState, addrs map[metadata.NodeID]string) (replicas []controller.QuorumMember) {
	for _, state := range states {
		replica := controller.QuorumMember{ID: state.ReplicaID, Addr: addrs[state.ReplicaID], NextOffset: metadata.Offset(state.LogEndOffset)}
		if state.LastFetchTimestamp >= 0 {
			replica.LastContact = time.UnixMilli(state.LastFetchTimestamp)
		}
		replicas = append(replicas, replica)
	}
	slices.SortFunc(replicas, func(a, b controller.QuorumMember) int { return cmp.Compare(a.ID, b.ID) })
	return replicas
}
