package interop

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/interop/internal/draw"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// brokerSide is one of the two brokers that are compared. Each is alone in its cluster, with the id 1.
type brokerSide struct {
	*side
	clusterID string
	quorum    *controller.Client
	client    *draw.Client
	markers   float64
}

// kafkaBroker runs on our controller, and its directory is formatted by hand, so that one JVM does.
func kafkaBroker(t *testing.T) *brokerSide {
	addr := freeAddr(t)
	server := &kafka.Server{Jars: jars(t), Dir: t.TempDir()}
	config := controller.Config{
		NodeID: soleController, ClusterID: clusterID, Memory: new(raftlog.Memory), Listen: freeAddr(t), SessionTimeout: never,
	}
	node, err := controller.Open(config)
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	server.Settings = kafka.BrokerSettings(1, addr).With(kafka.Voters(map[int32]string{soleController: config.Listen}), withACLs(), kafka.Settings{
		// These are as in the simulated broker.
		"auto.create.topics.enable":                "false",
		"group.initial.rebalance.delay.ms":         "1",
		"offsets.topic.num.partitions":             "3",
		"offsets.topic.replication.factor":         "1",
		"transaction.state.log.num.partitions":     "3",
		"transaction.state.log.replication.factor": "1",
		"transaction.state.log.min.isr":            "1",
		// With heartbeats this close, a simulated broker assigns at once too.
		"group.consumer.assignment.interval.ms":    "0",
		"group.consumer.assignor.offload.enable":   "false",
		"group.consumer.heartbeat.interval.ms":     "1",
		"group.consumer.min.heartbeat.interval.ms": "1",
		"group.consumer.session.timeout.ms":        fmt.Sprint(never.Milliseconds()),
		"group.consumer.max.session.timeout.ms":    fmt.Sprint(never.Milliseconds()),
		// These only keep it small.
		"log.cleaner.dedupe.buffer.size": "2097152",
		"num.io.threads":                 "2",
		"num.network.threads":            "1",
	})
	identity := kafka.Settings{"version": "1", "cluster.id": clusterID, "node.id": "1", "directory.id": "Z29rcmFmdC1kaXJlY3RvcQ"}
	must(t, identity.Write(filepath.Join(server.DataDir(), "meta.properties")))
	must(t, server.Start(t.Context()))
	killAtEnd(t, "Kafka's broker", server)
	return &brokerSide{side: newSide(t, addr), clusterID: clusterID, quorum: node.Client()}
}

func simulatedBroker(t *testing.T) *brokerSide {
	c := controllertest.New(t, controllertest.Options{
		TCP: true, Controllers: 1, Brokers: 1, GroupJoinDelay: time.Millisecond, SessionTimeout: never,
		GroupHeartbeatInterval: time.Millisecond, GroupSessionTimeout: never,
	})
	return &brokerSide{side: newSide(t, c.Addrs()[0]), clusterID: "controllertest", quorum: c.Client()}
}

// warmUp waits for what a broker sets up on first use: its port, producer ids, and the coordinators.
func (s *brokerSide) warmUp() {
	for _, request := range []kmsg.Request{
		&kmsg.InitProducerIDRequest{},
		&kmsg.FindCoordinatorRequest{CoordinatorKey: "a"},
		&kmsg.DescribeGroupsRequest{Groups: oneGroupOfEachCoordinator()},
		&kmsg.FindCoordinatorRequest{Version: 1, CoordinatorKey: "a", CoordinatorType: 1},
		&kmsg.InitProducerIDRequest{TransactionalID: new("a"), TransactionTimeoutMillis: 1},
		&kmsg.InitProducerIDRequest{TransactionalID: new("b"), TransactionTimeoutMillis: 1},
		&kmsg.InitProducerIDRequest{TransactionalID: new("c"), TransactionTimeoutMillis: 1},
	} {
		eventually(s.t, "the broker answers "+protocol.Name(request), func() error {
			response, err := s.exchange(request)
			if err != nil {
				return err
			}
			for failure := range protocol.Failures(response) {
				return failure.Err
			}
			return nil
		})
	}
}

func oneGroupOfEachCoordinator() []string { return []string{"a", "b", "c"} }

func (s *brokerSide) versions() protocol.Versions {
	versions := protocol.Versions{}
	for _, api := range s.send(&kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys {
		versions[kmsg.Key(api.ApiKey)] = protocol.Range{Oldest: api.MinVersion, Newest: api.MaxVersion}
	}
	return versions
}

func (s *brokerSide) begin(client *draw.Client) {
	s.client = client
	s.mustSucceed(client.Creation())
	s.awaitMetadata()
}

func (s *brokerSide) end() {
	s.mustSucceed(&kmsg.DeleteTopicsRequest{Version: 5, TopicNames: s.client.Topics(), TimeoutMillis: int32(waitLimit.Milliseconds())})
}

func (s *brokerSide) mustSucceed(request kmsg.Request) {
	for failure := range protocol.Failures(s.send(request)) {
		s.t.Fatalf("%s: %v", requestText(request), failure.Err)
	}
}

// ask returns the answer, and its lines. It returns once the broker has drawn all the consequences.
func (s *brokerSide) ask(request kmsg.Request) (kmsg.Response, []string) {
	response, err := s.exchange(request)
	if err != nil {
		return request.ResponseKind(), []string{"it hangs up"}
	}
	s.client.Learn(request, response)
	switch request.(type) {
	case *kmsg.IncrementalAlterConfigsRequest, *kmsg.CreateACLsRequest, *kmsg.DeleteACLsRequest, *kmsg.AlterUserSCRAMCredentialsRequest:
		s.awaitMetadata()
	case *kmsg.EndTxnRequest, *kmsg.InitProducerIDRequest:
		s.awaitMarkers()
	case *kmsg.JoinGroupRequest, *kmsg.LeaveGroupRequest:
		// Kafka may answer these before their records are committed. It answers a deletion after all earlier writes.
		s.send(&kmsg.DeleteGroupsRequest{Groups: oneGroupOfEachCoordinator()})
	}
	return response, s.comparable(request, response)
}

// awaitMarkers waits until each transaction that is decided is complete.
func (s *brokerSide) awaitMarkers() {
	eventually(s.t, "the markers are written", func() error {
		described := s.send(&kmsg.DescribeTransactionsRequest{TransactionalIDs: s.client.TransactionalIDs()})
		for _, t := range described.(*kmsg.DescribeTransactionsResponse).TransactionStates {
			if strings.HasPrefix(t.State, "Prepare") {
				return fmt.Errorf("%s is in %s", t.TransactionalID, t.State)
			}
		}
		return nil
	})
}

// awaitMetadata waits until the broker has acted on every change so far. Kafka shows a change before it acts on
// it, but takes up the next only afterwards. So this makes two more changes, and waits until each shows.
func (s *brokerSide) awaitMetadata() {
	for range 2 {
		s.markers++
		s.mustSucceed(&kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{
			Entity: []kmsg.AlterClientQuotasRequestEntryEntity{{Type: "client-id", Name: new("marker")}},
			Ops:    []kmsg.AlterClientQuotasRequestEntryOp{{Key: "producer_byte_rate", Value: s.markers}},
		}}})
		eventually(s.t, "the broker shows the marker", func() error {
			shown := s.send(&kmsg.DescribeClientQuotasRequest{}).(*kmsg.DescribeClientQuotasResponse).Entries
			if len(shown) == 0 || shown[0].Values[0].Value != s.markers {
				return errors.New("it shows an older one")
			}
			return nil
		})
	}
	s.image = s.latest()
	s.client.Image = s.image
}

func (s *brokerSide) latest() *metadata.Image {
	image, err := s.quorum.Latest(bounded(s.t))
	must(s.t, err)
	return image
}
