// This file writes the first records of a new cluster: the levels of its features (KIP-584), and the
// cluster-wide min.insync.replicas that eligible leader replicas need (KIP-966). No request asks for them.

package decide

import (
	"cmp"
	"fmt"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

// Bootstrap writes the first ordinary records of a new cluster. In an existing cluster that has no
// min.insync.replicas, it stores this controller's, if one is configured.
func Bootstrap(s State) (Result, error) {
	d := newDraft(s)
	// Partition leaders need the minimum too, and have only the log to learn it from.
	minISR, configured := s.Settings.Static[configs.MinISR]
	if s.level() > 0 {
		_, stored := s.Image.Config(metadata.ClusterResource(), configs.MinISR)
		if configured && !stored {
			d.Cause = "the active controller has a min ISR, and the cluster had none"
			d.add(&metadata.ConfigRecord{Resource: metadata.ClusterResource(), Name: configs.MinISR, Value: metadata.Some(minISR)})
		}
		return d.Result, nil
	}
	d.Cause = "the cluster is new"
	level := cmp.Or(s.Settings.FoundingLevel, configs.DefaultLevel)
	for _, voter := range s.voters() {
		// One that has not been heard stops at the first entry that it cannot read, and has lost nothing.
		if voter.Heard && !configs.AllowsLevel(voter.Features, metadata.MetadataVersion, level) {
			return Result{}, fmt.Errorf("cannot found the cluster at %s %s: voter %d runs a release of gokraft that does not support that; upgrade it",
				metadata.MetadataVersion, configs.LevelName(level), voter.ID)
		}
	}
	levels := configs.NewClusterLevels(level)
	if s.Settings.DisableELR {
		delete(levels, metadata.ELRVersion)
	}
	for _, f := range configs.SupportedFeatures() {
		if levels[f.Name] > 0 {
			d.add(&metadata.FeatureLevelRecord{Name: f.Name, Level: levels[f.Name]})
		}
	}
	if configured || levels[metadata.ELRVersion] > 0 {
		d.setClusterMinISR()
	}
	return d.Result, nil
}

// setClusterMinISR gives the cluster a min ISR if it has none, and deletes those of single brokers.
// The ELR is safe only if the controller and every leader use the same minimum.
func (d *draft) setClusterMinISR() {
	cluster := metadata.ClusterResource()
	if _, set := d.Image.Config(cluster, configs.MinISR); !set {
		d.add(&metadata.ConfigRecord{Resource: cluster, Name: configs.MinISR, Value: metadata.Some(cmp.Or(d.Settings.Static[configs.MinISR], "1"))})
	}
	for resource := range d.Image.ConfiguredResources() {
		if _, set := d.Image.Config(resource, configs.MinISR); set && resource.Type == cluster.Type && resource != cluster {
			d.add(&metadata.ConfigRecord{Resource: resource, Name: configs.MinISR})
		}
	}
}
