package main

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
)

// verdict is go test's word for how a test has ended. One that has not ended has none.
type verdict string

const (
	passed  verdict = "PASS"
	failed  verdict = "FAIL"
	skipped verdict = "SKIP"
)

var verdictLine = regexp.MustCompile(`^ *--- (PASS|FAIL|SKIP): (\w+)(/?)`)

// readVerdicts counts a test as skipped if any of its subtests is, although go test would say that it has passed.
// It reports whether failed tests, and no breach that the audit has found, explain a failure of the run.
func readVerdicts(output io.Reader, verdicts map[string]verdict) (explained bool, _ error) {
	breach := false
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, math.MaxInt32)
	for lines.Scan() {
		breach = breach || strings.HasPrefix(lines.Text(), "gokraft: broken invariant")
		match := verdictLine.FindStringSubmatch(lines.Text())
		if match == nil {
			continue
		}
		said, test, isSubtest := verdict(match[1]), match[2], match[3] != ""
		if !isSubtest || (said == skipped && verdicts[test] == passed) {
			verdicts[test] = said
		}
		explained = explained || said == failed
	}
	return explained && !breach, lines.Err()
}

func listed(byReason map[string][]string) []string {
	return slices.Concat(slices.Collect(maps.Values(byReason))...)
}

func reason(byReason map[string][]string, test string) string {
	for why, tests := range byReason {
		if slices.Contains(tests, test) {
			return why
		}
	}
	return ""
}

// report prints the counts, and each test that has not passed. With strict, it fails unless the lists in suites.go
// account for exactly those.
func (r *run) report(w io.Writer, tests []string, strict bool) error {
	var lines, surprises []string
	ran, good := 0, 0
	for _, test := range tests {
		if needs := reason(r.leftOut, test); needs != "" {
			lines = append(lines, fmt.Sprintf("  not run  %s needs %s", test, needs))
			continue
		}
		ran++
		said, needs := r.verdicts[test], reason(r.excused, test)
		if (said == passed) == (needs != "") {
			surprises = append(surprises, test)
		}
		if said == passed {
			good++
			continue
		}
		line := fmt.Sprintf("  %-7s  %s", map[verdict]string{failed: "fails", skipped: "skips", "": "no end"}[said], test)
		if needs != "" && strict {
			line += " needs " + needs
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	fmt.Fprintln(w, strings.Join(append([]string{fmt.Sprintf("%s: %d of %d pass", r.name, good, ran)}, lines...), "\n"))
	if strict && len(surprises) > 0 {
		return fmt.Errorf("%s: these do not end as suites.go expects: %s", r.name, strings.Join(surprises, ", "))
	}
	return nil
}
