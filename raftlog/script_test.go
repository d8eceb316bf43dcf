package raftlog

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// script plays node 1 towards a real node 2, one request at a time.
type script struct {
	*quorum
	transport *raft.NetworkTransport
	from, to  token
	founding  founding
}

// scriptStream dials as node 1 would, and accepts nothing.
type scriptStream struct {
	net.Listener
	script *script
}

func (s scriptStream) Dial(raft.ServerAddress, time.Duration) (net.Conn, error) {
	c, err := s.script.net.dialer("script")(s.script.Context(), "tcp", s.script.voters[s.script.to.node()])
	if err == nil {
		s.script.Cleanup(func() { _ = c.Close() })
		err = writePreamble(c, hello{Cluster: "test", From: s.script.from, To: s.script.to, Founding: &s.script.founding})
	}
	if err == nil {
		_, err = readPreamble[answer](c)
	}
	return c, err
}

func (q *quorum) impersonate(from token, to NodeID) *script {
	s := &script{quorum: q, from: from, to: q.nodes[to].self, founding: q.nodes[to].membership.member().founding}
	s.transport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream: scriptStream{q.net.listen("script"), s}, Logger: hclog.NewNullLogger(), Timeout: time.Minute,
	})
	q.Cleanup(func() { _ = s.transport.Close() })
	return s
}

// inScript leaves node 2 running alone, for the test to send it requests as node 1 would.
// It passes the index of its last entry, which is of term 1.
func inScript(t *testing.T, test func(s *script, last uint64)) {
	t.Helper()
	inQuorum(t, 3, func(q *quorum) {
		q.startAll()
		q.leader()
		time.Sleep(time.Second)
		s := q.impersonate(q.nodes[1].self, 2)
		q.kill(1)
		q.kill(3)
		test(s, uint64(q.nodes[2].Status().LastIndex))
	})
}

func (s *script) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(s.from), Addr: []byte(s.from)}
}

// append sends entries of the given term, and reports whether they were accepted.
func (s *script) append(term, after, afterTerm, commit uint64, data ...string) bool {
	s.Helper()
	req := &raft.AppendEntriesRequest{RPCHeader: s.header(), Term: term, PrevLogEntry: after, PrevLogTerm: afterTerm, LeaderCommitIndex: commit}
	for i, text := range data {
		entry := &raft.Log{Index: after + 1 + uint64(i), Term: term, Data: []byte(text), Extensions: stamp{term: Term(term)}.bytes()}
		req.Entries = append(req.Entries, entry)
	}
	var resp raft.AppendEntriesResponse
	s.must(s.transport.AppendEntries("", "node", req, &resp))
	synctest.Wait()
	return resp.Success
}

func (s *script) installWith(term, index uint64, size int, state io.Reader) error {
	var membership raft.Configuration
	for _, voter := range s.founding.Voters {
		membership.Servers = append(membership.Servers, voter.server(raft.Voter, ""))
	}
	var resp raft.InstallSnapshotResponse
	err := s.transport.InstallSnapshot("", "node", &raft.InstallSnapshotRequest{
		RPCHeader: s.header(), SnapshotVersion: 1, Term: term, LastLogIndex: index, LastLogTerm: term,
		Configuration: raft.EncodeConfiguration(membership), ConfigurationIndex: 1, Size: int64(size),
	}, &resp, state)
	if err == nil && !resp.Success {
		return errors.New("refused")
	}
	return err
}

func (s *script) install(term, index uint64, entries ...string) {
	s.Helper()
	state, err := json.Marshal(entries)
	s.must(err)
	s.must(s.installWith(term, index, len(state), bytes.NewReader(state)))
}

// installAndCrashBeforeTheWipe leaves node 2 stopped, with the new snapshot and the log that it had before.
func (s *script) installAndCrashBeforeTheWipe(term, index uint64, entries ...string) {
	s.Helper()
	unwiped := s.files(s.dir(2))
	s.install(term, index, entries...)
	s.kill(2)
	for _, name := range []string{metaFile, boltFile, journalFile} {
		path := filepath.Join(s.dir(2), name)
		s.must(os.WriteFile(path, []byte(unwiped[path]), 0o600))
	}
}

func (s *script) wantApplied(want ...string) {
	s.Helper()
	if got := s.journals[2].all(); !slices.Equal(got, want) {
		s.Errorf("applied %q, want %q", got, want)
	}
}

func (s *script) wantNoStaleEntries() {
	s.Helper()
	if status := s.nodes[2].Status(); status.LastIndex != 0 {
		s.Errorf("entries %d to %d outlived the snapshot, and a leader would hand them out", status.FirstIndex, status.LastIndex)
	}
}
