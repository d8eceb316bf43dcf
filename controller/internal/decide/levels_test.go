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
	old := d.Registration(1, metadata.NoBrokerEpoch)
	old.Features = []kmsg.BrokerRegistrationRequestFeature{
		{Name: metadata.MetadataVersion, MinSupportedVersion: 1, MaxSupportedVersion: 21},
		{Name: metadata.KRaftVersion, MaxSupportedVersion: 1},
	}
	d.Must(d.Register(old))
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
