package main

import (
	"testing"
	"time"
)

func TestOnlyABusyProcessWithASmallHeapCollectsLessOften(t *testing.T) {
	for _, c := range []struct {
		liveBytes uint64
		interval  time.Duration
		want      int
	}{
		{0, time.Millisecond, 800},
		{16 << 20, time.Second, 200},
		{1 << 30, time.Millisecond, 100},
		{1 << 20, time.Minute, 100},
	} {
		if got := collectorPercent(c.liveBytes, c.interval); got != c.want {
			t.Errorf("%d bytes, collected every %v: %d%%, want %d%%", c.liveBytes, c.interval, got, c.want)
		}
	}
}
