package interop

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/metadata"
)

var upgradeBrokers = flag.Bool("upgrade-brokers", false, "run TestRollingUpgradeOfBrokers, which takes minutes")

// TestRollingUpgradeOfBrokers takes a cluster under load from Kafka's oldest release to its newest: first the brokers,
// then the level, then the eligible leader replicas.
func TestRollingUpgradeOfBrokers(t *testing.T) {
	if !*upgradeBrokers {
		t.Skip("it takes minutes: ask for it with -upgrade-brokers")
	}
	t.Parallel()
	c := newStock(t, kafka.Oldest)
	for id, addr := range c.voters {
		c.addController(id, addr, withACLs().With(kafka.Settings{"metadata.log.max.record.bytes.between.snapshots": "500000"}))
		c.controllers[id].Flags = []string{"--release-version", string(kafka.Oldest)}
		c.startController(t, id)
	}
	c.dialQuorum(t, controller.ClientConfig{}, c.voterAddrs()...)
	bootstrap := kafka.BootstrapServers(c.voterAddrs()...)
	c.addBrokers(t, map[metadata.NodeID]kafka.Settings{1: kafka.Voters(c.voters), 2: bootstrap, 3: bootstrap})
	c.dialBrokers(t)
	c.settle(t)

	numbers := startLoad(t, c)
	underLoad := func(name string, step func(*testing.T, *load)) {
		if !t.Run(name, func(t *testing.T) {
			numbers.awaitProgress(t)
			step(t, numbers)
			c.settle(t)
			numbers.verify(t, c)
			c.wantNoMetadataErrors(t)
		}) {
			t.FailNow() // the cluster is in no state for the rest
		}
	}
	underLoad("the old release has its own configs", c.useOldConfigs)
	underLoad("an old broker starts from a snapshot", c.reloadFromSnapshot)
	underLoad("the brokers are upgraded", c.upgradeBrokers)
	underLoad("the level is raised", c.raiseLevel)
	underLoad("the ELR is turned on", c.turnOnELR)
	underLoad("the other features follow", c.raiseOtherFeatures)
}

func (c *stock) viaBroker() string { return " --bootstrap-server " + c.brokers[3].addr + " " }

func (c *stock) wantFeature(t *testing.T, name string, want metadata.FeatureLevel) {
	t.Helper()
	if got := c.image(t).Feature(name); got != want {
		t.Fatalf("%s is %d, want %d", name, got, want)
	}
}

func (c *stock) useOldConfigs(t *testing.T, _ *load) {
	c.wantFeature(t, metadata.MetadataVersion, 21)
	c.createTopic(t, "old", 1, map[string]*string{"message.downconversion.enable": new("false"), "message.format.version": new("2.8")})
	c.propagate(t)
	describe := strings.Fields(c.viaBroker() + "--describe --topic old")
	execute(t, c.jars.Tool(bounded(t), "kafka-configs", describe...)).says("message.downconversion.enable=false")
}

// reloadFromSnapshot takes a broker's copy of the log away, once the quorum's begins with a snapshot.
func (c *stock) reloadFromSnapshot(t *testing.T, numbers *load) {
	c.compactLog(t)
	c.restartBroker(t, 2, numbers, func(b *stockBroker) { must(t, os.RemoveAll(b.MetadataDir())) })
	if !strings.Contains(c.brokers[2].Output(), "Fetching snapshot") {
		t.Error("the broker does not say that it fetched a snapshot")
	}
}

func (c *stock) restartBroker(t *testing.T, id metadata.NodeID, numbers *load, whileDown func(*stockBroker)) {
	old, _ := c.image(t).Broker(id)
	must(t, c.brokers[id].Stop(bounded(t)))
	whileDown(c.brokers[id])
	c.startBroker(t, id)
	numbers.awaitProgress(t)
	c.awaitNewRun(t, old)
	c.settle(t)
}

func (c *stock) upgradeBrokers(t *testing.T, numbers *load) {
	for _, id := range slices.Sorted(maps.Keys(c.brokers)) {
		c.restartBroker(t, id, numbers, func(b *stockBroker) {
			if id == 3 { // the last of the old ones holds the level down, though it has stopped
				tool(t, "kafka-features --bootstrap-server "+c.brokers[1].addr+" upgrade --metadata 4.0").failsWith("broker 3 does not support")
			}
			b.Jars = jars(t)
		})
	}
	c.wantFeature(t, metadata.MetadataVersion, 21)
	tool(t, "kafka-configs"+c.viaBroker()+"--alter --topic old --add-config retention.ms=1000").says("Completed updating")
}

func (c *stock) raiseLevel(t *testing.T, _ *load) {
	features := "kafka-features" + c.viaBroker()
	tool(t, features+"upgrade --feature "+metadata.ELRVersion+"=1").failsWith("it needs metadata.version 4.0-IV1")
	tool(t, features+"upgrade --feature metadata.version=33").says("metadata.version was upgraded to 33")
	c.wantFeature(t, metadata.MetadataVersion, 33)
	c.wantFeature(t, metadata.ELRVersion, 0)
	tool(t, features+"downgrade --unsafe --feature metadata.version=21").failsWith("cannot go below it")
	tool(t, "kafka-acls"+c.viaBroker()+"--add --deny-principal User:nobody --deny-host 127.0.0.0/8 --topic old").says("host=127.0.0.0/8")
}

// turnOnELR stops a replica of a partition that needs all three, and asks another broker who is eligible.
func (c *stock) turnOnELR(t *testing.T, _ *load) {
	tool(t, "kafka-features"+c.viaBroker()+"upgrade --feature "+metadata.ELRVersion+"=1").says("was upgraded to 1")
	c.createTopic(t, "strict", 1, map[string]*string{"min.insync.replicas": new("3")})
	c.propagate(t)
	old, _ := c.image(t).Broker(1)
	must(t, c.brokers[1].Stop(bounded(t)))
	eventually(t, "the broker that has stopped is eligible", func() error {
		if p, _ := c.image(t).Partition("strict", 0); p.ELR != metadata.NodesOf(1) {
			return fmt.Errorf("the ELR is %v", p.ELR)
		}
		return nil
	})
	tool(t, "kafka-topics"+c.viaBroker()+"--describe --topic strict").says(`Isr: [23],[23] Elr: 1 `)
	c.startBroker(t, 1)
	c.awaitNewRun(t, old)
}

func (c *stock) raiseOtherFeatures(t *testing.T, _ *load) {
	tool(t, "kafka-features"+c.viaBroker()+"upgrade --release-version 4.4").says()
	c.wantFeature(t, "transaction.version", 2)
	c.wantFeature(t, "share.version", 2)
	c.propagate(t)
	configs := "kafka-configs" + c.viaBroker()
	tool(t, configs+"--alter --group billing --add-config consumer.session.timeout.ms=50000").says("Completed updating")
	tool(t, configs+"--alter --client-metrics producers --add-config interval.ms=1000,match=[client_id=app-.*]").says("Completed updating")
	c.propagate(t)
	tool(t, configs+"--describe --group billing").says("consumer.session.timeout.ms=50000")
	tool(t, configs+"--describe --client-metrics producers").says("interval.ms=1000")
	c.transactionsAndGroups(t)
}
