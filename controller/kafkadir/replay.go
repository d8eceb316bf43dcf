package kafkadir

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

// errEnough unwinds a reading whose caller has seen what it wanted.
var errEnough = errors.New("the caller has read enough")

// state is what a directory's checkpoint and log add up to.
type state struct {
	image *metadata.Image
	// tornBytes is the size of a last batch that was not written to its end.
	tornBytes int64
	// openTransaction is where one began that has not ended. Its records are not in the image.
	openTransaction metadata.Optional[metadata.Offset]
	// migration is the stage of a migration from ZooKeeper, which an image does not keep.
	migration int8
}

// replayer applies a log to a checkpoint.
type replayer struct {
	state
	builder *metadata.Builder
	// start is the checkpoint's end, and read that of the last batch since.
	start, read  position
	transactions transactions
	// visit, unless it is nil, is shown the checkpoint and then each batch. It returns false to stop.
	visit func(controller.Step) bool
}

// newest returns the checkpoint from which the last state is reached soonest. Without any, that is the log's beginning.
func (d *directory) newest() position {
	if len(d.checkpoints) == 0 {
		return position{}
	}
	return d.checkpoints[len(d.checkpoints)-1]
}

// earliest returns the first position from which the segments go on.
func (d *directory) earliest() position {
	if len(d.segments) == 0 {
		return d.newest()
	}
	for _, start := range slices.Concat([]position{{}}, d.checkpoints) {
		if start.next >= d.segments[0] {
			return start
		}
	}
	return d.newest()
}

// segmentsFrom leaves out the segments that end before start.
func (d *directory) segmentsFrom(start position) []metadata.Offset {
	segments := d.segments
	for len(segments) > 1 && segments[1] <= start.next {
		segments = segments[1:]
	}
	return segments
}

// replay reads the checkpoint at start, unless that is the log's beginning, and every batch after it.
func (d *directory) replay(start position, visit func(controller.Step) bool) (state, error) {
	if err := d.checkSegmentsPresent(); err != nil {
		return state{}, err
	}
	r := &replayer{builder: metadata.NewBuilder(new(metadata.Image)), start: start, read: start, visit: visit}
	if start.next > 0 {
		if err := r.readCheckpoint(d.checkpoint(start), d.meter); err != nil {
			return state{}, err
		}
	}
	segments := d.segmentsFrom(start)
	for i, base := range segments {
		if err := r.readSegment(d, base, i == len(segments)-1); err != nil {
			return state{}, err
		}
	}
	r.openTransaction = r.transactions.begun
	if err := r.apply(d.path, r.transactions.finish(r.read.next)); err != nil {
		return state{}, err
	}
	r.image = r.builder.Image()
	return r.state, d.checkEnd(max(r.read.next, d.newest().next))
}

func (r *replayer) readCheckpoint(path string, progress *meter) error {
	// This first pass tells damage from records that are sound but unknown.
	beforeTopics := true
	size, err := readBatches(path, func(raw rawBatch) error {
		if beforeTopics { // Kafka stores the stage of a migration among the features, at the start.
			batch, _, _ := metadata.ParseBatch(raw) // The second pass reports any error.
			r.noteMigration(batch)
			beforeTopics = !has[*metadata.TopicRecord](batch)
		}
		return nil
	})
	if err != nil {
		return err
	}
	if size.torn > 0 || size.whole == 0 {
		return short(path, "it ends before its footer")
	}
	file, err := os.Open(path)
	if err != nil {
		return unreadable(err)
	}
	defer file.Close()
	image, err := metadata.ReadSnapshot(bufio.NewReaderSize(io.TeeReader(file, progress), 1<<16), r.start.next)
	if err != nil {
		return notUnderstood(path, err)
	}
	if image.Epoch() != r.start.epoch {
		return damaged(path, fmt.Errorf("it is of epoch %d, and its name says otherwise", image.Epoch()))
	}
	r.builder = metadata.NewBuilder(image)
	if r.visit != nil && !r.visit(controller.Step{Image: image}) {
		return errEnough
	}
	return nil
}

func (r *replayer) readSegment(d *directory, base metadata.Offset, isLast bool) error {
	path := d.file(base, segmentSuffix)
	if base > r.read.next {
		return short(d.path, fmt.Sprintf("no segment or checkpoint has the offsets %d to %d, before %s", r.read.next, base-1, filepath.Base(path)))
	}
	indexed := d.lastIndexed(base) // A running node adds to both files, so the index is read first.
	next := base
	size, err := readBatches(path, func(raw rawBatch) error {
		if raw.base() != next {
			return damaged(path, fmt.Errorf("it has offset %d where %d is due", raw.base(), next))
		}
		next = raw.end().next
		if err := d.meter.add(len(raw)); err != nil {
			return err
		}
		return r.take(path, raw)
	})
	switch {
	case err != nil:
		return err
	case size.torn > 0 && !isLast:
		return short(path, "it ends in the middle of a batch, and another segment follows")
	case indexed > 0 && indexed >= size.whole: // Kafka writes a batch before it indexes it.
		return short(path, fmt.Sprintf("its batches end at byte %d, and its index has one at byte %d", size.whole, indexed))
	}
	r.tornBytes = size.torn
	return nil
}

// take passes over what the checkpoint covers, and checks that the rest is a log that a leader could have written.
func (r *replayer) take(path string, raw rawBatch) error {
	end := raw.end()
	// A follower that crashes just after it was sent a checkpoint still has its old log, of earlier epochs and of any length.
	if r.read == r.start && (end.next <= r.start.next || end.epoch < r.start.epoch) {
		return nil
	}
	batch, _, err := metadata.ParseBatch(raw)
	if err != nil {
		return notUnderstood(path, err)
	}
	if covered := r.start.next - batch.BaseOffset; covered > 0 {
		batch.BaseOffset = r.start.next
		batch.Records = batch.Records[covered:]
	}
	// The checksum covers neither the offset nor the epoch.
	switch {
	case batch.BaseOffset != r.read.next:
		return damaged(path, fmt.Errorf("it has offset %d where %d is due", batch.BaseOffset, r.read.next))
	case batch.Epoch < r.read.epoch, batch.Epoch > r.read.epoch && !has[*metadata.LeaderChangeRecord](batch):
		return damaged(path, fmt.Errorf("at offset %d the epoch goes from %d to %d, which no election explains", batch.BaseOffset, r.read.epoch, batch.Epoch))
	}
	r.read = end
	known, err := r.transactions.add(batch)
	if err != nil {
		return damaged(path, err)
	}
	return r.apply(path, known)
}

func (r *replayer) apply(path string, batches []heldBatch) error {
	for _, batch := range batches {
		if err := r.builder.Apply(batch.effective); err != nil {
			return notUnderstood(path, err)
		}
		r.noteMigration(batch.effective)
		if r.visit == nil {
			continue
		}
		if !r.visit(controller.Step{Decision: controller.Decision{Batch: batch.logged, Cause: batch.remark}, Image: r.builder.Image()}) {
			return errEnough
		}
	}
	return nil
}

func (r *replayer) noteMigration(batch metadata.Batch) {
	for _, record := range batch.Records {
		if migration, ok := record.(*metadata.ZkMigrationStateRecord); ok {
			r.migration = migration.State
		}
	}
}

func has[R metadata.Record](batch metadata.Batch) bool {
	return slices.ContainsFunc(batch.Records, func(record metadata.Record) bool {
		_, is := record.(R)
		return is
	})
}

// notUnderstood is for batches that pass their checksums.
func notUnderstood(path string, cause error) error {
	return fmt.Errorf("%s cannot be read as Kafka's metadata: %w; if it is a whole file of a controller's, upgrade gokraft; otherwise %s", path, cause, copyAgain)
}
