package decide_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/testing/decidetest"
	"github.com/gokraft/gokraft/metadata"
)

func atLevel(level metadata.FeatureLevel) func(*decide.Settings) {
	return func(s *decide.Settings) { s.FoundingLevel = level }
}

type featureUpdate = kmsg.UpdateFeaturesRequestFeatureUpdate

func raise(name string, level int16) featureUpdate {
	return featureUpdate{Feature: name, MaxVersionLevel: level, UpgradeType: 1}
}

func updateFeatures(d *decidetest.Driver, updates ...featureUpdate) error {
	_, err := d.Request(&kmsg.UpdateFeaturesRequest{FeatureUpdates: updates})
	return err
}

func TestANewClusterHasTheFeaturesOfItsLevel(t *testing.T) {
	const elr = "eligible.leader.replicas.version:1 "
	for level, want := range map[metadata.FeatureLevel]string{
		21: "metadata.version:21",
		23: "group.version:1 metadata.version:23",
		25: "group.version:1 metadata.version:25 transaction.version:2",
		27: elr + "group.version:1 metadata.version:27 transaction.version:2",
		29: elr + "group.version:1 metadata.version:29 share.version:1 streams.version:1 transaction.version:2",
		0:  elr + "group.version:1 metadata.version:30 share.version:1 streams.version:1 transaction.version:2",
		33: elr + "group.version:1 metadata.version:33 share.version:2 streams.version:1 transaction.version:2",
	} {
		image := decidetest.NewInMemory(t, atLevel(level)).Image()
		if got := fmt.Sprint(maps.Collect(image.Features())); got != "map["+want+"]" {
			t.Errorf("level %d has %s\nwant %s", level, got, want)
		}
		_, hasMinISR := image.Config(metadata.ClusterResource(), "min.insync.replicas")
		if hasELR := image.Feature(metadata.ELRVersion) > 0; hasMinISR != hasELR {
			t.Errorf("level %d: the ELR is %t, and a stored min ISR %t", level, hasELR, hasMinISR)
		}
	}
}

func TestTheLevelGoesUpFreelyAndDownOnlyWhereTheMetadataIsTheSame(t *testing.T) {
	spans := [][2]int16{{21, 22}, {23, 29}, {30, 31}}
	for from := int16(21); from <= 33; from++ {
		for to := int16(20); to <= 34; to++ {
			for _, direction := range []int8{1, 2, 3} {
				d := decidetest.Drive(t, decidetest.NewInMemory(t, atLevel(metadata.FeatureLevel(from))))
				err := updateFeatures(d, featureUpdate{Feature: metadata.MetadataVersion, MaxVersionLevel: to, UpgradeType: direction})
				up := direction == 1 && from < to && to <= 33
				down := direction > 1 && slices.ContainsFunc(spans, func(s [2]int16) bool { return s[0] <= to && to < from && from <= s[1] })
				want := from
				if up || down || from == to {
					want = to
					d.Must(err)
				} else {
					d.WantError(err, kerr.InvalidUpdateVersion)
				}
				if got := d.Image().Feature(metadata.MetadataVersion); int16(got) != want {
					t.Errorf("from %d to %d with upgrade type %d ended at %d", from, to, direction, got)
				}
			}
		}
	}
}

func TestAFencedBrokerOfAnOldReleaseHoldsTheLevelDown(t *testing.T) {
	d := decidetest.Drive(t, decidetest.NewInMemory(t, atLevel(21)))
	startKafka39(d, 1)
	d.Fence(1)
	d.WantError(updateFeatures(d, raise(metadata.MetadataVersion, 22)), kerr.InvalidUpdateVersion)
	d.Elapse(decidetest.SessionTimeout + 1)
	d.Start(1)
	d.Must(updateFeatures(d, raise(metadata.MetadataVersion, 22)))
}

func TestTheELRNeedsItsLevelByTheEndOfTheRequest(t *testing.T) {
	_, d := withTopic(t, "2", []int32{1, 2}, atLevel(21))
	d.WantError(updateFeatures(d, raise(metadata.ELRVersion, 1)), kerr.InvalidUpdateVersion)
	d.WantError(updateFeatures(d, raise(metadata.ELRVersion, 1), raise(metadata.MetadataVersion, 22)), kerr.InvalidUpdateVersion)
	d.Must(updateFeatures(d, raise(metadata.ELRVersion, 1), raise(metadata.MetadataVersion, 23)))
	d.Fence(2)
	d.WantPartition("leader 1 isr [1] elr [2]")
}

func TestCordonsArePassedOverBelowTheirLevel(t *testing.T) {
	for level, want := range map[metadata.FeatureLevel]int{29: 0, 30: 1} {
		d := decidetest.Drive(t, decidetest.NewInMemory(t, atLevel(level)))
		d.Start(1)
		d.MustHeartbeat(decidetest.Heartbeat{BrokerID: 1, CordonedLogDirs: [][16]byte{decidetest.DirectoryOf(1, 0)}})
		if b, _ := d.Image().Broker(1); b.Cordoned.Value.Len() != want {
			t.Errorf("at level %d the cordons are %v", level, b.Cordoned)
		}
	}
}

func TestCordonsCannotBeConfiguredBelowTheirLevel(t *testing.T) {
	for level, want := range map[metadata.FeatureLevel]error{29: kerr.InvalidConfig, 30: nil} {
		_, d := withTopic(t, "1", []int32{1}, atLevel(level))
		d.WantError(d.Configure(metadata.BrokerResource(1), "cordoned.log.dirs", new("/data")), want)
	}
}

func TestARangeOfHostsNeedsItsLevelAndItsForm(t *testing.T) {
	d := decidetest.Drive(t, decidetest.NewInMemory(t, atLevel(31)))
	create := func(host string) error {
		entry := decidetest.ACLFor("t")
		entry.Host = host
		return d.CreateACL(entry)
	}
	d.WantError(create("192.0.2.0/24"), kerr.UnsupportedVersion)
	d.Must(updateFeatures(d, raise(metadata.MetadataVersion, 32)))
	d.Must(create("192.0.2.0/24"))
	d.Must(create("2001:db8::/32"))
	for _, host := range []string{"192.0.2.0/33", "192.0.2/24", "192.0.2.0/", "/24", "example.com/24", "2001:db8::/129", "::ffff:192.0.2.0/120"} {
		d.WantError(create(host), kerr.InvalidRequest)
	}
	if stored := maps.Collect(d.Image().ACLs()); len(stored) != 2 {
		t.Errorf("it has stored %v", stored)
	}
}

// inherit adds what only Kafka's own controllers write, as an import would.
func inherit(mem *decidetest.InMemory, records ...metadata.Record) {
	mem.Must(mem.Standby.Apply(metadata.Batch{BaseOffset: mem.Image().NextOffset(), Records: records}))
	mem.FailOver()
}

func TestOneOfKafkasControllersIsUnregisteredFromItsLevelOn(t *testing.T) {
	mem := decidetest.NewInMemory(t, atLevel(32))
	d := decidetest.Drive(t, mem)
	active := mem.Settings.NodeID
	inherit(mem, &metadata.RegisterControllerRecord{Controller: active}, &metadata.RegisterControllerRecord{Controller: 7})
	unregister := func(id metadata.NodeID) error {
		_, err := d.Request(&kmsg.UnregisterControllerRequest{ControllerID: id})
		return err
	}
	d.WantError(unregister(7), kerr.UnsupportedVersion)
	d.Must(updateFeatures(d, raise(metadata.MetadataVersion, 33)))
	d.WantError(unregister(active), kerr.InvalidRequest)
	d.Must(unregister(7))
	d.WantError(unregister(7), kerr.ControllerIDNotRegistered)
	if d.Image().ControllerRegistered(7) || !d.Image().ControllerRegistered(active) {
		t.Error("the wrong registration is gone")
	}
}

func startKafka39(d *decidetest.Driver, id metadata.NodeID) {
	old := d.Registration(id, metadata.NoBrokerEpoch)
	old.Features = []kmsg.BrokerRegistrationRequestFeature{
		{Name: metadata.MetadataVersion, MinSupportedVersion: 1, MaxSupportedVersion: 21},
		{Name: metadata.KRaftVersion, MaxSupportedVersion: 1},
	}
	d.Must(d.Register(old))
	d.MustHeartbeat(decidetest.Heartbeat{BrokerID: id})
}

func TestTheTopicConfigsOfKafka39CanBeSetWhileAllBrokersRunItAndStayAfterwards(t *testing.T) {
	d := decidetest.Drive(t, decidetest.NewInMemory(t, atLevel(21)))
	startKafka39(d, 1)
	old := map[string]string{
		"message.downconversion.enable": "false", "message.format.version": "2.8.1",
		"message.timestamp.difference.max.ms": "1000", "segment.bytes": "1000",
	}
	topic := metadata.TopicResource("t")
	d.Must(d.CreateTopic("t", [][]metadata.NodeID{{1}}, old))
	d.WantError(d.Configure(topic, "message.format.version", new("2.9")), kerr.InvalidConfig)
	d.WantError(d.Configure(topic, "segment.bytes", new("13")), kerr.InvalidConfig)

	d.Start(2)
	for name, value := range old {
		d.WantError(d.CreateTopic("u", [][]metadata.NodeID{{1}}, map[string]string{name: value}), kerr.InvalidConfig)
	}
	d.Must(d.Configure(topic, "leader.replication.throttled.replicas", new("*")))
	d.WantError(d.Configure(topic, "segment.bytes", new("2000")), kerr.InvalidConfig)
	d.Must(d.Configure(topic, "message.format.version", nil))
	if got := d.Image().Configs(topic); len(got) != len(old) || got["segment.bytes"] != "1000" {
		t.Errorf("the topic has %v", got)
	}
}

func TestATieredTopicFromKafkaCanBeEditedApartFromItsTiers(t *testing.T) {
	mem, d := withTopic(t, "1", []int32{1})
	topic := metadata.TopicResource("t")
	d.WantError(d.Configure(topic, "remote.storage.enable", new("true")), kerr.InvalidConfig)
	inherit(mem, &metadata.ConfigRecord{Resource: topic, Name: "remote.storage.enable", Value: metadata.Some("true")})
	d.Must(d.Configure(topic, "leader.replication.throttled.replicas", new("*")))
	d.WantError(d.Configure(topic, "cleanup.policy", new("compact")), kerr.InvalidConfig)
	d.WantError(d.Configure(topic, "local.retention.ms", new("1000")), kerr.InvalidConfig)
	d.WantError(d.Configure(topic, "remote.storage.enable", nil), kerr.InvalidConfig)
	d.Must(d.EditConfigs(topic, configEdit{Name: "remote.storage.enable", Value: new("false")}, configEdit{Name: "remote.log.delete.on.disable", Value: new("true")}))
}
