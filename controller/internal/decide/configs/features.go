package configs

import (
	"fmt"

	"github.com/gokraft/gokraft/metadata"
)

// The features that only Kafka's brokers act on. They read them from the log.
const (
	GroupVersion       = "group.version"
	ShareVersion       = "share.version"
	StreamsVersion     = "streams.version"
	TransactionVersion = "transaction.version"
)

// SupportedFeatures returns the range of levels that this controller supports for each feature.
func SupportedFeatures() []metadata.FeatureRange {
	return []metadata.FeatureRange{
		{Name: metadata.MetadataVersion, Min: OldestLevel, Max: NewestLevel},
		{Name: metadata.KRaftVersion, Min: 1, Max: 1},
		{Name: metadata.ELRVersion, Max: 1},
		{Name: GroupVersion, Max: 1},
		{Name: ShareVersion, Max: 2},
		{Name: StreamsVersion, Max: 1},
		{Name: TransactionVersion, Max: 2},
	}
}

// AllowsLevel reports whether ranges include a level. A feature that is not listed can only be off.
func AllowsLevel(ranges []metadata.FeatureRange, name string, level metadata.FeatureLevel) bool {
	for _, r := range ranges {
		if r.Name == name {
			return r.Min <= level && level <= r.Max
		}
	}
	return level == 0
}

// CheckStoredLevels refuses a state with a level that this release does not support. It would write records in
// versions that the brokers cannot read, or decide by rules that no longer hold.
func CheckStoredLevels(image *metadata.Image) error {
	for name, level := range image.Features() {
		switch {
		case AllowsLevel(SupportedFeatures(), name, level):
		case name == metadata.MetadataVersion && level < OldestLevel:
			return fmt.Errorf("the cluster has %s %d, and gokraft needs at least %d: with Kafka's own controllers, "+
				"run `kafka-features upgrade --metadata 3.9` first", name, level, OldestLevel)
		default:
			return fmt.Errorf("the cluster has the feature %q at level %d, which this release does not support: upgrade gokraft", name, level)
		}
	}
	return nil
}
