package decide_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/testing/decidetest"
	"github.com/gokraft/gokraft/metadata"
)

func TestFeatureLevels(t *testing.T) {
	const upgrade, downgrade = 1, 2
	_, d := withTopic(t, "2", []int32{1, 2}, withoutELR)
	update := func(name string, level int16, direction int8, validateOnly bool) error {
		_, err := d.Request(&kmsg.UpdateFeaturesRequest{ValidateOnly: validateOnly, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
			{Feature: name, MaxVersionLevel: level, UpgradeType: direction},
		}})
		return err
	}
	d.Must(d.Configure(metadata.BrokerResource(1), "min.insync.replicas", new("3")))
	d.Must(update(metadata.ELRVersion, 1, upgrade, true))
	d.Fence(2)
	d.WantPartition("leader 1 isr [1] elr []")

	d.Must(update(metadata.ELRVersion, 1, upgrade, false))
	cluster := d.Image().Configs(metadata.ClusterResource())
	broker := d.Image().Configs(metadata.BrokerResource(1))
	if cluster["min.insync.replicas"] != "1" || len(broker) > 0 {
		t.Errorf("the cluster has %v, and the broker %v", cluster, broker)
	}
	d.Fence(1)
	d.WantPartition("leader -1 isr [] elr [1]")
	for _, err := range []error{
		update(metadata.ELRVersion, 0, upgrade, false), update(metadata.ELRVersion, 2, upgrade, false), update(metadata.ELRVersion, 1, 0, false),
		update(metadata.MetadataVersion, 34, upgrade, false), update(metadata.KRaftVersion, 0, downgrade, false), update("unknown", 1, upgrade, false),
	} {
		d.WantError(err, kerr.InvalidUpdateVersion)
	}

	// An offline partition still goes by its ELR when the feature is turned off.
	d.Must(update(metadata.ELRVersion, 0, downgrade, false))
	d.MustHeartbeat(decidetest.Heartbeat{BrokerID: 1})
	d.WantPartition("leader 1 isr [1] elr []")

	old := d.Registration(3, metadata.NoBrokerEpoch)
	old.Features = slices.DeleteFunc(old.Features, func(f kmsg.BrokerRegistrationRequestFeature) bool { return f.Name == metadata.ELRVersion })
	d.Must(d.Register(old))
	d.WantError(update(metadata.ELRVersion, 1, upgrade, false), kerr.InvalidUpdateVersion)
}
