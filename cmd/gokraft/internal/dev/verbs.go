package dev

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

// carryOut leaves most of its errors with the cluster.
func (o *Operator) carryOut(command Command) (result Result, err error) {
	c := o.cluster
	requests := c.Requests(command.Key, command.Match)
	var fault *controllertest.Fault
	switch command.Verb {
	case "settle":
		c.Settle()
	case "compact":
		c.Compact(command.Topic)
	case "add-broker":
		if added := c.AddBroker(); added != nil {
			result.Broker = new(describeBroker(added, c.Image()))
		}
	case "heal-all":
		c.Heal()
	case "undo":
		err = o.undo(command.Fault)
	case "cut":
		cut := c.Cut
		if command.OneWay {
			cut = c.CutOneWay
		}
		fault = cut(command.Node, command.To)
	case "delay":
		fault = c.Delay(command.Node, command.To, command.Delay)
	case "fail-requests":
		fault = requests.Fail(kerr.TypedErrorForCode(command.Code))
	case "delay-requests":
		fault = requests.Delay(command.Delay)
	case "drop-replies":
		fault = requests.DropReply()
	case "kill-after-append":
		fault = requests.KillAfterAppend()
	case "kill-after-prepare":
		fault = requests.KillAfterPrepare()
	default:
		fault, err = o.onNode(command)
	}
	if fault != nil {
		result.Fault = new(describeFault(fault, o.numberFaults()[fault]))
	}
	return result, err
}

func (o *Operator) undo(id FaultID) error {
	for fault, number := range o.numberFaults() {
		if number == id {
			fault.Undo()
			return nil
		}
	}
	return fmt.Errorf(`no fault %d is in force: "gokraft dev status" lists those that are`, id)
}

func (o *Operator) onNode(command Command) (fault *controllertest.Fault, err error) {
	heal := func() {
		for _, each := range o.cluster.FaultsOn(command.Node) {
			each.Undo()
		}
	}
	// Without this check, a verb that needs a quorum would wait two minutes for one.
	throughQuorum := func(do func()) func() {
		return func() {
			if o.cluster.ActiveController() != nil {
				do()
			}
		}
	}
	// A broker's clean stop needs the quorum. Without one it would wait for some seconds, and then end as a crash.
	cleanIfPossible := func(b *controllertest.Broker, do func()) func() {
		return func() {
			if b.Running() && !slices.ContainsFunc(o.cluster.Controllers(), isActive) {
				b.Kill()
			}
			do()
		}
	}
	// Doing one of these twice would leave two faults to undo.
	once := func(inject func() *controllertest.Fault) func() {
		return func() {
			key := nodeFault{command.Verb, command.Node}
			if !slices.Contains(o.cluster.Faults(), o.nodeFaults[key]) {
				o.nodeFaults[key] = inject()
			}
			fault = o.nodeFaults[key]
		}
	}
	var verbs map[string]func()
	kind := "broker"
	b, k, err := o.find(command.Node)
	switch {
	case err != nil:
		return nil, err
	case b != nil:
		verbs = map[string]func(){
			"kill": b.Kill, "power-cut": b.CutPower, "wipe": b.Wipe, "heal": heal,
			"stop":     cleanIfPossible(b, b.Stop),
			"restart":  cleanIfPossible(b, b.Restart),
			"fail-dir": func() { b.FailDir(int(command.Dir)) },
			"expire":   throughQuorum(b.Expire),
			"remove":   throughQuorum(b.Remove),
			"stall":    once(b.Stall),
			"pause":    once(b.Pause),
			"isolate":  once(b.CutFromQuorum),
		}
	default:
		kind = "controller"
		verbs = map[string]func(){
			"kill": k.Kill, "stop": k.Stop, "restart": k.Restart, "heal": heal,
			"hand-over": throughQuorum(k.MakeActive),
			"isolate":   once(k.Isolate),
		}
	}
	do := verbs[command.Verb]
	if do == nil {
		return nil, fmt.Errorf("%q cannot be done to node %d, which is a %s", command.Verb, command.Node, kind)
	}
	do()
	return fault, nil
}

func isActive(k *controllertest.Controller) bool {
	node := k.Node()
	return node != nil && node.Active()
}

// find returns either a broker or a controller.
func (o *Operator) find(id metadata.NodeID) (*controllertest.Broker, *controllertest.Controller, error) {
	var ids []metadata.NodeID
	for _, b := range o.cluster.Brokers() {
		if b.ID() == id {
			return b, nil, nil
		}
		ids = append(ids, b.ID())
	}
	for _, k := range o.cluster.Controllers() {
		if k.ID() == id {
			return nil, k, nil
		}
		ids = append(ids, k.ID())
	}
	return nil, nil, fmt.Errorf("there is no node %d: the ids are %v", id, ids)
}
