package controller

import (
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

// ReleaseLevels returns the level of each feature in a new cluster of a release of Kafka, which is named as in
// [Config.ReleaseVersion]. To upgrade a cluster to that release, send those that are higher than its own in UpdateFeatures.
func ReleaseLevels(release string) (map[string]metadata.FeatureLevel, error) {
	level, err := configs.ParseRelease(release)
	if err != nil {
		return nil, err
	}
	on := configs.NewClusterLevels(level)
	levels := configs.NewClusterLevels(configs.NewestLevel)
	for name := range levels {
		levels[name] = on[name] // It is 0 for a feature that came later.
	}
	return levels, nil
}
