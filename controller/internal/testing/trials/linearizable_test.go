package trials

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/simnet"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/controller/internal/testing/simdisk"
	"github.com/gokraft/gokraft/metadata"
)

var seeds = flag.Uint64("seeds", 4, "how many seeds TestLinearizable runs")

// Each topic is one object: it is absent, or holds a number in a config.
const (
	absent = -1
	config = "retention.ms"
	topics = 3
	nodes  = 5
)

type verb string

const (
	create verb = "create"
	set    verb = "set"
	remove verb = "delete"
	read   verb = "read"
)

type call struct {
	verb  verb
	topic string
	value int
	// expected and seen are for a call on a value, whose key is in topic.
	expected reading
	seen     *reading
}

type outcome struct {
	refused, unknown bool
	value            int
}

// step is the model: it reports whether a call can have that outcome in that state, and the state after it.
func step(state int, c call, o outcome) (possible bool, next int) {
	if c.seen != nil {
		return stepValue(state, c, o)
	}
	if c.verb == read {
		return o.value == state, state
	}
	// An unknown outcome has no end, so if it never took effect it can be ordered last.
	applies := (state == absent) == (c.verb == create)
	possible = o.unknown || o.refused != applies
	switch {
	case !applies:
		return possible, state
	case c.verb == remove:
		return possible, absent
	}
	return possible, c.value
}

func TestLinearizable(t *testing.T) {
	model := porcupine.Model{
		Init: func() any { return absent },
		Step: func(state, input, output any) (bool, any) { return step(state.(int), input.(call), output.(outcome)) },
	}
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			var h history
			quorumtest.Run(t, 3, func(q *quorumtest.Quorum) {
				n := &faultInjector{Quorum: q, Rand: rand.New(rand.NewPCG(seed, 0)), disks: map[metadata.NodeID]*simdisk.Disk{}}
				n.run(&h, seed)
			})
			for topic, operations := range h.byTopic {
				if result := porcupine.CheckOperationsTimeout(model, operations, 5*time.Minute); result != porcupine.Ok {
					t.Errorf("the history of %s is %s: %+v", topic, result, operations)
				}
			}
			t.Logf("%d operations, %d of unknown outcome", h.count, h.unknown)
			if h.tooShort() {
				t.Error("that is too few to show anything")
			}
		})
	}
}

// history is timed by a counter, since many calls share one virtual instant.
type history struct {
	clock          atomic.Int64
	mu             sync.Mutex
	byTopic        map[string][]porcupine.Operation
	count, unknown int
}

func (h *history) tooShort() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.count < 100
}

func (h *history) do(ctx context.Context, client *controller.Client, c call) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	began := h.clock.Add(1)
	value, err := perform(ctx, client, c)
	ended := h.clock.Add(1)
	o := outcome{value: value}
	_, otherVersion := errors.AsType[*controller.VersionError](err)
	switch {
	case errors.Is(err, controller.ErrOutcomeUnknown):
		o.unknown = true
		ended = math.MaxInt64
	case errors.Is(err, kerr.TopicAlreadyExists), errors.Is(err, kerr.UnknownTopicOrPartition), otherVersion:
		o.refused = true
	case err != nil && (c.verb == read || c.verb == readValue || promisesNoEffect(err)):
		return nil // It is left out of the history, so the check fails if it did have an effect.
	case err != nil:
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.byTopic == nil {
		h.byTopic = map[string][]porcupine.Operation{}
	}
	h.byTopic[c.topic] = append(h.byTopic[c.topic], porcupine.Operation{Input: c, Call: began, Output: o, Return: ended})
	h.count++
	if o.unknown {
		h.unknown++
	}
	return nil
}

func promisesNoEffect(err error) bool {
	return errors.Is(err, kerr.InvalidReplicationFactor) || errors.Is(err, controller.ErrNoQuorum) ||
		errors.Is(err, controller.ErrClosed) || errors.Is(err, simdisk.ErrPowerCut)
}

func perform(ctx context.Context, client *controller.Client, c call) (value int, err error) {
	setting := map[string]string{config: strconv.Itoa(c.value)}
	switch c.verb {
	case create:
		_, err = client.CreateTopic(ctx, controller.TopicSpec{Name: c.topic, Configs: setting})
	case set:
		err = client.AlterConfigs(ctx, metadata.TopicResource(c.topic), controller.ConfigChange{Set: setting})
	case remove:
		err = client.DeleteTopic(ctx, c.topic)
	case read:
		image, err := client.Latest(ctx)
		if err != nil {
			return 0, err
		}
		if text, exists := image.Config(metadata.TopicResource(c.topic), config); exists {
			return strconv.Atoi(text)
		}
	default:
		return performOnValue(ctx, client, c)
	}
	return absent, err
}

// faultInjector runs the clients, and breaks the cluster under them at random.
type faultInjector struct {
	*quorumtest.Quorum
	*rand.Rand
	// clients has one for each node's process, which is closed with it, and as many that dial.
	clients [2 * nodes]atomic.Pointer[controller.Client]
	admin   *controller.Client
	// disks has the disk of each node's latest run.
	disks map[metadata.NodeID]*simdisk.Disk
	wiped metadata.NodeID
}

func (n *faultInjector) run(h *history, seed uint64) {
	n.Configure = func(c *controller.Config) {
		c.Raft.SnapshotBytes = 4000
		c.Raft.TrailingEntries = 5
		n.disks[c.NodeID] = simdisk.Install(&c.Listener)
		n.disks[c.NodeID].SetLatency(time.Duration(1+n.IntN(10)) * time.Millisecond)
	}
	n.StartAll()
	n.Broker(101)
	n.admin = n.Dial("admin")
	n.Must(n.admin.Commit(n.Ctx, controller.Txn{Put: map[string][]byte{"first": nil}})) // The first needs every voter.
	for i := range nodes {
		n.clients[nodes+i].Store(n.Dial(quorumtest.Host(metadata.NodeID(i + 1)))) // It is cut off together with that node.
	}
	n.startTheRest()
	n.heal()
	load, stop := context.WithCancel(n.Ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	for i := range n.clients {
		workers.Go(func() {
			random := rand.New(rand.NewPCG(seed, uint64(i+1)))
			readings := [valueObjects]reading{{value: absent}, {value: absent}}
			for count := 0; load.Err() == nil; count++ {
				c := call{
					verb:  []verb{create, set, set, remove, read, read, read}[random.IntN(7)],
					topic: fmt.Sprint("t", random.IntN(topics)),
					value: count*len(n.clients) + i, // No two calls write the same.
				}
				if random.IntN(5) < 2 {
					c = drawValueCall(random, c.value, &readings)
				}
				if err := h.do(n.Ctx, n.clients[i].Load(), c); err != nil {
					n.Errorf("%+v: %v", c, err)
				}
				time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
			}
		})
	}
	// Some seeds take the majority away early, and mend nothing for long. Those get more time.
	for faults := 0; faults < 25 || faults < 100 && h.tooShort(); faults++ {
		n.injectFault()
		time.Sleep(time.Duration(n.IntN(2500)) * time.Millisecond)
	}
	n.heal()
	n.startTheRest()
	for id, node := range n.Nodes {
		if err := node.Ready(n.For(time.Minute)); err != nil {
			n.Errorf("node %d has not converged: %v; its voters are %+v", id, err, node.Status().Voters)
		}
	}
}

// heal mends every link, but leaves it a little slow. Calls would otherwise take no time,
// so they would neither overlap nor be under way when a fault comes.
func (n *faultInjector) heal() {
	var wiring simnet.Wiring
	for i := range metadata.NodeID(nodes * nodes) {
		wiring.Delay(quorumtest.Host(1+i/nodes), quorumtest.Host(1+i%nodes), time.Duration(10+n.IntN(30))*time.Millisecond)
	}
	n.Net.Rewire(wiring)
}

func (n *faultInjector) startTheRest() {
	for id := metadata.NodeID(1); id <= nodes; id++ {
		n.ensureRunning(id)
	}
}

func (n *faultInjector) ensureRunning(id metadata.NodeID) {
	if n.Nodes[id] == nil {
		n.Start(id)
	}
	n.clients[id-1].Store(n.Nodes[id].Client())
}

// active returns a node that takes itself for the active controller, if there is one.
func (n *faultInjector) active() (metadata.NodeID, bool) {
	for id, node := range n.Nodes {
		if node.Active() {
			return id, true
		}
	}
	return 0, false
}

// injectFault aims half of the faults at the active controller. Changes of voters may be refused, or time out.
func (n *faultInjector) injectFault() {
	id := metadata.NodeID(1 + n.IntN(nodes))
	other := quorumtest.Host(metadata.NodeID(1 + n.IntN(nodes)))
	atActive := n.IntN(2) == 0
	target := id
	if active, found := n.active(); found && atActive {
		target = active
	}
	host := quorumtest.Host(target)
	running := n.Nodes[target] != nil
	switch choice := n.IntN(22); {
	case choice < 3:
		n.heal()
	case choice < 6:
		n.startTheRest()
	case choice < 8:
		n.Net.Isolate(host, true) // What it has sent arrives late, as after a pause.
	case choice == 8:
		n.Net.Cut(host, other, true)
	case choice == 9:
		n.Net.Delay(host, other, 200*time.Millisecond)
	case choice == 10 && running:
		n.Kill(target)
	case choice == 11:
		_ = n.admin.HandOver(n.For(2*time.Second), id)
	case choice == 12:
		_ = n.admin.RemoveVoter(n.For(2*time.Second), target)
	case choice == 13 && running && n.mayLoseDisk():
		n.Kill(target)
		n.Must(os.RemoveAll(n.Dir(host)))
		n.wiped = target
	case choice == 14 && running:
		n.disks[target].Stall(time.Duration(n.IntN(3000)) * time.Millisecond)
	case choice == 15 && running:
		n.cutPower(target)
	case choice == 16 || choice == 17:
		n.cutPowerDuringAStall()
	case choice == 18 || choice == 19:
		n.throttle(host)
	default:
		_ = n.admin.AddVoter(n.For(2*time.Second), id, quorumtest.Host(id)+":9093")
	}
}

// throttle slows the links from a host so much that its requests queue behind each other, and a snapshot takes a while.
func (n *faultInjector) throttle(host string) {
	for id := metadata.NodeID(1); id <= nodes; id++ {
		if other := quorumtest.Host(id); other != host && n.IntN(3) > 0 {
			n.Net.Throttle(host, other, 2000+n.IntN(20_000))
		}
	}
}

// cutPower stops nodes at the same moment. A write that one of them has begun is more often lost than not.
func (n *faultInjector) cutPower(ids ...metadata.NodeID) {
	for _, id := range ids {
		n.disks[id].CutPower(n.IntN(4) > 0)
	}
	for _, id := range ids {
		if err := n.Nodes[id].Kill(); !errors.Is(err, simdisk.ErrPowerCut) {
			n.Must(err)
		}
		delete(n.Nodes, id)
	}
}

// cutPowerDuringAStall is the worst case for an acknowledgement that comes before the flush. The
// disks of a bare majority stall, the leader's among them, so a new entry reaches only the others.
// Then all lose power, and the majority that lacks the entry comes back first.
func (n *faultInjector) cutPowerDuringAStall() {
	leader, found := n.active()
	if !found {
		return
	}
	voters := n.Nodes[leader].Status().Voters
	stalled := []metadata.NodeID{leader}
	for _, voter := range voters {
		if voter.ID != leader && n.Nodes[voter.ID] != nil && len(stalled) <= len(voters)/2 {
			stalled = append(stalled, voter.ID)
		}
	}
	for _, id := range stalled {
		n.disks[id].Stall(time.Minute)
	}
	time.Sleep(400 * time.Millisecond)
	running := slices.Sorted(maps.Keys(n.Nodes))
	n.cutPower(running...)
	for _, id := range stalled {
		n.ensureRunning(id)
	}
	time.Sleep(3 * time.Second)
	for _, id := range running {
		n.ensureRunning(id)
	}
}

// mayLoseDisk allows one loss, and only while the quorum is sure to outlive it.
func (n *faultInjector) mayLoseDisk() bool {
	for _, node := range n.Nodes {
		if len(node.Status().Voters) < 3 {
			return false
		}
	}
	return n.wiped == 0 && len(n.Nodes) == nodes
}
