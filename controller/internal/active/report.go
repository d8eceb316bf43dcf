package active

import (
	"context"
	"log/slog"

	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

// report is what is to be logged and counted of one step. That waits for the commit, since a
// controller that has been deposed without knowing it goes on deciding, to no effect.
type report struct {
	cause     string
	elections int
	risks     []decide.Election
	// warned is set if the risks have been logged already.
	warned bool
}

// newReport warns of risks at once if this node is sure that it leads. It could die between
// the commit and the report, and no other node would then log them.
func (t *tenure) newReport(step Step) report {
	r := report{cause: step.Batches[0].Cause, elections: len(step.Elections)}
	for i := range step.Elections {
		if step.Elections[i].AtRisk() {
			r.risks = append(r.risks, step.Elections[i])
		}
	}
	if len(r.risks) > 0 {
		_, r.warned = t.leadership.Lease()
	}
	if r.warned {
		t.warnOfRisks(r)
	}
	return r
}

func (t *tenure) reportCommitted(r report) {
	level := slog.LevelDebug
	if r.elections > 0 {
		level = slog.LevelInfo
	}
	t.Logger.Log(context.Background(), level, "decided", "cause", r.cause, "elections", r.elections)
	if !r.warned {
		t.warnOfRisks(r)
	}
	for i := range r.risks {
		t.meters.noteRisk(&r.risks[i])
	}
}

// reportUnknownOutcome is for a step that a successor may yet commit.
func (t *tenure) reportUnknownOutcome(r report) {
	if len(r.risks) > 0 {
		t.Logger.Warn("leadership was lost while a decision that puts data at risk was in flight: the log shows whether it took effect",
			"cause", r.cause, "partitions", len(r.risks))
	}
}

func (t *tenure) warnOfRisks(r report) {
	for _, e := range r.risks {
		t.Logger.Warn("acknowledged data is at risk", "topic", e.Topic, "partition", e.Partition,
			"leader", e.Leader, "risk", e.Risk.String(), "cause", r.cause)
	}
}

// warnOfOverriddenSettings names the settings that only a new cluster takes from the configuration.
func (t *tenure) warnOfOverriddenSettings() {
	image := t.engine.Image()
	if t.Settings.DisableELR && image.Feature(metadata.ELRVersion) > 0 {
		t.Logger.Warn("DisableELR has no effect, since the cluster has the feature on: lower it with UpdateFeatures", "feature", metadata.ELRVersion)
	}
	if chosen, stored := t.Settings.FoundingLevel, image.Feature(metadata.MetadataVersion); chosen != 0 && chosen != stored {
		t.Logger.Warn("ReleaseVersion has no effect, since the cluster exists: change its level with UpdateFeatures",
			"stored", configs.LevelName(stored), "configured", configs.LevelName(chosen))
	}
	for name, static := range t.Settings.Static {
		if stored, ok := image.Config(metadata.ClusterResource(), name); ok && configs.Differ(stored, static) {
			t.Logger.Warn("the cluster's stored config overrides this node's: change it with AlterConfigs", "config", name, "stored", stored, "configured", static)
		}
	}
}
