package dev

import (
	"slices"
	"strings"

	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

// Status is how a cluster stands. It is known without a quorum.
type Status struct {
	Bootstrap   string       `json:"bootstrap"`
	Brokers     []Broker     `json:"brokers"`
	Controllers []Controller `json:"controllers"`
	Partitions  []Partition  `json:"partitions"`
	Faults      []Fault      `json:"faults"`
}

// Broker is a broker in a Status.
type Broker struct {
	ID      metadata.NodeID `json:"id"`
	Addr    string          `json:"address"`
	Running bool            `json:"running"`
	// Fenced is also true of a broker that has yet to register.
	Fenced bool `json:"fenced"`
}

// Controller is a controller in a Status.
type Controller struct {
	ID      metadata.NodeID `json:"id"`
	Addr    string          `json:"address"`
	Running bool            `json:"running"`
	Active  bool            `json:"active"`
}

// Partition is a partition in a Status.
type Partition struct {
	Topic    string               `json:"topic"`
	ID       metadata.PartitionID `json:"partition"`
	Leader   metadata.NodeID      `json:"leader"`
	Replicas []metadata.NodeID    `json:"replicas"`
	ISR      []metadata.NodeID    `json:"isr"`
	// Lost counts the acknowledged records that a later leader lacked.
	Lost int `json:"lost_records"`
}

// FaultID counts a cluster's faults from 1.
type FaultID int32

// Fault is a fault that lasts until it is undone.
type Fault struct {
	ID   FaultID `json:"id"`
	Text string  `json:"text"`
	// Hits counts the requests that it has been applied to.
	Hits int `json:"hits"`
}

func (o *Operator) status() *Status {
	c := o.cluster
	image := c.Image()
	// The lists are never nil, since a script should not meet null where it expects one.
	status := &Status{Bootstrap: strings.Join(c.Addrs(), ","), Brokers: []Broker{}, Partitions: []Partition{}, Faults: []Fault{}}
	for _, b := range c.Brokers() {
		status.Brokers = append(status.Brokers, describeBroker(b, image))
	}
	for _, k := range c.Controllers() {
		node := k.Node()
		status.Controllers = append(status.Controllers, Controller{k.ID(), k.Addr(), node != nil, node != nil && node.Active()})
	}
	for p := range image.Partitions() {
		status.Partitions = append(status.Partitions, Partition{
			Topic: p.Topic, ID: p.ID, Leader: p.Leader, Lost: len(c.Lost(p.Topic, p.ID)),
			Replicas: slices.AppendSeq([]metadata.NodeID{}, p.Replicas.All()),
			ISR:      slices.AppendSeq([]metadata.NodeID{}, p.ISR.All()),
		})
	}
	for fault, id := range o.numberFaults() {
		status.Faults = append(status.Faults, describeFault(fault, id))
	}
	slices.SortFunc(status.Faults, func(a, b Fault) int { return int(a.ID - b.ID) })
	return status
}

func describeBroker(b *controllertest.Broker, image *metadata.Image) Broker {
	registration, registered := image.Broker(b.ID())
	return Broker{ID: b.ID(), Addr: b.Addr(), Running: b.Running(), Fenced: !registered || registration.Fenced}
}

func describeFault(fault *controllertest.Fault, id FaultID) Fault {
	return Fault{ID: id, Text: fault.String(), Hits: fault.Hits()}
}

// numberFaults returns the id of each fault in force, and gives a new fault the next one.
func (o *Operator) numberFaults() map[*controllertest.Fault]FaultID {
	o.mu.Lock()
	defer o.mu.Unlock()
	ids := map[*controllertest.Fault]FaultID{}
	for _, fault := range o.cluster.Faults() {
		ids[fault] = o.faultIDs[fault]
		if ids[fault] == 0 {
			o.lastID++
			ids[fault] = o.lastID
		}
	}
	o.faultIDs = ids
	return ids
}
