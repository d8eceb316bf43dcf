package disk

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

func openDisk(t *testing.T, dir Directory) *Disk {
	t.Helper()
	d, err := dir.Open(Owner{Node: 1, Cluster: "test"}, Hardware{})
	must(t, err)
	return d
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

// entryOf returns an entry that is mostly zeros, which must not be taken for what was never written.
func entryOf(index, term uint64, size int) *raft.Log {
	return &raft.Log{Index: index, Term: term, Data: append(make([]byte, size), fmt.Sprint(index, term)...)}
}

func sameEntries(a, b []*raft.Log) bool {
	return slices.EqualFunc(a, b, func(x, y *raft.Log) bool {
		return x.Index == y.Index && x.Term == y.Term && bytes.Equal(x.Data, y.Data)
	})
}

func entriesIn(t *testing.T, store *Store) (entries []*raft.Log) {
	t.Helper()
	first, last, err := store.Bounds()
	must(t, err)
	for index := first; index != 0 && index <= last; index++ {
		entries = append(entries, new(raft.Log))
		must(t, store.Entry(index, entries[len(entries)-1]))
	}
	return entries
}

// lastWrite is a journal just before and just after a write of several sectors.
type lastWrite struct {
	id            ID
	before, after []byte
	// The write is at after[from:to].
	from, to       int
	earlier, whole []*raft.Log
}

// writeLast writes on zeros in the first generation. In a later one it writes over the sectors of the one before.
func writeLast(t *testing.T, generation uint64) (w lastWrite) {
	path := Directory(t.TempDir()).path(journalFile)
	w.id = NewID()
	j, err := createJournal(path, w.id)
	must(t, err)
	defer j.file.Close()
	write := func(entries ...*raft.Log) {
		_, err := j.append(entries)
		must(t, err)
	}
	if generation > 1 {
		j.generation = generation - 1
		write(entryOf(1, 1, 20_000))
		must(t, j.empty())
	}
	w.whole = []*raft.Log{entryOf(2, 1, 600), entryOf(3, 1, 10), entryOf(4, 1, 1100)}
	w.earlier = w.whole[:1]
	write(w.earlier...)
	const used = 24 << 10 // The rest is zeros, which would only make the tests slow.
	w.before = readFile(t, path)[:used]
	w.from = j.next * sectorSize
	write(w.whole[1:]...)
	w.after = readFile(t, path)[:used]
	w.to = w.from + 3*sectorSize
	if !bytes.Equal(w.before[w.to:], w.after[w.to:]) || bytes.Equal(w.before[w.to-1:], w.after[w.to-1:]) {
		t.Fatal("the write does not have three sectors")
	}
	return w
}

func TestAWriteThatIsCutAtAnyByteIsAllThereOrNotAtAll(t *testing.T) {
	for _, generation := range []uint64{1, 256} {
		w := writeLast(t, generation)
		cut := bytes.Clone(w.before)
		for at := w.from; at < w.to; at++ {
			cut[at] = w.after[at]
			got, err := parseJournal(cut, w.id)
			want := w.earlier
			if at >= w.to-1-8 { // The generation comes last, and the checksum before it is proof enough.
				want = w.whole
			}
			if err != nil || !sameEntries(got, want) {
				t.Fatalf("generation %d, cut after byte %d: got %d entries and %v, want %d", generation, at, len(got), err, len(want))
			}
		}
	}
}

func TestAPowerCutMayKeepAnySectorsOfTheLastWrite(t *testing.T) {
	for _, generation := range []uint64{1, 2} {
		w := writeLast(t, generation)
		for kept := range 0b111 {
			cut := bytes.Clone(w.before)
			for i := range 3 {
				if at := w.from + i*sectorSize; kept&(1<<i) != 0 {
					copy(cut[at:], w.after[at:at+sectorSize])
				}
			}
			if got, err := parseJournal(cut, w.id); err != nil || !sameEntries(got, w.earlier) {
				t.Errorf("generation %d, sectors %03b: got %d entries and %v", generation, kept, len(got), err)
			}
		}
	}
}

func TestNoFlippedBitIsTakenForAnInterruptedWrite(t *testing.T) {
	w := writeLast(t, 3)
	places := [][2]int{{0, 32}, {w.from, w.from + 16}, {w.from + pieceSize, w.from + sectorSize}, {w.to - 32, w.to}}
	for _, place := range places {
		for bit := place[0] * 8; bit < place[1]*8; bit++ {
			w.after[bit/8] ^= 1 << (bit % 8)
			if got, err := parseJournal(w.after, w.id); err == nil && !sameEntries(got, w.whole) {
				t.Fatalf("with bit %d flipped it holds %d entries", bit, len(got))
			}
			w.after[bit/8] ^= 1 << (bit % 8)
		}
	}
}

// crashed returns a directory whose first entry is in bbolt, and the next three in the journal.
func crashed(t *testing.T) (Directory, []*raft.Log) {
	dir := Directory(t.TempDir())
	entries := []*raft.Log{entryOf(1, 1, 0), entryOf(2, 1, 700), entryOf(3, 2, 0), entryOf(4, 2, 0)}
	d := openDisk(t, dir)
	must(t, d.Store.PutEntries(entries[:1]))
	must(t, d.Close())
	d = openDisk(t, dir)
	must(t, d.Store.PutEntries(entries[1:2]))
	must(t, d.Store.PutEntries(entries[2:]))
	must(t, d.Abandon())
	return dir, entries
}

func TestADamagedJournalIsRefusedAndLeftAsItWas(t *testing.T) {
	const page = sectorsPerPage * sectorSize
	edit := func(name string, change func([]byte) []byte) func(*testing.T, Directory) {
		return func(t *testing.T, dir Directory) {
			must(t, os.WriteFile(dir.path(name), change(readFile(t, dir.path(name))), 0o600))
		}
	}
	overwrite := func(at int, with []byte) func(*testing.T, Directory) {
		return edit(journalFile, func(b []byte) []byte { return slices.Replace(b, at, at+len(with), with...) })
	}
	for want, damage := range map[string]func(*testing.T, Directory){
		"raft.journal is damaged: it is missing":        func(t *testing.T, dir Directory) { must(t, os.Remove(dir.path(journalFile))) },
		"raft.journal is damaged: it is 8192 bytes":     edit(journalFile, func(b []byte) []byte { return b[:2*page] }),
		"its sector 16 fails its checksum":              overwrite(2*page, bytes.Repeat([]byte("x"), sectorSize)),
		"sector 8 is incomplete, though another follow": overwrite(page+sectorSize, make([]byte, sectorSize)),
		"is another directory's": func(t *testing.T, dir Directory) {
			other, _ := crashed(t)
			must(t, os.Rename(other.path(journalFile), dir.path(journalFile)))
		},
		"meta.properties is damaged: it is from a time when the node was stopped": edit(metaFile, func(b []byte) []byte {
			return bytes.Replace(b, []byte(formatKey+"=101"), []byte(formatKey+"=1"), 1)
		}),
	} {
		dir, _ := crashed(t)
		damage(t, dir)
		store := readFile(t, dir.path(boltFile))
		journal, _ := os.ReadFile(dir.path(journalFile))
		if _, err := dir.Open(Owner{Node: 1, Cluster: "test"}, Hardware{}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got the error %v, want one with %q", err, want)
		}
		if after, _ := os.ReadFile(dir.path(journalFile)); !bytes.Equal(journal, after) || !bytes.Equal(store, readFile(t, dir.path(boltFile))) {
			t.Errorf("%s: the directory was changed", want)
		}
	}
}

func TestAnEarlierReleaseIsKeptOutUntilACleanClose(t *testing.T) {
	dir, entries := crashed(t)
	wantVersion := func(want int) {
		t.Helper()
		if got, err := dir.storedFormat(); got != want {
			t.Fatalf("the format version is %d (%v), want %d", got, err, want)
		}
	}
	wantVersion(101)
	d := openDisk(t, dir)
	entries = append(entries, entryOf(5, 2, 0))
	must(t, d.Store.PutEntries(entries[4:]))
	must(t, d.Close())
	wantVersion(1)
	if _, err := os.Stat(dir.path(journalFile)); err == nil {
		t.Error("the journal is still there")
	}
	must(t, inspectBolt(dir.path(boltFile), nil, func(store *Store) error {
		if got := entriesIn(t, store); !sameEntries(got, entries) {
			t.Errorf("bbolt alone has %d entries, want %d", len(got), len(entries))
		}
		return nil
	}))

	d = openDisk(t, dir)
	must(t, d.RaiseFormat(2))
	wantVersion(102)
	must(t, d.Close())
	wantVersion(2)
}

func TestAStoppedNodesJournalIsReplayedAndKept(t *testing.T) {
	dir, entries := crashed(t)
	id, owner, err := dir.ReadMeta()
	must(t, err)
	wantAll := func(dir Directory) {
		t.Helper()
		var got []*raft.Log
		must(t, dir.Replay(id, nil, func(entry *raft.Log) error {
			got = append(got, new(*entry))
			return nil
		}))
		if !sameEntries(got, entries) {
			t.Errorf("%s gives %d entries, want %d", dir, len(got), len(entries))
		}
	}
	wantAll(dir)
	kept, err := dir.Replace(Contents{
		Owner: owner, ID: NewID(), Founding: []byte("{}"), Snapshot: SnapshotHeader{Index: 2, Term: 1},
		State: func(io.Writer) error { return nil },
	})
	must(t, err)
	wantAll(Directory(kept))
	d := openDisk(t, dir)
	defer d.Close()
	if got := entriesIn(t, d.Store); len(got) > 0 {
		t.Errorf("the new store has %d of the old entries", len(got))
	}
}

// testdata/crashed.zip is what crashed returned when the journal's format was frozen. It is never changed.
func TestAFrozenJournalOpensWhole(t *testing.T) {
	frozen, err := zip.OpenReader("testdata/crashed.zip")
	must(t, err)
	defer frozen.Close()
	dir := Directory(t.TempDir())
	must(t, os.CopyFS(string(dir), frozen))
	d := openDisk(t, dir)
	defer d.Close()
	if _, want := crashed(t); !sameEntries(entriesIn(t, d.Store), want) {
		t.Error("the entries differ")
	}
}

// Remedy journal: without it, every write changes raft.db.
func TestSmallWritesReachBoltOnlyWhenTheJournalIsFull(t *testing.T) {
	dir := Directory(t.TempDir())
	d := openDisk(t, dir)
	defer d.Close()
	bolt := d.Store.db.(*journaled).database
	for index := uint64(1); index <= 1100; index++ {
		must(t, d.Store.PutEntries([]*raft.Log{entryOf(index, 1, 100)}))
		if last, _ := bolt.LastIndex(); last != index/1024*1024 {
			t.Fatalf("after entry %d bbolt ends at %d", index, last)
		}
	}
}

func TestTheStoreAgreesWithAPlainListThroughCrashes(t *testing.T) {
	for seed := range uint64(2) {
		random := rand.New(rand.NewPCG(seed, 0))
		dir := Directory(t.TempDir())
		d := openDisk(t, dir)
		// A snapshot that covers any index lets the log begin anywhere.
		must(t, d.Store.SetValue(FoundingKey, []byte("{}")))
		snapshot, err := d.Snapshots.Create(SnapshotHeader{Index: 1 << 40, Term: 1})
		must(t, err)
		_, err = snapshot.Publish()
		must(t, err)

		var list []*raft.Log
		next := uint64(1)
		for step := range uint64(100) {
			switch choice := random.IntN(10); {
			case choice < 6 || len(list) == 0:
				var entries []*raft.Log
				for range 1 + random.IntN(3) {
					entries = append(entries, entryOf(next, step, 4<<random.IntN(20)))
					next++
				}
				must(t, d.Store.PutEntries(entries))
				list = append(list, entries...)
			case choice == 6:
				keep := random.IntN(len(list))
				must(t, d.Store.DeleteEntries(list[keep].Index, next-1))
				next = list[keep].Index
				list = list[:keep]
			case choice == 7:
				drop := random.IntN(len(list))
				must(t, d.Store.DeleteEntries(list[0].Index, list[drop].Index))
				list = list[drop+1:]
			default:
				must(t, d.release(random.IntN(4) == 0))
				d = openDisk(t, dir)
			}
			if got := entriesIn(t, d.Store); !sameEntries(got, list) {
				t.Fatalf("seed %d, step %d: the store has %d entries, and the list %d", seed, step, len(got), len(list))
			}
		}
		must(t, d.Close())
	}
}

func TestACrashWhileEntriesMoveToBoltLosesNone(t *testing.T) {
	dir, entries := crashed(t)
	d := openDisk(t, dir)
	entries = append(entries, entryOf(5, 2, 0), entryOf(6, 2, journalSize))
	must(t, d.Store.PutEntries(entries[4:5]))
	notYetEmptied := readFile(t, dir.path(journalFile))
	must(t, d.Store.PutEntries(entries[5:]))
	must(t, d.Abandon())
	must(t, os.WriteFile(dir.path(journalFile), notYetEmptied, 0o600))

	d = openDisk(t, dir)
	defer d.Close()
	if got := entriesIn(t, d.Store); !sameEntries(got, entries) {
		t.Errorf("the store has %d entries, want %d", len(got), len(entries))
	}
}
