package controllertest

import (
	"fmt"

	"github.com/gokraft/gokraft/metadata"
)

// checkImages demands that nodes which have read the log equally far have the same state.
func (c *Cluster) checkImages() error {
	replayed, images := c.Image(), map[metadata.NodeID]*metadata.Image{}
	for _, k := range c.controllers {
		if node := k.Node(); node != nil {
			images[k.id] = node.Image()
		}
	}
	for _, b := range c.Brokers() {
		images[b.id] = b.image()
	}
	for id, image := range images {
		if image.NextOffset() == replayed.NextOffset() && !image.Equal(replayed) {
			return fmt.Errorf("the state of %s at offset %d is not what the log says", c.hostOf(id), image.NextOffset())
		}
	}
	return nil
}

// checkLogs demands that in-sync replicas hold, byte for byte, what their leader has shown to consumers.
func (s *settling) checkLogs() error {
	if s.active == nil || s.options.Service != nil {
		return nil
	}
	for p := range s.image.Partitions() {
		if s.inTouch(p.Leader) == nil {
			continue
		}
		leader := s.find(p.Leader).contents(p)
		for id := range p.ISR.Without(p.Leader).All() {
			if s.inTouch(id) == nil {
				continue
			}
			follower := s.find(id).contents(p)
			for _, batch := range leader.Batches {
				if batch.End() <= leader.HighWatermark && !follower.Holds(batch) {
					return fmt.Errorf("broker %d is in the ISR of %s, and lacks what leader %d has at offset %d", id, p.Name(), p.Leader, batch.Base())
				}
			}
		}
	}
	return nil
}
