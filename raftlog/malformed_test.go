package raftlog

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

// Remedy refuse-malformed: without it, Raft panics.
func TestAMalformedRequestIsRefused(t *testing.T) {
	inScript(t, func(s *script, last uint64) {
		manyMembers := "\x81\xa7Servers\xdc\xff\xff" + strings.Repeat("\x80", 0xffff)
		for _, test := range []struct {
			entry *raft.Log
			want  string
		}{
			{nil, "lacks one of its entries"},
			{&raft.Log{Index: last + 2}, "lacks one of its entries"},
			{&raft.Log{Index: last + 1, Type: 77}, "unknown type 77"},
			{&raft.Log{Index: last + 1, Type: raft.LogConfiguration, Data: []byte("\xa1")}, "members is malformed"},
			{&raft.Log{Index: last + 1, Type: raft.LogConfiguration, Data: []byte(manyMembers)}, "more than 4096 values"},
		} {
			req := &raft.AppendEntriesRequest{
				RPCHeader: s.header(), Term: 2, PrevLogEntry: last, PrevLogTerm: 1, LeaderCommitIndex: last + 1, Entries: []*raft.Log{test.entry},
			}
			s.wantError(s.transport.AppendEntries("", "node", req, new(raft.AppendEntriesResponse)), test.want)
		}

		req := &raft.InstallSnapshotRequest{RPCHeader: s.header(), SnapshotVersion: 1, Term: 2, LastLogIndex: last + 9, Configuration: []byte("\xa1")}
		s.wantError(s.transport.InstallSnapshot("", "node", req, new(raft.InstallSnapshotResponse), strings.NewReader("")), "members is malformed")

		s.append(2, last, 1, last+1, "sound")
		s.wantApplied("sound")
	})
}

// Remedy count-values: without it, the node decodes a million entries from a megabyte.
func TestARequestOfCountlessEmptyEntriesIsNotRead(t *testing.T) {
	inScript(t, func(s *script, _ uint64) {
		conn, err := scriptStream{script: s}.Dial("", 0)
		s.must(err)
		_, err = io.WriteString(conn, "\x00\x81\xa7Entries\xdd\x00\x10\x00\x00"+strings.Repeat("\x80", 1<<20))
		if err == nil {
			s.Error("it has read them all")
		}
	})
}

func TestValuesAreCountedHoweverTheBytesArrive(t *testing.T) {
	// Each payload is made of bytes that would announce values, if they were taken for the start of one.
	filler := func(n int) string { return strings.Repeat("\x9f", n) }
	for value, want := range map[string]int64{
		"\x05": 1, "\xff": 1, "\xc0": 1, "\xc3": 1,
		"\xa3" + filler(3): 1, "\xd9\x21" + filler(33): 1, "\xda\x01\x00" + filler(256): 1, "\xdb\x00\x01\x00\x00" + filler(1<<16): 1,
		"\xc4\x02" + filler(2): 1, "\xc5\x00\x00": 1, "\xc6\x00\x00\x01\x01" + filler(257): 1,
		"\xc7\x02" + filler(3): 1, "\xc8\x00\x00" + filler(1): 1, "\xd4" + filler(2): 1, "\xd8" + filler(17): 1,
		"\xca" + filler(4): 1, "\xcb" + filler(8): 1, "\xcc" + filler(1): 1, "\xcd" + filler(2): 1, "\xd2" + filler(4): 1, "\xd3" + filler(8): 1,
		"\x90": 1, "\x92\x01\x91\x02": 4, "\x81\xa1k\x01": 3, "\xdc\x00\x01\x01": 2, "\xdf\x00\x00\x00\x01\x01\x02": 3,
	} {
		request := "\x92" + value + "\x91\x01" + filler(maxValues) // The last part stands for a snapshot.
		for _, step := range []int{1, 3, len(request)} {
			counter := newValueCounter()
			var err error
			for at := 0; at < len(request); at += step {
				err = errors.Join(err, counter.count([]byte(request[at:min(at+step, len(request))])))
			}
			if got := counter.announced - 3; err != nil || got != want || counter.awaited != 0 {
				t.Errorf("%.12q in steps of %d counts as %d values (%v), want %d", value, step, got, err, want)
			}
		}
	}
	if err := newValueCounter().count([]byte(strings.Repeat("\x91", maxValues))); !errors.Is(err, errTooManyValues) {
		t.Errorf("arrays nested to the limit gave %v", err)
	}
}
