package admin

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// Feature has the cluster's level, and the range that the node which answered supports.
type Feature struct {
	Name    string                `json:"name"`
	Level   metadata.FeatureLevel `json:"level"`
	Lowest  metadata.FeatureLevel `json:"lowest_supported"`
	Highest metadata.FeatureLevel `json:"highest_supported"`
}

// Features returns them in order of name.
func (c *Cluster) Features(ctx context.Context) ([]Feature, error) {
	resp, err := c.versions(ctx)
	if err != nil {
		return nil, err
	}
	byName := map[string]Feature{}
	for _, supported := range resp.SupportedFeatures {
		byName[supported.Name] = Feature{
			Name: supported.Name, Lowest: metadata.FeatureLevel(supported.MinVersion), Highest: metadata.FeatureLevel(supported.MaxVersion),
		}
	}
	for _, finalized := range resp.FinalizedFeatures {
		feature := byName[finalized.Name]
		feature.Name = finalized.Name
		feature.Level = metadata.FeatureLevel(finalized.MaxVersionLevel)
		byName[finalized.Name] = feature
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Feature) int { return cmp.Compare(a.Name, b.Name) }), nil
}

// Direction is the protocol's number for the way that a level may move.
type Direction int8

// A level moves down only if nothing that the cluster has stored is lost by it.
const (
	Up   Direction = 1
	Down Direction = 2
)

// SetLevels changes the levels of some features, or with dryRun only asks whether it could.
func (c *Cluster) SetLevels(ctx context.Context, levels map[string]metadata.FeatureLevel, direction Direction, dryRun bool) error {
	req := kmsg.NewPtrUpdateFeaturesRequest()
	req.ValidateOnly = dryRun
	for _, name := range slices.Sorted(maps.Keys(levels)) {
		req.FeatureUpdates = append(req.FeatureUpdates,
			kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: name, MaxVersionLevel: int16(levels[name]), UpgradeType: int8(direction)})
	}
	resp, err := ask[*kmsg.UpdateFeaturesResponse](ctx, c.changes(), req)
	if err != nil {
		return err
	}
	for _, result := range resp.Results { // Kafka 3.9 answers for each feature, and later releases for all.
		err = errors.Join(err, errorOf(result.ErrorCode, result.ErrorMessage))
	}
	return cmp.Or(errorOf(resp.ErrorCode, resp.ErrorMessage), err)
}
