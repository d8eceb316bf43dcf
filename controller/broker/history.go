package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/metadata"
)

// historyFile is our own. Kafka and our first release pass over it.
const historyFile = ".gokraft_history"

// history says which metadata log the data in a directory belongs to. A quorum that was founded anew under the same
// cluster id hands out epochs and fencing tokens from the beginning again, and has none of that data's topics.
type history struct {
	// Quorum is empty if the controllers did not tell it.
	Quorum string `json:"quorum,omitempty"`
	// NextOffset is how far the log is known to have been committed.
	NextOffset metadata.Offset `json:"nextOffset"`
}

// continuedBy reports whether a quorum is the same one, or one that was restored, recovered or imported.
// The second kind has another id, but its offsets or its epoch have jumped by a margin.
func (h history) continuedBy(now history, epoch metadata.QuorumEpoch) bool {
	isOther := h.Quorum != "" && now.Quorum != "" && h.Quorum != now.Quorum
	margins := decide.MarginsFor(0)
	wasRecovered := now.NextOffset >= metadata.Offset(margins.Offsets) || epoch >= metadata.QuorumEpoch(margins.Epochs)
	return now.NextOffset >= h.NextOffset && (!isOther || wasRecovered)
}

// checkHistory refuses a quorum that does not go on from what the broker's directories have seen.
func (a *Agent) checkHistory(ctx context.Context, quorum controller.QuorumStatus) error {
	now := history{quorum.ID, quorum.HighWatermark}
	for _, d := range a.disks.all {
		seen, err := d.readHistory()
		if err != nil {
			return err
		}
		if now.NextOffset < seen.NextOffset {
			// The answer may be that of a controller that is deposed and does not know it yet.
			image, err := a.client.Latest(ctx)
			if err != nil {
				return err
			}
			now.NextOffset = image.NextOffset()
		}
		if !seen.continuedBy(now, quorum.Epoch) {
			return fmt.Errorf("%s has data of another history of cluster %q, whose log had reached offset %d: the controllers, at offset %d, "+
				"were founded anew or have lost data, so epochs and fencing tokens could fall; bring back their directories or restore a backup, "+
				"or give the broker an empty directory", d.path, a.cluster, seen.NextOffset, now.NextOffset)
		}
	}
	return nil
}

// readHistory also goes by the mark of a clean stop, which is all that the first release left. A broker epoch is an offset.
func (d *directory) readHistory() (seen history, _ error) {
	if d.path == "" {
		return seen, nil
	}
	path := filepath.Join(d.path, historyFile)
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &seen)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return seen, fmt.Errorf("cannot read %s: %w; remove it if the controllers are the ones that this broker has had", path, err)
	}
	seen.NextOffset = max(seen.NextOffset, metadata.Offset(d.cleanStop())+1)
	return seen, nil
}

// recordHistory notes in every working directory how far the log has got.
func (a *Agent) recordHistory(next metadata.Offset) error {
	text, _ := json.Marshal(history{a.quorum, next}) // Text and a number always marshal.
	return a.disks.each(func(d *directory) error {
		if d.failed.Load() {
			return nil
		}
		return d.write(historyFile, text)
	})
}
