package kafkadir_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/gokraft/gokraft/metadata"
)

// These tests make up directories in the form of Kafka's. Those in controller/interop read ones that Kafka has written.

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want %q", parts)
	}
	wantText(t, []string{err.Error()}, parts...)
}

func wantText(t *testing.T, lines []string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if text := strings.Join(lines, "\n"); !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// history is a metadata log. Its methods return a longer one, and leave it as it is.
type history []metadata.Batch

const brokerID = 101

func directoryOf(id metadata.NodeID) metadata.DirectoryID {
	return metadata.DirectoryID{1, 15: byte(id)}
}

// staticQuorum has the controllers 1 to 3, on the hosts c1 to c3, a broker, and the topic "first".
func staticQuorum() history {
	h := history{}.elect(1).then(&metadata.FeatureLevelRecord{Name: metadata.MetadataVersion, Level: 21}, new(metadata.ZkMigrationStateRecord))
	for id := metadata.NodeID(1); id <= 3; id++ {
		h = h.then(&metadata.RegisterControllerRecord{
			Controller: id, Endpoints: []metadata.Endpoint{{Listener: "CONTROLLER", Host: fmt.Sprint("c", id), Port: 9093}},
		})
	}
	return h.then(&metadata.RegisterBrokerRecord{
		Broker: brokerID, Epoch: 6, Endpoints: []metadata.Endpoint{{Listener: "PLAINTEXT", Host: "b101", Port: 9092}},
	}).then(topic("first")...)
}

func dynamicQuorum() history {
	var voters []metadata.Voter
	for id := metadata.NodeID(1); id <= 3; id++ {
		voters = append(voters, metadata.Voter{
			ID: id, Directory: directoryOf(id), Endpoints: []metadata.VoterEndpoint{{Listener: "CONTROLLER", Host: fmt.Sprint("c", id), Port: 9093}},
		})
	}
	return staticQuorum().then(&metadata.KRaftVersionRecord{Version: 1}, &metadata.VotersRecord{Voters: voters})
}

func topic(name string) []metadata.Record {
	var id metadata.TopicID
	copy(id[:], name)
	replicas := metadata.NodesOf(brokerID)
	return []metadata.Record{
		&metadata.TopicRecord{Name: name, ID: id},
		&metadata.PartitionRecord{TopicID: id, Replicas: replicas, ISR: replicas, Leader: brokerID, LeaderEpoch: 4, Directories: metadata.DirectoriesOf(metadata.DirectoryID{})},
	}
}

func (h history) last() metadata.Batch {
	if len(h) == 0 {
		return metadata.Batch{}
	}
	return h[len(h)-1]
}

func (h history) then(records ...metadata.Record) history {
	return append(slices.Clip(h), metadata.Batch{
		BaseOffset: h.last().NextOffset(), Epoch: h.last().Epoch, Time: time.Now(), Records: records, MetadataVersion: 21,
	})
}

func (h history) elect(epoch metadata.QuorumEpoch) history {
	h = h.then(&metadata.LeaderChangeRecord{Leader: 1})
	h[len(h)-1].Epoch = epoch
	return h
}

func (h history) image(t testing.TB) *metadata.Image {
	builder := metadata.NewBuilder(new(metadata.Image))
	for _, batch := range h {
		must(t, builder.Apply(batch))
	}
	return builder.Image()
}

func (h history) bytes(t testing.TB) (encoded []byte) {
	for _, batch := range h {
		var err error
		encoded, err = batch.AppendBinary(encoded)
		must(t, err)
	}
	return encoded
}

// node is the log directory of one of Kafka's controllers.
type node struct {
	t         testing.TB
	home, log string
}

const (
	firstSegment = "00000000000000000000.log"
	staticState  = `{"clusterId":"","leaderId":1,"leaderEpoch":7,"votedId":-1,"appliedOffset":0,` +
		`"currentVoters":[{"voterId":1},{"voterId":2},{"voterId":3}],"data_version":0}`
)

// newNode writes a history as one segment, unless it is empty.
func newNode(t testing.TB, id metadata.NodeID, h history) node {
	n := node{t: t, home: t.TempDir()}
	n.log = filepath.Join(n.home, "__cluster_metadata-0")
	must(t, os.Mkdir(n.log, 0o700))
	n.write("../meta.properties", fmt.Sprintf("#\n#Mon Jan 05 10:00:00 UTC 2026\nnode.id=%d\ndirectory.id=%s\nversion=1\ncluster.id=test\n", id, directoryOf(id)))
	n.write("partition.metadata", "version: 0\ntopic_id: AAAAAAAAAAAAAAAAAAAAAQ\n")
	n.write("quorum-state", staticState)
	if len(h) > 0 {
		n.segment(h)
	}
	return n
}

// homes returns the directories of the controllers from 1 on, with a history each.
func homes(t testing.TB, histories ...history) (dirs []string) {
	for i, h := range histories {
		dirs = append(dirs, newNode(t, metadata.NodeID(i+1), h).home)
	}
	return dirs
}

func (n node) write(name, content string) {
	must(n.t, os.WriteFile(filepath.Join(n.log, name), []byte(content), 0o600))
}

func (n node) read(name string) string {
	content, err := os.ReadFile(filepath.Join(n.log, name))
	must(n.t, err)
	return string(content)
}

func (n node) remove(name string) { must(n.t, os.Remove(filepath.Join(n.log, name))) }

func (n node) segment(h history) (name string) {
	name = fmt.Sprintf("%020d.log", h[0].BaseOffset)
	n.write(name, string(h.bytes(n.t)))
	return name
}

func (n node) checkpoint(image *metadata.Image) (name string) {
	var content bytes.Buffer
	must(n.t, image.WriteSnapshot(&content))
	name = fmt.Sprintf("%020d-%010d.checkpoint", image.NextOffset(), image.Epoch())
	n.write(name, content.String())
	return name
}

// clusterRecords describes a state without its quorum, which a move replaces.
func clusterRecords(image *metadata.Image) (lines []string) {
	for record := range image.Records() {
		switch record.(type) {
		case *metadata.KRaftVersionRecord, *metadata.VotersRecord:
		default:
			lines = append(lines, metadata.RecordText(record))
		}
	}
	return lines
}

func wantCluster(t *testing.T, got, want *metadata.Image) {
	t.Helper()
	if diff := cmp.Diff(clusterRecords(want), clusterRecords(got)); diff != "" {
		t.Fatalf("the state (-want +got):\n%s", diff)
	}
}

func wantState(t *testing.T, got, want *metadata.Image) {
	t.Helper()
	wantCluster(t, got, want)
	if got.NextOffset() != want.NextOffset() || got.Epoch() != want.Epoch() {
		t.Fatalf("the next offset is %d in epoch %d, want %d in epoch %d", got.NextOffset(), got.Epoch(), want.NextOffset(), want.Epoch())
	}
}

// contents returns all that is in some directories.
func contents(t *testing.T, dirs ...string) map[string]string {
	files := map[string]string{}
	for _, dir := range dirs {
		must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			files[path] = string(content)
			return err
		}))
	}
	return files
}

func wantAbsent(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); err == nil {
		t.Errorf("%s has been created", path)
	}
}
