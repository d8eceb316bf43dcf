package controllertest_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

const shardCount = 8

// owners watches, from outside, every Lead role that any process of a sharded service is given.
type owners struct {
	t  *testing.T
	mu sync.Mutex
	// roles holds each shard's, in the order in which they began.
	roles             [shardCount][]ownership
	commits, refusals int
}

type ownership struct {
	broker.Role
	host controllertest.Host
}

func (o ownership) live() bool { return o.Context.Err() == nil && !o.host.Crashed() }

func (o *owners) begin(next ownership) {
	o.mu.Lock()
	defer o.mu.Unlock()
	id := next.Partition.ID
	for _, earlier := range o.roles[id] {
		if earlier.live() && next.live() {
			o.t.Errorf("shard %d has two owners: %d and %d", id, earlier.host.Config.ID, next.host.Config.ID)
		}
		if next.live() && (next.Token < earlier.Token || (next.Token == earlier.Token && next.host.Config.ID != earlier.host.Config.ID)) {
			o.t.Errorf("shard %d went from token %d to %d", id, earlier.Token, next.Token)
		}
	}
	o.roles[id] = append(o.roles[id], next)
}

// commit writes a checkpoint under a role, which may be long over. That must fail if a later leadership had begun.
func (o *owners) commit(ctx context.Context, as ownership) {
	id := as.Partition.ID
	o.mu.Lock()
	deposed := slices.ContainsFunc(o.roles[id], func(other ownership) bool { return other.Token > as.Token })
	o.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	err := as.host.Client.Commit(ctx, controller.Txn{
		AsLeader: as.Fence(),
		Put:      map[string][]byte{fmt.Sprint("checkpoint/", id): fmt.Append(nil, as.Token)},
	})
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case err == nil && deposed:
		o.t.Errorf("broker %d committed for shard %d after it was deposed", as.host.Config.ID, id)
	case err == nil:
		o.commits++
	case deposed:
		o.refusals++
	}
}

// service behaves as badly as a real one may: it is slow to let go, and goes on writing after its role has ended.
func (o *owners) service(ctx context.Context, host controllertest.Host) error {
	host.Config.Exclusive = true
	host.Config.Handoff = func(ctx context.Context, role broker.Role) error {
		select {
		case <-time.After(time.Duration(role.Partition.ID) * 200 * time.Millisecond):
			o.commit(ctx, ownership{role, host})
		case <-ctx.Done():
		}
		return nil
	}
	agent, err := broker.Start(ctx, host.Client, host.Config)
	if err != nil {
		return err
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() {
		for role, err := range agent.Roles(context.WithoutCancel(ctx)) {
			if err == nil && role.Duty == broker.Lead {
				o.begin(ownership{role, host})
				tasks.Go(func() { o.writeLate(ctx, ownership{role, host}) })
			}
		}
	})
	<-ctx.Done()
	return agent.Shutdown(context.WithoutCancel(ctx))
}

func (o *owners) writeLate(ctx context.Context, as ownership) {
	o.commit(ctx, as)
	<-as.Context.Done()
	for _, wait := range []time.Duration{0, 100 * time.Millisecond, 5 * time.Second} {
		select {
		case <-time.After(wait):
			o.commit(ctx, as)
		case <-ctx.Done():
		}
	}
}

func (o *owners) hasSeenBothOutcomes() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.commits > 0 && o.refusals > 0
}

// even reports whether every shard has an owner, and no broker has two more than another.
func (o *owners) even(brokers []*controllertest.Broker) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	owned := map[metadata.NodeID]int{}
	for _, roles := range o.roles {
		at := slices.IndexFunc(roles, ownership.live)
		if at < 0 {
			return false
		}
		owned[roles[at].host.Config.ID]++
	}
	var counts []int
	for _, b := range brokers {
		counts = append(counts, owned[b.ID()])
	}
	return slices.Max(counts)-slices.Min(counts) <= 1
}

func TestShardsUnderRandomFaults(t *testing.T) {
	for seed := range seedCount() {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			o := &owners{t: t}
			runWithoutTest(t, controllertest.Options{Service: o.service, Combined: true}, func(c rig) {
				random := rand.New(rand.NewPCG(seed, 0))
				c.CreateTopic(controller.TopicSpec{
					Name: "shards", Partitions: shardCount, ReplicationFactor: 1 + random.IntN(3), Stateless: true, Balance: true,
				})
				// The new broker's share deposes some owners, so that every seed tries both kinds of commit.
				c.AddBroker()
				c.Eventually("an owner to commit, and a deposed one to be refused", o.hasSeenBothOutcomes)
				for range 15 {
					time.Sleep(time.Duration(random.IntN(1<<random.IntN(15))) * time.Millisecond)
					disturbShards(c, random)
				}
				mendAll(c)
				began := time.Now()
				c.Eventually("even owners", func() bool { return o.even(c.Brokers()) })
				if took := time.Since(began); took > 30*time.Second {
					t.Errorf("the owners were even only after %v", took)
				}
				if t.Failed() {
					t.Log(c.Timeline())
				}
				c.must(c.Err())
			})
		})
	}
}

func mendAll(c rig) {
	c.Heal()
	for _, b := range c.Brokers() {
		if !b.Running() {
			b.Restart()
		}
	}
	c.Settle()
}

func disturbShards(c rig, random *rand.Rand) {
	brokers := c.Brokers()
	b := brokers[random.IntN(len(brokers))]
	other := brokers[random.IntN(len(brokers))]
	ctx, cancel := context.WithTimeout(c.Context(), 2*time.Second)
	defer cancel()
	switch choice := random.IntN(12); {
	case choice == 0 && len(brokers) < 6:
		c.AddBroker()
	case choice == 1 && b.Controller() == nil:
		mendAll(c) // Unregistering takes a quorum.
		b.Remove()
	case choice == 2:
		b.Kill()
	case choice == 3:
		b.Stop()
	case choice == 4 || choice == 5:
		b.Restart()
	case choice == 6:
		b.Pause()
	case choice == 7 && b != other:
		c.CutOneWay(b.ID(), other.ID())
	case choice == 8 && b != other:
		c.Delay(b.ID(), other.ID(), time.Duration(1+random.IntN(400))*time.Millisecond)
	case choice == 9 && b.Controller() != nil:
		_ = c.Client().HandOver(ctx, b.Controller().ID()) // There may be no quorum, or that process may be down.
	default:
		c.Heal()
	}
}
