package main

import (
	"io"
	"testing"
)

func TestOursIsComparedWithTheBetterKafka(t *testing.T) {
	r := results{}
	for contender, samples := range map[string][]float64{ours: {1, 2, 900}, "kafka": {4}, "kafka-no-linger": {6, 10}} {
		for _, value := range samples {
			r.add(writeMedian, contender, value)
			r.add(isrChanges, contender, value)
			r.add(worstCrash, contender, value)
		}
	}
	time := r.advantage(writeMedian)
	rate := r.advantage(isrChanges)
	absent := r.advantage(crash)
	worst := r.advantage(worstCrash)
	if time != 2 || rate != 0.25 || absent != 0 || worst != 4.0/900 {
		t.Errorf("got %v, %v, %v and %v", time, rate, absent, worst)
	}
	if missed := r.print(io.Discard); missed != 17 {
		t.Errorf("%d musts count as missed, want all 18 but one", missed)
	}
}
