// Package draw makes random requests for a controller: mostly ones that fit its state, and some with a fault.
//
// The same random source gives the same request for two controllers whose images differ only in
// topic ids, broker epochs and offsets, each in that controller's own terms.
package draw

import (
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

type drawer struct {
	*rand.Rand
	image     *metadata.Image
	clusterID string
}

// Request draws one request, and its version.
func Request(random *rand.Rand, image *metadata.Image, clusterID string) kmsg.Request {
	d := drawer{random, image, clusterID}
	kinds := []struct {
		weight int
		draw   func() kmsg.Request
	}{
		{10, d.registration}, {24, d.heartbeat}, {1, d.unregistration}, {1, d.producerIDs}, {5, d.directoryAssignment},
		{7, d.topicCreation}, {3, d.partitionCreation}, {2, d.topicDeletion},
		{14, d.isrChange}, {4, d.election}, {7, d.reassignment}, {1, d.reassignmentList},
		{10, d.configEdits}, {2, d.configReplacement}, {2, d.featureUpdate}, {1, d.controllerUnregistration},
		{3, d.aclCreation}, {2, d.aclDeletion}, {3, d.quotaChange}, {3, d.credentialChange},
	}
	var lots []func() kmsg.Request
	for _, kind := range kinds {
		lots = append(lots, slices.Repeat([]func() kmsg.Request{kind.draw}, kind.weight)...)
	}
	request := oneOf(d, lots...)()
	versions := protocol.ControllerVersions()[kmsg.Key(request.Key())]
	request.SetVersion(rarely(d, 6, versions.Newest, versions.Oldest+int16(d.IntN(int(versions.Newest-versions.Oldest)+1))))
	if beat, ok := request.(*kmsg.BrokerHeartbeatRequest); ok && beat.Version < 2 { // kmsg writes these tags in any version
		beat.CordonedLogDirs = nil
		if beat.Version < 1 {
			beat.OfflineLogDirs = nil
		}
	}
	return request
}

func (d drawer) oneIn(n int) bool { return d.IntN(n) == 0 }

// oneOf returns the zero value if there is no choice.
func oneOf[T any](d drawer, choices ...T) (chosen T) {
	if len(choices) > 0 {
		chosen = choices[d.IntN(len(choices))]
	}
	return chosen
}

// rarely returns one of the odd values once in n times.
func rarely[T any](d drawer, n int, usual T, odd ...T) T {
	if d.oneIn(n) {
		return oneOf(d, odd...)
	}
	return usual
}

// several mostly returns one to three items.
func several[T any](d drawer, draw func() T) []T {
	items := make([]T, rarely(d, 60, oneOf(d, 1, 1, 2, 3), 0))
	for i := range items {
		items[i] = draw()
	}
	return items
}

func shuffled[T any](d drawer, items []T) []T {
	d.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

// someOf keeps each item half of the time. The result is never nil.
func someOf[T any](d drawer, items []T) []T {
	return slices.DeleteFunc(append([]T{}, items...), func(T) bool { return d.oneIn(2) })
}

func (d drawer) uuid() [16]byte {
	return [16]byte{1, byte(d.Uint32()), byte(d.Uint32()), byte(d.Uint32())}
}

// timeoutMillis is long enough that no request fails by it.
const timeoutMillis = 120_000
