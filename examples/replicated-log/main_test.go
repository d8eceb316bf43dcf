package main

import (
	"errors"
	"strings"
	"testing"
)

func TestNoAcknowledgedRecordIsLost(t *testing.T) {
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, want := range []string{`that the new leader never had, from "never acknowledged"`, "all three replicas hold all 200"} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
}

func TestVerifyNoticesALoss(t *testing.T) {
	r := &replica{log: &storedLog{records: []record{{Value: "a"}, {Value: "c"}}}}
	if err := r.verify([]string{"a", "b", "c"}); !errors.Is(err, errMissing) {
		t.Errorf("got %v", err)
	}
}
