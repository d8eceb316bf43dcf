package health

import (
	"fmt"

	"github.com/gokraft/gokraft/metadata"
)

const repairDirectory = "repair or replace the disk and restart that broker, or reassign its replicas"

// hasLostReplica reports whether a broker runs without the directory that holds its replica of a partition.
func (c *checker) hasLostReplica(id metadata.NodeID, p metadata.Partition) bool {
	b, registered := c.image.Broker(id)
	return registered && !b.Fenced && !b.Online(p.Directory(id))
}

func (c *checker) checkDirectories() {
	lost := map[metadata.NodeID]int{}
	for p := range c.image.Partitions() {
		for id := range p.Replicas.All() {
			if !p.ISR.Contains(id) && c.hasLostReplica(id, p) {
				lost[id]++
			}
		}
	}
	for b := range c.image.Brokers() {
		if lost[b.ID] > 0 {
			message := fmt.Sprintf("a log directory of broker %d has failed, and with it %d of its replicas", b.ID, lost[b.ID])
			c.report(metadata.ClusterResource(), problem{Warning, FailedDirectory, message, repairDirectory})
		}
	}
}
