package authz

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
)

func (r Rights) groupRule(request kmsg.Request) rule {
	switch req := request.(type) {
	case *kmsg.FindCoordinatorRequest:
		return r.coordinatorRule(req)
	case *kmsg.JoinGroupRequest:
		return rule{refusal: r.need(read, group, req.Group)}
	case *kmsg.SyncGroupRequest:
		return rule{refusal: r.need(read, group, req.Group)}
	case *kmsg.HeartbeatRequest:
		return rule{refusal: r.need(read, group, req.Group)}
	case *kmsg.LeaveGroupRequest:
		return rule{refusal: r.need(read, group, req.Group)}
	case *kmsg.ConsumerGroupHeartbeatRequest:
		refusal := r.need(read, group, req.Group)
		for _, name := range req.SubscribedTopicNames {
			refusal = cmp.Or(refusal, r.need(describe, topic, name))
		}
		return rule{refusal: refusal}
	case *kmsg.OffsetCommitRequest:
		return rule{refusal: r.need(read, group, req.Group), items: r.each(read, topic)}
	case *kmsg.OffsetDeleteRequest:
		return rule{refusal: r.need(remove, group, req.Group), items: r.each(read, topic)}
	case *kmsg.OffsetFetchRequest:
		return r.offsetFetchRule(req)
	case *kmsg.DeleteGroupsRequest:
		return rule{items: r.each(remove, group)}
	case *kmsg.DescribeGroupsRequest:
		return rule{items: r.each(describe, group), amend: amending(func(resp *kmsg.DescribeGroupsResponse) {
			for i, g := range resp.Groups {
				if req.IncludeAuthorizedOperations && g.ErrorCode == 0 {
					resp.Groups[i].AuthorizedOperations = r.operations(group, g.Group)
				}
			}
		})}
	case *kmsg.ConsumerGroupDescribeRequest:
		return rule{items: r.each(describe, group), amend: amending(func(resp *kmsg.ConsumerGroupDescribeResponse) {
			for i, g := range resp.Groups {
				if req.IncludeAuthorizedOperations && g.ErrorCode == 0 {
					resp.Groups[i].AuthorizedOperations = r.operations(group, g.Group)
				}
			}
			r.hideAssignments(resp)
		})}
	case *kmsg.ListGroupsRequest:
		return rule{amend: amending(func(resp *kmsg.ListGroupsResponse) {
			if !r.may(describe, cluster, "") {
				resp.Groups = slices.DeleteFunc(resp.Groups, func(g kmsg.ListGroupsResponseGroup) bool { return !r.may(describe, group, g.Group) })
			}
		})}
	default:
		return r.transactionRule(request)
	}
}

func (r Rights) coordinatorRule(req *kmsg.FindCoordinatorRequest) rule {
	resourceType, known := map[int8]kmsg.ACLResourceType{0: group, 1: transaction}[req.CoordinatorType]
	switch {
	case !known:
		return rule{refusal: r.needOnCluster(clusterAction)}
	case req.Version < 4:
		return rule{refusal: r.need(describe, resourceType, req.CoordinatorKey)}
	}
	return rule{items: r.each(describe, resourceType)}
}

// offsetFetchRule hides topics in the response, since a request may ask for all without naming any.
func (r Rights) offsetFetchRule(req *kmsg.OffsetFetchRequest) rule {
	visible := r.each(describe, topic)
	if req.Version < 8 {
		return rule{refusal: r.need(describe, group, req.Group), items: visible, amend: amending(func(resp *kmsg.OffsetFetchResponse) {
			resp.Topics = slices.DeleteFunc(resp.Topics, func(t kmsg.OffsetFetchResponseTopic) bool { return !r.SeesTopic(t.Topic) })
		})}
	}
	return rule{items: r.each(describe, group), amend: amending(func(resp *kmsg.OffsetFetchResponse) {
		named := map[string][]kmsg.OffsetFetchRequestGroupTopic{}
		for _, g := range req.Groups {
			named[g.Group] = g.Topics
		}
		for i := range resp.Groups {
			g := &resp.Groups[i]
			g.Topics = slices.DeleteFunc(g.Topics, func(t kmsg.OffsetFetchResponseGroupTopic) bool {
				return visible(protocol.Item{Name: t.Topic, TopicID: t.TopicID}) != nil
			})
			for _, t := range named[g.Group] {
				if refusal := visible(protocol.Item{Name: t.Topic, TopicID: t.TopicID}); refusal != nil {
					g.Topics = append(g.Topics, refuseOffsets(t, refusal))
				}
			}
			delete(named, g.Group)
		}
	})}
}

func refuseOffsets(asked kmsg.OffsetFetchRequestGroupTopic, refusal error) kmsg.OffsetFetchResponseGroupTopic {
	refused := kmsg.OffsetFetchResponseGroupTopic{Topic: asked.Topic, TopicID: asked.TopicID}
	for _, id := range asked.Partitions {
		refused.Partitions = append(refused.Partitions,
			kmsg.OffsetFetchResponseGroupTopicPartition{Partition: id, Offset: -1, LeaderEpoch: -1, ErrorCode: protocol.ErrorCode(refusal)})
	}
	return refused
}

// hideAssignments refuses a group whose members hold a topic that the caller may not see.
func (r Rights) hideAssignments(resp *kmsg.ConsumerGroupDescribeResponse) {
	hidden := func(t kmsg.AssignmentTopicPartition) bool { return !r.SeesTopic(t.Topic) }
	for i, g := range resp.Groups {
		if slices.ContainsFunc(g.Members, func(m kmsg.ConsumerGroupDescribeResponseGroupMember) bool {
			return slices.ContainsFunc(slices.Concat(m.Assignment.TopicPartitions, m.TargetAssignment.TopicPartitions), hidden)
		}) {
			refused := kmsg.NewConsumerGroupDescribeResponseGroup()
			refused.Group = g.Group
			refused.ErrorCode, refused.ErrorMessage = protocol.ErrorFields(r.refusal(kerr.TopicAuthorizationFailed, describe, "a topic of the group"))
			resp.Groups[i] = refused
		}
	}
}
