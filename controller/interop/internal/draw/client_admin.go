package draw

// A broker forwards most of these to the controller, whose decisions Request is there for. Here they show what the
// broker adds or refuses on the way, so none may change a topic, a config, a quota or the quorum.

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// asForController is for a request that needs no care when there is only one broker.
func asForController(draw func(drawer) kmsg.Request) func(clientDrawer, int16) kmsg.Request {
	return func(d clientDrawer, _ int16) kmsg.Request { return draw(d.drawer) }
}

// validated is for a request that can ask to be checked, and not carried out.
func validated(draw func(drawer) kmsg.Request) func(clientDrawer, int16) kmsg.Request {
	return func(d clientDrawer, _ int16) kmsg.Request {
		request := draw(d.drawer)
		switch req := request.(type) {
		case *kmsg.CreateTopicsRequest:
			req.ValidateOnly = true
		case *kmsg.CreatePartitionsRequest:
			req.ValidateOnly = true
		case *kmsg.AlterConfigsRequest:
			req.ValidateOnly = true
			req.Resources = req.Resources[:min(len(req.Resources), 1)] // Kafka never answers if one is named twice
			for i, r := range req.Resources {
				req.Resources[i].Configs = slices.DeleteFunc(r.Configs, func(c kmsg.AlterConfigsRequestResourceConfig) bool {
					return onlyKafkaStores(r.ResourceType, c.Name)
				})
			}
		case *kmsg.IncrementalAlterConfigsRequest:
			req.ValidateOnly = true
			for i, r := range req.Resources {
				req.Resources[i].Configs = slices.DeleteFunc(r.Configs, func(c kmsg.IncrementalAlterConfigsRequestResourceConfig) bool {
					return onlyKafkaStores(r.ResourceType, c.Name)
				})
			}
		case *kmsg.AlterClientQuotasRequest:
			req.ValidateOnly = true
		}
		return request
	}
}

// onlyKafkaStores is true of a broker config that nobody knows, which a simulated broker refuses.
func onlyKafkaStores(of kmsg.ConfigResourceType, name string) bool {
	return of == kmsg.ConfigResourceTypeBroker && name == "unheard.of"
}

func (d clientDrawer) absentTopicDeletion(int16) kmsg.Request {
	name := oneOf(d.drawer, "absent", "no good", "")
	return &kmsg.DeleteTopicsRequest{
		TimeoutMillis: timeoutMillis, TopicNames: []string{name},
		Topics: []kmsg.DeleteTopicsRequestTopic{oneOf(d.drawer, kmsg.DeleteTopicsRequestTopic{Topic: &name}, kmsg.DeleteTopicsRequestTopic{TopicID: d.uuid()})},
	}
}

func (d clientDrawer) absentBrokerRemoval(int16) kmsg.Request {
	return &kmsg.UnregisterBrokerRequest{BrokerID: oneOf[int32](d.drawer, nobody, -1)}
}

func (d clientDrawer) absentControllerRemoval(int16) kmsg.Request {
	return &kmsg.UnregisterControllerRequest{ControllerID: nobody}
}

func (d clientDrawer) impossibleFeatureUpdate(int16) kmsg.Request {
	return &kmsg.UpdateFeaturesRequest{TimeoutMillis: timeoutMillis, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{
		Feature: oneOf(d.drawer, "metadata.version", "transaction.version", "unheard.of"), MaxVersionLevel: oneOf[int16](d.drawer, -1, 99),
		UpgradeType: int8(d.IntN(4)),
	}}}
}

func (d clientDrawer) aclDescription(int16) kmsg.Request {
	filter := d.aclFilter()
	if d.oneIn(2) {
		filter = kmsg.DeleteACLsRequestFilter{
			ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
			Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
		}
	}
	return &kmsg.DescribeACLsRequest{
		ResourceType: filter.ResourceType, ResourceName: filter.ResourceName, ResourcePatternType: filter.ResourcePatternType,
		Principal: filter.Principal, Host: filter.Host, Operation: filter.Operation, PermissionType: filter.PermissionType,
	}
}

func (d clientDrawer) quorum(int16) kmsg.Request {
	return &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
		Topic:      rarely(d.drawer, 3, protocol.MetadataTopic, "absent"),
		Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: rarely[int32](d.drawer, 4, 0, 1)}},
	}}}
}

// voterAddition names no listener, so it is refused before anything is dialled.
func (d clientDrawer) voterAddition(int16) kmsg.Request {
	return &kmsg.AddRaftVoterRequest{
		ClusterID: oneOf(d.drawer, nil, new("other")), VoterID: nobody, VoterDirectoryID: d.uuid(), TimeoutMillis: timeoutMillis,
	}
}

func (d clientDrawer) absentVoterRemoval(int16) kmsg.Request {
	return &kmsg.RemoveRaftVoterRequest{ClusterID: oneOf(d.drawer, nil, new("other")), VoterID: nobody, VoterDirectoryID: d.uuid()}
}
