package disk

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fill stores every value that a node has, and the given number of entries.
func fill(t *testing.T, dir Directory, entries uint64) ID {
	t.Helper()
	d, err := dir.Open(Owner{Node: 1, Cluster: "test"}, Hardware{})
	must(t, err)
	for _, key := range storedKeys() {
		if key != directoryKey {
			must(t, d.Store.SetValue(key, []byte("value of "+key)))
		}
	}
	for index := uint64(1); index <= entries; index++ {
		must(t, d.Store.PutEntries([]*raft.Log{{Index: index, Term: 1, Data: bytes.Repeat([]byte("."), 150)}}))
	}
	must(t, d.Close())
	return d.ID
}

// contents returns the values and the range of entries, or the error with which Open would refuse the store.
func contents(path string, id ID) (held []string, err error) {
	if err := checkBolt(path, id, holdings{}); err != nil {
		return nil, err
	}
	err = inspectBolt(path, nil, func(store *Store) error {
		for _, key := range storedKeys() {
			value, _ := store.Value(key) // checkBolt has read it.
			held = append(held, string(value))
		}
		first, last, err := store.Bounds() // checkBolt has verified all between.
		held = append(held, fmt.Sprint(first, last))
		return err
	})
	return held, err
}

// Remedy page-scan: without it, some flipped bits hide an entry or a vote.
func TestNoFlippedBitInTheStoreChangesWhatItHoldsUnnoticed(t *testing.T) {
	// bbolt keeps 3 entries within their bucket's header, and 22 under a branch page.
	for _, entries := range []uint64{3, 22} {
		dir := Directory(t.TempDir())
		id := fill(t, dir, entries)
		path := dir.path(boltFile)
		want, err := contents(path, id)
		must(t, err)
		whole, err := os.ReadFile(path)
		must(t, err)
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		must(t, err)
		defer file.Close()
		for at := range whole {
			near := whole[max(at-8, 0):min(at+8, len(whole))]
			if len(bytes.Trim(near, "\x00")) == 0 || whole[at] == '.' {
				continue // Unused space and the entries' data would only make the test slow.
			}
			_, err := file.WriteAt([]byte{whole[at] ^ (1 << (at % 3))}, int64(at))
			must(t, err)
			if got, err := contents(path, id); err == nil && !slices.Equal(got, want) {
				t.Fatalf("with byte %d flipped it holds %q", at, got)
			}
			_, err = file.WriteAt(whole[at:at+1], int64(at))
			must(t, err)
		}
	}
}

func TestFormattingSurvivesACrashAtEveryStep(t *testing.T) {
	garbage := func(path string) error { return os.WriteFile(path, []byte("half"), 0o600) }
	steps := []func(Directory) error{
		func(dir Directory) error { return garbage(dir.path(boltFile + temporarySuffix)) },
		func(dir Directory) error {
			return createBolt(dir.path(boltFile), map[string][]byte{directoryKey: make([]byte, len(ID{}))})
		},
		func(dir Directory) error { return garbage(dir.path(metaFile + temporarySuffix)) },
	}
	for done := range steps {
		dir := Directory(t.TempDir())
		for _, step := range steps[:done+1] {
			must(t, step(dir))
		}
		_, err := contents(dir.path(boltFile), fill(t, dir, 1))
		must(t, err)
	}
}

func TestAnUnknownKeyIsNamed(t *testing.T) {
	dir := Directory(t.TempDir())
	owner := Owner{Node: 1, Cluster: "test"}
	d, err := dir.Open(owner, Hardware{})
	must(t, err)
	must(t, d.Store.SetValue("Later", []byte("value")))
	must(t, d.Close())
	_, err = dir.Open(owner, Hardware{})
	if text := fmt.Sprint(err); !strings.Contains(text, `has the key "Later"`) || !strings.Contains(text, "upgrade gokraft") {
		t.Errorf("got the error %v", err)
	}
}
