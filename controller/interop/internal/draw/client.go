package draw

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// Client is what one client of a broker knows. Its topics and groups are its own, so that it needs no fresh cluster.
type Client struct {
	// Name begins the names of its topics and groups.
	Name string
	// Began is the time from which records' timestamps are counted.
	Began    time.Time
	Image    *metadata.Image
	Versions protocol.Versions

	// next is a request that must come before any other.
	next kmsg.Request

	members   map[string]*member
	consumers map[consumerKey]consumer
	producers map[string]producer
	sequences map[sequenceKey]int32
	// trimmed has the topics from which it has asked to delete records.
	trimmed map[string]bool
	// limited has the topics for which it has set max.decompressed.message.bytes.
	limited map[string]bool
}

// NewClient returns a client that has sent nothing yet. Its Image must be set before it draws a request.
func NewClient(name string, began time.Time, versions protocol.Versions) *Client {
	c := &Client{
		Name: name, Began: began, Versions: versions,
		members: map[string]*member{}, producers: map[string]producer{}, sequences: map[sequenceKey]int32{},
		consumers: map[consumerKey]consumer{}, trimmed: map[string]bool{}, limited: map[string]bool{},
	}
	c.next = &kmsg.InitProducerIDRequest{TransactionalID: &c.TransactionalIDs()[0], TransactionTimeoutMillis: longTransaction}
	return c
}

type clientDrawer struct {
	drawer
	*Client
}

type clientKind struct {
	key    kmsg.Key
	weight int
	draw   func(clientDrawer, int16) kmsg.Request
}

func clientKinds() []clientKind {
	type d = clientDrawer
	return []clientKind{
		{kmsg.Produce, 36, d.produce}, {kmsg.Fetch, 10, d.fetch}, {kmsg.ListOffsets, 8, d.listOffsets},
		{kmsg.OffsetForLeaderEpoch, 2, d.epochEnd}, {kmsg.DeleteRecords, 2, d.recordDeletion},
		{kmsg.DescribeLogDirs, 1, d.logDirs},

		{kmsg.InitProducerID, 5, d.producerID}, {kmsg.AddPartitionsToTxn, 8, d.partitionAddition},
		{kmsg.AddOffsetsToTxn, 3, d.offsetAddition}, {kmsg.TxnOffsetCommit, 7, d.transactionalCommit}, {kmsg.EndTxn, 9, d.end},
		{kmsg.WriteTxnMarkers, 2, d.markers}, {kmsg.DescribeProducers, 3, d.producerDescription},
		{kmsg.DescribeTransactions, 4, d.transactionDescription}, {kmsg.ListTransactions, 2, d.transactionList},

		{kmsg.FindCoordinator, 2, d.coordinator}, {kmsg.JoinGroup, 8, d.join}, {kmsg.SyncGroup, 7, d.sync},
		{kmsg.Heartbeat, 3, d.memberHeartbeat}, {kmsg.LeaveGroup, 2, d.leave}, {kmsg.OffsetCommit, 7, d.commit},
		{kmsg.OffsetFetch, 4, d.committed}, {kmsg.OffsetDelete, 3, d.offsetDeletion}, {kmsg.ListGroups, 2, d.groupList},
		{kmsg.DescribeGroups, 3, d.groupDescription}, {kmsg.DeleteGroups, 2, d.groupDeletion},
		{kmsg.ConsumerGroupHeartbeat, 24, d.consumerHeartbeat}, {kmsg.ConsumerGroupDescribe, 5, d.consumerGroupDescription},

		{kmsg.ApiVersions, 1, d.apiVersions}, {kmsg.Metadata, 4, d.metadata}, {kmsg.DescribeTopicPartitions, 3, d.page},
		{kmsg.DescribeCluster, 1, d.cluster}, {kmsg.DescribeConfigs, 3, d.configDescription},
		{kmsg.ListConfigResources, 1, d.configResources}, {kmsg.IncrementalAlterConfigs, 2, d.configEdit},
		{kmsg.DescribeClientQuotas, 1, d.quotas}, {kmsg.DescribeUserSCRAMCredentials, 1, d.users},
		{kmsg.DescribeACLs, 1, d.aclDescription},

		{kmsg.CreateTopics, 1, validated(drawer.topicCreation)}, {kmsg.CreatePartitions, 1, validated(drawer.partitionCreation)},
		{kmsg.AlterConfigs, 1, validated(drawer.configReplacement)}, {kmsg.IncrementalAlterConfigs, 1, validated(drawer.configEdits)},
		{kmsg.AlterClientQuotas, 1, validated(drawer.quotaChange)}, {kmsg.ElectLeaders, 1, asForController(drawer.election)},
		{kmsg.AlterPartitionAssignments, 1, asForController(drawer.reassignment)},
		{kmsg.ListPartitionReassignments, 1, asForController(drawer.reassignmentList)},
		{kmsg.CreateACLs, 1, asForController(drawer.aclCreation)}, {kmsg.DeleteACLs, 1, asForController(drawer.aclDeletion)},
		{kmsg.AlterUserSCRAMCredentials, 1, asForController(drawer.credentialChange)},
		{kmsg.DeleteTopics, 1, d.absentTopicDeletion}, {kmsg.UnregisterBroker, 1, d.absentBrokerRemoval},
		{kmsg.UpdateFeatures, 1, d.impossibleFeatureUpdate}, {kmsg.DescribeQuorum, 1, d.quorum},
		{kmsg.AddRaftVoter, 1, d.voterAddition}, {kmsg.RemoveRaftVoter, 1, d.absentVoterRemoval},
		{kmsg.UnregisterController, 1, d.absentControllerRemoval},
	}
}

// ClientKeys returns the kinds of request that [Client.Request] draws.
func ClientKeys() (keys []kmsg.Key) {
	for _, kind := range clientKinds() {
		keys = append(keys, kind.key)
	}
	return keys
}

// Request draws one request, and its version. No request waits for time to pass, or for another client.
func (c *Client) Request(random *rand.Rand) kmsg.Request {
	d := clientDrawer{drawer{Rand: random, image: c.Image}, c}
	if next := c.next; next != nil {
		c.next = nil
		return next
	}
	var lots []clientKind
	for _, kind := range clientKinds() {
		lots = append(lots, slices.Repeat([]clientKind{kind}, kind.weight)...)
	}
	kind := oneOf(d.drawer, lots...)
	versions := c.Versions[kind.key]
	version := rarely(d.drawer, 2, versions.Newest, versions.Oldest+int16(d.IntN(int(versions.Newest-versions.Oldest)+1)))
	request := kind.draw(d, version)
	request.SetVersion(version)
	return request
}

// Learn takes from an answer what later requests build on.
func (c *Client) Learn(request kmsg.Request, response kmsg.Response) {
	switch req := request.(type) {
	case *kmsg.JoinGroupRequest:
		c.joined(req, response.(*kmsg.JoinGroupResponse))
	case *kmsg.LeaveGroupRequest:
		c.left(req, response.(*kmsg.LeaveGroupResponse))
	case *kmsg.ConsumerGroupHeartbeatRequest:
		c.heartbeatAnswered(req, response.(*kmsg.ConsumerGroupHeartbeatResponse))
	case *kmsg.IncrementalAlterConfigsRequest:
		if !req.ValidateOnly && req.Resources[0].Configs[0].Name == "max.decompressed.message.bytes" {
			c.limited[req.Resources[0].ResourceName] = true
		}
	case *kmsg.DeleteRecordsRequest:
		c.trimmed[req.Topics[0].Topic] = true
	case *kmsg.ProduceRequest:
		c.produced(req, response.(*kmsg.ProduceResponse))
	case *kmsg.InitProducerIDRequest:
		c.initialized(req, response.(*kmsg.InitProducerIDResponse))
	case *kmsg.EndTxnRequest:
		c.ended(req, response.(*kmsg.EndTxnResponse))
	}
}

// The last parts of the names of a client's topics. The broker puts its own time on the records of the second.
const (
	plainTopic   = "-plain"
	stampedTopic = "-stamped"
)

// Topics returns the names of the topics that the client creates.
func (c *Client) Topics() []string { return []string{c.Name + plainTopic, c.Name + stampedTopic} }

// Creation creates the client's topics.
func (c *Client) Creation() kmsg.Request {
	return &kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: timeoutMillis, Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: c.Name + plainTopic, NumPartitions: 2, ReplicationFactor: 1},
		{Topic: c.Name + stampedTopic, NumPartitions: 1, ReplicationFactor: 1, Configs: []kmsg.CreateTopicsRequestTopicConfig{
			{Name: "message.timestamp.type", Value: new("LogAppendTime")},
		}},
	}}
}

func (d clientDrawer) topic() string {
	return rarely(d.drawer, 10, d.Name+oneOf(d.drawer, plainTopic, plainTopic, plainTopic, stampedTopic), "absent", "no good", "")
}

func (d clientDrawer) idOf(name string) [16]byte {
	if topic, exists := d.Image.Topic(name); exists {
		return topic.ID()
	}
	return d.uuid()
}

// partitions never names one twice.
func (d clientDrawer) partitions() []int32 {
	return rarely(d.drawer, 4, []int32{0}, []int32{1}, []int32{0, 1}, []int32{1, 0}, []int32{-1}, []int32{0, 9})
}

func (d clientDrawer) leaderEpoch() int32 {
	return rarely(d.drawer, 12, oneOf[int32](d.drawer, -1, 0), 3)
}
