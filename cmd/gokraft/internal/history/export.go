package history

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"

	"github.com/gokraft/gokraft/metadata"
)

// Export writes the batches as one of Kafka's log segments, and the last state as a checkpoint. It returns the files that it has finished.
func Export(steps Steps, dir string, create func(path string, write func(io.Writer) error) error) (files []string, err error) {
	save := func(name string, write func(io.Writer) error) error {
		path := filepath.Join(dir, name)
		err := create(path, func(w io.Writer) error {
			buffered := bufio.NewWriter(w)
			return errors.Join(write(buffered), buffered.Flush())
		})
		if err == nil {
			files = append(files, path)
		}
		return err
	}
	next, stop := iter.Pull2(steps)
	defer stop()
	step, err, more := next()
	if err == nil && !more {
		err = errors.New("the log is empty: name a voter's directory, not an observer's")
	}
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	var last *metadata.Image
	for err == nil && more {
		if len(step.Records) == 0 { // a snapshot, after which any batches begin a segment
			last = step.Image
			step, err, more = next()
			continue
		}
		err = save(fmt.Sprintf("%020d.log", step.BaseOffset), func(w io.Writer) (err error) {
			for err == nil && more && len(step.Records) > 0 {
				if last != nil {
					step.MetadataVersion = last.Feature(metadata.MetadataVersion)
				}
				var encoded []byte
				if encoded, err = step.AppendBinary(nil); err == nil {
					_, err = w.Write(encoded)
				}
				last = step.Image
				if err == nil {
					step, err, more = next()
				}
			}
			return err
		})
	}
	if err == nil {
		err = save(fmt.Sprintf("%020d-%010d.checkpoint", last.NextOffset(), last.Epoch()), last.WriteSnapshot)
	}
	return files, err
}
