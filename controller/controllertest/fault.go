package controllertest

import (
	"fmt"
	"slices"
	"time"

	"github.com/gokraft/gokraft/controller/internal/simnet"
	"github.com/gokraft/gokraft/metadata"
)

// Clients stands, at one end of a link, for all Kafka clients.
const Clients metadata.NodeID = -2

// Fault is a condition that lasts until it is undone. Faults may overlap.
type Fault struct {
	c    *Cluster
	name string
	on   []metadata.NodeID

	// links are delayed or, without a delay, cut.
	links    []link
	delay    time.Duration
	isolates host
	stalls   *Broker
	requests *requestFault
}

type link struct{ from, to metadata.NodeID }

// Undo ends the fault, if it has not ended already.
func (f *Fault) Undo() { f.c.lift(func(other *Fault) bool { return other == f }) }

// String says what is wrong, as the timeline does.
func (f *Fault) String() string { return f.name }

// Faults returns the faults in force, oldest first. One on requests is among them until it is undone, even if it has
// used up its Count.
func (c *Cluster) Faults() []*Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.faults)
}

// FaultsOn returns the faults in force on a node or on one of its links, oldest first.
func (c *Cluster) FaultsOn(id metadata.NodeID) []*Fault {
	return slices.DeleteFunc(c.Faults(), func(f *Fault) bool { return !slices.Contains(f.on, id) })
}

// Heal undoes every [Fault]. It restarts nothing.
func (c *Cluster) Heal() { c.lift(func(*Fault) bool { return true }) }

func (c *Cluster) inject(f *Fault) *Fault {
	f.c = c
	c.notef("%s", f.name)
	c.changeFaults(func() { c.faults = append(c.faults, f) })
	return f
}

// lift undoes the chosen faults.
func (c *Cluster) lift(chosen func(*Fault) bool) {
	c.catchUp()
	c.changeFaults(func() {
		c.faults = slices.DeleteFunc(c.faults, func(f *Fault) bool {
			if chosen(f) {
				c.history.mu.Lock()
				defer c.history.mu.Unlock()
				c.history.add(FaultEvent, "undone: "+f.name)
			}
			return chosen(f)
		})
	})
}

// changeFaults changes the list of faults, and then rebuilds the network from the whole list. That way, undoing
// one fault leaves those that overlap it in force.
func (c *Cluster) changeFaults(change func()) {
	c.mu.Lock()
	change()
	var wiring simnet.Wiring
	for _, f := range c.faults {
		if f.isolates != "" {
			wiring.Isolate(string(f.isolates))
		}
		for _, l := range f.links {
			from, to := string(c.hostOf(l.from)), string(c.hostOf(l.to))
			if f.delay > 0 {
				wiring.Delay(from, to, f.delay)
			} else {
				wiring.Cut(from, to)
			}
		}
	}
	if c.options.Scripted {
		c.orderBrokers(&wiring)
	}
	c.network.Rewire(wiring)
	c.mu.Unlock()
	for _, b := range c.Brokers() {
		if r := b.running(); r != nil && r.simulated != nil {
			r.simulated.Stall(c.stalled(b))
		}
	}
}

func (c *Cluster) stalled(b *Broker) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.faults, func(f *Fault) bool { return f.stalls == b })
}

// Cut silences the link between two brokers, controllers or [Clients]. What is sent meanwhile arrives when it is undone.
func (c *Cluster) Cut(a, b metadata.NodeID) *Fault {
	c.helper()()
	return c.injectOn(&Fault{
		name:  fmt.Sprintf("the link between %s and %s is cut", c.hostOf(a), c.hostOf(b)),
		links: []link{{a, b}, {b, a}},
	})
}

// CutOneWay is Cut for one direction.
func (c *Cluster) CutOneWay(from, to metadata.NodeID) *Fault {
	c.helper()()
	return c.injectOn(&Fault{
		name:  fmt.Sprintf("the link from %s to %s is cut", c.hostOf(from), c.hostOf(to)),
		links: []link{{from, to}},
	})
}

// Delay adds to the time that bytes take in one direction.
func (c *Cluster) Delay(from, to metadata.NodeID, delay time.Duration) *Fault {
	c.helper()()
	if delay <= 0 {
		c.must(fmt.Errorf("the delay is %v: use more than 0, or undo the earlier one", delay))
		return &Fault{c: c}
	}
	return c.injectOn(&Fault{
		name:  fmt.Sprintf("the link from %s to %s is delayed by %v", c.hostOf(from), c.hostOf(to), delay),
		links: []link{{from, to}},
		delay: delay,
	})
}

func (c *Cluster) injectOn(f *Fault) *Fault {
	c.helper()()
	exists := func(id metadata.NodeID) bool {
		c.helper()()
		if id >= c.firstController && c.find(id) == nil {
			return c.Controller(id) != nil
		}
		return id == Clients || c.Broker(id) != nil
	}
	l := f.links[0]
	if c.hostOf(l.from) == c.hostOf(l.to) {
		c.must(fmt.Errorf("%s has no link to itself: name two nodes", c.hostOf(l.from)))
	} else if exists(l.from) && exists(l.to) {
		f.on = []metadata.NodeID{l.from, l.to}
		return c.inject(f)
	}
	return &Fault{c: c}
}
