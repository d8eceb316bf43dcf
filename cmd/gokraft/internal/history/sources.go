// Package history reads, prints and exports a metadata log.
package history

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/kafkadir"
	"github.com/gokraft/gokraft/metadata"
)

// Steps yields a log batch by batch. An error ends it.
type Steps = iter.Seq2[controller.Step, error]

// SoFar yields the log up to the last change that was acknowledged before the call.
func SoFar(ctx context.Context, client *controller.Client) Steps {
	return func(yield func(controller.Step, error) bool) {
		quorum, err := client.Quorum(ctx)
		if err != nil {
			yield(controller.Step{}, err)
			return
		}
		for step, err := range client.History(ctx) {
			if !yield(step, err) || err != nil || step.Image.NextOffset() >= quorum.HighWatermark {
				return
			}
		}
	}
}

// Follow yields the log as it grows. It ends, without an error, when ctx does.
func Follow(ctx context.Context, client *controller.Client) Steps {
	return func(yield func(controller.Step, error) bool) {
		for step, err := range client.History(ctx) {
			if ctx.Err() != nil || !yield(step, err) {
				return
			}
		}
	}
}

// Open reads the log in a node's directory, be it ours or Kafka's, or the state in a backup or a checkpoint.
func Open(path string) Steps {
	switch {
	case isOwnDirectory(path):
		return controller.ReadHistory(path)
	case isDirectory(path):
		return kafkadir.ReadHistory(path)
	}
	return func(yield func(controller.Step, error) bool) {
		image, err := readFile(path)
		yield(controller.Step{Image: image}, err)
	}
}

// ReadState returns the last state in whatever [Open] can read.
func ReadState(path string) (image *metadata.Image, _ error) {
	if isDirectory(path) && !isOwnDirectory(path) {
		return kafkadir.ReadState(path) // It need not read what the newest checkpoint covers.
	}
	for step, err := range Open(path) {
		if err != nil {
			return nil, err
		}
		image = step.Image
	}
	if image == nil {
		return nil, fmt.Errorf("%s holds no state: name a voter's directory, not an observer's", path)
	}
	return image, nil
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// isOwnDirectory goes by either of two files, so that a directory that has lost one is still told what it lacks.
func isOwnDirectory(path string) bool {
	_, err := os.Stat(filepath.Join(path, "raft.db"))
	meta, _ := os.ReadFile(filepath.Join(path, "meta.properties"))
	return err == nil || (bytes.Contains(meta, []byte("format.version")) && !isDirectory(filepath.Join(path, "__cluster_metadata-0")))
}

// readFile reads a backup, or one of Kafka's checkpoints.
func readFile(path string) (image *metadata.Image, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	in := bufio.NewReader(file)
	if first, _ := in.Peek(1); string(first) == "\x00" { // a checkpoint begins with offset 0
		endText, _, _ := strings.Cut(filepath.Base(path), "-")
		end, unnamed := strconv.ParseInt(endText, 10, 64)
		if unnamed != nil || end < 1 { // A checkpoint's offset is stored only in its file name.
			end = 1
		}
		image, err = metadata.ReadSnapshot(in, metadata.Offset(end))
	} else {
		var backup controller.Backup
		backup, err = controller.ReadBackup(in)
		image = backup.Image
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w; name a backup, a .checkpoint of Kafka's, or a controller's whole directory", path, err)
	}
	return image, nil
}

// StateAt yields one snapshot: the state after the batch that holds an offset.
func StateAt(steps Steps, offset metadata.Offset) Steps {
	return func(yield func(controller.Step, error) bool) {
		var end metadata.Offset
		for step, err := range steps {
			if err == nil {
				end = step.Image.NextOffset()
				if end <= offset {
					continue
				}
			}
			if err == nil && len(step.Records) == 0 && end-1 > offset {
				err = fmt.Errorf("offset %d has gone into a snapshot: the earliest state is at %d", offset, end-1)
			}
			yield(controller.Step{Image: step.Image}, err)
			return
		}
		yield(controller.Step{}, fmt.Errorf("there is no offset %d yet: the log ends at %d", offset, end-1))
	}
}
