package controllertest

import (
	"time"

	"github.com/gokraft/gokraft/controller/internal/simnet"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// latency is how long the nth broker's bytes travel in a scripted cluster. Virtual time stands still while
// anything runs, so the least difference puts one broker's act, and its commit, before the next one's.
func latency(n int) time.Duration {
	return 100*time.Microsecond + time.Duration(n)*10*time.Nanosecond
}

// orderBrokers needs the cluster's lock.
func (c *Cluster) orderBrokers(wiring *simnet.Wiring) {
	delay := func(from, to metadata.NodeID, n int) {
		wiring.Delay(string(c.hostOf(from)), string(c.hostOf(to)), latency(n))
	}
	for i, b := range c.brokers {
		for _, k := range c.controllers {
			delay(b.id, k.id, i+1)
			delay(k.id, b.id, i+1)
		}
		for _, other := range c.brokers {
			if other != b {
				delay(b.id, other.id, i+1)
			}
		}
	}
}

// electFirst has the first controller win term 1, once every voter has joined the quorum.
func (c *Cluster) electFirst() error {
	if len(c.controllers) == 1 { // a sole voter asks nobody
		return nil
	}
	if err := c.await("the quorum to be founded", func() string {
		for _, k := range c.controllers {
			if k.Node().Status().Role == raftlog.Founding {
				return string(c.hostOf(k.id)) + " has yet to join"
			}
		}
		return ""
	}); err != nil {
		return err
	}
	_, err := c.controllers[0].Node().Campaign(c.running)
	time.Sleep(time.Millisecond) // so that it is active by the next look, and not only on some runs
	return err
}

// stands reports whether a controller may become active without the test's doing anything more.
func (c *Cluster) stands(k *Controller) bool {
	node := k.Node()
	return node != nil && (!c.options.Scripted || len(c.controllers) == 1 || node.Status().Role == raftlog.Leader)
}
