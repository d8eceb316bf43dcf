package interop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

// withTools gives the two flags by which Kafka's tools find a cluster. Broker 2 is never stopped.
func withTools(t *testing.T) (c *controllertest.Cluster, viaBroker, viaController string) {
	t.Parallel()
	jars(t)
	c = simulated(t)
	return c, " --bootstrap-server " + c.Broker(2).Addr() + " ", " --bootstrap-controller " + c.Controller(1002).Addr() + " "
}

func TestToolTopics(t *testing.T) {
	c, broker, _ := withTools(t)
	topics := "kafka-topics" + broker
	tool(t,
		topics+"--create --topic orders --partitions 3 --replication-factor 3 --config min.insync.replicas=2").says("Created topic orders")
	tool(t, topics+"--create --topic wide --replication-factor 4").failsWith("InvalidReplicationFactorException")
	tool(t, topics+"--describe --topic orders").says(
		"PartitionCount: 3 ReplicationFactor: 3 Configs: min.insync.replicas=2",
		`Leader: 1 Replicas: 1,\d,\d Isr: 1,\d,\d`, "Leader: 2", "Leader: 3")
	c.Broker(1).Stop()
	c.Settle()
	tool(t, topics+"--describe --under-replicated-partitions").says(
		`Partition: 0 Leader: [23] Replicas: \S+ Isr: [23],[23] `,
		`Partition: 1 Leader: [23] Replicas: \S+ Isr: [23],[23] `,
		`Partition: 2 Leader: [23] Replicas: \S+ Isr: [23],[23] `)
	tool(t, topics+"--alter --topic orders --partitions 4").says()
	c.Partition("orders", 3)
	tool(t, topics+"--delete --topic orders").says()
	tool(t, topics+"--list").says().lacks("orders")
}

func TestToolMetadataQuorum(t *testing.T) {
	c, broker, active := withTools(t)
	c.Controller(1003).MakeActive()
	c.Eventually("a heartbeat from each broker", func() bool {
		status, err := c.Client().Quorum(c.Context())
		return err == nil && len(status.Observers) == 3
	})
	tool(t, "kafka-metadata-quorum"+broker+"describe --status").says(
		"ClusterId: controllertest", "LeaderId: 1003",
		`CurrentVoters: .*"id": 1001.*CONTROLLER://`+c.Controller(1001).Addr(),
		`CurrentObservers: .*"id": 3`)
	end := c.Image().NextOffset()
	tool(t, "kafka-metadata-quorum"+active+"describe --replication").says(
		fmt.Sprintf(`^1003 \S+ %d 0 .* Leader`, end), fmt.Sprintf(`^1001 \S+ %d 0 .* Follower`, end),
		`^2 \S+ \d+ \d+ .* Observer`)
}

func TestToolConfigs(t *testing.T) {
	c, broker, active := withTools(t)
	c.CreateTopic(orders())
	tool(t,
		"kafka-configs"+broker+"--alter --topic orders --add-config retention.ms=1000 --delete-config min.insync.replicas").says("Completed updating config")
	tool(t,
		"kafka-configs"+broker+"--describe --topic orders").says(
		"retention.ms=1000 .*DYNAMIC_TOPIC_CONFIG").lacks("min.insync.replicas")
	tool(t,
		"kafka-configs"+broker+"--alter --topic orders --add-config retention.ms=soon").failsWith(
		"InvalidConfigurationException", "retention.ms")
	tool(t, "kafka-configs"+active+"--alter --broker-defaults --add-config min.insync.replicas=3").says("Completed updating")
	tool(t,
		"kafka-configs"+active+"--describe --topic orders --all").says("min.insync.replicas=3 .*DYNAMIC_DEFAULT_BROKER_CONFIG")
	tool(t, "kafka-configs"+broker+"--alter --user alice --add-config producer_byte_rate=1024").says("Completed updating")
	tool(t, "kafka-configs"+broker+"--alter --user alice --add-config SCRAM-SHA-256=[password=secret]").says("Completed updating")
	tool(t, "kafka-configs"+broker+"--describe --user alice").says("producer_byte_rate=1024", "SCRAM-SHA-256=iterations=4096")
}

func TestToolLeaderElectionAndReassignment(t *testing.T) {
	c, broker, active := withTools(t)
	c.CreateTopic(orders())
	c.Broker(1).Stop()
	c.Broker(1).Expire()
	c.Broker(1).Restart()
	c.Settle()
	tool(t,
		"kafka-leader-election"+broker+"--election-type preferred --all-topic-partitions").says(
		`Successfully completed leader election \(PREFERRED\) for partitions orders-0`)
	if leader := c.Leader("orders", 0).ID(); leader != 1 {
		t.Errorf("the leader is %d", leader)
	}

	added := c.AddBroker()
	stall := added.Stall()
	c.Settle()
	plan := writeFile(t, "plan.json", `{"version":1,"partitions":[{"topic":"orders","partition":0,"replicas":[4,2,3]}]}`)
	tool(t, "kafka-reassign-partitions"+broker+"--execute --reassignment-json-file",
		plan).says("Successfully started partition reassignment for orders-0")
	tool(t, "kafka-reassign-partitions"+active+"--list").says("orders-0: replicas: 4,2,3,1. adding: 4. removing: 1.")
	stall.Undo()
	c.Settle()
	tool(t, "kafka-reassign-partitions"+broker+"--verify --reassignment-json-file",
		plan).says("Reassignment of partition orders-0 is completed")
}

func TestToolConfigsOfGroupsAndClientMetrics(t *testing.T) {
	_, broker, active := withTools(t)
	tool(t, "kafka-configs"+broker+"--alter --group billing --add-config consumer.session.timeout.ms=50000").says("Completed updating")
	tool(t, "kafka-configs"+broker+"--describe --group billing").says("consumer.session.timeout.ms=50000")
	tool(t, "kafka-configs"+active+"--alter --client-metrics producers --add-config interval.ms=1000").says("Completed updating")
	tool(t, "kafka-configs"+broker+"--describe --entity-type client-metrics").says("producers", "interval.ms=1000")
}

func TestToolACLs(t *testing.T) {
	_, broker, active := withTools(t)
	const acl = " --allow-principal User:alice --operation Read --topic orders"
	tool(t, "kafka-acls"+broker+"--add"+acl).says("Adding ACLs")
	tool(t, "kafka-acls"+active+"--list").says("name=orders",
		`principal=User:alice, host=\*, operation=READ, permissionType=ALLOW`)
	tool(t, "kafka-acls"+active+"--remove --force"+acl).says()
	tool(t, "kafka-acls"+broker+"--list").says().lacks("alice")
}

func TestToolClusterAndFeatures(t *testing.T) {
	c, broker, active := withTools(t)
	tool(t, "kafka-cluster cluster-id"+active).says("Cluster ID: controllertest")
	c.Broker(3).Stop()
	tool(t,
		"kafka-cluster list-endpoints --include-fenced-brokers"+broker).says(`^1 127.0.0.1 \d+ .*unfenced`,
		`^3 127.0.0.1 \d+ .* fenced`)
	tool(t, "kafka-cluster unregister --id 3"+broker).says("Broker 3 is no longer registered")
	if _, registered := c.Image().Broker(3); registered {
		t.Error("it still is")
	}

	tool(t, "kafka-features"+broker+"describe").says("Feature: metadata.version .* FinalizedVersionLevel: 4.3-IV0",
		"Feature: eligible.leader.replicas.version .* FinalizedVersionLevel: 1")
	tool(t, "kafka-features"+active+"disable --feature eligible.leader.replicas.version").says("was disabled")
	if level := c.Image().Feature("eligible.leader.replicas.version"); level != metadata.FeatureLevel(0) {
		t.Errorf("the level is %d", level)
	}
}

func TestToolConsoleAndGroups(t *testing.T) {
	c, broker, _ := withTools(t)
	c.CreateTopic(orders())
	producer := jars(t).Tool(bounded(t), "kafka-console-producer", strings.Fields(broker+"--topic orders")...)
	producer.Stdin = strings.NewReader("placed\npaid\nshipped\n")
	execute(t, producer).says()
	tool(t,
		"kafka-console-consumer"+broker+"--topic orders --group billing --from-beginning --max-messages 2").says("^placed\npaid$").lacks("shipped")
	tool(t, "kafka-consumer-groups"+broker+"--list").says("^billing$")
	tool(t, "kafka-consumer-groups"+broker+"--describe --group billing").says("^billing orders 0 2 3 1 ")
	tool(t,
		"kafka-consumer-groups"+broker+"--reset-offsets --group billing --topic orders --to-earliest --execute").says("^billing orders 0 0")
	wantCommitted(c, 0)
	tool(t, "kafka-consumer-groups"+broker+"--delete --group billing").says("was successful")
}

func TestToolAddsAndRemovesAController(t *testing.T) {
	t.Parallel()
	jars(t)
	open := func(id metadata.NodeID, bootstrap ...string) (*controller.Node, string) {
		dir := t.TempDir()
		node, err := controller.Open(controller.Config{NodeID: id, ClusterID: "test", Dir: dir, Bootstrap: bootstrap})
		must(t, err)
		t.Cleanup(func() { must(t, node.Close()) })
		must(t, node.Ready(bounded(t)))
		return node, dir
	}
	first, _ := open(1)
	second, dir := open(2, first.Addr())
	quorum := "kafka-metadata-quorum --bootstrap-controller " + first.Addr()
	file := writeFile(t, "controller.properties",
		fmt.Sprintf(
			"process.roles=controller\nnode.id=2\nlog.dirs=%s\ncontroller.listener.names=CONTROLLER\nlisteners=CONTROLLER://%s\n",
			dir, second.Addr()))
	tool(t, quorum, "--command-config", file, "add-controller").says("Added controller 2")
	tool(t, quorum, "remove-controller", "--controller-id=1",
		"--controller-directory-id="+first.Status().Directory.String()).says("Removed +KRaft controller 1")
	tool(t,
		"kafka-metadata-quorum --bootstrap-controller "+second.Addr()+" describe --status").says("LeaderId: 2",
		`CurrentVoters: \[\{"id": 2[^{]*$`, `CurrentObservers: \[\{"id": 1`)
}
