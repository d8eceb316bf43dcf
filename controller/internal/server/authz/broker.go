package authz

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// brokerRule judges the requests that only brokers answer, and leaves the others to the table of APIs.
func (r Rights) brokerRule(request kmsg.Request) rule {
	switch req := request.(type) {
	case *kmsg.MetadataRequest:
		return rule{items: r.each(describe, topic), amend: r.showOperations(req)}
	case *kmsg.DescribeTopicPartitionsRequest:
		return rule{items: r.each(describe, topic), amend: amending(func(resp *kmsg.DescribeTopicPartitionsResponse) {
			for i, t := range resp.Topics {
				if t.Topic != nil {
					resp.Topics[i].AuthorizedOperations = r.operations(topic, *t.Topic)
				}
			}
		})}
	case *kmsg.DescribeClusterRequest: // it lists the brokers, as Metadata does for anyone
		return rule{amend: r.showClusterOperations(req)}
	case *kmsg.GetTelemetrySubscriptionsRequest, *kmsg.PushTelemetryRequest:
		return rule{}
	case *kmsg.ProduceRequest:
		return rule{refusal: r.toProduceInTransaction(req), items: r.each(write, topic)}
	case *kmsg.FetchRequest:
		return r.fetchRule(req)
	case *kmsg.ListOffsetsRequest:
		return rule{items: r.each(describe, topic)}
	case *kmsg.OffsetForLeaderEpochRequest:
		if r.may(clusterAction, cluster, "") {
			return rule{}
		}
		return rule{items: r.each(describe, topic)}
	case *kmsg.DeleteRecordsRequest:
		return rule{items: r.each(remove, topic)}
	case *kmsg.DescribeProducersRequest:
		return rule{items: r.each(read, topic)}
	case *kmsg.DescribeLogDirsRequest:
		return rule{refusal: r.needOnCluster(describe)}
	case *kmsg.AlterReplicaLogDirsRequest:
		return rule{refusal: r.needOnCluster(alter)}
	case *kmsg.ListConfigResourcesRequest:
		return rule{refusal: r.needOnCluster(describeConfigs)}
	default:
		return r.groupRule(request)
	}
}

func (r Rights) showOperations(req *kmsg.MetadataRequest) func(kmsg.Response) {
	return amending(func(resp *kmsg.MetadataResponse) {
		// A request that is refused as a whole is told of no broker, and of no operations.
		if req.IncludeClusterAuthorizedOperations && len(resp.Brokers) > 0 {
			resp.AuthorizedOperations = r.clusterOperations()
		}
		for i, t := range resp.Topics {
			if req.IncludeTopicAuthorizedOperations && t.Topic != nil {
				resp.Topics[i].AuthorizedOperations = r.operations(topic, *t.Topic)
			}
		}
	})
}

func (r Rights) fetchRule(req *kmsg.FetchRequest) rule {
	if req.ReplicaID >= 0 || req.ReplicaState.ID >= 0 { // a follower's fetch moves the high watermark
		if r.may(clusterAction, cluster, "") {
			return rule{}
		}
		refusal := r.refusal(kerr.TopicAuthorizationFailed, clusterAction, "the cluster")
		if len(req.Topics) == 0 {
			return rule{refusal: refusal}
		}
		return rule{items: func(protocol.Item) error { return refusal }}
	}
	verdict := rule{items: r.each(read, topic)}
	if req.SessionID != 0 { // a session answers for topics that this request does not name
		verdict.amend = amending(func(resp *kmsg.FetchResponse) {
			resp.Topics = slices.DeleteFunc(resp.Topics, func(t kmsg.FetchResponseTopic) bool {
				return verdict.items(protocol.Item{Name: t.Topic, TopicID: t.TopicID}) != nil
			})
		})
	}
	return verdict
}
