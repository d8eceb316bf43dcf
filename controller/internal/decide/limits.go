// This file bounds what one request may cost, since every other decision waits meanwhile. docs/security.md
// lists the limits.
//
// A list that is too long is refused before any work. The rest of the cost depends on the state as well: on how
// many ACLs a filter must look at, or how many replicas a partition has. So a decision counts its steps and
// the size of its records as it goes, and stops at the first item that finds a limit passed.

package decide

import (
	"iter"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
)

const (
	// maxEntities bounds the topics, resources, ACLs, filters, users or features of an administrator's request.
	// It is ten times what one request can change.
	maxEntities = 100_000
	// maxPerBroker bounds a broker's listeners, its features and its directories.
	maxPerBroker = 1000
	// maxSteps bounds the work of a request. A step takes about a tenth of a microsecond.
	maxSteps = 5_000_000
)

// What each kind of work counts as.
const (
	stepsPerACL       = 4  // that a filter is tried on
	stepsPerPartition = 3  // to find it and answer for it
	stepsPerLookup    = 5  // of an ACL, a config or a topic's prefix
	stepsPerTopic     = 20 // to find it
	stepsPerRules     = 10 // to read a topic's settings
	stepsPerChange    = 10 // to encode and apply a change to a partition

	stepsPerPatternByte = 300 // of a regular expression, in which three bytes can name all of Unicode's letters

	parsedBytesPerStep   = 4    // of a config's value
	answeredBytesPerStep = 16   // of stored text that a response repeats
	comparedBytesPerStep = 1024 // of an ACL that a filter is tried on
	directoriesPerStep   = 64   // of a broker, among which one is sought
)

// replicaSteps is the cost of an election among that many replicas, which compares their lists with each other.
func replicaSteps(replicas int) int { return 4 + replicas + replicas*replicas/32 }

// checkLengths refuses a request that has too long a list.
func checkLengths(request kmsg.Request) error {
	length, what := 0, "topics"
	switch r := request.(type) {
	case *kmsg.CreateTopicsRequest:
		length = len(r.Topics)
	case *kmsg.CreatePartitionsRequest:
		length = len(r.Topics)
	case *kmsg.DeleteTopicsRequest:
		length = len(r.Topics) + len(r.TopicNames)
	case *kmsg.IncrementalAlterConfigsRequest:
		length, what = len(r.Resources), "resources"
	case *kmsg.AlterConfigsRequest:
		length, what = len(r.Resources), "resources"
	case *kmsg.UpdateFeaturesRequest:
		length, what = len(r.FeatureUpdates), "features"
	case *kmsg.CreateACLsRequest:
		length, what = len(r.Creations), "ACLs"
	case *kmsg.DeleteACLsRequest:
		length, what = len(r.Filters), "filters"
	case *kmsg.AlterClientQuotasRequest:
		length, what = len(r.Entries), "entities"
	case *kmsg.AlterUserSCRAMCredentialsRequest:
		length, what = len(r.Deletions)+len(r.Upsertions), "credentials"
	}
	if length > maxEntities {
		return protocol.Errorf(kerr.PolicyViolation, "the request names %d %s; the limit is %d: split it into several", length, what, maxEntities)
	}
	return nil
}

// meter is the part of a draft that knows what it has cost so far.
type meter struct {
	steps int
	// recordBytes is the encoded size of the draft's first records, of which there are measured.
	recordBytes int
	measured    int
	encoding    []byte
}

// spend counts work, and reports whether it is still within the limit. If not, the request is
// refused whatever the caller returns, so the caller only has to stop.
func (m *meter) spend(steps int) bool {
	m.steps += steps
	return m.steps <= maxSteps
}

// overrun returns the error for a limit that the draft has passed, or nil.
func (d *draft) overrun() error {
	switch {
	case !d.Divisible && len(d.Records) > metadata.MaxBatchRecords:
		return errTooManyRecords()
	case d.measure() > metadata.MaxBatchBytes:
		return errTooManyBytes()
	case d.steps > maxSteps:
		return errTooMuchWork()
	}
	return nil
}

// measure returns the least that the records take in a batch. It stops counting once they do not fit.
func (d *draft) measure() int {
	const leastFraming = 7
	for ; d.measured < len(d.Records) && d.recordBytes <= metadata.MaxBatchBytes; d.measured++ {
		d.encoding, _ = metadata.AppendRecord(d.encoding[:0], d.Records[d.measured]) // the engine reports a bad record
		d.recordBytes += len(d.encoding) + leastFraming
	}
	return d.recordBytes
}

// withinLimits yields a request's items until the draft has passed a limit.
func withinLimits[T any](d *draft, items []T) iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, item := range items {
			if d.overrun() != nil || !yield(item) {
				return
			}
		}
	}
}

// hasRoom reports whether a divisible decision may take on one more partition. Such a request is never refused
// for its size, since the broker would send the same one again. The partitions that are left are answered with
// OPERATION_NOT_ATTEMPTED, and the broker asks again for those.
func (d *draft) hasRoom() bool {
	const furtherFraming, lastRecord = 4, 128 << 10
	return d.steps <= maxSteps && d.measure()+furtherFraming*len(d.Records)+lastRecord <= metadata.MaxBatchBytes
}

func errTooManyRecords() error {
	return protocol.Errorf(kerr.PolicyViolation, "one request may write at most %d records: split it into several", metadata.MaxBatchRecords)
}

func errTooManyBytes() error {
	return protocol.Errorf(kerr.PolicyViolation, "the records take more than the limit of %d bytes: split the request into several", metadata.MaxBatchBytes)
}

func errTooMuchWork() error {
	return protocol.Errorf(kerr.PolicyViolation, "deciding the request takes more than the limit of %d steps: narrow it, or split it into several", maxSteps)
}
