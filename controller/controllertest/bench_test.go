//go:build unix

package controllertest_test

import (
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gokraft/gokraft/controller/controllertest"
)

// BenchmarkBootKillSettle is the wall time and the processor time of a whole test, clean-up included.
func BenchmarkBootKillSettle(b *testing.B) {
	before := processorTime(b)
	for b.Loop() {
		synctest.Test(new(testing.T), func(*testing.T) { // a benchmark has no T of its own
			c, err := controllertest.Start(controllertest.Options{})
			if err != nil {
				b.Error(err)
				return
			}
			c.CreateTopic(orders())
			c.Broker(1).Kill()
			c.Settle()
			leader := c.Partition("orders", 0).Leader
			err = c.Close()
			if leader != 2 || err != nil {
				b.Errorf("the leader is %d: %v", leader, err)
			}
		})
	}
	b.ReportMetric((processorTime(b)-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
}

func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
