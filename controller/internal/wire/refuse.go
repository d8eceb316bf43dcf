package wire

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/fault"
)

// Refuse returns the response that fails a whole request. Where Kafka has no field for that, it
// repeats the error for each item, and so do we.
func Refuse(request kmsg.Request, err error) kmsg.Response {
	code, message := fault.Fields(err)
	response := request.ResponseKind()
	switch r := response.(type) {
	case *kmsg.BrokerRegistrationResponse:
		r.ErrorCode, r.BrokerEpoch = code, -1
	case *kmsg.BrokerHeartbeatResponse:
		r.ErrorCode, r.IsFenced = code, true
	case *kmsg.AlterPartitionResponse:
		r.ErrorCode = code
	case *kmsg.AssignReplicasToDirsResponse:
		r.ErrorCode = code
	case *kmsg.AllocateProducerIDsResponse:
		r.ErrorCode = code
	case *kmsg.FetchResponse:
		r.ErrorCode = code
	case *kmsg.FetchSnapshotResponse:
		r.ErrorCode = code
	case *kmsg.EnvelopeResponse:
		r.ErrorCode = code
	case *kmsg.ElectLeadersResponse:
		r.ErrorCode = code
	case *kmsg.UnregisterBrokerResponse:
		r.ErrorCode, r.ErrorMessage = code, message
	case *kmsg.AlterPartitionAssignmentsResponse:
		r.ErrorCode, r.ErrorMessage = code, message
	case *kmsg.ListPartitionReassignmentsResponse:
		r.ErrorCode, r.ErrorMessage = code, message
	case *kmsg.UpdateFeaturesResponse:
		r.ErrorCode, r.ErrorMessage = code, message
	case *kmsg.DescribeClusterResponse:
		r.ErrorCode, r.ErrorMessage = code, message
	case *kmsg.DescribeQuorumResponse:
		r.ErrorCode, r.ErrorMessage = code, message
	case *kmsg.DescribeACLsResponse:
		r.ErrorCode, r.ErrorMessage = code, message
	case *kmsg.DescribeClientQuotasResponse:
		r.ErrorCode, r.ErrorMessage = code, message
	case *kmsg.DescribeUserSCRAMCredentialsResponse:
		r.ErrorCode, r.ErrorMessage = code, message
	}
	refuseTopics(request, response, code, message)
	refuseItems(request, response, code, message)
	return response
}

func refuseTopics(request kmsg.Request, response kmsg.Response, code int16, message *string) {
	switch req := request.(type) {
	case *kmsg.CreateTopicsRequest:
		r := response.(*kmsg.CreateTopicsResponse)
		for _, topic := range req.Topics {
			result := kmsg.NewCreateTopicsResponseTopic()
			result.Topic, result.ErrorCode, result.ErrorMessage = topic.Topic, code, message
			r.Topics = append(r.Topics, result)
		}
	case *kmsg.CreatePartitionsRequest:
		r := response.(*kmsg.CreatePartitionsResponse)
		for _, topic := range req.Topics {
			r.Topics = append(r.Topics, kmsg.CreatePartitionsResponseTopic{Topic: topic.Topic, ErrorCode: code, ErrorMessage: message})
		}
	case *kmsg.DeleteTopicsRequest:
		r := response.(*kmsg.DeleteTopicsResponse)
		for _, name := range req.TopicNames {
			r.Topics = append(r.Topics, kmsg.DeleteTopicsResponseTopic{Topic: &name, ErrorCode: code, ErrorMessage: message})
		}
		for _, topic := range req.Topics {
			r.Topics = append(r.Topics, kmsg.DeleteTopicsResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID, ErrorCode: code, ErrorMessage: message})
		}
	case *kmsg.ElectLeadersRequest: // version 0 has no other place for it
		r := response.(*kmsg.ElectLeadersResponse)
		for _, topic := range req.Topics {
			result := kmsg.ElectLeadersResponseTopic{Topic: topic.Topic}
			for _, id := range topic.Partitions {
				result.Partitions = append(result.Partitions, kmsg.ElectLeadersResponseTopicPartition{Partition: id, ErrorCode: code})
			}
			r.Topics = append(r.Topics, result)
		}
	}
}

func refuseItems(request kmsg.Request, response kmsg.Response, code int16, message *string) {
	switch req := request.(type) {
	case *kmsg.IncrementalAlterConfigsRequest:
		r := response.(*kmsg.IncrementalAlterConfigsResponse)
		for _, item := range req.Resources {
			r.Resources = append(r.Resources, kmsg.IncrementalAlterConfigsResponseResource{
				ResourceType: item.ResourceType, ResourceName: item.ResourceName, ErrorCode: code, ErrorMessage: message,
			})
		}
	case *kmsg.AlterConfigsRequest:
		r := response.(*kmsg.AlterConfigsResponse)
		for _, item := range req.Resources {
			r.Resources = append(r.Resources, kmsg.AlterConfigsResponseResource{
				ResourceType: item.ResourceType, ResourceName: item.ResourceName, ErrorCode: code, ErrorMessage: message,
			})
		}
	case *kmsg.DescribeConfigsRequest:
		r := response.(*kmsg.DescribeConfigsResponse)
		for _, item := range req.Resources {
			r.Resources = append(r.Resources, kmsg.DescribeConfigsResponseResource{
				ResourceType: item.ResourceType, ResourceName: item.ResourceName, ErrorCode: code, ErrorMessage: message,
			})
		}
	case *kmsg.CreateACLsRequest:
		r := response.(*kmsg.CreateACLsResponse)
		for range req.Creations {
			r.Results = append(r.Results, kmsg.CreateACLsResponseResult{ErrorCode: code, ErrorMessage: message})
		}
	case *kmsg.DeleteACLsRequest:
		r := response.(*kmsg.DeleteACLsResponse)
		for range req.Filters {
			r.Results = append(r.Results, kmsg.DeleteACLsResponseResult{ErrorCode: code, ErrorMessage: message})
		}
	case *kmsg.AlterClientQuotasRequest:
		r := response.(*kmsg.AlterClientQuotasResponse)
		for _, entry := range req.Entries {
			result := kmsg.AlterClientQuotasResponseEntry{ErrorCode: code, ErrorMessage: message}
			for _, part := range entry.Entity {
				result.Entity = append(result.Entity, kmsg.AlterClientQuotasResponseEntryEntity(part))
			}
			r.Entries = append(r.Entries, result)
		}
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		r := response.(*kmsg.AlterUserSCRAMCredentialsResponse)
		refuse := func(user string) {
			r.Results = append(r.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{User: user, ErrorCode: code, ErrorMessage: message})
		}
		for _, deletion := range req.Deletions {
			refuse(deletion.Name)
		}
		for _, upsertion := range req.Upsertions {
			refuse(upsertion.Name)
		}
	}
}
