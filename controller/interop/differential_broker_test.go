package interop

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/interop/internal/draw"
)

const requestsPerClient = 300

// TestBrokerDifferential sends the same random requests to a broker of Kafka's and to a simulated one. Each seed is a
// client with topics and groups of its own. GOKRAFT_SEEDS=10-50 chooses the seeds, and -v lists what was reached.
// For a single seed it also lists the requests.
func TestBrokerDifferential(t *testing.T) {
	t.Parallel()
	first, last := seedRange(t, "1-10")
	p := brokerPair{kafka: kafkaBroker(t), ours: simulatedBroker(t), tally: map[string]int{}, traces: first == last}
	p.kafka.warmUp()
	p.ours.warmUp()
	versions := p.commonVersions(t)
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { p.run(t, seed, versions) })
	}
	for _, outcome := range slices.Sorted(maps.Keys(p.tally)) {
		t.Logf("%7d %s", p.tally[outcome], outcome)
	}
}

func seedRange(t *testing.T, usual string) (first, last uint64) {
	if _, err := fmt.Sscanf(cmp.Or(os.Getenv("GOKRAFT_SEEDS"), usual), "%d-%d", &first, &last); err != nil || last < first {
		t.Fatal("GOKRAFT_SEEDS is no range: write it like 10-50, or 7-7 for one seed")
	}
	return first, last
}

type brokerPair struct {
	kafka, ours *brokerSide
	tally       map[string]int
	// traces is whether each request is logged, with Kafka's answer.
	traces bool
}

// commonVersions also checks that no key that we serve is forgotten, and that Kafka has each of our versions.
func (p brokerPair) commonVersions(t *testing.T) protocol.Versions {
	kafkas := p.kafka.versions()
	ours := p.ours.versions()
	for key, r := range ours {
		switch {
		case !slices.Contains(draw.ClientKeys(), key):
			t.Errorf("%s is served, and not compared: add it to package draw", key.Name())
		case r.Oldest < kafkas[key].Oldest || r.Newest > kafkas[key].Newest:
			t.Errorf("%s has the versions %v, and in Kafka %v", key.Name(), r, kafkas[key])
		}
	}
	// Both list the older versions of Produce, and take none of them.
	ours[kmsg.Produce] = protocol.Range{Oldest: 3, Newest: ours[kmsg.Produce].Newest}
	return ours
}

func (p brokerPair) run(t *testing.T, seed uint64, versions protocol.Versions) {
	began := time.Now()
	for _, s := range []*brokerSide{p.kafka, p.ours} {
		s.begin(draw.NewClient(fmt.Sprint("s", seed), began, versions))
		defer s.end()
	}
	for step := range uint64(requestsPerClient) {
		kafkas := p.kafka.client.Request(rand.New(rand.NewPCG(seed, step)))
		request := p.ours.client.Request(rand.New(rand.NewPCG(seed, step)))
		_, want := p.kafka.ask(kafkas)
		response, got := p.ours.ask(request)
		p.tally[protocol.Name(request)]++
		for failure := range protocol.Failures(response) {
			p.tally[protocol.Name(request)+" "+failure.Err.Message]++
		}
		if p.traces {
			t.Logf("step %d, %.700s\n%s", step, requestText(request), strings.Join(want, "\n"))
		}
		if found := differences(want, got); found != "" {
			t.Errorf("step %d, %.700s: the answers differ:\n%s", step, requestText(request), found)
			if changesState(request) {
				return
			}
		}
	}
}

func changesState(request kmsg.Request) bool {
	return slices.Contains([]kmsg.Key{
		kmsg.Produce, kmsg.DeleteRecords, kmsg.IncrementalAlterConfigs,
		kmsg.JoinGroup, kmsg.SyncGroup, kmsg.LeaveGroup, kmsg.OffsetCommit, kmsg.OffsetDelete, kmsg.DeleteGroups,
		kmsg.ConsumerGroupHeartbeat,
		kmsg.InitProducerID, kmsg.AddPartitionsToTxn, kmsg.AddOffsetsToTxn, kmsg.TxnOffsetCommit, kmsg.EndTxn, kmsg.WriteTxnMarkers,
	}, kmsg.Key(request.Key()))
}
