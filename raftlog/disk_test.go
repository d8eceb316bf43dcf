package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/text/encoding/unicode"
)

// The names in a data directory, as docs/storage-format.md gives them.
const (
	metaFile    = "meta.properties"
	boltFile    = "raft.db"
	journalFile = "raft.journal"
	formatKey   = "gokraft.format.version"
)

// faultyDisk is a disk.Device that fails or stalls when it is told to.
type faultyDisk struct {
	// writes counts those that have begun.
	writes atomic.Int64
	// failFrom is the first write to fail, counted from 1. All after it fail too.
	failFrom    atomic.Int64
	beforeWrite func(n int64)
	full        atomic.Bool
	unreadable  atomic.Bool
	stall       atomic.Pointer[chan struct{}]
}

func failingFrom(write int64) *faultyDisk {
	d := new(faultyDisk)
	d.failFrom.Store(write)
	return d
}

func (d *faultyDisk) install(c *Config) {
	c.Listener = struct {
		net.Listener
		*faultyDisk
	}{c.Listener, d}
}

// stallNextWrite holds up one write until resume is called. Any later one goes ahead.
func (d *faultyDisk) stallNextWrite() (resume func()) {
	stall := make(chan struct{})
	d.stall.Store(&stall)
	return sync.OnceFunc(func() { close(stall) })
}

func (d *faultyDisk) BeforeWrite() error {
	n := d.writes.Add(1)
	if stall := d.stall.Swap(nil); stall != nil {
		<-*stall
	}
	if d.beforeWrite != nil {
		d.beforeWrite(n)
	}
	if from := d.failFrom.Load(); d.full.Load() || (from > 0 && n >= from) {
		return errors.New("no space left on device")
	}
	return nil
}

func (d *faultyDisk) BeforeRead() error {
	if d.unreadable.Load() {
		return errors.New("input/output error")
	}
	return nil
}

func (q *quorum) files(dir string) map[string]string {
	files := map[string]string{}
	q.must(filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			var content []byte
			content, err = os.ReadFile(path)
			files[path] = string(content)
		}
		return err
	}))
	return files
}

// Remedy survive-failed-term-write: without it, Raft panics.
func TestAFailedTermWriteStopsTheNodeAndNotTheProcess(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		disks := map[NodeID]*faultyDisk{1: {}, 2: {}, 3: {}}
		for id, disk := range disks {
			q.start(id, disk.install)
		}
		q.write(1, 0)
		time.Sleep(time.Second)
		leader, _ := q.leader()
		victim := q.follower()
		disks[victim].full.Store(true)
		q.kill(leader)
		<-q.nodes[victim].Done()
		q.wantError(q.nodes[victim].Close(), filepath.Join(q.dir(victim), boltFile), "no space left", "make room")
		q.start(victim)
		q.write(1, 0)
		q.converge(time.Second)
	})
}

// Remedy survive-failed-read: without it, Raft panics.
func TestAFailedReadOfACommittedEntryStopsTheNodeAndNotTheProcess(t *testing.T) {
	inScript(t, func(s *script, last uint64) {
		s.append(2, last, 1, last, "on disk")
		// A restart empties the cache. Without elections, the first to read the log is Raft, when it applies the entry.
		s.kill(2)
		s.tuning.ManualElections = true
		disk := new(faultyDisk)
		s.start(2, disk.install)
		disk.unreadable.Store(true)

		commit := &raft.AppendEntriesRequest{
			RPCHeader: s.header(), Term: 2, PrevLogEntry: last + 1, PrevLogTerm: 2, LeaderCommitIndex: last + 1,
		}
		if s.transport.AppendEntries("", "node", commit, new(raft.AppendEntriesResponse)) == nil {
			s.Error("the node has answered after its disk failed")
		}
		s.wantError(s.nodes[2].Close(), "raft.db is damaged", "input/output error")
		s.wantApplied()
	})
}

// Remedy disk-timeout: without it, the node leads for ever and commits nothing.
func TestALeaderWithAStalledDiskMakesWay(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		disk := new(faultyDisk)
		q.start(1, disk.install)
		q.start(2)
		q.start(3)
		leader, leadership := q.leader()
		if leader != 1 {
			q.Fatalf("node %d leads, not the founder", leader)
		}
		resume := disk.stallNextWrite()
		defer resume()
		_, err := leadership.Propose(q.patience(), []byte("stuck"))
		q.wantErrorIs(err, ErrOutcomeUnknown)
		q.wantError(q.nodes[1].Err(), "has taken more than 30s")
		q.write(1, 0)
	})
}

// Remedy checksums: without it, the changed entry and the changed term are taken for right.
// Remedy snapshot-files: without it, so is the changed snapshot.
func TestABadDirectoryIsRefusedAndLeftAsItWas(t *testing.T) {
	edit := func(pattern string, change func([]byte) []byte) func(*quorum) {
		return func(q *quorum) {
			paths, _ := filepath.Glob(filepath.Join(q.dir(1), pattern))
			content, err := os.ReadFile(paths[0])
			q.must(err)
			if changed := change(bytes.Clone(content)); changed == nil {
				q.must(os.Remove(paths[0]))
			} else {
				q.must(os.WriteFile(paths[0], changed, 0o600))
			}
		}
	}
	replace := func(old, with string) func([]byte) []byte {
		return func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(old), []byte(with)) }
	}
	flip := func(at int) func([]byte) []byte {
		return func(b []byte) []byte {
			b[at] ^= 1
			return b
		}
	}
	zeroFrom := func(at int) func([]byte) []byte {
		return func(b []byte) []byte {
			clear(b[at:])
			return b
		}
	}
	leaveRunning := func(q *quorum) {
		q.start(1)
		q.leader()
		time.Sleep(time.Second)
	}
	remove := func([]byte) []byte { return nil }
	removeAll := func(patterns ...string) func(*quorum) {
		return func(q *quorum) {
			for _, pattern := range patterns {
				edit(pattern, remove)(q)
			}
		}
	}
	page := os.Getpagesize()

	for name, test := range map[string]struct {
		damage func(*quorum)
		want   []string
	}{
		"in use":          {leaveRunning, []string{"is locked by a running node"}},
		"another node":    {edit(metaFile, replace("node.id=1", "node.id=2")), []string{"belongs to node 2, but NodeID is 1", "correct NodeID"}},
		"another cluster": {edit(metaFile, replace("=test", "=prod")), []string{`belongs to cluster "prod", but ClusterID is "test"`}},
		"newer format":    {edit(metaFile, replace(formatKey+"=1", formatKey+"=3")), []string{"format version 3", "reads up to 2", "upgrade"}},
		"Kafka's":         {edit(metaFile, replace(formatKey+"=1", "")), []string{"a broker's or Apache Kafka's"}},
		"emptied meta":    {edit(metaFile, func([]byte) []byte { return []byte{} }), []string{"meta.properties is damaged"}},
		"meta is no text": {edit(metaFile, replace("=", "=\x00")), []string{"not plain text", "save it as UTF-8"}},
		"no meta":         {removeAll(metaFile, "*.snapshot"), []string{"has a log but no meta.properties"}},
		"only a snapshot": {removeAll(metaFile, boltFile, ".lock"), []string{".snapshot but no meta.properties", "use an empty directory"}},
		"a snapshot in a new directory": {func(q *quorum) {
			removeAll(metaFile, boltFile)(q)
			q.start(1, func(c *Config) {
				c.Dir = q.dir(2)
				c.NeverFound = true
			})
			q.kill(1)
			for _, name := range []string{metaFile, boltFile} {
				q.must(os.Rename(filepath.Join(q.dir(2), name), filepath.Join(q.dir(1), name)))
			}
		}, []string{".snapshot", "another node's"}},
		"another quorum's snapshot": {func(q *quorum) {
			q.start(1, func(c *Config) { c.Dir = q.dir(2) })
			q.write(9, 5000)
			synctest.Wait()
			q.kill(1)
			paths, _ := filepath.Glob(filepath.Join(q.dir(2), "*.snapshot"))
			q.must(os.Rename(paths[0], filepath.Join(q.dir(1), filepath.Base(paths[0]))))
		}, []string{".snapshot is another node's", "take it out again"}},
		"no store":      {edit(boltFile, remove), []string{"raft.db is damaged: it is missing", "move the whole data directory aside"}},
		"emptied store": {edit(boltFile, func([]byte) []byte { return []byte{} }), []string{"raft.db is damaged", "0 bytes"}},
		"cut store":     {edit(boltFile, func(b []byte) []byte { return b[:3*page] }), []string{"raft.db is damaged", "should be at least"}},
		"zeroed pages":  {edit(boltFile, zeroFrom(2*page)), []string{"raft.db is damaged", "is not where it should be"}},
		"meta page 0":   {edit(boltFile, flip(64)), []string{"meta page 0 fails its checksum"}},
		"meta page 1":   {edit(boltFile, flip(page+64)), []string{"meta page 1 fails its checksum"}},
		"changed entry": {edit(boltFile, replace("precious", "previous")), []string{"raft.db is damaged", "fails its checksum"}},
		"changed term": {
			edit(boltFile, replace("CurrentTerm\x00\x00\x00\x00\x00\x00\x00\x01", "CurrentTerm\x00\x00\x00\x00\x00\x00\x00\x00")),
			[]string{"the value of CurrentTerm fails its checksum"},
		},
		"another store": {func(q *quorum) {
			q.start(1, func(c *Config) { c.Dir = q.dir(2) })
			q.kill(1)
			q.must(os.Rename(filepath.Join(q.dir(2), boltFile), filepath.Join(q.dir(1), boltFile)))
		}, []string{"it is not the store that was created with directory.id"}},
		"changed snapshot": {edit("*.snapshot", flip(300)), []string{".snapshot is damaged", "checksum"}},
		"cut snapshot":     {edit("*.snapshot", func(b []byte) []byte { return b[:2] }), []string{".snapshot is damaged"}},
		"no snapshot":      {edit("*.snapshot", remove), []string{"no snapshot covers entry"}},
	} {
		t.Run(name, func(t *testing.T) {
			inQuorum(t, 1, func(q *quorum) {
				q.tuning = Tuning{SnapshotBytes: 5000, TrailingEntries: 1}
				q.startAll()
				q.write(1, 5000)
				synctest.Wait()
				_, leadership := q.leader()
				_, err := leadership.Propose(q.Context(), []byte("precious"))
				q.must(err)
				q.kill(1)

				test.damage(q)
				before := q.files(q.root)
				q.wantError(q.tryStart(1), test.want...)
				if !maps.Equal(before, q.files(q.root)) {
					q.Error("the directory was changed")
				}
			})
		})
	}
}

func TestMetaPropertiesMayBeSavedByAWindowsEditor(t *testing.T) {
	inQuorum(t, 1, func(q *quorum) {
		q.startAll()
		q.write(1, 0)
		q.kill(1)
		path := filepath.Join(q.dir(1), metaFile)
		text := "\ufeff" + strings.ReplaceAll(q.files(path)[path], "\n", "\r\n")
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewEncoder().String(text)
		q.must(err)
		for _, saved := range []string{text, wide} {
			q.must(os.WriteFile(path, []byte(saved), 0o600))
			q.startAll()
			q.converge(time.Second)
			q.kill(1)
		}
	})
}

func TestAFullDiskStopsOnlyItsNodeWhateverItWasWriting(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.tuning = Tuning{SnapshotBytes: 5000}
		disk := new(faultyDisk)
		q.start(1)
		q.start(2, disk.install)
		q.start(3)
		q.write(1, 0)
		q.converge(time.Second)
		disk.full.Store(true)
		q.write(1, 0)
		<-q.nodes[2].Done()
		q.wantError(q.nodes[2].Close(), boltFile, "no space left", "make room")
		q.start(2)
		q.converge(time.Second)

		for index := range 50 { // A folder in the place of the file fails the write, as a full disk would.
			q.must(os.MkdirAll(filepath.Join(q.dir(3), fmt.Sprintf("%020d.snapshot.tmp", index), "in the way"), 0o700))
		}
		q.write(1, 5000)
		<-q.nodes[3].Done()
		q.wantError(q.nodes[3].Close(), "cannot write", ".snapshot", "make room")
		q.kill(3)
		q.write(1, 0)
		q.converge(time.Second)
	})
}
