package groups

import (
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups/consumer"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

// retryMillis is how soon a member's expulsion is tried again, if the log has refused it.
const retryMillis = 500

// consumerGroup runs the rules of package consumer. It keeps their records in the log, and their members' timers.
type consumerGroup struct {
	*Coordinator
	*consumer.Group
	timers map[string]*memberTimers
}

// memberTimers expel a member when either runs out.
type memberTimers struct {
	session *time.Timer
	// deadline runs while the member must give partitions up or, if it is a classic one, must join or sync.
	deadline *time.Timer
	// revoking is the member as it was when the deadline of its revocation was set.
	revoking consumer.Member
}

func (t *memberTimers) stop() {
	stop(&t.session)
	stop(&t.deadline)
}

func (c *Coordinator) run(rules *consumer.Group) *consumerGroup {
	return &consumerGroup{Coordinator: c, Group: rules, timers: map[string]*memberTimers{}}
}

func (g *consumerGroup) surroundings() consumer.Surroundings {
	interval := g.configured("consumer.assignment.interval.ms", g.settings.assignmentInterval())
	return consumer.Surroundings{Image: g.partition.Image(), Now: time.Now(), AssignmentInterval: interval}
}

// configured returns a time that is set on the group itself, or else the broker's.
func (g *consumerGroup) configured(name string, brokers time.Duration) time.Duration {
	if value, set := g.partition.Image().Config(metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: g.ID()}, name); set {
		return time.Duration(configs.Number(value)) * time.Millisecond
	}
	return brokers
}

// install gives the group its place, which a classic group may have had. Every member begins a new session.
func (g *consumerGroup) install() {
	if old := g.groups[g.ID()]; old != nil {
		old.retire()
	}
	g.consumers[g.ID()] = g
	for _, m := range g.Members() {
		g.heardFrom(m.ID)
	}
}

// retire is the reverse of install.
func (g *consumerGroup) retire() {
	for _, t := range g.timers {
		t.stop()
	}
	delete(g.consumers, g.ID())
}

// save follows every change, and is given its error. If there is one, or the log refuses the records, the group is
// put back as it was. So the group in memory is always the one that a new coordinator would load from this log.
func (g *consumerGroup) save(err error) error {
	if err == nil {
		err = g.write()
	}
	if err != nil {
		g.Revert()
		return err
	}
	g.Keep()
	return nil
}

func (g *consumerGroup) write() error {
	if g.AllClassic() {
		return g.becomeClassic()
	}
	records := g.Changes()
	if len(records) == 0 {
		return nil
	}
	if old := g.groups[g.ID()]; old != nil {
		records = append([]partition.Record{{Key: old.key()}}, records...)
	}
	if err := g.append(records...); err != nil {
		return err
	}
	if g.consumers[g.ID()] != g {
		g.install()
	}
	for id, t := range g.timers {
		if _, exists := g.Member(id); !exists {
			t.stop()
			delete(g.timers, id)
		}
	}
	return nil
}

// heardFrom restarts a member's session, and times its revocation. It returns nil if the member or the group has gone.
func (g *consumerGroup) heardFrom(id string) *memberTimers {
	m, exists := g.Member(id)
	if !exists || g.consumers[g.ID()] != g {
		return nil
	}
	if g.timers[id] == nil {
		g.timers[id] = new(memberTimers)
	}
	t := g.timers[id]
	if m.Classic != nil {
		g.expelAfter(&t.session, m.Classic.SessionTimeoutMillis, id, sessionOver)
		return t
	}
	g.expelAfter(&t.session, millis(g.configured("consumer.session.timeout.ms", g.settings.SessionTimeout)), id, sessionOver)
	switch {
	case !m.Revoking():
		stop(&t.deadline)
	case t.deadline == nil || !m.RevokesTheSameAs(t.revoking):
		t.revoking = m
		g.expelAfter(&t.deadline, m.RebalanceTimeoutMillis, id, "it has not given up its partitions within its rebalance timeout")
	}
	return t
}

func (g *consumerGroup) expelAfter(timer **time.Timer, millis int32, id, why string) {
	g.after(timer, millis, func() {
		g.Remove(g.surroundings(), id)
		if g.save(nil) != nil {
			g.expelAfter(timer, retryMillis, id, why)
			return
		}
		g.noteDrop(g.ID(), id, why)
	})
}
