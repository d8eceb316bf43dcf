package controllertest

import (
	"time"

	"github.com/gokraft/gokraft/controller/internal/simnet"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// latency is how long a broker's bytes travel in a scripted cluster. Virtual time stands still while
// anything runs, so the least difference puts one broker's act, and its commit, before the next one's.
func latency(broker metadata.NodeID) time.Duration {
	return 100*time.Microsecond + time.Duration(broker)*10*time.Nanosecond
}

// orderBrokers needs the cluster's lock.
func (c *Cluster) orderBrokers(wiring *simnet.Wiring) {
	delay := func(from, to, as metadata.NodeID) {
		wiring.Delay(string(hostOf(from)), string(hostOf(to)), latency(as))
	}
	for _, b := range c.brokers {
		for _, k := range c.controllers {
			delay(b.id, k.id, b.id)
			delay(k.id, b.id, b.id)
		}
		for _, other := range c.brokers {
			if other != b {
				delay(b.id, other.id, b.id)
			}
		}
	}
}

// electFirst has controller 1001 win term 1, once every voter has joined the quorum.
func (c *Cluster) electFirst() error {
	if len(c.controllers) == 1 { // a sole voter asks nobody
		return nil
	}
	if err := c.await("the quorum to be founded", func() string {
		for _, k := range c.controllers {
			if k.Node().Status().Role == raftlog.Founding {
				return string(hostOf(k.id)) + " has yet to join"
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
