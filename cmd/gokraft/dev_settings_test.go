package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func TestDevTakesOverrides(t *testing.T) {
	o := operate(t, "--override", "auto.create.topics.enable=false", "--override", "num.partitions=4")
	client := o.client(kgo.AllowAutoTopicCreation(), kgo.UnknownTopicRetries(0))
	if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "absent"}).FirstErr(); !errors.Is(err, kerr.UnknownTopicOrPartition) {
		t.Errorf("a write to an absent topic ended with %v", err)
	}
	gokraft(t, "topics", "create", "wide", "--bootstrap", "127.0.0.1:"+o.port).succeeds("4 partitions")

	gokraft(t, "dev", "--override", "num.partitions", "--", "true").fails(exitMisuse, "write NAME=VALUE")
	gokraft(t, "dev", "--override", "num.io.threads=4", "--", "true").fails(exitFailed, "gokraft: num.io.threads would have no effect")
}

func TestDevListensAndAdvertisesWhereItIsTold(t *testing.T) {
	withoutHome(t)
	for {
		port := 30_000 + rand.IntN(2_000)
		r := gokraft(t, "dev", "--controller-port", fmt.Sprint(port), "--advertise", "kafka.test", "--", "printenv", "GOKRAFT_CONTROLLERS")
		if !strings.Contains(r.stderr, "has no port") {
			r.prints(fmt.Sprintf("kafka.test:%d,kafka.test:%d,kafka.test:%d\n", port, port+1, port+2))
			break
		}
	}
	gokraft(t, "dev", "--listen", "0.0.0.0").fails(exitMisuse, "give --advertise")
	gokraft(t, "dev", "--listen", "localhost:9092").fails(exitMisuse, "give an IP address")
	gokraft(t, "dev", "--advertise", "kafka:9092", "--", "true").fails(exitFailed, "without a port")
	gokraft(t, "dev", "--advertise", strings.Repeat("k", 254), "--", "true").fails(exitFailed, "cannot be advertised")

	// An advertised name opens nothing more.
	o := operate(t, "--advertise", "localhost")
	gokraft(t, "brokers", "list", "--bootstrap", "127.0.0.1:"+o.port).succeeds("localhost:" + o.port)
	// Only Linux has all of 127.0.0.0/8.
	if other, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.2:0"); err == nil {
		must(t, other.Close())
		gokraft(t, "dev", "--listen", "127.0.0.2", "--port", o.port, "--", "true").fails(exitFailed, "the same port on another address")
	}
}

func TestDevDemandsSASL(t *testing.T) {
	cluster, port := startDev(t, "--sasl-user", "alice=a=b")
	cluster.prints("Ready")
	o := operated{cluster, port}
	alice := scram.Auth{User: "alice", Pass: "a=b"}
	write := func(mechanism sasl.Mechanism) error {
		client := o.client(kgo.SASL(mechanism), kgo.AllowAutoTopicCreation())
		if err := client.Ping(t.Context()); err != nil {
			return err
		}
		return client.ProduceSync(t.Context(), kgo.StringRecord("a")).FirstErr()
	}
	for _, mechanism := range []sasl.Mechanism{plain.Auth{User: "alice", Pass: "a=b"}.AsMechanism(), alice.AsSha256Mechanism(), alice.AsSha512Mechanism()} {
		must(t, write(mechanism))
	}
	if err := write(plain.Auth{User: "alice", Pass: "guess"}.AsMechanism()); !errors.Is(err, kerr.SaslAuthenticationFailed) {
		t.Errorf("a wrong password ended with %v", err)
	}
	if o.client(kgo.RequestRetries(0)).Ping(t.Context()) == nil {
		t.Error("a client got in without a login")
	}

	// A user whom alice stores has only the rights that ACLs give.
	admin := kadm.NewClient(o.client(kgo.SASL(alice.AsSha256Mechanism())))
	_, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: "bob", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "b"}})
	must(t, err)
	o.order("settle").succeeds()
	if err := write(scram.Auth{User: "bob", Pass: "b"}.AsSha256Mechanism()); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Errorf("a write without a right ended with %v", err)
	}

	gokraft(t, "dev", "--sasl-user", "alice").fails(exitMisuse, "write NAME=PASSWORD")
	gokraft(t, "dev", "--sasl-user", "a=1", "--sasl-user", "a=2").fails(exitMisuse, "a name of its own")
}
