package configs

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/gokraft/gokraft/metadata"
)

// Levels of metadata.version.
const (
	OldestLevel metadata.FeatureLevel = 21
	// DefaultLevel is that of a new cluster, unless a release is chosen.
	DefaultLevel metadata.FeatureLevel = 30
	NewestLevel  metadata.FeatureLevel = 33

	// LevelOfELR lets eligible leader replicas be turned on (KIP-966).
	LevelOfELR metadata.FeatureLevel = 23
	// LevelOfCordons lets log directories be cordoned (KIP-1066).
	LevelOfCordons metadata.FeatureLevel = 30
	// LevelOfHostRanges lets an ACL's host be a CIDR range.
	LevelOfHostRanges metadata.FeatureLevel = 32
	// LevelOfUnregisterController lets a controller's registration be removed.
	LevelOfUnregisterController metadata.FeatureLevel = 33
)

// level describes one level of metadata.version.
type level struct {
	number metadata.FeatureLevel
	name   string
	// changesMetadata means that a cluster that has reached the level cannot go below it.
	changesMetadata bool
	// A new cluster at this level or a later one has feature at featureLevel.
	feature      string
	featureLevel metadata.FeatureLevel
}

func levels() []level {
	return []level{
		{number: 21, name: "3.9-IV0"},
		{number: 22, name: "4.0-IV0", feature: GroupVersion, featureLevel: 1},
		{number: 23, name: "4.0-IV1", changesMetadata: true},
		{number: 24, name: "4.0-IV2", feature: TransactionVersion, featureLevel: 2},
		{number: 25, name: "4.0-IV3"},
		{number: 26, name: "4.1-IV0", feature: metadata.ELRVersion, featureLevel: 1},
		{number: 27, name: "4.1-IV1"},
		{number: 28, name: "4.2-IV0", feature: ShareVersion, featureLevel: 1},
		{number: 29, name: "4.2-IV1", feature: StreamsVersion, featureLevel: 1},
		{number: 30, name: "4.3-IV0", changesMetadata: true},
		{number: 31, name: "4.4-IV0", feature: ShareVersion, featureLevel: 2},
		{number: 32, name: "4.4-IV1", changesMetadata: true},
		{number: 33, name: "4.4-IV2", changesMetadata: true},
	}
}

// LevelName returns Kafka's name for a level, such as "4.3-IV0".
func LevelName(number metadata.FeatureLevel) string {
	for _, l := range levels() {
		if l.number == number {
			return l.name
		}
	}
	return fmt.Sprint("level ", number)
}

// ParseRelease returns the level for what kafka-storage takes as --release-version: a level's name, or a
// release such as "4.1" or "4.1.1", which stands for its newest level. An empty text is the default.
func ParseRelease(release string) (metadata.FeatureLevel, error) {
	if release == "" {
		return DefaultLevel, nil
	}
	wanted := regexp.MustCompile(`^(\d+\.\d+)\.\d+$`).ReplaceAllString(release, "$1")
	var found metadata.FeatureLevel
	for _, l := range levels() {
		if l.name == wanted || strings.HasPrefix(l.name, wanted+"-IV") {
			found = l.number
		}
	}
	if found == 0 {
		return 0, fmt.Errorf("%q is not a release of Kafka that gokraft knows: use one from 3.9 to 4.4, or a level's name from %s to %s",
			release, LevelName(OldestLevel), LevelName(NewestLevel))
	}
	return found, nil
}

// NewClusterLevels returns the features that are on in a cluster that is founded at a level of metadata.version, and that one too.
func NewClusterLevels(number metadata.FeatureLevel) map[string]metadata.FeatureLevel {
	features := map[string]metadata.FeatureLevel{metadata.MetadataVersion: number}
	for _, l := range levels() {
		if l.number <= number && l.feature != "" {
			features[l.feature] = l.featureLevel
		}
	}
	return features
}

// LowestDowngrade returns how far down a cluster may go from a level.
func LowestDowngrade(from metadata.FeatureLevel) metadata.FeatureLevel {
	lowest := OldestLevel
	for _, l := range levels() {
		if l.number <= from && l.changesMetadata {
			lowest = l.number
		}
	}
	return lowest
}
