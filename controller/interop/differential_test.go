package interop

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/interop/internal/draw"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/metadata"
)

const (
	stepsPerSeed = 2000
	// One step in failoverOdds begins with a failover. They are frequent because no session times out here, so only a
	// failover lets a broker restart.
	failoverOdds = 40
	// After stepsAtFirstLevel, metadata.version is raised every stepsPerLaterLevel.
	stepsAtFirstLevel  = 1500
	stepsPerLaterLevel = 125
)

// TestDifferential sends the same random requests to Kafka's controller and to ours. The seeds take turns at founding
// the cluster at the levels 30, 21 and 33.
// GOKRAFT_SEEDS=10-50 chooses the seeds, and -v lists what was reached.
func TestDifferential(t *testing.T) {
	t.Parallel()
	jars(t)
	first, last := seedRange(t, "1-3")
	tally := map[string]int{}
	for seed := first; seed <= last; seed++ {
		release := configs.LevelName([]metadata.FeatureLevel{configs.NewestLevel, configs.DefaultLevel, configs.OldestLevel}[seed%3])
		t.Run(fmt.Sprint("seed ", seed, " at ", release), func(t *testing.T) {
			p := pair{t: t, ours: ourController(t, never, release), tally: tally}
			p.server, p.kafka = kafkaController(t, nil, "--release-version", release)
			p.wantSameState("at the start")
			for step := range uint64(stepsPerSeed) {
				p.step(seed, step)
			}
		})
	}
	for _, outcome := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%7d %s", tally[outcome], outcome)
	}
}

// pair keeps two controllers in the same state.
type pair struct {
	t           *testing.T
	server      *kafka.Server
	kafka, ours *side
	tally       map[string]int
	staleELRs   staleELRs
	// examined is how much of the server's output has been searched for internal errors.
	examined int
}

func (p *pair) step(seed, step uint64) {
	when := fmt.Sprint("step ", step)
	if rand.New(rand.NewPCG(step, seed)).IntN(failoverOdds) == 0 {
		p.failOver(when)
	}
	if step >= stepsAtFirstLevel && step%stepsPerLaterLevel == 0 {
		p.raiseLevel(when, 1+rand.New(rand.NewPCG(seed, step)).IntN(6))
	}
	drawFor := func(s *side) kmsg.Request {
		return draw.Request(rand.New(rand.NewPCG(seed, step)), s.image, clusterID)
	}
	if name := deliberate(p.ours.image, drawFor(p.ours)); name != "" {
		p.tally["left out: "+name]++
		return
	}
	p.compare(when, drawFor)
	if id, ok := forgottenOffset(p.kafka.image, p.kafka.fresh); ok {
		p.compare("after "+when, func(s *side) kmsg.Request {
			b, _ := s.image.Broker(id)
			return &kmsg.BrokerHeartbeatRequest{
				BrokerID:              id,
				BrokerEpoch:           int64(b.Epoch),
				CurrentMetadataOffset: int64(s.image.NextOffset() - 1),
			}
		})
	}
}

func (p *pair) raiseLevel(when string, by int) {
	level := min(int(p.ours.image.Feature(metadata.MetadataVersion))+by, int(configs.NewestLevel))
	p.compare("before "+when, func(*side) kmsg.Request {
		return &kmsg.UpdateFeaturesRequest{Version: 2, TimeoutMillis: int32(waitLimit.Milliseconds()), FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
			{Feature: metadata.MetadataVersion, MaxVersionLevel: int16(level), UpgradeType: 1},
		}}
	})
}

func (p *pair) failOver(when string) {
	p.kafka.failOver()
	p.ours.failOver()
	p.tally["failovers"]++
	p.wantSameState(when + ", a failover")
}

func (p *pair) compare(when string, requestFor func(*side) kmsg.Request) {
	before := p.kafka.image
	request := requestFor(p.ours)
	when += ", " + requestText(request)
	kafkas := p.kafka.ask(requestFor(p.kafka))
	for failure := range protocol.Failures(kafkas) {
		if failure.Err == kerr.UnknownServerError {
			p.recoverFromInternalError(when)
			return
		}
	}
	ours := p.ours.ask(request)
	p.count(request, ours)
	if found := differences(p.kafka.answer(kafkas), p.ours.answer(ours)); found != "" {
		p.t.Errorf("%s: the answers differ:\n%s", when, found)
	}
	p.staleELRs.note(before, p.kafka.fresh)
	if p.staleELRs.affect(request) && p.dropTopicsThatDiffer() {
		p.tally["excused: A crash or unregistration after the ELRs were emptied"]++
	}
	p.wantSameState(when)
}

// recoverFromInternalError follows a request that has no outcome to compare. Kafka may have resigned
// over it, or done a part of it.
func (p *pair) recoverFromInternalError(when string) {
	p.kafka.failOver()
	p.ours.failOver()
	output := p.server.Output()
	name := knownInternalError(output[p.examined:])
	if name == "" {
		p.t.Fatalf("%s: Kafka fails with an internal error that is not listed", when)
	}
	p.tally["excused: "+name]++
	p.examined = len(output)
	p.dropTopicsThatDiffer()
	p.wantSameState(when)
}

func (p *pair) count(request kmsg.Request, response kmsg.Response) {
	p.tally["requests compared"]++
	p.tally[fmt.Sprint("requests compared at level ", p.ours.image.Feature(metadata.MetadataVersion))]++
	if len(p.ours.fresh) > 0 {
		p.tally[protocol.Name(request)+" wrote"]++
	}
	for failure := range protocol.Failures(response) {
		p.tally[protocol.Name(request)+" "+failure.Err.Message]++
	}
}

func (p *pair) wantSameState(when string) {
	found := differences(p.kafka.state(), p.ours.state())
	if found == "" {
		return
	}
	for _, record := range p.kafka.fresh {
		found += fmt.Sprintln("Kafka wrote", metadata.RecordText(record))
	}
	for _, record := range p.ours.fresh {
		found += fmt.Sprintln("we wrote", metadata.RecordText(record))
	}
	p.t.Fatalf("%s: the images differ:\n%s", when, found)
}

// dropTopicsThatDiffer brings the two back into step, if their partitions are all that differs.
func (p *pair) dropTopicsThatDiffer() (dropped bool) {
	found := differences(p.kafka.state(), p.ours.state())
	for topic := range p.ours.image.Topics() {
		if strings.Contains(found, " "+topic.Name()+" PartitionRecord") {
			kafkas := p.kafka.fresh
			ours := p.ours.fresh
			p.kafka.deleteTopic(topic.Name())
			p.ours.deleteTopic(topic.Name())
			p.kafka.fresh = kafkas
			p.ours.fresh = ours
			dropped = true
		}
	}
	return dropped
}
