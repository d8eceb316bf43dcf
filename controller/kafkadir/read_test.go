package kafkadir_test

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/kafkadir"
	"github.com/gokraft/gokraft/metadata"
)

func steps(t *testing.T, dir string) (all []controller.Step) {
	t.Helper()
	for step, err := range kafkadir.ReadHistory(dir) {
		must(t, err)
		all = append(all, step)
	}
	return all
}

// wantRead demands that both ways of reading a directory end in a state.
func wantRead(t *testing.T, dir string, want *metadata.Image) {
	t.Helper()
	got, err := kafkadir.ReadState(dir)
	must(t, err)
	wantState(t, got, want)
	all := steps(t, dir)
	wantState(t, all[len(all)-1].Image, want)
}

func TestEveryLayoutOfALogGivesItsState(t *testing.T) {
	h := dynamicQuorum().elect(3).then(topic("second")...).then(topic("third")...)
	for covered := 2; covered <= len(h); covered++ {
		for split := 1; split < len(h); split++ {
			n := newNode(t, 1, h[:split])
			n.segment(h[split:])
			wantRead(t, n.home, h.image(t))
			n.checkpoint(h[:covered].image(t))
			wantRead(t, n.log, h.image(t))
			if split <= covered {
				n.remove(firstSegment)
				wantRead(t, n.home, h.image(t))
			}
		}
	}
}

func TestACheckpointMayEndWithinABatch(t *testing.T) {
	h := staticQuorum().then(slices.Concat(topic("second"), topic("third"))...)
	n := newNode(t, 1, h)
	n.checkpoint(staticQuorum().then(topic("second")...).image(t))
	wantRead(t, n.home, h.image(t))
}

func TestACheckpointFromTheLeaderReplacesALongerLogOfAnEarlierEpoch(t *testing.T) {
	n := newNode(t, 1, staticQuorum().then(topic("never")...).then(topic("committed")...))
	want := staticQuorum().elect(2).image(t)
	n.checkpoint(want)
	wantRead(t, n.home, want)
}

func TestFilesThatAreNoPartOfTheLogArePassedOver(t *testing.T) {
	n := newNode(t, 1, staticQuorum())
	for _, name := range []string{
		"00000000000000000000-0000000000.checkpoint", "00000000000000000099-0000000001.checkpoint.part",
		"00000000000000000099-0000000001.checkpoint.deleted", "00000000000000000099.log.deleted",
		"00000000000000000003.snapshot", "00000000000000000000.timeindex", "._00000000000000000099.log", "leader-epoch-checkpoint",
	} {
		n.write(name, "not a batch")
	}
	n.write("00000000000000000000.index", string(make([]byte, 4096)))
	wantRead(t, n.home, staticQuorum().image(t))
}

func TestATornLastBatchIsLeftOut(t *testing.T) {
	whole := staticQuorum()
	var long []metadata.Record
	for i := range 12 {
		long = append(long, topic(fmt.Sprint("torn-", i))...)
	}
	n := newNode(t, 1, nil)
	encoded := whole.then(long...).bytes(t)
	for size := len(whole.bytes(t)); size < len(encoded); size++ {
		n.write(firstSegment, string(encoded[:size]))
		got, err := kafkadir.ReadState(n.home)
		must(t, err)
		wantState(t, got, whole.image(t))
		if size%512 == 0 { // After a power cut, the file may have its full size and lack sectors.
			n.write(firstSegment, string(encoded[:size])+string(make([]byte, len(encoded)-size)))
			wantRead(t, n.home, whole.image(t))
		}
	}
}

// Above all, damage must never pass for a torn tail, which would lose committed records in silence.
func TestAWrongBitIsReportedOrChangesNothing(t *testing.T) {
	h := staticQuorum().elect(3).then(topic("second")...).then(topic("third")...)
	const covered = 7
	n := newNode(t, 1, h[covered:])
	for _, name := range []string{n.checkpoint(h[:covered].image(t)), n.segment(h[covered:])} {
		sound := n.read(name)
		for at := range len(sound) {
			spoilt := []byte(sound)
			spoilt[at] ^= 1 << (at % 8)
			n.write(name, string(spoilt))
			if got, err := kafkadir.ReadState(n.home); err != nil {
				wantError(t, err, name, "copy the whole directory again")
			} else {
				wantState(t, got, h.image(t))
			}
		}
		n.write(name, sound)
	}
}

func TestOnlyATransactionThatEndsCounts(t *testing.T) {
	begin, end, abort := new(metadata.BeginTransactionRecord), new(metadata.EndTransactionRecord), new(metadata.AbortTransactionRecord)
	open := staticQuorum().then(slices.Concat(topic("before"), []metadata.Record{begin}, topic("a"))...).then(topic("b")...)
	for name, test := range map[string]struct {
		log    history
		topics []string
		remark string
	}{
		"ended":   {open.then(end).then(topic("after")...), []string{"a", "after", "b", "before", "first"}, ""},
		"aborted": {open.elect(2).then(append([]metadata.Record{abort}, topic("a")...)...), []string{"a", "before", "first"}, "aborted"},
		"open":    {open.elect(2), []string{"before", "first"}, "has not ended"},
	} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, 1, test.log)
			image, err := kafkadir.ReadState(n.home)
			must(t, err)
			var topics []string
			for topic := range image.Topics() {
				topics = append(topics, topic.Name())
			}
			if !slices.Equal(topics, test.topics) || image.NextOffset() != test.log.last().NextOffset() || image.Epoch() != test.log.last().Epoch {
				t.Errorf("got %q at offset %d in epoch %d, want %q", topics, image.NextOffset(), image.Epoch(), test.topics)
			}
			all := steps(t, n.home)
			within := all[len(open)-1]
			if len(all) != len(test.log) || !strings.Contains(within.Cause, test.remark) || !strings.Contains(metadata.RecordText(within.Records[0]), `"b"`) {
				t.Errorf("there are %d steps of %d, and one within the transaction is %+v", len(all), len(test.log), within.Decision)
			}
		})
	}
}

func TestAReaderMayStopEarly(t *testing.T) {
	h := staticQuorum()
	n := newNode(t, 1, h[3:])
	n.checkpoint(h[:3].image(t))
	for wanted := range 2 {
		seen := 0
		for _, err := range kafkadir.ReadHistory(n.home) {
			must(t, err)
			if seen == wanted {
				break // The runtime panics if another step follows.
			}
			seen++
		}
	}
}

// badDirectory spoils the directory of a controller that has staticQuorum in one segment, and returns the path to read.
type badDirectory struct {
	spoil func(n node) string
	want  []string
}

func badDirectories() map[string]badDirectory {
	const again = "copy the whole directory again"
	h := staticQuorum()
	edit := func(spoil func(node), want ...string) badDirectory {
		return badDirectory{func(n node) string { spoil(n); return n.home }, want}
	}
	return map[string]badDirectory{
		"no such path": {func(n node) string { return n.home + "-not" }, []string{"-not", "name a controller's log directory"}},
		"a file":       {func(n node) string { return filepath.Join(n.log, firstSegment) }, []string{firstSegment + " is a file"}},
		"empty":        {func(n node) string { return n.t.TempDir() }, []string{"holds no metadata log", "name a controller's log directory"}},
		"one too high": {func(n node) string { return filepath.Dir(n.home) }, []string{"does: name that"}},
		"only formatted": edit(func(n node) { must(n.t, os.RemoveAll(n.log)) },
			"holds no metadata log", "leave it out if its node has never run"),
		"gokraft's": edit(func(n node) { n.write("../raft.db", ""); must(n.t, os.RemoveAll(n.log)) }, "is a directory of gokraft's"),
		"an ordinary partition": edit(func(n node) { n.write("partition.metadata", "version: 0\ntopic_id: i3eQ8o_-x_DJBIy1GaQYyA\n") },
			"partition.metadata", "an ordinary topic"),
		"no segment":       edit(func(n node) { n.remove(firstSegment) }, "no segment", again),
		"an empty segment": edit(func(n node) { n.write(firstSegment, "") }, firstSegment+" is empty"),
		"text":             edit(func(n node) { n.write(firstSegment, strings.Repeat("INFO a line of some log\n", 9)) }, firstSegment+" is damaged", again),
		"only a checkpoint": edit(func(n node) { n.remove(firstSegment); n.checkpoint(h.image(n.t)) },
			"has no .log file", again),
		"no first segment": edit(func(n node) { n.remove(firstSegment); n.segment(h[2:]) }, "the offsets 0 to 2", again),
		"no middle segment": edit(func(n node) { n.segment(h[:2]); n.segment(h[4:]) },
			"the offsets 3 to 4", "00000000000000000005.log", again),
		"no last segment": edit(func(n node) { n.write("00000000000000000009.index", "") }, "00000000000000000009.log is missing", again),
		"a cut segment before another": edit(func(n node) { n.write(firstSegment, string(h[:4].bytes(n.t)[:200])); n.segment(h[4:]) },
			firstSegment+" is incomplete", again),
		"cut before its index ends": edit(func(n node) {
			n.write("00000000000000000000.index", string(binary.BigEndian.AppendUint64(nil, uint64(len(h.bytes(n.t))))))
		}, firstSegment+" is incomplete", "its index", again),
		"cut before where it stopped": edit(func(n node) { n.write("00000000000000000010.snapshot", "") },
			firstSegment+" is incomplete", "had reached 9", again),
		"a cut checkpoint": edit(func(n node) {
			n.remove(firstSegment)
			n.segment(h[3:])
			name := n.checkpoint(h[:3].image(n.t))
			n.write(name, n.read(name)[:100])
		}, ".checkpoint is incomplete", again),
		"a record that does not fit": edit(func(n node) { n.segment(h.then(topic("absent")[1])) }, firstSegment, "cannot be read as Kafka's metadata"),
		"an end without a beginning": edit(func(n node) { n.segment(h.then(new(metadata.EndTransactionRecord))) }, firstSegment, "none has begun"),
	}
}

func TestABadDirectoryIsNamedAndNothingIsCreated(t *testing.T) {
	for name, test := range badDirectories() {
		t.Run(name, func(t *testing.T) {
			path := test.spoil(newNode(t, 1, staticQuorum()))
			_, err := kafkadir.ReadState(path)
			wantError(t, err, test.want...)
			for _, err = range kafkadir.ReadHistory(path) { //nolint:revive // only the last error is wanted
			}
			wantError(t, err, test.want...)

			config := newConfig(t)
			_, err = kafkadir.Import(t.Context(), config, []string{path}, kafkadir.Options{Force: true})
			wantError(t, err, test.want...)
			wantAbsent(t, config.Dir)
		})
	}
}
