package draw

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func (d clientDrawer) apiVersions(int16) kmsg.Request {
	return &kmsg.ApiVersionsRequest{
		ClientSoftwareName: oneOf(d.drawer, "draw", "a-b.c", "", "no good", "-a"), ClientSoftwareVersion: rarely(d.drawer, 4, "1.0", ""),
	}
}

func (d clientDrawer) metadata(version int16) kmsg.Request {
	req := &kmsg.MetadataRequest{
		AllowAutoTopicCreation: d.oneIn(2), IncludeClusterAuthorizedOperations: d.oneIn(2), IncludeTopicAuthorizedOperations: d.oneIn(2),
	}
	if d.oneIn(6) {
		return req
	}
	req.Topics = several(d.drawer, func() kmsg.MetadataRequestTopic {
		name := rarely(d.drawer, 3, d.topic(), "absent", "..", "__share_group_state")
		if version >= 10 && d.oneIn(5) {
			return kmsg.MetadataRequestTopic{Topic: new(""), TopicID: d.idOf(name)}
		}
		return kmsg.MetadataRequestTopic{Topic: &name}
	})
	return req
}

func (d clientDrawer) page(int16) kmsg.Request {
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: oneOf[int32](d.drawer, 2000, 2000, 2, 1, 0)}
	for range 1 + d.IntN(3) {
		req.Topics = append(req.Topics, kmsg.DescribeTopicPartitionsRequestTopic{Topic: cmp.Or(d.topic(), "absent")}) // Kafka fails on ""
	}
	if d.oneIn(2) {
		req.Cursor = &kmsg.DescribeTopicPartitionsRequestCursor{Topic: d.topic(), Partition: oneOf[int32](d.drawer, 0, 0, 1, 1, 9, -1)}
	}
	return req
}

func (d clientDrawer) cluster(int16) kmsg.Request {
	return &kmsg.DescribeClusterRequest{
		IncludeClusterAuthorizedOperations: d.oneIn(2), EndpointType: oneOf[int8](d.drawer, 1, 1, 2, 3), IncludeFencedBrokers: d.oneIn(2),
	}
}

func (d clientDrawer) configDescription(int16) kmsg.Request {
	resource := kmsg.DescribeConfigsRequestResource{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: d.topic(),
		ConfigNames: oneOf(d.drawer, nil, []string{"compression.type", "retention.ms", "unheard.of"}),
	}
	if d.oneIn(2) {
		resource = kmsg.DescribeConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: oneOf(d.drawer, "1", "1", "1", "", "2", "one"),
			ConfigNames: []string{
				"auto.create.topics.enable", "broker.id", "default.replication.factor", "delete.topic.enable",
				"group.initial.rebalance.delay.ms", "group.max.session.timeout.ms", "group.min.session.timeout.ms",
				"log.retention.check.interval.ms", "log.retention.hours", "message.max.bytes", "min.insync.replicas", "node.id",
				"num.partitions", "offset.metadata.max.bytes", "offsets.topic.num.partitions", "replica.lag.time.max.ms",
			},
		}
	}
	return &kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{resource}, IncludeSynonyms: d.oneIn(2)}
}

func (d clientDrawer) configResources(int16) kmsg.Request {
	return &kmsg.ListConfigResourcesRequest{ResourceTypes: several(d.drawer, func() int8 {
		return rarely(d.drawer, 6, int8(oneOf(d.drawer, kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker)), 3)
	})}
}

// configEdit sets a config that bears on writes, or one that no broker lets change.
func (d clientDrawer) configEdit(int16) kmsg.Request {
	setting := oneOf(d.drawer,
		[2]string{"compression.type", oneOf(d.drawer, "producer", "uncompressed", "gzip", "snappy", "lz4", "zstd")},
		[2]string{"max.message.bytes", "2000"}, [2]string{"max.decompressed.message.bytes", "2000"},
		[2]string{"message.timestamp.before.max.ms", "86400000"}, [2]string{"message.timestamp.after.max.ms", "600000"},
		[2]string{"min.insync.replicas", "2"}, [2]string{"retention.ms", "soon"},
	)
	resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: d.topic()}
	if d.oneIn(8) {
		resource = kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "1"}
		setting = oneOf(d.drawer, [2]string{"num.partitions", "2"}, [2]string{"log.retention.hours", "1"})
	}
	resource.Configs = []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: setting[0], Value: &setting[1]}}
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{resource}}
}

func (d clientDrawer) quotas(int16) kmsg.Request {
	return &kmsg.DescribeClientQuotasRequest{Strict: d.oneIn(2), Components: several(d.drawer, func() kmsg.DescribeClientQuotasRequestComponent {
		component := kmsg.DescribeClientQuotasRequestComponent{
			EntityType: oneOf(d.drawer, "client-id", "client-id", "user", "ip", "odd"), MatchType: kmsg.QuotasMatchType(d.IntN(3)),
		}
		if component.MatchType == kmsg.QuotasMatchTypeExact {
			component.Match = new("marker")
		}
		return component
	})}
}

func (d clientDrawer) users(int16) kmsg.Request {
	return &kmsg.DescribeUserSCRAMCredentialsRequest{Users: several(d.drawer, func() kmsg.DescribeUserSCRAMCredentialsRequestUser {
		return kmsg.DescribeUserSCRAMCredentialsRequestUser{Name: oneOf(d.drawer, "alice", "bob")}
	})}
}
