package kafkaconfig

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/gokraft/gokraft/metadata"
)

func (f *file) logDirs() []string {
	key := "log.dirs"
	if !f.has(key) {
		key = "log.dir"
		if !f.has(key) {
			return []string{"/tmp/kafka-logs"}
		}
	}
	var dirs []string
	for _, dir := range f.list(key) {
		dir = filepath.Clean(dir)
		if slices.Contains(dirs, dir) {
			f.fail("%s has %s twice: keep one", key, dir)
		}
		dirs = append(dirs, dir)
	}
	if len(dirs) == 0 {
		f.fail("%s is empty: name a directory", key)
		return []string{""}
	}
	return dirs
}

// controllerDir chooses a directory that is none of the broker's, since each role has a meta.properties of its own.
func (f *file) controllerDir(brokers []string) string {
	var dir string
	if f.text("metadata.log.dir") != "" {
		dir = filepath.Clean(f.text("metadata.log.dir"))
	} else {
		dir = f.logDirs()[0]
	}
	// Starting with an empty log beside an existing one would make every broker treat its partitions as strays.
	if exists(filepath.Join(dir, "__cluster_metadata-0")) {
		f.fail("%s holds the metadata log of Apache Kafka, which cannot be taken over in place: set metadata.log.dir to a new directory, "+
			"and `gokraft import` this one", dir)
	}
	if !slices.Contains(brokers, dir) {
		return dir
	}
	if exists(filepath.Join(dir, "raft.db")) {
		f.fail("%s is a controller's directory, and a broker cannot share it: name it in metadata.log.dir, and another in log.dirs", dir)
	}
	return filepath.Join(dir, "controller")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// storedClusterID returns the id that the directories hold, which must be the one given if there is one.
func (f *file) storedClusterID(given string, node metadata.NodeID, dirs []string) string {
	for _, dir := range dirs {
		meta, err := read(filepath.Join(dir, "meta.properties"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			f.fail("%v", err)
			continue
		}
		if owner := meta.values["node.id"]; owner != strconv.Itoa(int(node)) {
			f.fail("%s belongs to node %s, but node.id is %d: correct node.id, or use an empty directory", dir, owner, node)
		}
		if stored := meta.values["cluster.id"]; given == "" {
			given = stored
		} else if stored != given {
			f.fail("%s belongs to cluster %q, not %q: correct the cluster id, or use an empty directory", dir, stored, given)
		}
	}
	return given
}
