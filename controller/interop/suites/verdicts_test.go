package main

import (
	"strings"
	"testing"
)

func TestOnlyTheListedTestsMayNotPass(t *testing.T) {
	r := &run{verdicts: map[string]verdict{}, suite: suite{
		name:    "client",
		leftOut: map[string][]string{"Docker": {"TestDocker"}},
		excused: map[string][]string{"share groups": {"TestShare", "TestMended"}},
	}}
	const output = `--- PASS: TestGood (0.00s)
    --- PASS: TestGood/a (0.00s)
--- PASS: TestHalf (0.00s)
    --- SKIP: TestHalf/a (0.00s)
    --- PASS: TestHalf/b (0.00s)
--- FAIL: TestBad (0.00s)
--- SKIP: TestShare (0.00s)
--- PASS: TestMended (0.00s)
=== RUN   TestHung
`
	for more, want := range map[string]bool{"": true, "gokraft: broken invariant: a record is lost\n": false} {
		if explained, err := readVerdicts(strings.NewReader(output+more), r.verdicts); explained != want || err != nil {
			t.Errorf("with %q, whether the tests explain the failure is %t: %v", more, explained, err)
		}
	}

	var printed strings.Builder
	err := r.report(&printed, []string{"TestGood", "TestShare", "TestDocker"}, true)
	const want = "client: 1 of 2 pass\n  not run  TestDocker needs Docker\n  skips    TestShare needs share groups\n"
	if err != nil || printed.String() != want {
		t.Errorf("the report ends with %v, and is:\n%s", err, &printed)
	}
	for _, test := range []string{"TestHalf", "TestBad", "TestMended", "TestHung"} {
		if err := r.report(&printed, []string{"TestGood", test}, true); err == nil || !strings.HasSuffix(err.Error(), ": "+test) {
			t.Errorf("with %s the report ends with %v", test, err)
		}
	}
}
