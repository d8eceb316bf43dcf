package controller

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/statemachine"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// Recovery says what a new quorum starts from, and what that may have lost.
//
// Nobody can know what the old quorum handed out after this state. So the new one's counters are
// moved on by margins that grow with the state's age, every broker is fenced, and the first active
// controller reports every partition as at risk.
type Recovery struct {
	// Image is the state as it was found. Whatever was decided after its Time is lost.
	Image *metadata.Image
	// EpochMargin is added to the quorum's epoch, and to every leader epoch and partition epoch.
	EpochMargin int32
	// OffsetMargin is added to the next offset, and to the next producer id.
	OffsetMargin int64
	// Kept is the folder with a copy of the old files, once [Recover] has made one.
	Kept string
}

func (r Recovery) String() string {
	brokers := 0
	for range r.Image.Brokers() {
		brokers++
	}
	return fmt.Sprintf("The state is that of %s, at offset %d. Whatever was decided later is lost: topics, configs, ACLs, users, leaders and ISRs.\n"+
		"All %d brokers are fenced, and all %d partitions are reported as at risk, since a replica that is listed as in sync may no longer be.\n"+
		"Epochs move on by %d, and offsets and producer ids by %d.",
		r.Image.Time().UTC().Format(time.RFC3339), r.Image.NextOffset(), brokers, r.Image.PartitionCount(), r.EpochMargin, r.OffsetMargin)
}

// Restore makes an empty Dir the only voter of a new quorum that goes on from a backup. Stop all
// the old controllers first. Then [Open] this node, and have the others [Node.Join] with empty directories.
func Restore(config Config, backup Backup) (Recovery, error) {
	if backup.ClusterID != config.ClusterID {
		return Recovery{}, fmt.Errorf("the backup is of cluster %q, but ClusterID is %q: correct that, since the brokers know their cluster", backup.ClusterID, config.ClusterID)
	}
	recovery, state, err := planRecovery(backup.Image)
	if err == nil {
		err = raftlog.Found(config.log(nil), state)
	}
	return recovery, err
}

// ErrDeclined means that the caller of [Recover], or of an import or export, did not confirm, and that nothing was changed.
var ErrDeclined = errors.New("it was not confirmed, and nothing has been changed")

// Recover is for a majority that is lost for good. It is [Restore] from what one stopped survivor
// has in its Dir, in place. It asks confirm before it changes anything, and keeps a copy of the old files.
func Recover(config Config, confirm func(Recovery) bool) (recovery Recovery, err error) {
	state := statemachine.New(statemachine.NewFeed())
	kept, err := raftlog.Refound(config.log(nil), state, func() (rewritten func(io.Writer) error, err error) {
		if recovery, rewritten, err = planRecovery(state.View().Image); err == nil && !confirm(recovery) {
			err = ErrDeclined
		}
		return rewritten, err
	})
	recovery.Kept = kept
	return recovery, err
}

func planRecovery(old *metadata.Image) (Recovery, func(io.Writer) error, error) {
	if old == nil || old.Feature(metadata.MetadataVersion) == 0 {
		return Recovery{}, nil, errors.New("there is no state to recover from: use a voter's directory, not an observer's, or a backup")
	}
	if err := configs.CheckStoredLevels(old); err != nil {
		return Recovery{}, nil, err
	}
	margins := decide.MarginsFor(time.Since(old.Time()))
	recovery := Recovery{Image: old, EpochMargin: margins.Epochs, OffsetMargin: margins.Offsets}
	image, sweep, err := decide.Recover(old, margins, time.Now())
	if err != nil {
		return recovery, nil, err
	}
	unfinished, _ := json.Marshal(sweep) // Text and numbers always marshal.
	return recovery, statemachine.FirstSnapshot(image, old.NextOffset()+metadata.Offset(margins.Offsets), unfinished), nil
}
