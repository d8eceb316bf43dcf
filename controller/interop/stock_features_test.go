package interop

import (
	"errors"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func (c *stock) topicsAndConfigs(t *testing.T) {
	c.createTopic(t, "small", 1, map[string]*string{"max.message.bytes": new("1000")})
	_, err := c.admin.CreateTopic(bounded(t), 1, 4, nil, "wide")
	wantError(t, err, kerr.InvalidReplicationFactor)
	c.propagate(t)
	produce := func(partition int32) error {
		producer := c.newClient(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
		return producer.ProduceSync(bounded(t), &kgo.Record{
			Topic:     "small",
			Partition: partition,
			Value:     []byte(noise(2000)),
		}).FirstErr()
	}
	wantError(t, produce(0), kerr.MessageTooLarge)

	eventually(t, "the topic has grown, and the config is raised", func() error {
		grown, err := c.admin.UpdatePartitions(attempt(t), 2, "small")
		if err != nil || (grown.Error() != nil && !errors.Is(grown.Error(), kerr.InvalidPartitions)) {
			return errors.Join(err, grown.Error())
		}
		altered, err := c.admin.AlterTopicConfigs(attempt(t), []kadm.AlterConfig{
			{Name: "max.message.bytes", Value: new("10000")},
		}, "small")
		if err != nil {
			return err
		}
		return altered[0].Err
	})
	c.propagate(t)
	eventually(t, "the old partition takes the record", func() error { return produce(0) })
	must(t, produce(1))

	eventually(t, "the topic is deleted", func() error {
		_, err := c.admin.DeleteTopic(attempt(t), "small")
		if errors.Is(err, kerr.UnknownTopicOrPartition) {
			return nil
		}
		return err
	})
	c.propagate(t)
	topics, err := c.admin.ListTopics(bounded(t))
	must(t, err)
	if topics.Has("small") {
		t.Error("the brokers still list the topic")
	}
}

const alicePassword = "correct horse"

func (c *stock) asAlice(t *testing.T, via *stockBroker, password string) *kgo.Client {
	return c.newClient(t, kgo.SeedBrokers(via.saslAddr), kgo.SASL(scram.Auth{User: "alice", Pass: password}.AsSha256Mechanism()))
}

func (c *stock) usersAndACLs(t *testing.T) {
	c.createTopic(t, "private", 1, nil)
	wantError(t, c.asAlice(t, c.brokers[1], alicePassword).Ping(bounded(t)), kerr.SaslAuthenticationFailed)
	eventually(t, "the user is created", func() error {
		altered, err := c.admin.AlterUserSCRAMs(attempt(t), nil, []kadm.UpsertSCRAM{
			{User: "alice", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: alicePassword},
		})
		return errors.Join(err, altered.Error())
	})
	c.propagate(t)
	// A broker applies users and ACLs a moment after topics.
	for _, b := range c.brokers {
		eventually(t, "the user can log in", func() error { return c.asAlice(t, b, alicePassword).Ping(attempt(t)) })
	}
	wantError(t, c.asAlice(t, c.brokers[1], "wrong").Ping(bounded(t)), kerr.SaslAuthenticationFailed)
	produce := func() error {
		return c.asAlice(t, c.brokers[1], alicePassword).ProduceSync(attempt(t), &kgo.Record{Topic: "private"}).FirstErr()
	}
	if err := produce(); !errors.Is(err, kerr.TopicAuthorizationFailed) && !errors.Is(err, kerr.ClusterAuthorizationFailed) {
		t.Errorf("without an ACL, a write ends in %v", err)
	}

	eventually(t, "the ACL is created", func() error {
		created, err := c.admin.CreateACLs(attempt(t),
			kadm.NewACLs().Allow("User:alice").Topics("private").Operations(kadm.OpWrite).ResourcePatternType(kadm.ACLPatternLiteral))
		if err != nil {
			return err
		}
		return created[0].Err
	})
	eventually(t, "the user can write", produce)
	// This one is for the controller to refuse, by the principal in the broker's envelope.
	_, err := kadm.NewClient(c.asAlice(t, c.brokers[1], alicePassword)).CreateTopic(bounded(t), 1, 1, nil, "hers")
	wantError(t, err, kerr.TopicAuthorizationFailed)
}

func (c *stock) transactionsAndGroups(t *testing.T) {
	c.createTopic(t, "orders", 1, nil)
	c.propagate(t)
	producer := c.newClient(t, kgo.TransactionalID("checkout"), kgo.DefaultProduceTopic("orders"),
		kgo.TransactionTimeout(waitLimit))
	for _, transaction := range []struct {
		value string
		end   kgo.TransactionEndTry
	}{{"placed", kgo.TryCommit}, {"mistaken", kgo.TryAbort}, {"paid", kgo.TryCommit}} {
		eventually(t, "a transaction begins", producer.BeginTransaction)
		must(t, producer.ProduceSync(bounded(t), kgo.StringRecord(transaction.value)).FirstErr())
		must(t, producer.EndTransaction(bounded(t), transaction.end))
	}

	consumer := c.newClient(t, kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.ClientID("biller"),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.DisableAutoCommit())
	var values []string
	for ctx := bounded(t); len(values) < 2; must(t, ctx.Err()) {
		consumer.PollFetches(ctx).EachRecord(func(r *kgo.Record) { values = append(values, string(r.Value)) })
	}
	if !slices.Equal(values, []string{"placed", "paid"}) {
		t.Errorf("the group read %q", values)
	}
	must(t, consumer.CommitUncommittedOffsets(bounded(t)))
	offsets, err := c.admin.FetchOffsets(bounded(t), "billing")
	must(t, err)
	const afterPaid = 5 // each transaction is a record and a marker
	if committed, _ := offsets.Lookup("orders", 0); committed.At < afterPaid {
		t.Errorf("the group has committed offset %d", committed.At)
	}

	for _, via := range []string{c.brokers[2].addr, c.voterAddrs()[0]} {
		execute(t, c.program.Command(bounded(t), "groups", "describe", "billing", "--bootstrap", via)).says(
			"^Type classic", "^Protocol cooperative-sticky", "^Client biller", "^Assigned orders:0", "^Subscribed orders", "^User data 0x")
	}
}
