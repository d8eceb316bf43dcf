package main

import (
	"fmt"
	"regexp"
)

// suite is the integration tests of one client. Its version is the one in go.mod.
type suite struct {
	name, pkg, tags string
	// A test belongs to the suite if it is in one of these files, and its source has this in it.
	files  string
	source *regexp.Regexp
	// cluster is what the suite's own set-up would start.
	cluster cluster
	// environment tells the tests where things are.
	environment func(c cluster, brokers, proxyAPI string) []string
	// apart has the tests that need another cluster.
	apart map[string]cluster
	quick []string
	// leftOut has the tests that are not run, under what they need.
	leftOut map[string][]string
	// excused has those that are run and are known not to pass, under what they need.
	excused map[string][]string
}

const user, password = "admin", "secret"

func suites() []suite { return []suite{franzGo(), sarama()} }

func franzGo() suite {
	return suite{
		name: "franz-go", pkg: "github.com/twmb/franz-go/pkg/kgo",
		// The package's other tests reach no broker.
		files: "*_test.go", source: regexp.MustCompile(`newTestClient|adm\(\)|tmpTopic|getSeedBrokers|scramSeeds|oauthSeeds`),
		cluster: cluster{brokers: 3, settings: map[string]string{
			// franz-go's script for kfake has this too. Without it, each step of a rebalance takes 5 s.
			"group.consumer.heartbeat.interval.ms": "1000",
		}},
		environment: func(c cluster, brokers, _ string) []string {
			return []string{
				"KGO_SEEDS=" + brokers, "KGO_TEST_SCRAM_SEEDS=" + brokers, "KGO_TEST_SCRAM=" + user + ":" + password,
				fmt.Sprint("KGO_TEST_RF=", c.brokers),
				// The suite's default of 500,000 takes gigabytes of a broker that keeps its records in memory.
				"KGO_TEST_RECORDS=${KGO_TEST_RECORDS:-25000}",
			}
		},
		apart: map[string]cluster{
			"TestSCRAMAuth":               {brokers: 3, sasl: true},
			"TestSCRAMAuthBadCredentials": {brokers: 3, sasl: true},
			// It stops reading at the second topic that it sees, and __consumer_offsets can be that one. Only a single
			// broker is sure to send the two that it wants together.
			"Test848RegexBrokerResolves": {brokers: 1},
		},
		quick: []string{
			"TestClient_ProduceLargeMessages", "TestConsumeRegex",
			"TestGroupSimple", "TestAddRemovePartitions", "TestSCRAMAuth",
		},
		excused: map[string][]string{
			"share groups": {
				"TestShareGroup", "TestShareGroupETL", "TestShareGroupAckOnClose", "TestShareGroupOffsetsAdmin",
				"TestConsumeRegexShareSkipsInternal",
			},
			"a broker that, unlike Kafka, does not list Produce v2": {"TestIssueProduceBrokerTooOldFailsRecords"},
			"a listener with OAUTHBEARER":                           {"TestOAuthAuth"},
		},
	}
}

func sarama() suite {
	return suite{
		name: "sarama", pkg: "github.com/IBM/sarama", tags: "functional",
		files: "functional_*_test.go", source: regexp.MustCompile(""),
		// The tests know the brokers' number and ports. The settings are those of sarama's docker-compose.yml.
		cluster: cluster{brokers: 5, port: 29091, settings: map[string]string{
			"auto.create.topics.enable":  "false",
			"default.replication.factor": "2",
		}},
		environment: func(_ cluster, _, proxyAPI string) []string {
			return []string{"TOXIPROXY_ADDR=" + proxyAPI, "KAFKA_VERSION=4.3.1"}
		},
		quick: []string{
			"TestFuncTxnProduce", "TestFuncTxnAbortedProduce", "TestFuncTxnProduceEpochBump", "TestFuncDescribeTransactions",
			"TestFuncOffsetManager", "TestFuncAdminListOffsets", "TestVersionMatrixIdempotent",
		},
		leftOut: map[string][]string{
			"Docker": {
				"TestConsumerFetchFollowerFailover", "TestFuncAdminListConsumerGroupOffsets", "TestFuncIdempotentBufferedSequence",
				"TestFuncJavaInteropCooperativeRebalance", "TestFuncTxnProduceWithBrokerFailure", "TestJavaConsumerCompressionRoundTrip",
				"TestJavaMurmur2PartitionerInterop", "TestJavaProducerCompressionRoundTrip",
			},
			"a proxy": {
				"TestAsyncProducerRemoteBrokerClosed", "TestFuncAdminNetworkErrorClosesControllerConnection", "TestFuncConnectionFailure",
				"TestFuncProducing", "TestFuncProducingFlushing", "TestFuncProducingGzip", "TestFuncProducingIdempotentWithBrokerFailure",
				"TestFuncProducingNoResponse", "TestFuncProducingSnappy", "TestFuncProducingZstd",
			},
		},
		excused: map[string][]string{
			"Kafka's documentation strings":          {"TestFuncAdminDescribeConfig"},
			"a fix in sarama, which always skips it": {"TestReadOnlyAndAllCommittedMessages"},
		},
	}
}
