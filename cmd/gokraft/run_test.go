package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/virtual"
)

// result is what a user sees of one run of the program.
type result struct {
	t              *testing.T
	args           []string
	status         int
	stdout, stderr string
}

func gokraft(t *testing.T, args ...string) result { return gokraftReading(t, "", args...) }

func gokraftReading(t *testing.T, stdin string, args ...string) result {
	var stdout, stderr strings.Builder
	status := run(virtual.WithTest(t.Context(), t), args, strings.NewReader(stdin), &stdout, &stderr)
	return result{t, args, status, stdout.String(), stderr.String()}
}

// succeeds checks the status, and that each fragment is in the output.
func (r result) succeeds(fragments ...string) {
	r.t.Helper()
	r.ends(exitOK, r.stdout, fragments)
}

// fails checks the status, and that each fragment is in the error.
func (r result) fails(status int, fragments ...string) {
	r.t.Helper()
	r.ends(status, r.stderr, fragments)
}

func (r result) ends(status int, text string, fragments []string) {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("gokraft %q: status %d, want %d\n%s%s", r.args, r.status, status, r.stdout, r.stderr)
	}
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			r.t.Errorf("gokraft %q: no %q in:\n%s", r.args, fragment, text)
		}
	}
}

// prints checks for success and for exactly this output. The first line break is only for the test's layout.
func (r result) prints(want string) {
	r.t.Helper()
	r.succeeds()
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), r.stdout); diff != "" {
		r.t.Errorf("gokraft %q (-want +got):\n%s", r.args, diff)
	}
}

// printsJSON checks for success and for exactly this value.
func (r result) printsJSON(want string) {
	r.t.Helper()
	r.succeeds()
	var wanted, got any
	must(r.t, json.Unmarshal([]byte(want), &wanted))
	must(r.t, json.Unmarshal([]byte(r.stdout), &got))
	if diff := cmp.Diff(wanted, got); diff != "" {
		r.t.Errorf("gokraft %q (-want +got):\n%s", r.args, diff)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
