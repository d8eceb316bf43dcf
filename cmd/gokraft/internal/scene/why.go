package scene

import (
	"fmt"
	"strings"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// Why explains a partition's leader, or its lack of one.
type Why struct {
	// Cause set the election off, and is empty if there has been none.
	Cause string `json:"cause,omitempty"`
	Rule  string `json:"rule"`
	// Others says what kept each other replica from leading.
	Others []string `json:"others,omitempty"`
	Risk   string   `json:"risk,omitempty"`
}

// Elections holds the last election that changed each partition's leader.
type Elections map[controller.TopicPartition]controller.Election

// incarnation is one topic among all that have had its name.
type incarnation struct {
	id metadata.TopicID
	// after is an offset at which it did not exist yet.
	after metadata.Offset
}

// noteTopics is called at every look, and so learns roughly when each topic began.
func (c *Observer) noteTopics() {
	image := c.Cluster.Image()
	topics := map[string]incarnation{}
	for topic := range image.Topics() {
		known := c.topics[topic.Name()]
		if known.id != topic.ID() {
			known = incarnation{topic.ID(), c.topicsSeenAt}
		}
		topics[topic.Name()] = known
	}
	c.topics = topics
	c.topicsSeenAt = image.NextOffset()
}

// LastElections reads them from the cluster's history. It leaves out those of a deleted topic whose name is used again.
func (c *Observer) LastElections() Elections {
	c.noteTopics()
	last := Elections{}
	for _, e := range c.Cluster.Elections() {
		if e.Leader != e.Previous && e.Offset >= c.topics[e.Topic].after {
			last[controller.TopicPartition{Topic: e.Topic, Partition: e.Partition}] = e
		}
	}
	return last
}

// Why explains a partition of an image.
func (last Elections) Why(image *metadata.Image, p metadata.Partition) Why {
	e, held := last[controller.TopicPartition{Topic: p.Topic, Partition: p.ID}]
	if !held || e.Leader != p.Leader || e.LeaderEpoch > p.LeaderEpoch { // The election is newer than the image, or older than the topic.
		return Why{Rule: "first healthy replica when the partition was created"}
	}
	why := explain(e)
	for i, passed := range e.PassedOver {
		if !stillHolds(passed.Obstacle, image, p, passed.Replica) {
			why.Others[i] = fmt.Sprintf("broker %d %s", passed.Replica, inThePast(passed.Obstacle))
		}
	}
	if p.Leader == metadata.NoLeader { // Brokers may have returned since the election without being fit to lead.
		why.Others = nil
		for id := range p.Replicas.All() {
			why.Others = append(why.Others, fmt.Sprintf("broker %d %s", id, hindrance(image, p, id)))
		}
	}
	return why
}

func explain(e controller.Election) Why {
	why := Why{Cause: WithoutIDs(e.Cause), Rule: e.Rule.String()}
	for _, passed := range e.PassedOver {
		why.Others = append(why.Others, fmt.Sprintf("broker %d %v", passed.Replica, passed.Obstacle))
	}
	if e.AtRisk() {
		why.Risk = e.Risk.String()
	}
	return why
}

// stillHolds reports whether what kept a replica from leading in an election is true of it now.
func stillHolds(obstacle isr.Obstacle, image *metadata.Image, p metadata.Partition, id metadata.NodeID) bool {
	b, registered := image.Broker(id)
	switch obstacle {
	case isr.Unregistered:
		return !registered
	case isr.Fenced:
		return b.Fenced
	case isr.ShuttingDown:
		return b.InControlledShutdown && !b.Fenced
	case isr.DirectoryOffline:
		return !b.Online(p.Directory(id))
	case isr.OutOfSync:
		return !p.ISR.Contains(id)
	case isr.OnlyEligible:
		return p.ELR.Contains(id)
	case isr.Outranked:
		return p.ISR.Contains(id)
	default:
		return false
	}
}

func inThePast(obstacle isr.Obstacle) string {
	verb, rest, _ := strings.Cut(obstacle.String(), " ")
	switch verb {
	case "is":
		return "was then " + rest
	case "has":
		return "had then " + rest
	}
	return "could then have led, but ranked lower"
}

func hindrance(image *metadata.Image, p metadata.Partition, id metadata.NodeID) string {
	b, registered := image.Broker(id)
	switch complete := p.ISR.Contains(id) || p.ELR.Contains(id); {
	case !registered:
		return isr.Unregistered.String()
	case !b.Online(p.Directory(id)):
		return isr.DirectoryOffline.String()
	case complete:
		return "has every acknowledged record, but is fenced"
	case b.Active():
		return "is healthy, but may lack acknowledged records"
	}
	return "is fenced, and may lack acknowledged records"
}
