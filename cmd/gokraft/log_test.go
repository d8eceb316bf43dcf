package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gokraft/gokraft/metadata"
)

func TestLogOfALiveQuorum(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("topics create orders --replica-assignment 2:3").succeeds()
		created := r.node.Image().NextOffset() - 1
		r.stop(2)
		r.run("log").succeeds(": create topic \"orders\"\n  TopicRecord", "  why orders-0: leader 2 -> 3 (broker 2 is shutting down)")
		if later := r.run(fmt.Sprint("log --json --from ", created+1)); strings.Contains(later.stdout, "TopicRecord") {
			r.Errorf("it begins too early: %s", later.stdout)
		} else {
			later.succeeds(`"cause":"broker 2 is shutting down","type":"Election","data":{"topic":"orders","partition":0,"previous_leader":2,"leader":3`)
		}
		r.run(fmt.Sprint("log --at ", created)).succeeds("the whole state", "leader=2 ")
		r.run("log --at 9999").fails(exitFailed, "no offset 9999 yet")
	})
}

func TestLogOfADirectoryAndItsExport(t *testing.T) {
	t.Parallel()
	addr := freeAddr(t)
	dir := filepath.ToSlash(t.TempDir())
	export := filepath.Join(t.TempDir(), "export")
	stop := serving(t, controllerFile(t, 1, addr, "log.dirs="+dir), "--cluster-id", "test")
	gokraft(t, "configs", "set", "--broker", "1", "ssl.key.password=hunter2\x1b[2J", "--bootstrap", addr).succeeds()
	gokraft(t, "log", dir).fails(exitFailed, "locked by a running node")
	live := gokraft(t, "log", "--bootstrap", addr)
	stop()
	gokraft(t, "log", dir).succeeds(live.stdout, "(hidden)")
	gokraft(t, "log", dir, "--secrets").succeeds(`hunter2\x1b[2J`)

	written := gokraft(t, "log", dir, "--export", export)
	written.succeeds("00000000000000000000.log", "-0000000001.checkpoint")
	files := strings.Fields(written.stdout)
	gokraft(t, "log", files[1]).succeeds("the whole state", "ssl.key.password")
	gokraft(t, "log", files[1], "--at", "0").fails(exitFailed, "gone into a snapshot")
	segment, err := os.ReadFile(files[0])
	must(t, err)
	batches := 0
	for ; len(segment) > 0; batches++ {
		_, segment, err = metadata.ParseBatch(segment)
		must(t, err)
	}
	if want := strings.Count(live.stdout, "offset "); batches != want {
		t.Errorf("the segment has %d batches, want %d", batches, want)
	}
	gokraft(t, "log", dir, "--export", export).fails(exitFailed, "exists already")
	gokraft(t, "log", files[0]).fails(exitFailed, "name a backup")
	gokraft(t, "log", export).succeeds("LeaderChangeRecord", "ssl.key.password")
	gokraft(t, "log", t.TempDir()).fails(exitFailed, "holds no metadata log")
	gokraft(t, "log", dir, "--follow").fails(exitMisuse, "for a live quorum")
	gokraft(t, "log").fails(exitMisuse, "give a path")
}
