// UpdateFeatures (KIP-584) sets the levels of features for the whole cluster. It makes all the changes, or
// none.
//
// The checks for each feature, in order:
//  1. It occurs once in the request (INVALID_REQUEST).
//  2. The upgrade type and the feature are known (INVALID_UPDATE_VERSION, as for the checks below).
//  3. This controller supports the level.
//  4. The level moves in the direction that the request states.
//  5. Every other voter supports the level. So does every registered broker, unless the feature is kraft.version.
//  6. metadata.version does not go down past a level that changed the metadata, not even in an unsafe downgrade.
//     And if it leaves the one level of gokraft's first release, every voter is answering; see releases.go.
//  7. Eligible leader replicas have the metadata.version that they need, once the whole request has taken effect.

package decide

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

// The values of UpgradeType.
const (
	upgrade = 1 + iota
	safeDowngrade
	unsafeDowngrade
)

func (d *draft) updateFeatures(req *kmsg.UpdateFeaturesRequest) (*kmsg.UpdateFeaturesResponse, error) {
	d.validateOnly = req.ValidateOnly
	twice := repeated(req.FeatureUpdates, func(u kmsg.UpdateFeaturesRequestFeatureUpdate) string { return u.Feature })
	resp := kmsg.NewPtrUpdateFeaturesResponse()
	var names []string
	levelAfter := d.level()
	for _, update := range req.FeatureUpdates {
		if update.Feature == metadata.MetadataVersion {
			levelAfter = metadata.FeatureLevel(update.MaxVersionLevel)
		}
	}
	for _, update := range req.FeatureUpdates {
		name := update.Feature
		level := metadata.FeatureLevel(update.MaxVersionLevel)
		direction := update.UpgradeType
		if req.Version == 0 {
			direction = upgrade
			if update.AllowDowngrade {
				direction = safeDowngrade
			}
		}
		if twice[name] {
			return nil, protocol.Errorf(kerr.InvalidRequest, "%q is named twice in the request", name)
		}
		if err := d.checkFeatureUpdate(name, level, direction, levelAfter); err != nil {
			refusal := protocol.Errorf(kerr.InvalidUpdateVersion, "%q cannot go to level %d: %v", name, level, err)
			if errors.Is(err, ErrVoterSilent) {
				refusal = silentVoterError{refusal}
			}
			return nil, refusal
		}
		if level != d.Image.Feature(name) {
			at := len(d.Records)
			if name == metadata.MetadataVersion {
				at = 0 // the others may write records that need it
			}
			d.Records = slices.Insert(d.Records, at, metadata.Record(&metadata.FeatureLevelRecord{Name: name, Level: level}))
			names = append(names, fmt.Sprintf("%s to %d", name, level))
			if name == metadata.ELRVersion && level > 0 {
				d.setClusterMinISR()
				d.add(new(metadata.ClearElrRecord)) // an ELR left from when the feature was last on is out of date
			}
		}
		resp.Results = append(resp.Results, kmsg.UpdateFeaturesResponseResult{Feature: name})
	}
	d.setCause("set", names)
	return resp, nil
}

func (d *draft) checkFeatureUpdate(name string, level metadata.FeatureLevel, direction int8, levelAfter metadata.FeatureLevel) error {
	switch current := d.Image.Feature(name); {
	case direction < upgrade || direction > unsafeDowngrade:
		return fmt.Errorf("upgrade type %d is unknown", direction)
	case !slices.ContainsFunc(configs.SupportedFeatures(), func(f metadata.FeatureRange) bool { return f.Name == name }):
		return errors.New("there is no such feature")
	case !configs.AllowsLevel(configs.SupportedFeatures(), name, level):
		return fmt.Errorf("controller %d does not support that", d.Settings.NodeID)
	case level < current && direction == upgrade:
		return fmt.Errorf("it is at level %d, so ask for a downgrade", current)
	case level > current && direction != upgrade:
		return fmt.Errorf("it is at level %d, so ask for an upgrade", current)
	}
	if err := d.RequireOfVoters("that level", func(r Release) bool { return configs.AllowsLevel(r.Features, name, level) }); err != nil {
		return err
	}
	for b := range d.Image.Brokers() {
		if name != metadata.KRaftVersion && !configs.AllowsLevel(b.Features(), name, level) {
			return fmt.Errorf("broker %d does not support that", b.ID)
		}
	}
	switch {
	case name == metadata.MetadataVersion && level != d.level():
		return d.checkLevelChange(level)
	case name == metadata.ELRVersion && level > 0 && levelAfter < configs.LevelOfELR:
		return fmt.Errorf("it needs %s %s or later: raise that first, or in the same request", metadata.MetadataVersion, configs.LevelName(configs.LevelOfELR))
	}
	return nil
}

// errNeedsLevel refuses something that only a later metadata.version has.
func (s State) errNeedsLevel(code *kerr.Error, what string, level metadata.FeatureLevel) error {
	return protocol.Errorf(code, "%s needs %s %s, and the cluster has %s: raise it with kafka-features",
		what, metadata.MetadataVersion, configs.LevelName(level), configs.LevelName(s.level()))
}

func (d *draft) checkLevelChange(level metadata.FeatureLevel) error {
	if lowest := configs.LowestDowngrade(d.level()); level < lowest {
		return fmt.Errorf("level %d (%s) changed what the metadata holds, so the cluster cannot go below it", lowest, configs.LevelName(lowest))
	}
	// The level raises the format by itself, so the record is not needed.
	_, err := d.RaiseFormat(Format2, "that level")
	return err
}
