package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
)

// faultyDisk goes under the store.
type faultyDisk struct {
	backend
	writes     atomic.Int64
	failWrite  int // that one, counted from 1, and all after it
	afterWrite func(n int)
	full       atomic.Bool
	unreadable atomic.Bool
	stall      atomic.Pointer[chan struct{}]
}

func (d *faultyDisk) install(c *Config) {
	c.wrapBackend = func(db backend) backend {
		d.backend = db
		return d
	}
}

func (d *faultyDisk) write(change func() error) error {
	if stall := d.stall.Load(); stall != nil {
		<-*stall
	}
	n := int(d.writes.Add(1))
	if d.full.Load() || (d.failWrite > 0 && n >= d.failWrite) {
		return errors.New("no space left on device")
	}
	if d.afterWrite != nil {
		defer d.afterWrite(n)
	}
	return change()
}

func (d *faultyDisk) Set(key, value []byte) error {
	return d.write(func() error { return d.backend.Set(key, value) })
}

func (d *faultyDisk) StoreLogs(entries []*raft.Log) error {
	return d.write(func() error { return d.backend.StoreLogs(entries) })
}

func (d *faultyDisk) GetLog(index uint64, entry *raft.Log) error {
	if d.unreadable.Load() {
		return errors.New("input/output error")
	}
	return d.backend.GetLog(index, entry)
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

func TestAFailedReadOfACommittedEntryStopsTheNodeAndNotTheProcess(t *testing.T) {
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		q.write(5, 0)
		q.converge(time.Second)
		victim, disk := q.follower(), new(faultyDisk)
		q.kill(victim)
		q.net.setCut(q.voters[victim], true)
		q.start(victim, disk.install)
		disk.unreadable.Store(true)
		q.net.setCut(q.voters[victim], false)
		<-q.nodes[victim].Done()
		q.wantError(q.nodes[victim].Close(), "raft.db is damaged", "input/output error")
	})
}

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
		stall := make(chan struct{})
		defer close(stall)
		disk.stall.Store(&stall)
		if _, err := leadership.Propose(q.Context(), []byte("stuck")); !errors.Is(err, ErrOutcomeUnknown) {
			q.Error(err)
		}
		q.wantError(q.nodes[1].Err(), "has taken more than 30s")
		q.write(1, 0)
	})
}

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
	flip := func(at int) func([]byte) []byte { return func(b []byte) []byte { b[at] ^= 1; return b } }
	remove := func([]byte) []byte { return nil }
	page := os.Getpagesize()

	for name, test := range map[string]struct {
		damage func(*quorum)
		want   []string
	}{
		"in use":          {func(q *quorum) { q.start(1); q.leader(); time.Sleep(time.Second) }, []string{"is locked by a running node"}},
		"another node":    {edit(metaFile, replace("node.id=1", "node.id=2")), []string{"belongs to node 2, but NodeID is 1", "correct NodeID"}},
		"another cluster": {edit(metaFile, replace("=test", "=prod")), []string{`belongs to cluster "prod", but ClusterID is "test"`}},
		"newer format":    {edit(metaFile, replace(formatKey+"=1", formatKey+"=2")), []string{"format version 2", "reads up to 1", "upgrade"}},
		"Kafka's":         {edit(metaFile, replace(formatKey+"=1", "")), []string{"a broker's or Apache Kafka's"}},
		"emptied meta":    {edit(metaFile, func([]byte) []byte { return []byte{} }), []string{"meta.properties is damaged"}},
		"no meta":         {edit(metaFile, remove), []string{"has a log but no meta.properties"}},
		"no store":        {edit(boltFile, remove), []string{"raft.db is damaged: it is missing", "move the whole data directory aside"}},
		"emptied store":   {edit(boltFile, func([]byte) []byte { return []byte{} }), []string{"raft.db is damaged", "0 bytes"}},
		"cut store":       {edit(boltFile, func(b []byte) []byte { return b[:3*page] }), []string{"raft.db is damaged", "should be at least"}},
		"zeroed pages":    {edit(boltFile, func(b []byte) []byte { clear(b[2*page:]); return b }), []string{"raft.db is damaged", "is not where it should be"}},
		"meta page 0":     {edit(boltFile, flip(64)), []string{"meta page 0 fails its checksum"}},
		"meta page 1":     {edit(boltFile, flip(page+64)), []string{"meta page 1 fails its checksum"}},
		"changed entry":   {edit(boltFile, replace("precious", "previous")), []string{"raft.db is damaged", "fails its checksum"}},
		"changed term": {
			edit(boltFile, replace("CurrentTerm\x00\x00\x00\x00\x00\x00\x00\x01", "CurrentTerm\x00\x00\x00\x00\x00\x00\x00\x00")),
			[]string{"the value of CurrentTerm fails its checksum"},
		},
		"another store": {func(q *quorum) {
			q.must(os.Remove(filepath.Join(q.dir(1), boltFile)))
			q.must(createBolt(filepath.Join(q.dir(1), boltFile), map[string][]byte{directoryKey: make([]byte, 16)}))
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
		q.must(os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(q.files(path)[path], "\n", "\r\n")), 0o600))
		q.startAll()
		q.converge(time.Second)
	})
}

func TestNoFlippedBitInTheStoreChangesWhatItHoldsUnnoticed(t *testing.T) {
	for _, entries := range []int{1, 20} { // within its bucket's header, and under a branch
		inQuorum(t, 1, func(q *quorum) {
			q.startAll()
			q.write(entries, 150)
			directory, path := q.nodes[1].Status().Directory, filepath.Join(q.dir(1), boltFile)
			q.kill(1)
			contents := func() (held []any, err error) {
				if err := checkBolt(path, directory, nil); err != nil {
					return nil, err
				}
				err = inspectBolt(path, func(db backend) error {
					for _, key := range storedKeys() {
						value, _ := getValue(db, key)
						held = append(held, string(value))
					}
					first, last, err := bounds(db) // checkBolt has verified all between
					held = append(held, first, last)
					return err
				})
				return held, err
			}
			want, err := contents()
			q.must(err)
			whole := []byte(q.files(path)[path])
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			q.must(err)
			defer file.Close()
			for at := 0; at < len(whole); at++ {
				if near := whole[max(at-8, 0):min(at+8, len(whole))]; len(bytes.Trim(near, "\x00")) == 0 || whole[at] == '.' {
					continue
				}
				_, err := file.WriteAt([]byte{whole[at] ^ (1 << (at % 3))}, int64(at))
				q.must(err)
				if got, err := contents(); err == nil && !slices.Equal(got, want) {
					q.Errorf("with byte %d flipped it holds %q", at, got)
				}
				_, err = file.WriteAt(whole[at:at+1], int64(at))
				q.must(err)
			}
		})
	}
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

		for index := range 50 { // a folder in its place is as good as no room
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
