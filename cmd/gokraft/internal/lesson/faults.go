package lesson

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/scene"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

// A fault takes no time, so that several can strike at once, and a script can act before anyone has noticed.

func onBroker(do func(*controllertest.Broker)) func(*arguments) action {
	return func(a *arguments) action { return withBroker(a.node(), do) }
}

func withBroker(id metadata.NodeID, do func(*controllertest.Broker)) action {
	return func(s *stage) error {
		b, err := s.broker(id)
		if err == nil {
			do(b)
		}
		return err
	}
}

func onNode(a *arguments, ifBroker func(*controllertest.Broker), ifController func(*stage, *controllertest.Controller)) action {
	id := a.node()
	if id < firstController {
		return withBroker(id, ifBroker)
	}
	return func(s *stage) error {
		k, err := s.controller(id)
		if err == nil {
			ifController(s, k)
		}
		return err
	}
}

// timed is for a fault that takes time, unlike the others.
func timed(act action) action {
	return func(s *stage) error {
		err := act(s)
		if err == nil {
			s.settle()
		}
		return err
	}
}

func throughQuorum(do func(*controllertest.Broker)) func(*arguments) action {
	return func(a *arguments) action {
		act := timed(withBroker(a.node(), do))
		return func(s *stage) error {
			if s.active() == nil {
				return errNoneActive
			}
			return act(s)
		}
	}
}

func parseKill(a *arguments) action {
	return onNode(a, (*controllertest.Broker).Kill, func(_ *stage, k *controllertest.Controller) { k.Kill() })
}

func parseStop(a *arguments) action {
	return timed(onNode(a, (*controllertest.Broker).Stop, func(s *stage, k *controllertest.Controller) {
		s.chooseSuccessor(k)
		k.Stop()
	}))
}

func parseRestart(a *arguments) action {
	return timed(onNode(a, (*controllertest.Broker).Restart, func(s *stage, k *controllertest.Controller) {
		s.chooseSuccessor(k)
		k.Restart()
	}))
}

func parseIsolate(a *arguments) action {
	return onNode(a, func(b *controllertest.Broker) { b.CutFromQuorum() }, func(_ *stage, k *controllertest.Controller) { k.Isolate() })
}

func parseFailDir(a *arguments) action {
	id := a.node()
	dir := a.number(a.next("the directory's number"), 0, 7)
	return withBroker(id, func(b *controllertest.Broker) { b.FailDir(dir) })
}

func parseAddBroker(*arguments) action {
	return timed(func(s *stage) error {
		if len(s.Brokers()) >= mostBrokers {
			return fmt.Errorf("a lesson has at most %d brokers: remove one first", mostBrokers)
		}
		s.AddBroker()
		return nil
	})
}

func (a *arguments) linkEnd() metadata.NodeID {
	text := a.next("an end of the link")
	if strings.EqualFold(text, "clients") {
		return controllertest.Clients
	}
	return a.id(text)
}

func parseCut(a *arguments) action {
	from := a.linkEnd()
	to := a.linkEnd()
	cut := (*controllertest.Cluster).Cut
	if a.more() {
		a.choice(a.next("one-way"), "one-way")
		cut = (*controllertest.Cluster).CutOneWay
	}
	return func(s *stage) error {
		cut(s.Cluster, from, to)
		return nil
	}
}

func parseDelay(a *arguments) action {
	from := a.linkEnd()
	to := a.linkEnd()
	delay := a.duration(a.next("a time"), time.Millisecond)
	return func(s *stage) error {
		s.Delay(from, to, delay)
		return nil
	}
}

func parseNextProduce(a *arguments) action {
	var inject func(controllertest.Requests) *controllertest.Fault
	switch a.choice(a.next("what is to happen"), "fail", "delay", "drop-reply", "kill-after-append") {
	case "fail":
		code := a.errorCode()
		inject = func(r controllertest.Requests) *controllertest.Fault { return r.Fail(code) }
	case "delay":
		delay := a.duration(a.next("a time"), time.Millisecond)
		inject = func(r controllertest.Requests) *controllertest.Fault { return r.Delay(delay) }
	case "drop-reply":
		inject = controllertest.Requests.DropReply
	default:
		inject = controllertest.Requests.KillAfterAppend
	}
	return func(s *stage) error {
		if s.nextWriteFault != nil {
			return errors.New("the next write is spoilt already: \"produce\" first")
		}
		s.nextWriteFault = inject
		return nil
	}
}

// injectWriteFault injects the fault that next-produce has set, if any, and returns a function that removes it.
func (s *stage) injectWriteFault() (undo func()) {
	if s.nextWriteFault == nil {
		return func() {}
	}
	fault := s.nextWriteFault(s.Requests(kmsg.Produce, controllertest.Match{}))
	s.nextWriteFault = nil
	return s.quietly(fault)
}

// quietly returns a function that removes a fault. Its events are not printed, since they would only repeat the script.
func (s *stage) quietly(fault *controllertest.Fault) (undo func()) {
	return func() {
		fault.Undo()
		s.tellEvents()
		s.lines = slices.DeleteFunc(s.lines, func(line scene.Line) bool { return strings.HasSuffix(line.Text, fault.String()) })
	}
}

func (a *arguments) errorCode() *kerr.Error {
	name := a.next("an error's name")
	for code := range int16(math.MaxUint8) {
		if err := kerr.TypedErrorForCode(code + 1); strings.EqualFold(err.Message, name) {
			return err
		}
	}
	a.failf("%q is none of Kafka's errors, such as NOT_ENOUGH_REPLICAS", name)
	return nil
}

// parseHeal takes the nodes in order of id, since what a cut has held back arrives the moment that it ends.
func parseHeal(a *arguments) action {
	if a.more() {
		id := a.node()
		return timed(func(s *stage) error {
			if len(s.FaultsOn(id)) == 0 {
				return fmt.Errorf("node %d has no fault to heal: one that is down needs \"restart\"", id)
			}
			s.heal(id)
			return nil
		})
	}
	return timed(func(s *stage) error {
		for _, b := range s.Brokers() {
			s.heal(b.ID())
		}
		for _, k := range s.Controllers() {
			s.heal(k.ID())
		}
		s.Heal()
		return nil
	})
}

func (s *stage) heal(id metadata.NodeID) {
	for _, f := range s.FaultsOn(id) {
		f.Undo()
		time.Sleep(time.Microsecond)
	}
}
