package kafkadir

import (
	"errors"
	"fmt"
	"iter"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

// ReadState returns the last state in the directory of one of Kafka's controllers or brokers, which may be running.
// dir is the log directory, or the __cluster_metadata-0 in it. The last few records may never have been committed.
func ReadState(dir string) (*metadata.Image, error) {
	d, err := find(dir)
	if err != nil {
		return nil, err
	}
	last, err := d.lastState()
	return last.image, err
}

func (d *directory) lastState() (state, error) {
	last, err := d.replay(d.newest(), nil)
	if err != nil {
		return state{}, err
	}
	if last.image.NextOffset() == 0 {
		return state{}, d.errEmpty()
	}
	return last, nil
}

func (d *directory) errEmpty() error {
	return fmt.Errorf("%s is empty, so its node has never been in a quorum: use another node's directory", d.file(0, segmentSuffix))
}

// ReadHistory yields the log in such a directory, from its beginning or from the first checkpoint that it goes on from.
// The records of a transaction that was aborted, or is still open, are in the steps but not in their images.
func ReadHistory(dir string) iter.Seq2[controller.Step, error] {
	return func(yield func(controller.Step, error) bool) {
		err := readHistory(dir, func(step controller.Step) bool { return yield(step, nil) })
		if err != nil && !errors.Is(err, errEnough) {
			yield(controller.Step{}, err)
		}
	}
}

func readHistory(dir string, visit func(controller.Step) bool) error {
	d, err := find(dir)
	if err != nil {
		return err
	}
	last, err := d.replay(d.earliest(), visit)
	switch {
	case err != nil:
	case d.newest().after(endOf(last.image)): // The leader has sent a checkpoint in place of the rest.
		_, err = d.replay(d.newest(), visit)
	case last.image.NextOffset() == 0:
		err = d.errEmpty()
	}
	return err
}
