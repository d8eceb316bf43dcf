package controllertest_test

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
)

// The answers that these tests expect are those of Kafka 4.4.0.

func runOrdersWith(t *testing.T, configs map[string]string, test func(c rig)) {
	t.Helper()
	run(t, controllertest.Options{Controllers: 1, RetentionInterval: time.Second}, func(c rig) {
		spec := orders()
		spec.Configs = configs
		c.CreateTopic(spec)
		test(c)
	})
}

// produceEdited sends one record to orders-0, in a batch that edit has changed.
func (c rig) produceEdited(value string, edit func(*kmsg.RecordBatch)) error {
	record := kmsg.Record{Value: []byte(value)}
	record.Length = int32(len(record.AppendTo(nil)) - 1)
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		Magic: 2, FirstTimestamp: now, MaxTimestamp: now, ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1,
		NumRecords: 1, Records: record.AppendTo(nil),
	}
	edit(&batch)
	encoded := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(encoded[8:], uint32(len(encoded)-12))
	binary.BigEndian.PutUint32(encoded[17:], crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli)))
	resp := ask[*kmsg.ProduceResponse](c, c.client(), 1, &kmsg.ProduceRequest{Acks: -1, TimeoutMillis: 5000, Topics: []kmsg.ProduceRequestTopic{
		{Topic: "orders", TopicID: c.Partition("orders", 0).TopicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: encoded}}},
	}})
	return kerr.ErrorForCode(resp.Topics[0].Partitions[0].ErrorCode)
}

func TestABatchWithoutMaxTimestampIsFoundAndKept(t *testing.T) {
	runOrdersWith(t, nil, func(c rig) {
		written := time.Now()
		c.must(c.produceEdited("unset", func(b *kmsg.RecordBatch) { b.MaxTimestamp = -1 }))
		time.Sleep(2 * time.Second)
		c.wantLog(1, "unset")
		found, err := c.admin().ListOffsetsAfterMilli(c.Context(), written.UnixMilli(), "orders")
		c.must(err)
		same(c, "the offset by time", found["orders"][0].Offset, 0)
	})
}

func TestRecordsWithoutTimestampsAgeFromTheirArrival(t *testing.T) {
	runOrdersWith(t, map[string]string{"retention.ms": "5000"}, func(c rig) {
		c.must(c.produceEdited("timeless", func(b *kmsg.RecordBatch) { b.FirstTimestamp = -1 }))
		time.Sleep(3 * time.Second)
		c.wantLog(2, "timeless")
		time.Sleep(4 * time.Second)
		c.wantLog(2)
	})
}

func TestOddBatchesAreRefused(t *testing.T) {
	const hour = 3_600_000
	runOrdersWith(t, map[string]string{"message.timestamp.before.max.ms": "60000"}, func(c rig) {
		for name, test := range map[string]struct {
			edit func(*kmsg.RecordBatch)
			want error
		}{
			"two hours ahead":    {func(b *kmsg.RecordBatch) { b.FirstTimestamp += 2 * hour }, kerr.InvalidTimestamp},
			"an hour old":        {func(b *kmsg.RecordBatch) { b.FirstTimestamp -= hour }, kerr.InvalidTimestamp},
			"not gzip":           {func(b *kmsg.RecordBatch) { b.Attributes = 1 }, kerr.UnknownServerError},
			"a control batch":    {func(b *kmsg.RecordBatch) { b.Attributes = 0x20 }, nil},
			"a base offset":      {func(b *kmsg.RecordBatch) { b.FirstOffset = 1 }, kerr.InvalidRecord},
			"no sequence":        {func(b *kmsg.RecordBatch) { b.ProducerID = 1 }, kerr.InvalidRecord},
			"a record too many":  {func(b *kmsg.RecordBatch) { b.Records = append(b.Records, b.Records...) }, kerr.InvalidRecord},
			"a record cut short": {func(b *kmsg.RecordBatch) { b.Records = b.Records[:4] }, kerr.InvalidRecord},
		} {
			c.t.Log(name)
			c.wantError(c.produceEdited(name, test.edit), test.want)
		}
		c.wantLog(1)
	})
}

func TestATopicsCompressionReplacesTheProducers(t *testing.T) {
	for name, want := range map[string]uint8{"uncompressed": 0, "gzip": 1, "snappy": 2, "producer": 3} {
		runOrdersWith(t, map[string]string{"compression.type": name}, func(c rig) {
			long := strings.Repeat("x", 1000)
			c.write(c.client(kgo.ProducerBatchCompression(kgo.Lz4Compression())), long)
			read := c.client(kgo.ConsumeTopics("orders")).PollFetches(c.Context()).Records()[0]
			same(c, name, read.Attrs.CompressionType(), want)
			same(c, name, string(read.Value), long)
		})
	}
	runOrdersWith(t, map[string]string{"compression.type": "zstd"}, func(c rig) {
		c.write(c.client(), "a")
		c.wantLog(2, "a")
	})
}

func TestABatchMustFitASegment(t *testing.T) {
	runOrdersWith(t, map[string]string{"max.message.bytes": "2000000", "segment.bytes": "1048576"}, func(c rig) {
		c.wantError(c.produceEdited(strings.Repeat("x", 1<<20), func(*kmsg.RecordBatch) {}), kerr.RecordListTooLarge)
	})
}

func TestACompressedRecordMustFitItsLimit(t *testing.T) {
	runOrdersWith(t, map[string]string{"max.decompressed.message.bytes": "2000"}, func(c rig) {
		long := strings.Repeat("x", 2000)
		c.wantError(c.tryWrite(c.client(kgo.ProducerBatchCompression(kgo.GzipCompression())), 0, long), kerr.InvalidRecord)
		c.write(c.client(kgo.ProducerBatchCompression(kgo.NoCompression())), long)
	})
}

func TestFlushedRecordsSurviveAPowerCut(t *testing.T) {
	runOrdersWith(t, map[string]string{"flush.messages": "2"}, func(c rig) {
		c.write(c.client(), "a", "b", "c")
		c.Broker(2).CutPower()
		c.wantLog(2, "a", "b")
		c.Broker(1).CutPower()
		c.wantLog(1, "a", "b")
	})
}

func TestSessionsThatKafkaDoesNotAllowAreRefused(t *testing.T) {
	runOrdersWith(t, nil, func(c rig) {
		client := c.client()
		for millis, want := range map[int32]*kerr.Error{
			2000: kerr.InvalidSessionTimeout, 6000: kerr.MemberIDRequired, 1_800_001: kerr.InvalidSessionTimeout,
		} {
			joined, err := (&kmsg.JoinGroupRequest{
				Group: "billing", SessionTimeoutMillis: millis, ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
			}).RequestWith(c.Context(), client)
			c.must(err)
			c.wantError(kerr.ErrorForCode(joined.ErrorCode), want)
		}
		fetch := kmsg.NewPtrFetchRequest()
		fetch.SessionID = 7
		fetch.SessionEpoch = 1
		c.wantError(kerr.ErrorForCode(ask[*kmsg.FetchResponse](c, client, 1, fetch).ErrorCode), kerr.FetchSessionIDNotFound)
	})
}

func TestMetadataIsKafkas(t *testing.T) {
	runOrdersWith(t, nil, func(c rig) {
		client := c.client()
		topics := ask[*kmsg.MetadataResponse](c, client, 1, &kmsg.MetadataRequest{
			Topics: []kmsg.MetadataRequestTopic{
				{Topic: new("orders")}, {Topic: new("no good")}, {Topic: new("absent")}, {Topic: new("orders")},
			},
			IncludeTopicAuthorizedOperations: true,
		}).Topics
		same(c, "topics, of which one was named twice", len(topics), 3)
		same(c, "operations without an authorizer", topics[0].AuthorizedOperations, 0b1101_1111_1000)
		c.wantError(kerr.ErrorForCode(topics[1].ErrorCode), kerr.InvalidTopicException)
		c.wantError(kerr.ErrorForCode(topics[2].ErrorCode), kerr.UnknownTopicOrPartition)

		page := ask[*kmsg.DescribeTopicPartitionsResponse](c, client, 1, &kmsg.DescribeTopicPartitionsRequest{
			Topics: []kmsg.DescribeTopicPartitionsRequestTopic{{Topic: "orders"}},
			Cursor: &kmsg.DescribeTopicPartitionsRequestCursor{Topic: "absent"},
		})
		c.wantError(kerr.ErrorForCode(page.Topics[0].ErrorCode), kerr.InvalidRequest)
	})
}

func TestABrokerShowsItsFixedConfigsAndKeepsThem(t *testing.T) {
	options := controllertest.Options{Controllers: 1, Controller: func(config *controller.Config) { config.DefaultPartitions = 6 }}
	run(t, options, func(c rig) {
		client := c.client()
		admin := kadm.NewClient(client)
		altered, err := admin.AlterBrokerConfigs(c.Context(), []kadm.AlterConfig{{Name: "num.partitions", Value: new("2")}}, 2)
		c.must(err)
		c.wantError(altered[0].Err, kerr.InvalidRequest)
		altered, err = admin.AlterBrokerConfigs(c.Context(), []kadm.AlterConfig{{Name: "cordoned.log.dirs", Value: new("")}})
		c.must(err)
		c.wantError(altered[0].Err, kerr.InvalidRequest)

		want := map[string]string{
			"num.partitions": "6", "default.replication.factor": "1", "auto.create.topics.enable": "false",
			"log.retention.hours": "168", "broker.id": "2",
		}
		described, err := admin.DescribeBrokerConfigs(c.Context(), 2)
		c.must(err)
		got := map[string]string{}
		for _, config := range described[0].Configs {
			if want[config.Key] != "" {
				got[config.Key] = config.MaybeValue()
			}
		}
		same(c, "configs", got, want)

		other := ask[*kmsg.DescribeConfigsResponse](c, client, 1, &kmsg.DescribeConfigsRequest{
			Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kmsg.ConfigResourceTypeBroker, ResourceName: "2"}},
		})
		c.wantError(kerr.ErrorForCode(other.Resources[0].ErrorCode), kerr.InvalidRequest)
	})
}

func TestANewClientGetsPastAPausedBroker(t *testing.T) {
	runOrdersWith(t, nil, func(c rig) {
		c.Broker(1).Pause()
		c.Settle()
		began := time.Now()
		_, err := c.Dial(c.Context(), "tcp", c.Broker(1).Addr())
		c.wantError(err, nil, "deadline exceeded")
		same(c, "the dial's time", time.Since(began), 10*time.Second)
		c.write(c.client(), "a")
		c.wantLog(2, "a")
	})
}

func TestWhatIsAbsentIsNotClaimedAndAskingForItShows(t *testing.T) {
	runOrdersWith(t, nil, func(c rig) {
		versions := ask[*kmsg.ApiVersionsResponse](c, c.client(), 1, &kmsg.ApiVersionsRequest{ClientSoftwareName: "test", ClientSoftwareVersion: "1"})
		claimed := fmt.Sprint(versions.SupportedFeatures, versions.FinalizedFeatures)
		wantText(c.t, claimed, "metadata.version")
		for _, name := range []string{"share.version", "streams.version"} {
			same(c, "it claims "+name, strings.Contains(claimed, name), false)
		}
		raised := ask[*kmsg.UpdateFeaturesResponse](c, c.client(), 1, &kmsg.UpdateFeaturesRequest{
			FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: "share.version", MaxVersionLevel: 1, UpgradeType: 1}},
		})
		c.wantError(kerr.ErrorForCode(raised.ErrorCode), kerr.InvalidUpdateVersion)

		found := ask[*kmsg.FindCoordinatorResponse](c, c.client(), 1, &kmsg.FindCoordinatorRequest{CoordinatorType: 2, CoordinatorKeys: []string{"a"}})
		c.wantError(kerr.ErrorForCode(found.Coordinators[0].ErrorCode), kerr.InvalidRequest)
		ask[*kmsg.IncrementalAlterConfigsResponse](c, c.client(), 1, &kmsg.IncrementalAlterConfigsRequest{
			Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
				ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "billing",
				Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "share.auto.offset.reset", Value: new("earliest")}},
			}},
		})
		wantText(c.t, c.Timeline().String(), "asked for a share coordinator", "lack share groups")

		conn, err := c.Dial(c.Context(), "tcp", c.Broker(1).Addr())
		c.must(err)
		defer conn.Close()
		_, err = conn.Write(kmsg.NewRequestFormatter().AppendRequest(nil, &kmsg.ShareGroupHeartbeatRequest{Version: 1}, 1))
		c.must(err)
		_, err = conn.Read(make([]byte, 1))
		c.wantError(err, nil)
		wantText(c.t, c.Timeline().String(), "asked to turn on share.version", "broker 1 hangs up on a client", "ShareGroupHeartbeat")
	})
}

func TestOffsetsAreDeletedOnceNobodyReadsTheirTopic(t *testing.T) {
	runOrdersWith(t, nil, func(c rig) {
		c.write(c.client(), "a")
		consumer := c.member()
		c.read(consumer, 1)
		c.must(consumer.CommitUncommittedOffsets(c.Context()))
		deleteOffset := func() error {
			deleted, err := c.admin().DeleteOffsets(c.Context(), "billing", kadm.TopicsSet{"orders": {0: {}}})
			c.must(err)
			return deleted["orders"][0]
		}
		c.wantError(deleteOffset(), kerr.GroupSubscribedToTopic)
		same(c, "offsets", len(c.Committed("billing")), 1)
		consumer.Close()
		c.must(deleteOffset())
		same(c, "offsets", len(c.Committed("billing")), 0)
	})
}

func TestAStaticMemberStaysOneAndAGroupIsDeletedOnce(t *testing.T) {
	runOrdersWith(t, nil, func(c rig) {
		client := c.client()
		join := &kmsg.JoinGroupRequest{
			Group: "billing", InstanceID: new("till"), SessionTimeoutMillis: 60_000, RebalanceTimeoutMillis: 60_000,
			ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range"}},
		}
		for range 2 {
			joined, err := join.RequestWith(c.Context(), client)
			c.must(err)
			c.must(kerr.ErrorForCode(joined.ErrorCode))
			join.MemberID = joined.MemberID
			join.InstanceID = nil
		}
		coordinator := int(c.Coordinator("billing").ID())
		left := ask[*kmsg.LeaveGroupResponse](c, client, coordinator, &kmsg.LeaveGroupRequest{
			Group: "billing", Members: []kmsg.LeaveGroupRequestMember{{InstanceID: new("till")}},
		})
		c.must(kerr.ErrorForCode(left.Members[0].ErrorCode))
		deleted := ask[*kmsg.DeleteGroupsResponse](c, client, coordinator, &kmsg.DeleteGroupsRequest{Groups: []string{"billing", "billing"}})
		same(c, "answers", len(deleted.Groups), 1)
		c.must(kerr.ErrorForCode(deleted.Groups[0].ErrorCode))
	})
}
