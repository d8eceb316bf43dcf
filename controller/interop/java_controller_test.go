package interop

import (
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gokraft/gokraft/controller/interop/internal/gokraft"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/controller/interop/internal/process"
	"github.com/gokraft/gokraft/metadata"
)

var readOldest = flag.Bool("read-oldest", false, "have TestCommandsReadFromJavaControllers use three controllers of Kafka's oldest release too")

// allJava is a cluster with nothing of ours in it: one broker, and controllers from the id 3001 on.
type allJava struct {
	*testing.T
	program     gokraft.Program
	voters      map[metadata.NodeID]string
	controllers map[metadata.NodeID]*kafka.Server
	brokerAddr  string
	admin       *kadm.Client
}

func TestCommandsReadFromJavaControllers(t *testing.T) {
	t.Parallel()
	t.Run(string(kafka.Newest), func(t *testing.T) { startAllJava(t, kafka.Newest, 1).readEverything() })
	if *readOldest {
		t.Run(string(kafka.Oldest), func(t *testing.T) {
			c := startAllJava(t, kafka.Oldest, 3)
			c.readEverything()
			c.followThroughAFailover()
		})
	}
}

func startAllJava(t *testing.T, release kafka.Release, voters metadata.NodeID) *allJava {
	jars := jarsOf(t, release)
	c := &allJava{T: t, program: command(t), voters: map[metadata.NodeID]string{}, controllers: map[metadata.NodeID]*kafka.Server{}, brokerAddr: freeAddr(t)}
	for i := range voters {
		c.voters[3001+i] = freeAddr(t)
	}
	start := func(name string, settings kafka.Settings) *kafka.Server {
		server := &kafka.Server{Jars: jars, Dir: t.TempDir(), Settings: settings.With(kafka.Voters(c.voters), withACLs())}
		must(t, server.Format(bounded(t), clusterID))
		must(t, server.Start(t.Context()))
		killAtEnd(t, name, server)
		return server
	}
	for id, addr := range c.voters {
		// The log then begins with a snapshot, as that of any cluster does that has run for a while.
		c.controllers[id] = start(fmt.Sprint("controller ", id), kafka.ControllerSettings(id, addr).With(kafka.Settings{
			"metadata.log.max.record.bytes.between.snapshots": "1000",
		}))
	}
	start("the broker", kafka.BrokerSettings(1, c.brokerAddr).With(kafka.Settings{
		"broker.rack": "a", "offsets.topic.num.partitions": "1", "offsets.topic.replication.factor": "1",
		"log.cleaner.dedupe.buffer.size": "2097152", "initial.broker.registration.timeout.ms": fmt.Sprint(waitLimit.Milliseconds()),
	}))
	client, err := kgo.NewClient(kgo.SeedBrokers(c.brokerAddr))
	must(t, err)
	t.Cleanup(client.Close)
	c.admin = kadm.NewClient(client)
	eventually(t, "the broker serves", func() error { return client.Ping(attempt(t)) })
	return c
}

func (c *allJava) createTopic(name string) {
	_, err := c.admin.CreateTopic(bounded(c.T), 2, 1, map[string]*string{"retention.ms": new("1000")}, name)
	must(c.T, err)
}

func (c *allJava) run(via, line string) printed {
	return execute(c.T, c.program.Command(bounded(c.T), append(strings.Fields(line), "--bootstrap", via, "--timeout", waitLimit.String())...))
}

func (c *allJava) readEverything() {
	c.createTopic("orders")
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 0, -1)
	eventually(c.T, "a group commits", func() error { return c.admin.CommitAllOffsets(attempt(c.T), "billing", offsets) })
	c.run(c.voters[3001], "quotas set --user alice producer_byte_rate=1000").says()
	c.run(c.voters[3001], "configs set --client-metrics a interval.ms=1000").says()
	c.run(c.voters[3001], "acls add --allow User:alice --operation read --topic orders").says()
	_, err := c.admin.AlterUserSCRAMs(bounded(c.T), nil, []kadm.UpsertSCRAM{{User: "alice", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: alicePassword}})
	must(c.T, err)
	c.run(c.voters[3001], "configs set --cluster log.retention.ms=5000").says()
	eventually(c.T, "the broker has applied all that", func() error {
		if described := c.run(c.brokerAddr, "configs describe --cluster"); !strings.Contains(described.text, "5000") {
			return errors.New(described.text)
		}
		return nil
	})
	c.run(c.voters[3001], "quorum remove 7").failsWith("node 7: ")

	for _, via := range []string{c.voters[3001], c.brokerAddr} {
		backup := filepath.Join(c.TempDir(), "backup")
		for line, patterns := range map[string][]string{
			"topics list":                             {`^orders 2 1 `},
			"topics describe orders":                  {`retention.ms`, `^0 1 0 1 1`},
			"brokers list":                            {"^1 " + c.brokerAddr + " a active"},
			"configs describe --topic orders":         {"^retention.ms 1000 topic"},
			"configs describe --cluster --all":        {"^log.retention.ms 5000 cluster", "^min.insync.replicas 1 "},
			"configs describe --broker 1 broker.rack": {"^broker.rack a static"},
			"configs describe --client-metrics a":     {"^interval.ms 1000 client-metrics"},
			"acls list":                               {"orders .*User:alice"},
			"users list":                              {"^alice SCRAM-SHA-256 4096"},
			"quotas list":                             {"alice.* producer_byte_rate 1000"},
			"features list":                           {`^metadata.version (21|33) `},
			"values list --json":                      {`^\[\]`},
			"reassign plan --brokers 1":               {"Nothing needs to move"},
			"reassign progress --json":                {`^\[\]`},
			"quorum status":                           {"^Cluster " + clusterID, `^300\d active 127.0.0.1:`, "^1 observer"},
			"groups list":                             {"^billing "},
			"groups describe billing":                 {"billing"},
			"check":                                   {"^warning single-replica orders", "^0 errors"},
			"log":                                     {`TopicRecord\{name="orders"`, "RegisterControllerRecord", "the whole state"},
			"zk ls /brokers/topics":                   {"^orders$"},
			"zk get /controller":                      {`"brokerid": ?300\d`},
			"backup " + backup:                        nil,
		} {
			c.run(via, line).says(patterns...)
		}
		execute(c.T, c.program.Command(bounded(c.T), "log", backup)).says(`TopicRecord\{name="orders"`)
	}
}

func (c *allJava) followThroughAFailover() {
	follower, err := process.Start(c.program.Command(c.Context(), "log", "--follow", "--bootstrap", c.voters[3001]), filepath.Join(c.TempDir(), "output"))
	must(c.T, err)
	killAtEnd(c.T, "gokraft log", follower)
	awaitTopic := func(name string) {
		eventually(c.T, "the log shows topic "+name, func() error {
			if !strings.Contains(follower.Output(), `TopicRecord{name="`+name) {
				return errors.New("it does not")
			}
			return nil
		})
	}
	awaitTopic("orders")
	for id, server := range c.controllers {
		if strings.Contains(c.run(c.voters[id], "quorum status").says().text, fmt.Sprint("Active controller ", id)) {
			must(c.T, server.Stop(bounded(c.T)))
			break
		}
	}
	c.createTopic("later")
	awaitTopic("later")
}
