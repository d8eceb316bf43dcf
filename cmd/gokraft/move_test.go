package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// What an export writes is a directory of Kafka's, so it serves as the input of the other commands.
func TestExportAndImport(t *testing.T) {
	f := newFleet(t)
	out := filepath.Join(t.TempDir(), "out")
	export := []string{"export", out, f.dir(1), f.dir(2), f.dir(3)}
	gokraft(t, export...).fails(exitFailed, "locked by a running node")
	for id := 1; id <= 3; id++ {
		f.stops[id]()
	}
	gokraft(t, append(export, "--dry-run")...).succeeds("node.id=2, at CONTROLLER://"+f.addrs[2], "This was a dry run")
	gokraftReading(t, "no\n", export...).fails(exitFailed, "nothing has been changed")
	gokraftReading(t, "yes\n", export...).succeeds("Cluster test", "Type yes", "without formatting")
	gokraft(t, append([]string{"serve", f.file}, f.flags(1)...)...).fails(exitFailed, "was retired")
	gokraft(t, "log", f.dir(1)).succeeds(`"1234"`)

	kafka := []string{filepath.Join(out, "1"), filepath.Join(out, "2", "__cluster_metadata-0")}
	for _, dir := range kafka {
		gokraft(t, "log", dir).succeeds("the whole state", `"1234"`)
		gokraft(t, "check", dir, "--json").printsJSON(`{"error_count": 0, "warning_count": 0, "findings": []}`)
	}
	gokraft(t, "check", out).fails(exitFailed, "does: name that")
	gokraft(t, "check", kafka[0], "--bootstrap", f.addrs[1]).fails(exitMisuse, "does not go with the path")

	importing := func(more ...string) []string { return slices.Concat([]string{"import", f.file}, f.flags(1), more) }
	gokraft(t, importing(kafka...)...).fails(exitFailed, "holds a node's state already")
	for id := 1; id <= 3; id++ {
		must(t, os.RemoveAll(f.dir(id)))
	}
	gokraft(t, importing()...).fails(exitMisuse)
	gokraft(t, importing(kafka[0], "--override", "metadata.log.dir="+kafka[0])...).fails(exitFailed, "cannot be taken over in place")
	gokraft(t, importing(kafka[0], "--yes")...).fails(exitFailed, "no majority")
	gokraft(t, importing(kafka[0], "--force", "--dry-run", "--override", "num.io.threads=8")...).succeeds("Warning: This is forced", "num.io.threads", "This was a dry run")
	gokraft(t, importing(kafka...)...).fails(exitFailed, "nothing has been changed")
	imported := gokraft(t, importing(kafka[0], kafka[1], "--yes")...)
	imported.succeeds("is of controller 2", "Node 1 is now the only voter", "--cluster-id test")
	if imported.stderr != "" {
		t.Errorf("what is no terminal got %q", imported.stderr)
	}
	for id := 1; id <= 3; id++ {
		f.start(id)
	}
	f.ask(1, "quorum add 2", f.addrs[2]).succeeds()
	f.wantVoters(1, "[1 2]")
}
