package scene

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// Observer describes one cluster as it changes. It is not safe for concurrent use.
type Observer struct {
	Cluster *controllertest.Cluster
	// NoRecords is set if a service runs in place of the simulated brokers.
	NoRecords bool
	// Scripted says that nobody stands for election unless told to.
	Scripted bool
	// Batches is how many of each controller's last batches to take.
	Batches int

	lastSeen  map[metadata.NodeID]Controller
	nextEvent int
	// topics are those that existed at the offset topicsSeenAt.
	topics       map[string]incarnation
	topicsSeenAt metadata.Offset
}

// Scene returns the cluster as it is now.
func (c *Observer) Scene() *Scene {
	image := c.Cluster.Image()
	return &Scene{Controllers: c.Controllers(), Brokers: c.Brokers(image), Partitions: c.partitions(image)}
}

// Controllers returns all the controllers, in order of id.
func (c *Observer) Controllers() (all []Controller) {
	if c.lastSeen == nil {
		c.lastSeen = map[metadata.NodeID]Controller{}
	}
	for _, k := range c.Cluster.Controllers() {
		seen := c.lastSeen[k.ID()]
		seen.Role = Down
		if node := k.Node(); node != nil {
			if now := c.controller(node); node.Err() == nil {
				seen = now
			}
		}
		seen.ID = k.ID()
		seen.Faults = c.faults(k.ID())
		c.lastSeen[k.ID()], all = seen, append(all, seen)
	}
	return all
}

func (c *Observer) controller(node *controller.Node) Controller {
	status := node.Status()
	k := Controller{Role: status.Role, Term: status.Term}
	if c.Scripted && k.Role == raftlog.Candidate { // its timer has run out, but it has asked for no vote
		k.Role = raftlog.Follower
	}
	index := status.LastIndex
	for ; index >= max(status.FirstIndex, 1) && len(k.Log) < c.Batches; index-- {
		entry, err := node.Stored(index)
		if err != nil { // the log is being cut at this moment
			break
		}
		for _, d := range slices.Backward(entry.Decisions) {
			k.Log = append(k.Log, Batch{d.BaseOffset, d.NextOffset() - 1, entry.Term, entry.Committed, WithoutIDs(d.Cause)})
		}
	}
	slices.Reverse(k.Log)
	if status.SnapshotIndex > 0 && index < max(status.FirstIndex, 1) {
		k.Compacted = node.Image().NextOffset()
		if len(k.Log) > 0 {
			k.Compacted = k.Log[0].Offset
		}
	}
	return k
}

// Brokers returns the brokers that an image has, in order of id.
func (c *Observer) Brokers(image *metadata.Image) (all []Broker) {
	running := map[metadata.NodeID]bool{}
	for _, b := range c.Cluster.Brokers() {
		running[b.ID()] = b.Running()
	}
	for b := range image.Brokers() {
		standing := "unfenced"
		if b.Fenced {
			standing = "fenced"
		} else if b.InControlledShutdown {
			standing = "shutting down"
		}
		all = append(all, Broker{b.ID, b.Rack, b.Epoch, running[b.ID], standing, c.faults(b.ID)})
	}
	return all
}

// faults describes a node's faults. It leaves out the node's name, since they are shown beside it.
func (c *Observer) faults(id metadata.NodeID) (texts []string) {
	terse := strings.NewReplacer(fmt.Sprintf("broker %d is ", id), "", fmt.Sprintf("controller %d is ", id), "", fmt.Sprintf("broker %d's replication is ", id), "")
	for _, f := range c.Cluster.FaultsOn(id) {
		if text := terse.Replace(f.String()); !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	return texts
}
