package controller_test

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// earlierRelease is a state machine that says nothing about its release, as the first did. Package interop runs the real one.
type earlierRelease struct{ versions chan byte }

func (r earlierRelease) Apply(entry raftlog.Entry) error {
	r.versions <- entry.Data[0]
	return nil
}
func (earlierRelease) Snapshot() func(io.Writer) error { return func(io.Writer) error { return nil } }
func (earlierRelease) Restore(io.Reader) error         { return nil }

// startEarlierRelease runs a node that never leads. The channel has the format version of each entry that it applies.
func startEarlierRelease(q *quorumtest.Quorum, id metadata.NodeID) (*raftlog.Log, chan byte) {
	host := quorumtest.Host(id)
	listener, err := q.Net.Listen(host + ":9093")
	q.Must(err)
	state := earlierRelease{make(chan byte, 100)}
	log, err := raftlog.Open(raftlog.Config{
		NodeID: id, ClusterID: "test", Dir: q.Dir(host), Voters: q.Voters, Listener: listener, Dial: q.Net.Dialer(host),
		Tuning: raftlog.Tuning{ManualElections: true},
	}, state)
	q.Must(err)
	return log, state.versions
}

// wantFormat looks at node 1's directory, at a snapshot of its state and at a backup.
func wantFormat(q *quorumtest.Quorum, version string) {
	q.Helper()
	var backup bytes.Buffer
	q.Must(q.Nodes[1].Client().Backup(q.Ctx, &backup))
	q.Must(q.Nodes[1].Compact(q.Ctx))
	stored := backup.String()
	snapshots, _ := filepath.Glob(q.Dir("c1/*.snapshot"))
	for _, path := range append(snapshots, q.Dir("c1/meta.properties")) {
		text, err := os.ReadFile(path)
		q.Must(err)
		stored += string(text)
	}
	// The directory's version is 100 higher while its node runs.
	for _, mark := range []string{`{"gokraftBackup":`, `{"version":`, "gokraft.format.version=10"} {
		if !strings.Contains(stored, mark+version) {
			q.Errorf("nothing is marked with %s", mark+version)
		}
	}
}

func TestNothingNewIsStoredUntilEveryVoterCanKeepIt(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorumtest.Quorum) {
		earlier, _ := startEarlierRelease(q, 3)
		defer earlier.Kill()
		q.Start(1, 2)
		client := q.Nodes[1].Client()
		q.WantError(client.Commit(q.Ctx, putting("k", "v")), kerr.UnsupportedVersion, "voter 3 runs a release", "values")
		labelled := q.BrokerConfig(101)
		labelled.Labels = map[string]string{"version": "2"}
		_, err := broker.Start(q.Ctx, client, labelled)
		q.WantError(err, kerr.UnsupportedVersion, "voter 3 runs a release", "labels")
		q.Broker(101)
		wantFormat(q, "1")

		q.Must(earlier.Kill())
		q.StartAll()
		q.Kill(3)
		time.Sleep(5 * time.Second)
		q.WantError(client.Commit(q.Ctx, putting("k", "v")), kerr.UnsupportedVersion, "voter 3 does not answer")
		q.Start(3)
		q.Must(client.Commit(q.Ctx, putting("k", "v")))
		wantFormat(q, "2")
		status := q.Nodes[1].Status()
		q.Kill(3)
		q.Must(client.Commit(q.Ctx, putting("k", "while a voter is down")))

		// Should that voter come back with the earlier release, what it is sent stops it.
		returned, versions := startEarlierRelease(q, 3)
		defer returned.Kill()
		q.Within(time.Minute, "an entry of version 2", func() bool { return returned.Status().LastIndex > status.LastIndex && len(versions) > 0 })
		var last byte
		for len(versions) > 0 {
			last = <-versions
		}
		if last != 2 {
			q.Errorf("the last entry has version %d", last)
		}
	})
}

func TestAnEarlierReleaseBecomesAVoterOnlyWhileNothingNewIsStored(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorumtest.Quorum) {
		q.StartAll()
		client := q.Nodes[1].Client()
		earlier, _ := startEarlierRelease(q, 2)
		defer earlier.Kill()

		// The link is so slow that the commit comes while the node is catching up.
		q.Net.Delay("c1", "c2", 100*time.Millisecond)
		added := make(chan error, 1)
		go func() { added <- client.AddVoter(q.Ctx, 2, "c2:9093") }()
		q.Within(time.Minute, "the node is sent the log", func() bool { return earlier.Status().LastIndex > 0 })
		if voters := q.Nodes[1].Status().Voters; len(voters) != 1 {
			q.Fatalf("the voters are already %v", voters)
		}
		q.WantError(client.Commit(q.Ctx, putting("k", "v")), kerr.UnsupportedVersion, "voter 2 runs a release")
		q.Must(<-added)

		q.Must(client.RemoveVoter(q.Ctx, 2))
		q.Must(client.Commit(q.Ctx, putting("k", "v")))
		q.WantError(client.AddVoter(q.Ctx, 2, "c2:9093"), kerr.UnsupportedVersion, "node 2", "upgrade it first")
		q.Start(3)
		q.Must(q.Nodes[3].Join(q.Ctx))
		wantValues(q, q.Nodes[3].Image(), "", "k=v")
	})
}
