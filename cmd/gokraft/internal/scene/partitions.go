package scene

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

const (
	// A scene holds each replica's last shownRecords, for the first mostWithRecords partitions that have any.
	shownRecords    = 6
	mostWithRecords = 200
	valueRunes      = 40
)

func (c *Observer) partitions(image *metadata.Image) (all []Partition) {
	elections := c.LastElections()
	withRecords := 0
	for p := range image.Partitions() {
		internal := strings.HasPrefix(p.Topic, "__")
		count := shownRecords
		if internal || withRecords == mostWithRecords {
			count = 0
		}
		replicas := c.Replicas(p, count)
		if slices.ContainsFunc(replicas, func(r Replica) bool { return len(r.Records) > 0 }) {
			withRecords++
		}
		all = append(all, Partition{p.Name(), internal, p.Leader, p.LeaderEpoch, p.PartitionEpoch, MinISR(image, p), replicas, elections.Why(image, p)})
	}
	return all
}

// LeaderCopy returns the leader's replica, if there is a leader.
func (p Partition) LeaderCopy() (Replica, bool) {
	at := slices.IndexFunc(p.Replicas, func(r Replica) bool { return r.Broker == p.Leader })
	if at < 0 {
		return Replica{}, false
	}
	return p.Replicas[at], true
}

// Replicas returns a partition's copies in replica order, each with up to count of its last records.
func (c *Observer) Replicas(p metadata.Partition, count int) (all []Replica) {
	brokers := c.Cluster.Brokers()
	for id := range p.Replicas.All() {
		var log controllertest.Log
		for _, b := range brokers {
			if b.ID() == id && !c.NoRecords {
				log = b.Tail(p, count)
			}
		}
		r := Replica{Broker: id, Standing: standing(p, id), End: log.End, HighWatermark: log.HighWatermark}
		if p.Adding.Contains(id) {
			r.Move = "adding"
		} else if p.Removing.Contains(id) {
			r.Move = "removing"
		}
		for _, record := range log.Records {
			r.Records = append(r.Records, Record{record.Offset, record.LeaderEpoch, shown(p.Topic, record)})
		}
		all = append(all, r)
	}
	return all
}

// shown is a record's value or, for the records that brokers write about transactions, its meaning.
func shown(topic string, record controllertest.Record) string {
	var state kmsg.TxnMetadataValue
	switch {
	case record.Marker != "":
		return "<" + record.Marker + ">"
	case topic == "__transaction_state" && state.ReadFrom(record.Value) == nil:
		return state.State.String()
	}
	return output.Escape(fmt.Sprintf("%.*s", valueRunes, record.Value))
}

func standing(p metadata.Partition, id metadata.NodeID) string {
	switch {
	case p.Leader == id:
		return "leader"
	case p.ISR.Contains(id):
		return "ISR"
	case p.ELR.Contains(id):
		return "ELR"
	}
	return "out"
}

// MinISR returns the minimum that is in force for a partition.
func MinISR(image *metadata.Image, p metadata.Partition) int {
	for _, resource := range []metadata.Resource{metadata.TopicResource(p.Topic), metadata.ClusterResource()} {
		text, _ := image.Config(resource, "min.insync.replicas")
		if configured, err := strconv.Atoi(text); err == nil {
			return isr.EffectiveMinISR(configured, p.Replicas.Len())
		}
	}
	return 1
}
