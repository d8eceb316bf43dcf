package protocol

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// MetadataTopic is the name under which the log itself is fetched.
const MetadataTopic = "__cluster_metadata"

// MetadataTopicID is its id.
func MetadataTopicID() metadata.TopicID { return metadata.TopicID{15: 1} }

// ControllerEndpoints is the EndpointType with which DescribeCluster asks for controllers.
const ControllerEndpoints = 2

// NewDescribeQuorum returns the request for the quorum of the metadata log.
func NewDescribeQuorum() *kmsg.DescribeQuorumRequest {
	req := kmsg.NewPtrDescribeQuorumRequest()
	req.Topics = []kmsg.DescribeQuorumRequestTopic{{Topic: MetadataTopic, Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)}}
	return req
}
