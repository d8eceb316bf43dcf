package main

import (
	"strings"
	"testing"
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
	status := run(t.Context(), args, strings.NewReader(stdin), &stdout, &stderr)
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
