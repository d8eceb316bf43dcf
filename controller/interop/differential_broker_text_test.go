package interop

import (
	"fmt"
	"math"
	"net"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
)

// comparable returns a response as sorted lines. It first takes out what each broker chooses for itself, and
// the differences that docs/compatibility.md lists.
func (s *brokerSide) comparable(request kmsg.Request, response kmsg.Response) []string {
	s.levelGroups(response)
	s.levelReads(response)
	s.levelTransactions(response)
	lines := s.levelRecords(request, response)
	lines = append(lines, s.answerLines(reflect.ValueOf(response).Elem(), "")...)
	// It counts whether an item that was named twice is answered twice.
	seen := map[string]int{}
	for i, line := range lines {
		lines[i] += strings.Repeat(" (again)", seen[line])
		seen[line]++
	}
	slices.Sort(lines)
	return lines
}

// ownClock stands for a time that the broker's clock has shown during the run.
const ownClock = 1

func (s *brokerSide) levelTime(millis int64) int64 {
	if millis >= s.client.Began.UnixMilli() && millis <= time.Now().UnixMilli() {
		return ownClock
	}
	return millis
}

// levelRecords returns a line for each batch that was fetched.
func (s *brokerSide) levelRecords(request kmsg.Request, response kmsg.Response) (lines []string) {
	switch resp := response.(type) {
	case *kmsg.ProduceResponse:
		for _, topic := range resp.Topics {
			for i, p := range topic.Partitions {
				topic.Partitions[i].LogAppendTime = s.levelTime(p.LogAppendTime)
			}
		}
	case *kmsg.ListOffsetsResponse:
		for _, topic := range resp.Topics {
			for i, p := range topic.Partitions {
				topic.Partitions[i].Timestamp = s.levelTime(p.Timestamp)
				// Which record is the newest may depend on whether the clock has ticked between two appends.
				if s.levelTime(p.Timestamp) == ownClock && asksForNewest(request.(*kmsg.ListOffsetsRequest), p.Partition) {
					topic.Partitions[i].Offset = ownClock
				}
			}
		}
	case *kmsg.FetchResponse:
		resp.SessionID = 0
		for _, topic := range resp.Topics {
			for i := range topic.Partitions {
				lines = append(lines, s.levelFetched(&topic.Partitions[i])...)
			}
		}
	case *kmsg.DescribeLogDirsResponse:
		for i, dir := range resp.Dirs {
			resp.Dirs[i] = kmsg.DescribeLogDirsResponseDir{ErrorCode: dir.ErrorCode, Topics: dir.Topics}
			for _, topic := range dir.Topics {
				for j := range topic.Partitions {
					topic.Partitions[j].Size = min(topic.Partitions[j].Size, 1)
				}
			}
		}
	}
	return lines
}

func asksForNewest(req *kmsg.ListOffsetsRequest, partition int32) bool {
	const newest = -3
	return slices.ContainsFunc(req.Topics[0].Partitions, func(p kmsg.ListOffsetsRequestTopicPartition) bool {
		return p.Partition == partition && p.Timestamp == newest
	})
}

// levelFetched turns the batches into lines. As clients do, it passes over a last batch that is cut short, and over
// aborted transactions that begin after the batches.
func (s *brokerSide) levelFetched(p *kmsg.FetchResponseTopicPartition) (lines []string) {
	encoded := p.RecordBatches
	p.RecordBatches = nil
	lastOffset := int64(-1)
	const logAppendTime, codecMask, lengthEnd = 8, 7, 12
	for b := new(kmsg.RecordBatch); b.ReadFrom(encoded) == nil; encoded = encoded[lengthEnd+b.Length:] {
		s.levelProducer(&b.ProducerID)
		line := fmt.Sprintf("partition %d: batch %d+%d, epoch %d, attributes %d, time %d, producer %d/%d/%d:", p.Partition,
			b.FirstOffset, b.LastOffsetDelta, b.PartitionLeaderEpoch, b.Attributes, s.levelTime(b.MaxTimestamp),
			b.ProducerID, b.ProducerEpoch, b.FirstSequence)
		plain, err := kgo.DefaultDecompressor().Decompress(b.Records, kgo.CompressionCodecType(b.Attributes&codecMask))
		must(s.t, err)
		for len(plain) > 0 {
			var r kmsg.Record
			must(s.t, r.ReadFrom(plain))
			line += fmt.Sprintf(" %d %q=%.9q (null %t) %q", r.OffsetDelta, r.Key, r.Value, r.Value == nil, r.Headers)
			if b.Attributes&logAppendTime == 0 {
				line += fmt.Sprint(" at ", s.levelTime(b.FirstTimestamp+r.TimestampDelta64))
			}
			plain = plain[kbin.VarintLen(r.Length)+int(r.Length):]
		}
		lines = append(lines, line)
		lastOffset = b.FirstOffset + int64(b.LastOffsetDelta)
	}
	p.AbortedTransactions = slices.DeleteFunc(p.AbortedTransactions, func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		return t.FirstOffset > lastOffset
	})
	for i := range p.AbortedTransactions {
		s.levelProducer(&p.AbortedTransactions[i].ProducerID)
	}
	return lines
}

// levelProducer leaves alone the ids that a client has made up, which are far higher than any that is handed out.
func (s *brokerSide) levelProducer(id *int64) {
	if *id >= 0 && *id <= math.MaxInt32 {
		*id = int64(s.symbols.of(s.client.Name+" producers", *id))
	}
}

func (s *brokerSide) levelTransactions(response kmsg.Response) {
	switch resp := response.(type) {
	case *kmsg.InitProducerIDResponse:
		s.levelProducer(&resp.ProducerID)
	case *kmsg.EndTxnResponse:
		s.levelProducer(&resp.ProducerID)
	case *kmsg.DescribeProducersResponse:
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				for i, producer := range p.ActiveProducers {
					s.levelProducer(&p.ActiveProducers[i].ProducerID)
					p.ActiveProducers[i].LastTimestamp = s.levelTime(producer.LastTimestamp)
				}
			}
		}
	case *kmsg.DescribeTransactionsResponse:
		for i, t := range resp.TransactionStates {
			if t.ErrorCode == 0 {
				s.levelProducer(&resp.TransactionStates[i].ProducerID)
			}
			resp.TransactionStates[i].StartTimestamp = s.levelTime(t.StartTimestamp)
			for _, topic := range t.Topics {
				slices.Sort(topic.Partitions)
			}
		}
	case *kmsg.ListTransactionsResponse:
		resp.TransactionStates = slices.DeleteFunc(resp.TransactionStates, func(t kmsg.ListTransactionsResponseTransactionState) bool {
			return !slices.Contains(s.client.TransactionalIDs(), t.TransactionalID)
		})
		for i := range resp.TransactionStates {
			s.levelProducer(&resp.TransactionStates[i].ProducerID)
		}
	}
}

// levelMember leaves alone the ids that a client has made up, which are shorter than any that a coordinator makes.
func (s *brokerSide) levelMember(id *string) {
	if len(*id) > len("stranger") {
		*id = fmt.Sprint("member ", s.symbols.of(s.client.Name, *id))
	}
}

func (s *brokerSide) levelGroups(response kmsg.Response) {
	switch resp := response.(type) {
	case *kmsg.JoinGroupResponse:
		// A restarted static member may be told of any leader but itself, so that it does not assign.
		resp.LeaderID = fmt.Sprint("itself: ", resp.LeaderID == resp.MemberID)
		s.levelMember(&resp.MemberID)
		for i := range resp.Members {
			s.levelMember(&resp.Members[i].MemberID)
		}
	case *kmsg.LeaveGroupResponse:
		for i := range resp.Members {
			s.levelMember(&resp.Members[i].MemberID)
		}
	case *kmsg.DescribeGroupsResponse:
		for _, group := range resp.Groups {
			for i := range group.Members {
				s.levelMember(&group.Members[i].MemberID)
				group.Members[i].ClientHost = ""
				if group.State != "Stable" {
					group.Members[i].MemberAssignment = nil
				}
			}
		}
	case *kmsg.ConsumerGroupHeartbeatResponse:
		if resp.Assignment != nil {
			for i, topic := range resp.Assignment.Topics {
				resp.Assignment.Topics[i].TopicID = s.levelAssigned(topic.TopicID, topic.Partitions)
			}
			slices.SortFunc(resp.Assignment.Topics, func(a, b kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic) int {
				return slices.Compare(a.TopicID[:], b.TopicID[:])
			})
		}
	case *kmsg.ConsumerGroupDescribeResponse:
		for _, group := range resp.Groups {
			for i := range group.Members {
				s.levelConsumer(&group.Members[i])
			}
		}
	case *kmsg.ListGroupsResponse:
		resp.Groups = slices.DeleteFunc(resp.Groups, func(g kmsg.ListGroupsResponseGroup) bool {
			return !strings.HasPrefix(g.Group, s.client.Name+"-")
		})
	case *kmsg.FindCoordinatorResponse:
		s.levelPort(resp.Host, &resp.Port)
		for i, found := range resp.Coordinators {
			s.levelPort(found.Host, &resp.Coordinators[i].Port)
		}
	}
}

// levelAssigned sorts the partitions, and returns what stands for the topic's id.
func (s *brokerSide) levelAssigned(id [16]byte, partitions []int32) [16]byte {
	slices.Sort(partitions)
	topic, _ := s.image.TopicByID(id)
	return [16]byte{byte(slices.Index(s.client.Topics(), topic.Name()))}
}

func (s *brokerSide) levelConsumer(m *kmsg.ConsumerGroupDescribeResponseGroupMember) {
	s.levelMember(&m.MemberID)
	m.ClientHost = ""
	slices.Sort(m.SubscribedTopics)
	for _, assignment := range []kmsg.Assignment{m.Assignment, m.TargetAssignment} {
		for i, topic := range assignment.TopicPartitions {
			assignment.TopicPartitions[i].TopicID = s.levelAssigned(topic.TopicID, topic.Partitions)
		}
		slices.SortFunc(assignment.TopicPartitions, func(a, b kmsg.AssignmentTopicPartition) int { return strings.Compare(a.Topic, b.Topic) })
	}
}

func (s *brokerSide) levelPort(host string, port *int32) {
	if net.JoinHostPort(host, fmt.Sprint(*port)) == s.addr {
		*port = 9092
	}
}

func (s *brokerSide) levelClusterID(id *string) {
	if id != nil && *id == s.clusterID {
		*id = "its own"
	}
}

func (s *brokerSide) levelReads(response kmsg.Response) {
	switch resp := response.(type) {
	case *kmsg.ApiVersionsResponse:
		*resp = kmsg.ApiVersionsResponse{ErrorCode: resp.ErrorCode}
	case *kmsg.MetadataResponse:
		s.levelClusterID(resp.ClusterID)
		for i, b := range resp.Brokers {
			s.levelPort(b.Host, &resp.Brokers[i].Port)
		}
	case *kmsg.DescribeClusterResponse:
		s.levelClusterID(&resp.ClusterID)
		for i, b := range resp.Brokers {
			s.levelPort(b.Host, &resp.Brokers[i].Port)
		}
	case *kmsg.DescribeQuorumResponse: // each broker has a controller of its own
		resp.Nodes = nil
		for _, topic := range resp.Topics {
			for i, p := range topic.Partitions {
				topic.Partitions[i] = kmsg.DescribeQuorumResponseTopicPartition{Partition: p.Partition, ErrorCode: p.ErrorCode}
			}
		}
	case *kmsg.ListConfigResourcesResponse:
		resp.ConfigResources = slices.DeleteFunc(resp.ConfigResources, func(r kmsg.ListConfigResourcesResponseConfigResource) bool {
			return r.Type == int8(kmsg.ConfigResourceTypeBrokerLogger)
		})
	case *kmsg.DescribeConfigsResponse:
		for i, resource := range resp.Resources {
			resp.Resources[i].Configs = levelConfigs(resource.Configs)
		}
	}
}

func levelConfigs(listed []kmsg.DescribeConfigsResponseResourceConfig) []kmsg.DescribeConfigsResponseResourceConfig {
	for i := range listed {
		listed[i].Documentation = nil
		listed[i].ConfigSynonyms = slices.DeleteFunc(listed[i].ConfigSynonyms, func(s kmsg.DescribeConfigsResponseResourceConfigConfigSynonym) bool {
			return s.Source == kmsg.ConfigSourceDefaultConfig
		})
	}
	return slices.DeleteFunc(listed, func(c kmsg.DescribeConfigsResponseResourceConfig) bool { return c.Name == configs.Stateless })
}
