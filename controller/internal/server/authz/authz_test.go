package authz_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/server/authn"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/metadata"
)

const brokerAddr, controllerAddr = "b101:9092", "c1:9093"

// cluster has the topics "secret" and "open", and a service that takes every request that the agent does not.
type cluster struct {
	*quorumtest.Quorum
	// served is what has reached the service, and reply its answer if that is not to be empty.
	served []kmsg.Request
	reply  kmsg.Response
}

func login(user string) controller.Login {
	return controller.Login{Mechanism: controller.Plain, User: user, Password: "secret"}
}

func run(t *testing.T, edit func(onController, onBroker *controller.Security), test func(c *cluster)) {
	quorumtest.Run(t, 1, func(q *quorumtest.Quorum) {
		c := &cluster{Quorum: q}
		var security [2]controller.Security
		for i := range security {
			security[i] = controller.Security{
				Mechanisms: []controller.Mechanism{controller.Plain}, Users: map[string]string{"admin": "secret", "alice": "secret", "broker": "secret"},
				Authorizer: &controller.Authorizer{SuperUsers: []string{"User:admin"}},
			}
		}
		if edit != nil {
			edit(&security[0], &security[1])
		}
		q.Configure = func(config *controller.Config) { config.Security = security[0] }
		q.StartAll()
		if security[0].Authorizer == nil || !security[0].Authorizer.AllowWithoutACLs {
			c.allow("broker", "CLUSTER_ACTION", "CLUSTER", "kafka-cluster") // all that a broker needs
		}
		client := q.Nodes[1].Client()
		if security[0].Authorizer != nil && !security[0].Authorizer.AllowWithoutACLs {
			client = q.DialWith(controller.ClientConfig{Login: login("broker")}, "b101")
		}
		agent := q.BrokerOn(client, 101, func(config *broker.Config) { config.Security = security[1] })
		q.Serve(101, agent, broker.ServerConfig{APIs: c.apis(), AutoCreateTopics: true})
		q.Create(controller.TopicSpec{Name: "secret"})
		q.Create(controller.TopicSpec{Name: "open"})
		q.Settle()
		test(c)
	})
}

func (c *cluster) apis() (apis []broker.API) {
	agents := []kmsg.Key{
		kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.Metadata, kmsg.DescribeCluster, kmsg.DescribeTopicPartitions,
		kmsg.ListConfigResources, kmsg.DescribeConfigs, kmsg.DescribeACLs, kmsg.DescribeClientQuotas, kmsg.DescribeUserSCRAMCredentials,
	}
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		zooKeeperOnly := kmsg.LeaderAndISR <= key && key <= kmsg.ControlledShutdown
		if zooKeeperOnly || slices.Contains(agents, key) || protocol.Lookup(key).Is(protocol.Forwarded) {
			continue
		}
		apis = append(apis, broker.API{Key: key, Newest: key.Request().MaxVersion(), Handler: func(_ context.Context, request broker.Request) (kmsg.Response, error) {
			c.served = append(c.served, request.Body)
			if c.reply != nil {
				return c.reply, nil
			}
			return request.Body.ResponseKind(), nil
		}})
	}
	return apis
}

func (c *cluster) allow(user, operation, resourceType, name string) {
	c.Helper()
	op, badOperation := kmsg.ParseACLOperation(operation)
	kind, err := kmsg.ParseACLResourceType(resourceType)
	c.Must(errors.Join(badOperation, err))
	c.Grant(metadata.ACL{Principal: "User:" + user, Operation: op, ResourceType: kind, ResourceName: name})
}

func (c *cluster) connect(addr, user string) net.Conn {
	c.Helper()
	conn, err := authn.Dialer(func(context.Context, string, string) (net.Conn, error) { return c.Connect(addr), nil }, nil, authn.Login(login(user)))(c.Ctx, "tcp", addr)
	c.Must(err)
	return conn
}

func (c *cluster) ask(conn net.Conn, request kmsg.Request) kmsg.Response {
	c.Helper()
	response, _, err := quorumtest.Exchange(conn, request)
	c.Must(err)
	return response
}

// verdicts lists the distinct error codes in a response, each with the item that it is for.
func verdicts(response kmsg.Response) string {
	var all []string
	for failure := range protocol.Failures(response) {
		all = append(all, strings.TrimSpace(failure.Name+" "+failure.Err.Message))
	}
	slices.Sort(all)
	return strings.Join(slices.Compact(all), ", ")
}

func (c *cluster) expect(conn net.Conn, request kmsg.Request, want string) kmsg.Response {
	c.Helper()
	response := c.ask(conn, request)
	if got := verdicts(response); got != want {
		c.Errorf("%s: got %q, want %q", protocol.Name(request), got, want)
	}
	return response
}

// about returns a request with one element in every list, whose every name is the one given.
func (c *cluster) about(key kmsg.Key, version int16, name string) kmsg.Request {
	if key >= protocol.SyncKey {
		return protocol.NewRequest(key.Int16())
	}
	request := key.Request()
	topic, _ := c.Nodes[1].Image().Topic(name)
	quorumtest.Fill(reflect.ValueOf(request).Elem(), name, topic.ID())
	request.SetVersion(version)
	switch req := request.(type) {
	case *kmsg.ProduceRequest:
		req.Acks, req.TransactionID = -1, nil
	case *kmsg.DeleteTopicsRequest:
		req.Topics[0].Topic = nil
	}
	return request
}

func TestACallerWithoutRightsIsRefusedOnEveryRequest(t *testing.T) {
	// These tell nothing that needs a right, or have what does taken out of their answers, as other tests show.
	open := map[string][]kmsg.Key{
		controllerAddr: {kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate},
		brokerAddr: {
			kmsg.ApiVersions, kmsg.SASLHandshake, kmsg.SASLAuthenticate, kmsg.DescribeCluster,
			kmsg.GetTelemetrySubscriptions, kmsg.PushTelemetry, kmsg.ListGroups, kmsg.ListTransactions,
		},
	}
	run(t, nil, func(c *cluster) {
		before := c.Latest().NextOffset()
		for addr, exempt := range open {
			alice := c.connect(addr, "alice")
			advertised := c.ask(alice, new(kmsg.ApiVersionsRequest)).(*kmsg.ApiVersionsResponse).ApiKeys
			if len(advertised) < 30 {
				c.Fatalf("%s advertises only %v", addr, advertised)
			}
			for _, api := range advertised {
				for version := api.MinVersion; version <= api.MaxVersion && !slices.Contains(exempt, kmsg.Key(api.ApiKey)); version++ {
					request := c.about(kmsg.Key(api.ApiKey), version, "secret")
					response, outcome, err := quorumtest.Exchange(alice, request)
					c.Must(err)
					told := verdicts(response)
					if api.ApiKey >= protocol.SyncKey {
						told = fmt.Sprint(outcome.Err)
					}
					if dirs, ok := response.(*kmsg.DescribeLogDirsResponse); ok && version < 3 && len(dirs.Dirs) == 0 {
						continue // these versions have nowhere to put the error
					}
					if !strings.Contains(told, "AUTHORIZATION_FAILED") {
						c.Errorf("%s v%d at %s: %+v", protocol.Name(request), version, addr, response)
					}
				}
			}
		}
		if after := c.Latest().NextOffset(); after != before || len(c.served) > 0 {
			c.Errorf("%d records were written, and the service was given %v", after-before, c.served)
		}
	})
}

func TestEachRequestNeedsTheRightThatKafkaAsksFor(t *testing.T) {
	for rights, keys := range map[string][]kmsg.Key{
		"DESCRIBE TOPIC":         {kmsg.Metadata, kmsg.DescribeTopicPartitions, kmsg.ListOffsets, kmsg.OffsetForLeaderEpoch},
		"READ TOPIC":             {kmsg.Fetch, kmsg.DescribeProducers},
		"WRITE TOPIC":            {kmsg.Produce},
		"CREATE TOPIC":           {kmsg.CreateTopics},
		"CREATE CLUSTER":         {kmsg.CreateTopics},
		"ALTER TOPIC":            {kmsg.CreatePartitions},
		"DELETE TOPIC":           {kmsg.DeleteRecords, kmsg.DeleteTopics},
		"DESCRIBE_CONFIGS TOPIC": {kmsg.DescribeConfigs},
		"ALTER_CONFIGS TOPIC":    {kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs},

		"DESCRIBE GROUP":                 {kmsg.FindCoordinator, kmsg.DescribeGroups, kmsg.ConsumerGroupDescribe},
		"READ GROUP":                     {kmsg.JoinGroup, kmsg.SyncGroup, kmsg.Heartbeat, kmsg.LeaveGroup},
		"DELETE GROUP":                   {kmsg.DeleteGroups},
		"READ GROUP, READ TOPIC":         {kmsg.OffsetCommit},
		"READ GROUP, DESCRIBE TOPIC":     {kmsg.ConsumerGroupHeartbeat},
		"DELETE GROUP, READ TOPIC":       {kmsg.OffsetDelete},
		"DESCRIBE GROUP, DESCRIBE TOPIC": {kmsg.OffsetFetch},

		"DESCRIBE TRANSACTIONAL_ID":                      {kmsg.DescribeTransactions},
		"WRITE TRANSACTIONAL_ID":                         {kmsg.InitProducerID, kmsg.EndTxn},
		"WRITE TRANSACTIONAL_ID, READ GROUP":             {kmsg.AddOffsetsToTxn},
		"WRITE TRANSACTIONAL_ID, READ GROUP, READ TOPIC": {kmsg.TxnOffsetCommit},

		"DESCRIBE CLUSTER":         {kmsg.DescribeACLs, kmsg.DescribeQuorum, kmsg.DescribeLogDirs, kmsg.DescribeUserSCRAMCredentials, kmsg.ListPartitionReassignments},
		"DESCRIBE_CONFIGS CLUSTER": {kmsg.DescribeClientQuotas, kmsg.ListConfigResources},
		"ALTER_CONFIGS CLUSTER":    {kmsg.AlterClientQuotas},
		"CLUSTER_ACTION CLUSTER":   {kmsg.WriteTxnMarkers, kmsg.AddPartitionsToTxn, kmsg.ShareFetch},
		"ALTER CLUSTER": {
			kmsg.CreateACLs, kmsg.DeleteACLs, kmsg.ElectLeaders, kmsg.AlterPartitionAssignments, kmsg.UpdateFeatures,
			kmsg.UnregisterBroker, kmsg.UnregisterController, kmsg.AlterUserSCRAMCredentials, kmsg.AlterReplicaLogDirs,
		},
	} {
		run(t, nil, func(c *cluster) {
			alice, needed := c.connect(brokerAddr, "alice"), strings.Split(rights, ", ")
			for i, right := range needed {
				operation, resourceType, _ := strings.Cut(right, " ")
				c.allow("alice", operation, resourceType, map[bool]string{true: "kafka-cluster", false: "open"}[resourceType == "CLUSTER"])
				for _, key := range keys {
					request := c.about(key, key.Request().MaxVersion(), "open")
					c.reply = nil
					if key == kmsg.OffsetFetch {
						c.reply = &kmsg.OffsetFetchResponse{Groups: []kmsg.OffsetFetchResponseGroup{{Group: "open"}}}
					}
					if told := verdicts(c.ask(alice, request)); strings.Contains(told, "AUTHORIZATION_FAILED") != (i < len(needed)-1) {
						c.Errorf("%s with %v: %q", key.Name(), needed[:i+1], told)
					}
				}
			}
		})
	}
}

func TestHiddenTopicsAreNotSeen(t *testing.T) {
	run(t, nil, func(c *cluster) {
		c.allow("alice", "READ", "TOPIC", "open")
		alice := c.connect(brokerAddr, "alice")
		for _, request := range []kmsg.Request{
			&kmsg.MetadataRequest{Version: 0}, &kmsg.MetadataRequest{Version: 12}, &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 1},
		} {
			var names []string
			response := c.ask(alice, request)
			for _, topic := range reflect.ValueOf(response).Elem().FieldByName("Topics").Seq2() {
				names = append(names, topic.FieldByName("Topic").Elem().String())
			}
			if paged, ok := response.(*kmsg.DescribeTopicPartitionsResponse); fmt.Sprint(names) != "[open]" || (ok && paged.NextCursor != nil) {
				c.Errorf("%s shows %v in %+v", protocol.Name(request), names, response)
			}
		}

		// Whether it exists or not, the answer is the same.
		named := &kmsg.MetadataRequest{Version: 12, IncludeTopicAuthorizedOperations: true, AllowAutoTopicCreation: true}
		named.Topics = []kmsg.MetadataRequestTopic{{Topic: new("open")}, {Topic: new("secret")}, {Topic: new("absent")}}
		resp := c.expect(alice, named, "absent TOPIC_AUTHORIZATION_FAILED, secret TOPIC_AUTHORIZATION_FAILED").(*kmsg.MetadataResponse)
		if resp.Topics[0].AuthorizedOperations != 1<<kmsg.ACLOperationRead|1<<kmsg.ACLOperationDescribe || resp.Topics[1].TopicID != [16]byte{} {
			c.Errorf("%+v", resp.Topics)
		}
		onlyHidden := &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("secret")}}}
		if resp := c.ask(alice, onlyHidden).(*kmsg.MetadataResponse); len(resp.Topics) != 1 || len(resp.Brokers) != 1 {
			c.Errorf("%+v", resp)
		}

		secret, _ := c.Latest().Topic("secret")
		for _, byID := range []kmsg.Request{
			&kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: secret.ID()}}},
			&kmsg.DeleteTopicsRequest{Version: 6, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: secret.ID()}}},
		} {
			if response := c.expect(alice, byID, "TOPIC_AUTHORIZATION_FAILED"); strings.Contains(string(response.AppendTo(nil)), "secret") {
				c.Errorf("%s gives the name away", protocol.Name(byID))
			}
		}
	})
}

func TestAServicesAnswerLosesWhatTheCallerMayNotSee(t *testing.T) {
	run(t, nil, func(c *cluster) {
		for _, resourceType := range []string{"TOPIC", "GROUP", "TRANSACTIONAL_ID"} {
			c.allow("alice", "READ", resourceType, "open")
		}
		alice := c.connect(brokerAddr, "alice")
		inSession := kmsg.NewPtrFetchRequest()
		inSession.Version, inSession.SessionID = 12, 7
		holding := func(name string) []kmsg.ConsumerGroupDescribeResponseGroupMember {
			return []kmsg.ConsumerGroupDescribeResponseGroupMember{{Assignment: kmsg.Assignment{TopicPartitions: []kmsg.AssignmentTopicPartition{{Topic: name}}}}}
		}
		for request, reply := range map[kmsg.Request]kmsg.Response{
			new(kmsg.ListGroupsRequest): &kmsg.ListGroupsResponse{Groups: []kmsg.ListGroupsResponseGroup{{Group: "secret"}, {Group: "open"}}},
			new(kmsg.ListTransactionsRequest): &kmsg.ListTransactionsResponse{
				TransactionStates: []kmsg.ListTransactionsResponseTransactionState{{TransactionalID: "secret"}, {TransactionalID: "open"}},
			},
			&kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{"open"}}: &kmsg.DescribeTransactionsResponse{
				TransactionStates: []kmsg.DescribeTransactionsResponseTransactionState{{Topics: []kmsg.DescribeTransactionsResponseTransactionStateTopic{{Topic: "secret"}, {Topic: "open"}}}},
			},
			&kmsg.OffsetFetchRequest{Version: 7, Group: "open"}: &kmsg.OffsetFetchResponse{Topics: []kmsg.OffsetFetchResponseTopic{{Topic: "secret"}, {Topic: "open"}}},
			&kmsg.OffsetFetchRequest{Version: 8, Groups: []kmsg.OffsetFetchRequestGroup{{Group: "open"}}}: &kmsg.OffsetFetchResponse{
				Groups: []kmsg.OffsetFetchResponseGroup{{Topics: []kmsg.OffsetFetchResponseGroupTopic{{Topic: "secret"}, {Topic: "open"}}}},
			},
			&kmsg.ConsumerGroupDescribeRequest{Groups: []string{"open"}}: &kmsg.ConsumerGroupDescribeResponse{
				Groups: []kmsg.ConsumerGroupDescribeResponseGroup{{Members: holding("secret")}, {Members: holding("open")}},
			},
			inSession: &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{{Topic: "secret"}, {Topic: "open"}}},
		} {
			c.reply = reply
			if got := string(c.ask(alice, request).AppendTo(nil)); strings.Contains(got, "secret") || !strings.Contains(got, "open") {
				c.Errorf("%s v%d: %q", protocol.Name(request), request.GetVersion(), got)
			}
		}
	})
}

func produce(acks int16, records []byte, topics ...string) *kmsg.ProduceRequest {
	req := &kmsg.ProduceRequest{Version: 9, Acks: acks}
	for _, name := range topics {
		req.Topics = append(req.Topics, kmsg.ProduceRequestTopic{Topic: name, Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}})
	}
	return req
}

func TestAWriterGetsOnlyAsFarAsItsRights(t *testing.T) {
	run(t, nil, func(c *cluster) {
		alice := c.connect(brokerAddr, "alice")
		c.expect(alice, new(kmsg.InitProducerIDRequest), "CLUSTER_AUTHORIZATION_FAILED")
		c.Grant(metadata.ACL{
			Principal: "User:alice", Operation: kmsg.ACLOperationWrite,
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "op", Pattern: kmsg.ACLResourcePatternTypePrefixed,
		})
		c.allow("alice", "READ", "TOPIC", "open")
		c.expect(alice, new(kmsg.InitProducerIDRequest), "")

		c.served = nil
		c.expect(alice, produce(-1, nil, "secret", "open"), "secret TOPIC_AUTHORIZATION_FAILED")
		c.expect(alice, produce(-1, (&kmsg.RecordBatch{Attributes: 0x10}).AppendTo(nil), "open"), "open TRANSACTIONAL_ID_AUTHORIZATION_FAILED")
		for _, version := range []int16{12, 15} {
			asFollower := c.about(kmsg.Fetch, version, "open").(*kmsg.FetchRequest)
			asFollower.ReplicaID, asFollower.ReplicaState.ID = 102, 102
			if told := verdicts(c.ask(alice, asFollower)); !strings.Contains(told, "TOPIC_AUTHORIZATION_FAILED") {
				c.Errorf("a consumer that poses as a follower is told %q", told)
			}
		}
		_, _, err := quorumtest.Exchange(alice, produce(0, nil, "secret"))
		c.WantError(err, nil, "EOF")
		for _, request := range c.served {
			for _, item := range protocol.Items(request) {
				if item.Name != "open" || request.Key() != kmsg.Produce.Int16() {
					c.Errorf("the service was given %+v", request)
				}
			}
		}
	})
}

func create(names ...string) *kmsg.CreateTopicsRequest {
	req := &kmsg.CreateTopicsRequest{Version: 7}
	for _, name := range names {
		req.Topics = append(req.Topics, kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: 1, ReplicationFactor: 1})
	}
	return req
}

func TestForwardedRequestsAreJudgedAsTheClients(t *testing.T) {
	for name, edit := range map[string]func(onController, onBroker *controller.Security){
		"by the controller": func(_, onBroker *controller.Security) { onBroker.Authorizer = nil },
		"by the broker":     func(onController, _ *controller.Security) { *onController = controller.Security{} },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, edit, func(c *cluster) {
				c.allow("alice", "CREATE", "TOPIC", "mine")
				c.allow("alice", "CREATE", "TOPIC", "on-demand")
				c.allow("alice", "DESCRIBE", "TOPIC", "*")
				alice := c.connect(brokerAddr, "alice")
				made := c.expect(alice, create("theirs", "mine"), "theirs TOPIC_AUTHORIZATION_FAILED").(*kmsg.CreateTopicsResponse).Topics[0]
				if made.Configs != nil || made.ConfigErrorCode != kerr.TopicAuthorizationFailed.Code {
					c.Errorf("without DESCRIBE_CONFIGS: %+v", made)
				}
				c.expect(alice, &kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{{Topic: new("on-demand")}, {Topic: new("theirs")}}},
					"theirs TOPIC_AUTHORIZATION_FAILED")
				c.expect(alice, &kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{"mine", "absent"}},
					"absent UNKNOWN_TOPIC_OR_PARTITION, mine TOPIC_AUTHORIZATION_FAILED")
				c.expect(c.connect(brokerAddr, "admin"), create("admins"), "")
				var names []string
				for topic := range c.Latest().Topics() {
					names = append(names, topic.Name())
				}
				if fmt.Sprint(names) != "[admins mine on-demand open secret]" {
					c.Errorf("the topics are %v", names)
				}
			})
		})
	}
}

func TestAnEnvelopeCarriesTheClientsAddress(t *testing.T) {
	run(t, nil, func(c *cluster) {
		c.allow("alice", "CREATE", "TOPIC", "*")
		c.Grant(metadata.ACL{
			Principal: "User:alice", Host: "0:0:0:0:0:0:0:1", Permission: kmsg.ACLPermissionTypeDeny,
			Operation: kmsg.ACLOperationAll, ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "*",
		})
		conn, principal := c.connect(controllerAddr, "broker"), (&kmsg.DefaultPrincipalData{Type: "User", Name: "alice"}).AppendTo(nil)
		request := create("t")
		envelope := &kmsg.EnvelopeRequest{RequestData: protocol.AppendRequest(nil, request, 0, false)[4:]}
		c.expect(conn, envelope, "PRINCIPAL_DESERIALIZATION_FAILURE")
		envelope.RequestPrincipal, envelope.ClientHostAddress = principal, []byte{1}
		c.expect(conn, envelope, "INVALID_REQUEST")
		for host, want := range map[string]string{"::1": "t TOPIC_AUTHORIZATION_FAILED", "127.0.0.1": ""} {
			envelope.ClientHostAddress = net.ParseIP(host)
			response, _, err := protocol.ParseResponse(c.expect(conn, envelope, "").(*kmsg.EnvelopeResponse).ResponseData, request, 0)
			c.Must(err)
			if verdicts(response) != want {
				c.Errorf("from %s: %q", host, verdicts(response))
			}
		}
	})
}

func TestTheClusterIsNeverOpenForWantOfACLs(t *testing.T) {
	run(t, func(onController, onBroker *controller.Security) {
		onController.Authorizer.AllowWithoutACLs, onBroker.Authorizer.AllowWithoutACLs = true, true
	}, func(c *cluster) {
		for _, addr := range []string{controllerAddr, brokerAddr} {
			alice := c.connect(addr, "alice")
			c.expect(alice, create(addr[:2]), "")
			c.expect(alice, c.about(kmsg.CreateACLs, 3, "x"), "CLUSTER_AUTHORIZATION_FAILED")
			c.expect(alice, new(kmsg.EnvelopeRequest), "CLUSTER_AUTHORIZATION_FAILED")
		}
	})
}

func TestANodeThatLacksTheACLsSendsCallersElsewhere(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorumtest.Quorum) {
		q.Configure = func(c *controller.Config) {
			c.Login, c.Security = login("admin"), controller.Security{
				Mechanisms: []controller.Mechanism{controller.Plain}, Users: map[string]string{"admin": "secret", "broker": "secret"},
				Authorizer: &controller.Authorizer{SuperUsers: []string{"User:admin"}},
			}
		}
		q.StartAll()
		c := &cluster{Quorum: q}
		c.allow("broker", "CLUSTER_ACTION", "CLUSTER", "kafka-cluster")
		q.KillAll()
		q.Start(1)
		conn := c.connect(controllerAddr, "broker")
		c.expect(conn, &kmsg.FetchRequest{Version: 17}, "BROKER_NOT_AVAILABLE")
		c.expect(conn, new(kmsg.BrokerHeartbeatRequest), "NOT_CONTROLLER")
	})
}

func TestAWatcherThatMayNotReadTheLogIsToldSo(t *testing.T) {
	run(t, nil, func(c *cluster) {
		c.allow("alice", "DESCRIBE", "CLUSTER", "kafka-cluster")
		for _, err := range c.DialWith(controller.ClientConfig{Login: login("alice")}, "laptop").Watch(c.Ctx) {
			c.WantError(err, kerr.ClusterAuthorizationFailed, "User:alice lacks")
		}
	})
}
