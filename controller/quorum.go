package controller

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// QuorumStatus is the quorum as the active controller sees it.
type QuorumStatus struct {
	ClusterID string
	// ID is drawn at random whenever the quorum is founded, restored or recovered. Kafka's controllers and our first release's do not tell it.
	ID     string
	Active metadata.NodeID
	Epoch  metadata.QuorumEpoch
	// HighWatermark is the offset after the last committed record.
	HighWatermark metadata.Offset
	Voters        []QuorumMember
	// Observers are the live brokers, and the other nodes that have fetched the log under an id in the last five minutes.
	Observers []QuorumMember
}

// QuorumMember is one copy of the metadata log.
type QuorumMember struct {
	ID metadata.NodeID
	// Addr is empty for an observer.
	Addr string
	// NextOffset is where its log ends, or -1 if that is not known.
	NextOffset metadata.Offset
	// LastContact is zero if the active controller has never heard from it.
	LastContact time.Time
}

// Quorum asks the active controller for the state of the quorum.
func (c *Client) Quorum(ctx context.Context) (QuorumStatus, error) {
	req := protocol.NewDescribeQuorum()
	protocol.AskForQuorumID(req)
	resp, err := send[*kmsg.DescribeQuorumResponse](ctx, c, req)
	if err != nil {
		return QuorumStatus{}, err
	}
	topic, err := only(resp.Topics)
	if err := cmp.Or(protocol.ErrorFrom(resp.ErrorCode, resp.ErrorMessage), err); err != nil {
		return QuorumStatus{}, err
	}
	quorum, err := only(topic.Partitions)
	if err := cmp.Or(err, protocol.ErrorFrom(quorum.ErrorCode, quorum.ErrorMessage)); err != nil {
		return QuorumStatus{}, err
	}
	clusterID, err := c.clusterID(ctx)
	if err != nil {
		return QuorumStatus{}, err
	}
	addrs := map[metadata.NodeID]string{}
	for _, node := range resp.Nodes {
		for _, l := range node.Listeners {
			addrs[node.NodeID] = metadata.Endpoint{Host: l.Host, Port: l.Port}.Addr()
		}
	}
	return QuorumStatus{
		ClusterID:     clusterID,
		ID:            protocol.QuorumIDIn(resp),
		Active:        quorum.LeaderID,
		Epoch:         metadata.QuorumEpoch(quorum.LeaderEpoch),
		HighWatermark: metadata.Offset(quorum.HighWatermark),
		Voters:        replicasOf(quorum.CurrentVoters, addrs),
		Observers:     replicasOf(quorum.Observers, nil),
	}, nil
}

// clusterID has to ask only through a relay. A link learns the id when it finds the active controller.
func (c *Client) clusterID(ctx context.Context) (string, error) {
	if c.relay == nil {
		return c.link.ClusterID(), nil
	}
	resp, err := send[*kmsg.DescribeClusterResponse](ctx, c, kmsg.NewPtrDescribeClusterRequest())
	if err != nil {
		return "", err
	}
	return resp.ClusterID, protocol.ErrorFrom(resp.ErrorCode, resp.ErrorMessage)
}

func replicasOf(states []kmsg.DescribeQuorumResponseTopicPartitionReplicaState, addrs map[metadata.NodeID]string) (replicas []QuorumMember) {
	for _, state := range states {
		replica := QuorumMember{ID: state.ReplicaID, Addr: addrs[state.ReplicaID], NextOffset: metadata.Offset(state.LogEndOffset)}
		if state.LastFetchTimestamp >= 0 {
			replica.LastContact = time.UnixMilli(state.LastFetchTimestamp)
		}
		replicas = append(replicas, replica)
	}
	slices.SortFunc(replicas, func(a, b QuorumMember) int { return cmp.Compare(a.ID, b.ID) })
	return replicas
}
