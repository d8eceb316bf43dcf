package interop

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/testing/testca"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/metadata"
)

var securedBrokers = flag.Bool("secured-brokers", false, "run TestStockBrokersOverSASLAndTLS")

// secured is a cluster whose brokers have two log directories each, and reach the controllers by SCRAM over TLS.
type secured struct {
	*stock
	controllerSettings kafka.Settings
	login              controller.ClientConfig
}

func TestStockBrokersOverSASLAndTLS(t *testing.T) {
	if !*securedBrokers {
		t.Skip("it runs on request, with -secured-brokers")
	}
	t.Parallel()
	c := startSecured(t)
	numbers := startLoad(t, c.stock)
	underLoad := func(name string, scenario func(*testing.T)) {
		if !t.Run(name, func(t *testing.T) {
			numbers.awaitProgress(t)
			scenario(t)
			c.propagate(t)
			numbers.verify(t, c.stock)
			c.wantNoMetadataErrors(t)
		}) {
			t.FailNow() // the cluster is in no state for the rest
		}
	}
	underLoad("the controllers demand the password", c.refuseWrongPassword)
	underLoad("the active voter is replaced", c.replaceActiveVoter)
	underLoad("a log directory fails", c.failLeadersDirectory)
}

func startSecured(t *testing.T) *secured {
	const scram = "org.apache.kafka.common.security.scram.ScramLoginModule required "
	const jaas = "listener.name.controller.scram-sha-512.sasl.jaas.config"
	authority := testca.New(t)
	certificate, key := authority.PEM(authority.Issue("controller"))
	both := withACLs().With(kafka.Settings{
		"listener.security.protocol.map":     "CONTROLLER:SASL_SSL,PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
		"sasl.mechanism.controller.protocol": "SCRAM-SHA-512",
		"ssl.truststore.type":                "PEM",
		"ssl.truststore.location":            writeFile(t, "ca.pem", authority.RootPEM()),
		"super.users":                        "User:controller;User:broker;User:admin",
		"allow.everyone.if.no.acl.found":     "true", // The test's Kafka client has no name.
	})
	c := &secured{
		stock: newStock(t, kafka.Newest),
		controllerSettings: both.With(kafka.Settings{
			"ssl.keystore.type":       "PEM",
			"ssl.keystore.location":   writeFile(t, "controller.pem", key+certificate),
			"sasl.enabled.mechanisms": "SCRAM-SHA-512",
			jaas:                      scram + `username="controller" password="one" user_broker="two" user_admin="three";`,
		}),
		login: controller.ClientConfig{
			TLS:   authority.Config(),
			Login: controller.Login{Mechanism: controller.ScramSHA512, User: "admin", Password: "three"},
		},
	}
	for id, addr := range c.voters {
		c.addController(id, addr, c.controllerSettings)
		c.startController(t, id)
	}
	c.dialQuorum(t, c.login, c.voterAddrs()...)

	bootstrap := kafka.BootstrapServers(c.voterAddrs()...)
	brokers := map[metadata.NodeID]kafka.Settings{1: kafka.Voters(c.voters), 2: bootstrap, 3: bootstrap}
	for id, quorum := range brokers {
		disks := filepath.Join(c.dir, fmt.Sprint(id), "disk")
		brokers[id] = both.With(quorum, kafka.Settings{
			jaas:               scram + `username="broker" password="two";`,
			"metadata.log.dir": disks + "0",
			"log.dirs":         disks + "1," + disks + "2",
			// A broker notices a failed directory when it next creates a file there.
			"replica.high.watermark.checkpoint.interval.ms": "200",
		})
	}
	c.addBrokers(t, brokers)
	c.dialBrokers(t)
	c.settle(t)
	return c
}

func (c *secured) refuseWrongPassword(t *testing.T) {
	config := c.login
	config.Login.Password = "two"
	client, err := controller.DialWith(config, c.voterAddrs()...)
	must(t, err)
	defer client.Close()
	_, err = client.Quorum(attempt(t))
	wantError(t, err, kerr.SaslAuthenticationFailed)
}

// replaceActiveVoter leaves the brokers with an active controller that is in none of their files.
func (c *secured) replaceActiveVoter(t *testing.T) {
	const newcomer = 3004
	old, addr := c.active(t), freeAddr(t)
	c.addController(newcomer, addr, c.controllerSettings)
	c.startController(t, newcomer)
	c.addVoter(t, newcomer, addr)
	must(t, c.quorum.HandOver(bounded(t), newcomer))
	must(t, c.quorum.RemoveVoter(bounded(t), old))
	must(t, c.controllers[old].Stop(bounded(t)))
	c.settle(t)

	var voters []metadata.NodeID
	for _, voter := range c.image(t).Voters() {
		voters = append(voters, voter.ID)
	}
	if want := metadata.NodesOf(3001, 3002, 3003, newcomer).Without(old); metadata.NodesOf(voters...).Sorted() != want {
		t.Errorf("the voters are %v, and not %v", voters, want)
	}
}

// failLeadersDirectory puts a file in the place of the directory, which stops even the superuser from writing there.
func (c *secured) failLeadersDirectory(t *testing.T) {
	var p metadata.Partition
	var leader metadata.Broker
	eventually(t, "the leader has said where it keeps the partition", func() error {
		image := c.image(t)
		p, _ = image.Partition(loadTopic, 0)
		leader, _ = image.Broker(p.Leader)
		if !leader.Directories.Contains(p.Directory(leader.ID)) {
			return fmt.Errorf("its directories are %v", p.Directories)
		}
		return nil
	})
	replicas, err := filepath.Glob(filepath.Join(c.brokers[leader.ID].Dir, "disk?", p.Name()))
	if len(replicas) != 1 {
		t.Fatalf("the leader has the replicas %q: %v", replicas, err)
	}
	disk := filepath.Dir(replicas[0])
	must(t, errors.Join(os.Rename(disk, disk+"-failed"), os.WriteFile(disk, nil, 0o600)))

	eventually(t, "another broker leads the partition", func() error {
		c.wantAllRunning(t)
		if now, _ := c.image(t).Partition(loadTopic, 0); now.ISR.Contains(leader.ID) || now.Leader == metadata.NoLeader {
			return fmt.Errorf("it has the leader %d and the ISR %v", now.Leader, now.ISR)
		}
		return nil
	})
	b, _ := c.image(t).Broker(leader.ID)
	if !b.Active() || b.Epoch != leader.Epoch || b.Directories.Len() != 1 || b.Online(p.Directory(b.ID)) {
		t.Errorf("the broker was %+v, and is %+v; it should only have lost the directory %v", leader, b, p.Directory(b.ID))
	}
}
