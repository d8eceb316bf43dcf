package broker_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/metadata"
)

type quorum = quorumtest.Quorum

func TestStartWaitsForAQuorumAndForAnOldSession(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		client := q.Dial("b101")
		_, err := broker.Start(q.For(time.Second), client, q.BrokerConfig(101))
		q.WantError(err, controller.ErrNoQuorum, "starting broker 101")

		var late sync.WaitGroup
		late.Go(func() {
			time.Sleep(2 * time.Minute)
			q.StartAll()
		})
		agent, err := broker.Start(q.Ctx, client, broker.Config{ID: 101, Addr: "b101:9092", Rack: "a"})
		late.Wait()
		q.Must(err)
		if self, _ := agent.Image().Broker(101); self.Fenced || self.Epoch != agent.Epoch() || self.Rack != "a" {
			q.Errorf("%+v", self)
		}

		_, err = broker.Start(q.For(time.Minute), client, q.BrokerConfig(101))
		q.WantError(err, kerr.DuplicateBrokerRegistration, "broker 101 at b101:9092 still has a session")
		q.Must(agent.Kill())
		if again := q.Broker(101); again.Epoch() <= agent.Epoch() {
			q.Errorf("epoch %d follows %d", again.Epoch(), agent.Epoch())
		}
	})
}

func TestOnlyAFlushedStopIsClean(t *testing.T) {
	failingFlush := errors.New("disk full")
	for name, test := range map[string]struct {
		stop   func(*quorum, *broker.Agent)
		flush  error
		atRisk bool
	}{
		"shutdown": {stop: func(q *quorum, a *broker.Agent) { q.Must(a.Shutdown(q.Ctx)) }},
		"shutdown without a quorum": {stop: func(q *quorum, a *broker.Agent) {
			q.KillAll()
			q.WantError(a.Shutdown(q.For(time.Second)), context.DeadlineExceeded, "handover was not confirmed")
			q.StartAll()
		}},
		"shutdown without a quorum or a deadline": {stop: func(q *quorum, a *broker.Agent) {
			q.KillAll()
			began := time.Now()
			q.WantError(a.Shutdown(q.Ctx), controller.ErrNoQuorum, "no heartbeat was answered for a session timeout")
			if waited := time.Since(began); waited < 7*time.Second || waited > 14*time.Second {
				q.Errorf("it waited %v, with sessions of 9 s", waited)
			}
			q.StartAll()
		}},
		"crash": {stop: func(q *quorum, a *broker.Agent) { q.Must(a.Kill()) }, atRisk: true},
		"failed flush": {
			func(q *quorum, a *broker.Agent) { q.WantError(a.Shutdown(q.Ctx), failingFlush, "flushing") },
			failingFlush, true,
		},
		"crash after a clean restart": {stop: func(q *quorum, a *broker.Agent) {
			q.Must(a.Shutdown(q.Ctx))
			q.Must(q.Broker(101).Kill())
		}, atRisk: true},
		"emptied disk": {stop: func(q *quorum, a *broker.Agent) {
			q.Must(errors.Join(a.Shutdown(q.Ctx), os.RemoveAll(q.Dir("b101"))))
		}, atRisk: true},
	} {
		t.Run(name, func(t *testing.T) {
			quorumtest.Run(t, 1, func(q *quorum) {
				q.StartAll()
				agent := q.Broker(101, func(c *broker.Config) { c.Flush = func(context.Context) error { return test.flush } })
				q.Create(controller.TopicSpec{Name: "t"})
				test.stop(q, agent)
				q.Broker(101)
				q.Await(0, "t", "leader 101 isr [101] elr []")
				if elections := q.Elections(1); elections[len(elections)-1].AtRisk() != test.atRisk {
					q.Errorf("%v", elections)
				}
			})
		})
	}
}

func TestShutdownDrainsThenHandsOverThenFlushes(t *testing.T) {
	for _, exclusive := range []bool{false, true} {
		quorumtest.Run(t, 3, func(q *quorum) {
			q.StartAll()
			var steps []string
			var roles *roleLog
			step := func(name string) func(context.Context) error {
				return func(context.Context) error {
					time.Sleep(20 * time.Second) // longer than a session
					p, _ := q.Latest().Partition("t", 0)
					steps = append(steps,
						fmt.Sprintf("%s: leader %d, role ended %t", name, p.Leader, roles.all()[0].Context.Err() != nil))
					return nil
				}
			}
			agent := q.Broker(101, func(c *broker.Config) {
				c.Drain = step("drain")
				c.Flush = step("flush")
				c.Exclusive = exclusive
			})
			q.Broker(102)
			q.Create(controller.TopicSpec{Name: "t", Assignment: [][]int32{{101, 102}}})
			roles = logRoles(q, agent)
			q.Must(agent.Shutdown(q.Ctx))
			q.Must(agent.Shutdown(q.Ctx))
			want := fmt.Sprintf("[drain: leader 101, role ended %t flush: leader 102, role ended true]", exclusive)
			if fmt.Sprint(steps) != want || q.Elections(q.Active())[0].Cause != "broker 101 is shutting down" {
				q.Errorf("%v after %v", steps, q.Elections(q.Active()))
			}
			q.WantError(agent.Err(), controller.ErrClosed)
		})
	}
}

func TestAnUnregisteredBrokerStops(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		agent := q.Broker(101)
		client := q.Nodes[1].Client()
		q.Create(controller.TopicSpec{Name: "t"})
		roles := logRoles(q, agent)
		q.Must(client.UnregisterBroker(q.Ctx, 101))
		<-agent.Done()
		<-roles.all()[0].Context.Done()
		q.WantError(agent.Err(), nil, "has been unregistered")
		q.WantError(client.UnregisterBroker(q.Ctx, 101), kerr.BrokerIDNotRegistered, "there is no broker 101")
	})
}

func TestAFencedBrokerThatReturnsIsUnfencedAgain(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		agent := q.Broker(101)
		q.Create(controller.TopicSpec{Name: "t"})
		synctest.Wait()
		q.Net.Isolate("b101", true)
		q.Await(11*time.Second, "t", "leader -1 isr [] elr [101]")
		if _, ok := agent.Image().Topic("t"); !ok {
			q.Error("its image is gone")
		}
		q.Net.Isolate("b101", false)
		q.Await(5*time.Second, "t", "leader 101 isr [101] elr []")
	})
}

func TestBadInputIsRefused(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		q.Broker(101)
		q.Must(q.Broker(102).Shutdown(q.Ctx))
		meta, err := os.ReadFile(filepath.Join(q.Dir("b102"), "meta.properties"))
		q.Must(err)
		dirWith := func(name, old, with string) string {
			q.Must(os.Mkdir(q.Dir(name), 0o750))
			q.Must(os.WriteFile(filepath.Join(q.Dir(name), "meta.properties"),
				[]byte(strings.Replace(string(meta), old, with, 1)), 0o600))
			return q.Dir(name)
		}
		for want, config := range map[string]broker.Config{
			"ID is -1":                         {ID: -1, Addr: "b:1"},
			`Addr is "b"`:                      {Addr: "b"},
			`Addr is ":7000"`:                  {Addr: ":7000"},
			"HeartbeatInterval is 2µs":         {Addr: "b:1", HeartbeatInterval: 2000},
			"fences a broker after 9s":         {Addr: "b:1", HeartbeatInterval: 10 * time.Second},
			`log.retention.ms cannot be "1d"`:  {Addr: "b:1", Configs: map[string]string{"log.retention.ms": "1d"}},
			"use log.retention.ms":             {Addr: "b:1", Configs: map[string]string{"retention.ms": "1"}},
			`"log.retension.ms" is not`:        {Addr: "b:1", Configs: map[string]string{"log.retension.ms": "1"}},
			"is locked by a running broker":    q.BrokerConfig(101),
			"belongs to broker 102, but ID is": {ID: 103, Addr: "b:1", Dir: q.Dir("b102")},
			"is a controller's directory":      {ID: 1, Addr: "b:1", Dir: q.Dir("c1")},
			`to cluster "prod", but the`:       {ID: 102, Addr: "b:1", Dir: dirWith("prod", "=test", "=prod")},
			"has version 2":                    {ID: 102, Addr: "b:1", Dir: dirWith("newer", "version=1", "version=2")},
			"belongs to broker 102: start":     {ID: 104, Addr: "b:1", Dir: dirWith("copy", "node.id=102", "node.id=104")},
		} {
			_, err := broker.Start(q.Ctx, q.Nodes[1].Client(), config)
			q.WantError(err, nil, want)
		}
	})
}

// roleLog keeps every role that an agent gives.
type roleLog struct {
	mu    sync.Mutex
	roles []broker.Role
}

func logRoles(q *quorum, agent *broker.Agent, each ...func(broker.Role)) *roleLog {
	l := new(roleLog)
	go func() {
		for role, err := range agent.Roles(q.Ctx) {
			if err == nil {
				l.mu.Lock()
				l.roles = append(l.roles, role)
				l.mu.Unlock()
				for _, call := range each {
					call(role)
				}
			}
		}
	}()
	synctest.Wait()
	return l
}

func (l *roleLog) all() []broker.Role {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.roles)
}

func (l *roleLog) String() string {
	var lines []string
	for _, role := range l.all() {
		lines = append(lines, fmt.Sprintf("%s %s@%d", role.Duty, role.Partition.Name(), role.Partition.LeaderEpoch))
	}
	return strings.Join(lines, ", ")
}

func exclusive(c *broker.Config) { c.Exclusive = true }

func shards(assignment ...[]metadata.NodeID) controller.TopicSpec {
	return controller.TopicSpec{Name: "t", Assignment: assignment, Stateless: true}
}

func TestRolesSayWhatToLeadFollowAndDrop(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		agent := q.Broker(101)
		other := q.Broker(102)
		third := q.Broker(103)
		q.Create(controller.TopicSpec{Name: "t", Assignment: [][]int32{{101, 103}, {102, 101}, {102, 103}}})
		synctest.Wait()
		roles := logRoles(q, agent, func(role broker.Role) {
			if role.Duty == broker.Drop && role.Context.Err() != nil {
				q.Error("a drop has ended before it began")
			}
		})
		q.Must(third.Shutdown(q.Ctx)) // a smaller ISR is no new role
		q.Must(other.Shutdown(q.Ctx))
		q.Must(q.Nodes[1].Client().DeleteTopic(q.Ctx, "t"))
		synctest.Wait()
		if want := "lead t-0@0, follow t-1@0, lead t-1@1, drop t-0@0, drop t-1@1"; roles.String() != want {
			q.Errorf("got  %v\nwant %s", roles, want)
		}
		for _, role := range roles.all() {
			if role.Context.Err() == nil {
				q.Errorf("the context of %s goes on", role.Duty)
			}
		}
	})
}

func TestARoleEndsOnTimeForAStalledReaderAndTheTokenRisesAcrossRecreation(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		agent := q.Broker(101)
		client := q.Nodes[1].Client()
		resume := make(chan struct{})
		q.Create(shards([]int32{101}))
		roles := logRoles(q, agent, func(broker.Role) { <-resume })
		first := roles.all()[0]
		q.Must(client.DeleteTopic(q.Ctx, "t"))
		<-first.Context.Done()
		q.Create(shards([]int32{101}))
		synctest.Wait()
		close(resume)
		synctest.Wait()
		if all := roles.all(); roles.String() != "lead t-0@0, drop t-0@0, lead t-0@0" || all[2].Token <= first.Token ||
			first.Token <= 0 {
			q.Errorf("%v: %+v", roles, all)
		}
	})
}

// ownership fails the test if two brokers ever hold a live Lead role at once, or a token fails to rise.
type ownership struct {
	q      *quorum
	mu     sync.Mutex
	leads  []broker.Role
	owners []metadata.NodeID
}

func (o *ownership) watch(agent *broker.Agent) {
	logRoles(o.q, agent, func(role broker.Role) {
		o.mu.Lock()
		defer o.mu.Unlock()
		if role.Duty != broker.Lead {
			return
		}
		for _, earlier := range o.leads {
			other := earlier.Partition.Leader != role.Partition.Leader
			if earlier.Partition.ID == role.Partition.ID &&
				(earlier.Context.Err() == nil || (other && earlier.Token >= role.Token)) {
				o.q.Errorf("%+v begins after %+v, whose context has the error %v", role, earlier, earlier.Context.Err())
			}
		}
		o.leads, o.owners = append(o.leads, role), append(o.owners, role.Partition.Leader)
	})
}

func (o *ownership) want(owners string) {
	o.q.Helper()
	synctest.Wait()
	o.mu.Lock()
	defer o.mu.Unlock()
	if fmt.Sprint(o.owners) != owners || o.leads[len(o.leads)-1].Context.Err() != nil {
		o.q.Errorf("the owners were %v, want %s with the last still leading", o.owners, owners)
	}
}

func TestACutOffOwnerStopsBeforeItsSuccessorStarts(t *testing.T) {
	for name, cut := range map[string]func(q *quorum, cut bool){
		"from all": func(q *quorum, cut bool) { q.Net.Isolate("b101", cut) },
		"from replies": func(q *quorum, cut bool) {
			for id := range q.Voters {
				q.Net.Cut(quorumtest.Host(id), "b101", cut)
			}
		},
		"together with the active controller": func(q *quorum, cut bool) {
			for _, inside := range []string{"b101", "c1"} {
				for _, outside := range []string{"c2", "c3", "b102"} {
					q.Net.Cut(inside, outside, cut)
					q.Net.Cut(outside, inside, cut)
				}
			}
		},
	} {
		for _, phase := range []time.Duration{0, 700 * time.Millisecond, 1900 * time.Millisecond} {
			t.Run(fmt.Sprint(name, " at ", phase), func(t *testing.T) {
				quorumtest.Run(t, 3, func(q *quorum) {
					q.StartAll()
					owners := &ownership{q: q}
					owners.watch(q.Broker(101, exclusive))
					owners.watch(q.Broker(102, exclusive))
					q.Create(shards([]int32{101, 102}))
					q.Net.Delay("c1", "b101", 400*time.Millisecond) // a lease timed from the reply would be that much too long
					time.Sleep(time.Minute + phase)
					owners.want("[101]")
					cut(q, true)
					time.Sleep(20 * time.Second)
					owners.want("[101 102]")
					// It is unfenced again before its image has caught up, and must not resume.
					cut(q, false)
					q.Await(10*time.Second, "t", "leader 102 isr [101 102] elr []")
					time.Sleep(10 * time.Second)
					owners.want("[101 102]")
				})
			})
		}
	}
}

func TestAnOwnerKeepsLeadingThroughAFailoverAndResumesAfterAnOutage(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		owners := &ownership{q: q}
		owners.watch(q.Broker(101, exclusive))
		patient := q.Broker(102)
		q.Create(shards([]int32{101}, []int32{102}))
		synctest.Wait()
		unleased := logRoles(q, patient)
		q.Kill(q.Active())
		time.Sleep(time.Minute)
		owners.want("[101]")

		q.KillAll()
		time.Sleep(9 * time.Second)
		if owners.leads[0].Context.Err() == nil || unleased.all()[0].Context.Err() != nil {
			q.Error("only the exclusive owner should have stopped")
		}
		q.StartAll()
		time.Sleep(3 * time.Second)
		owners.want("[101 101]")
	})
}

func TestAnyLiveReplicaLeadsAStatelessTopic(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		first, second := q.Broker(101), q.Broker(102)
		q.Create(shards([]int32{101, 102}))
		q.Must(second.Kill())
		q.Await(time.Minute, "t", "leader 101 isr [101] elr []")
		q.Must(first.Kill())
		q.Await(time.Minute, "t", "leader -1 isr [] elr []")
		q.Broker(102, func(c *broker.Config) { c.Dir = "" })
		q.Await(0, "t", "leader 102 isr [102] elr []")
		if elections := q.Elections(1); slices.ContainsFunc(elections, controller.Election.AtRisk) {
			q.Errorf("%v", elections)
		}
	})
}

func TestARollingRestartOfThreeCombinedNodesNeedsNoUncleanElection(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		owners := &ownership{q: q}
		agents := map[metadata.NodeID]*broker.Agent{}
		start := func(id metadata.NodeID) {
			agents[id] = q.BrokerOn(q.Nodes[id].Client(), id, exclusive)
			owners.watch(agents[id])
		}
		for id := range q.Voters {
			start(id)
		}
		q.Create(controller.TopicSpec{Name: "shards", Partitions: 6, ReplicationFactor: 2, Stateless: true})
		for range 2 {
			for id := range q.Voters {
				q.Must(errors.Join(agents[id].Shutdown(q.Ctx), q.Nodes[id].Close()))
				q.Start(id)
				start(id)
			}
		}
		elections := q.Elections(q.Active())
		for _, e := range elections {
			if e.AtRisk() || e.Leader == metadata.NoLeader || !strings.HasSuffix(e.Cause, "is shutting down") {
				q.Errorf("%v", e)
			}
		}
		if len(elections) < 6 {
			q.Errorf("only %v", elections)
		}
	})
}

func TestHeartbeatsRecoverOnALinkThatIsSlowForTheirInterval(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		owners := &ownership{q: q}
		owners.watch(q.Broker(101, exclusive, func(c *broker.Config) { c.HeartbeatInterval = 200 * time.Millisecond }))
		q.Create(shards([]int32{101}))
		for id := range q.Voters {
			q.Net.Delay(quorumtest.Host(id), "b101", 150*time.Millisecond)
		}
		q.Kill(q.Active())
		time.Sleep(time.Minute)
		owners.want("[101]")
	})
}

func TestAFailedStartKeepsACleanStopClean(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		agent := q.Broker(101)
		q.Create(controller.TopicSpec{Name: "t"})
		q.Must(agent.Shutdown(q.Ctx))
		tooSlow := q.BrokerConfig(101)
		tooSlow.HeartbeatInterval = time.Minute
		_, err := broker.Start(q.Ctx, q.Nodes[1].Client(), tooSlow)
		q.WantError(err, nil, "HeartbeatInterval is 1m0s")
		q.Broker(101)
		if elections := q.Elections(1); len(elections) != 2 || elections[1].AtRisk() {
			q.Errorf("%v", elections)
		}
	})
}

func TestALateRegistrationOfADeadProcessDoesNotKeepItsSuccessorOut(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		q.Net.Delay("b101", "c1", 100*time.Millisecond)
		var deadProcess sync.WaitGroup
		defer deadProcess.Wait()
		deadProcess.Go(func() {
			q.Within(time.Minute, "a registration", func() bool { _, ok := q.Nodes[1].Image().Broker(101); return ok })
			first, _ := q.Nodes[1].Image().Broker(101)
			req := kmsg.NewPtrBrokerRegistrationRequest()
			req.BrokerID = 101
			req.ClusterID = "test"
			req.IncarnationID = [16]byte{1}
			req.LogDirs = [][16]byte{first.Directories.At(0)}
			req.Listeners = []kmsg.BrokerRegistrationRequestListener{{Name: "PLAINTEXT", Host: "b101", Port: 9092}}
			for _, f := range first.Features() {
				req.Features = append(req.Features, kmsg.BrokerRegistrationRequestFeature{
					Name:                f.Name,
					MinSupportedVersion: int16(f.Min),
					MaxSupportedVersion: int16(f.Max),
				})
			}
			if _, err := q.Nodes[1].Client().Request(q.Ctx, req); err != nil {
				q.Error(err)
			}
		})
		agent := q.Broker(101)
		if self, _ := q.Latest().Broker(101); self.Fenced || self.Epoch != agent.Epoch() {
			q.Errorf("the agent has epoch %d, and the controller has %+v", agent.Epoch(), self)
		}
	})
}
