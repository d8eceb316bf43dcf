package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestTheStoryRunsAndCleansUp(t *testing.T) {
	scratch := t.TempDir()
	t.Setenv("TMPDIR", scratch)
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	steps := regexp.MustCompile(`(?m)^\d\. `).Split(out.String(), -1)[1:]
	if len(steps) != 6 {
		t.Fatalf("%d steps:\n%s", len(steps), &out)
	}
	for i, want := range []string{
		`orders-2 +10\d +0 `,
		`silent for 1.5s:\n +orders-0: 10\d -> 10\d: first healthy replica in the ISR`,
		`Controller \d takes over`,
		`orders-0 +none .*\n.*orders-1 +none .*\n.*orders-2 +none `,
		`orders-2: none -> 10\d: unclean election .*DATA AT RISK`,
		`orders-2: none -> 10\d: the ISR is empty, so the first healthy replica in the ELR`,
	} {
		if !regexp.MustCompile(want).MatchString(steps[i]) {
			t.Errorf("step %d lacks %q:\n%s", i+1, want, steps[i])
		}
	}
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
