package kafkadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/textfile"
	"github.com/gokraft/gokraft/metadata"
)

// The names in one of Kafka's log directories.
const (
	metaFile  = "meta.properties"
	lockFile  = ".lock"
	logFolder = protocol.MetadataTopic + "-0"
)

// The names in its logFolder. Most files there are named for an offset, and have one of these suffixes.
const (
	quorumStateFile     = "quorum-state"
	topicIDFile         = "partition.metadata"
	segmentSuffix       = ".log"
	indexSuffix         = ".index"
	producerStateSuffix = ".snapshot"
	checkpointSuffix    = ".checkpoint"
)

// numberedName leaves out what Kafka is writing or deleting (.part, .deleted), and what a copy may add (._NAME).
var numberedName = regexp.MustCompile(`^(\d{20})(?:(\.log|\.index|\.snapshot)|-(\d{10})(\.checkpoint))$`)

// position is a place in the log: an offset, and the epoch of the record before it.
type position struct {
	next  metadata.Offset
	epoch metadata.QuorumEpoch
}

func endOf(image *metadata.Image) position { return position{image.NextOffset(), image.Epoch()} }

// after is Raft's rule for which of two logs is more up to date.
func (p position) after(other position) bool {
	return p.epoch > other.epoch || (p.epoch == other.epoch && p.next > other.next)
}

// directory is the listing of one node's copy of the metadata log. Each list is in order of offset.
type directory struct {
	// path is the logFolder, or a copy of it under any name.
	path                              string
	checkpoints                       []position
	segments, indexes, producerStates []metadata.Offset
	// meter is told of the bytes that a replay reads.
	meter *meter
}

// isKafkas reports whether a directory is one of Kafka's log directories with a metadata log, or the folder of that log.
func isKafkas(dir string) bool {
	if exists(filepath.Join(dir, logFolder)) {
		return true
	}
	d, err := list(dir)
	return err == nil && d.hasLog()
}

// find takes a log directory, or the logFolder in it.
func find(path string) (*directory, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%w: name a controller's log directory, or the %s in it", err, logFolder)
	case !info.IsDir():
		return nil, fmt.Errorf("%s is a file: name a controller's whole directory, and unpack it first if it is in an archive", path)
	case exists(filepath.Join(path, logFolder)):
		path = filepath.Join(path, logFolder)
	}
	d, err := list(path)
	if err != nil {
		return nil, err
	}
	if !d.hasLog() {
		return nil, whyNoLog(path)
	}
	return d, d.checkTopic()
}

func list(path string) (*directory, error) {
	entries, err := os.ReadDir(path) // It sorts them by name, and so by offset.
	if err != nil {
		return nil, unreadable(err)
	}
	d := &directory{path: path}
	for _, entry := range entries {
		parts := numberedName.FindStringSubmatch(entry.Name())
		if parts == nil {
			continue
		}
		number, badOffset := strconv.ParseInt(parts[1], 10, 64)
		epoch, badEpoch := strconv.ParseInt("0"+parts[3], 10, 32)
		if badOffset != nil || badEpoch != nil {
			return nil, damaged(filepath.Join(path, entry.Name()), errors.New("a number in its name is too large"))
		}
		switch offset := metadata.Offset(number); parts[2] + parts[4] {
		case segmentSuffix:
			d.segments = append(d.segments, offset)
		case indexSuffix:
			d.indexes = append(d.indexes, offset)
		case producerStateSuffix:
			d.producerStates = append(d.producerStates, offset)
		case checkpointSuffix:
			if offset > 0 { // The one at 0 is what kafka-storage wrote. The first leader copies it into the log.
				d.checkpoints = append(d.checkpoints, position{offset, metadata.QuorumEpoch(epoch)})
			}
		}
	}
	return d, nil
}

func (d *directory) hasLog() bool { return len(d.segments)+len(d.checkpoints) > 0 }

func whyNoLog(path string) error {
	switch {
	case exists(filepath.Join(path, "raft.db")):
		return fmt.Errorf("%s is a directory of gokraft's: name one of Apache Kafka's controllers", path)
	case exists(filepath.Join(path, quorumStateFile)):
		return short(path, "it has no segment and no checkpoint")
	case exists(filepath.Join(path, metaFile)), filepath.Base(path) == logFolder:
		return fmt.Errorf("%s holds no metadata log: leave it out if its node has never run, or else name that node's metadata.log.dir", path)
	}
	entries, _ := os.ReadDir(path) // It has just been read.
	for _, entry := range entries {
		if within := filepath.Join(path, entry.Name()); exists(filepath.Join(within, logFolder)) {
			return fmt.Errorf("%s holds no metadata log, but %s does: name that", path, within)
		}
	}
	return fmt.Errorf("%s holds no metadata log: name a controller's log directory, or the %s in it", path, logFolder)
}

// checkTopic refuses a partition of an ordinary topic, whose files have the same names.
func (d *directory) checkTopic() error {
	path := filepath.Join(d.path, topicIDFile)
	text, _ := textfile.ReadFile(path) // Without this file the records themselves will tell.
	_, idText, _ := strings.Cut(string(text), "topic_id:")
	if id, err := metadata.ParseUUID(strings.TrimSpace(idText)); err == nil && metadata.TopicID(id) != protocol.MetadataTopicID() {
		return fmt.Errorf("%s says that this is a partition of an ordinary topic: name a controller's log directory, or the %s in it", path, logFolder)
	}
	return nil
}

func (d *directory) file(offset metadata.Offset, suffix string) string {
	return filepath.Join(d.path, fmt.Sprintf("%020d%s", offset, suffix))
}

func (d *directory) checkpoint(at position) string {
	return d.file(at.next, fmt.Sprintf("-%010d%s", at.epoch, checkpointSuffix))
}

// home returns the directory with the node's meta.properties and lock. That is the parent, unless someone
// has gathered the files in one folder. Either the folder or its parent may have been reached by a link.
func (d *directory) home() (string, error) {
	absolute, err := filepath.Abs(d.path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(absolute)
	if err != nil {
		return "", err
	}
	for _, home := range []string{absolute, filepath.Dir(resolved), filepath.Dir(absolute)} {
		if exists(filepath.Join(home, metaFile)) {
			return home, nil
		}
	}
	return "", fmt.Errorf("%s is missing, and only that file says which cluster and node the log is of: copy it from the same controller",
		filepath.Join(filepath.Dir(absolute), metaFile))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

const copyAgain = "copy the whole directory again from the stopped controller, or use the other voters' directories"

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged: %w; %s", path, cause, copyAgain)
}

func short(path, sign string) error {
	return fmt.Errorf("%s is incomplete: %s; %s", path, sign, copyAgain)
}

func unreadable(err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w: run this as the user that Kafka runs as, or on a copy", err)
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w: try again, since a running node deletes old files", err)
	}
	return err
}
