package kafkadir

import (
	"fmt"
	"slices"

	"github.com/gokraft/gokraft/metadata"
)

// transactions holds batches back while one of Kafka's metadata transactions is open (KIP-868), since its
// records count only if it ends. Its markers can be anywhere in a batch.
type transactions struct {
	held []heldBatch
	// begun is the offset of the open transaction's first marker.
	begun metadata.Optional[metadata.Offset]
}

type heldBatch struct {
	// logged is the batch as it is in the log. In effective, the records that do not count are NoOpRecords.
	logged, effective metadata.Batch
	remark            string
}

// add returns the batches whose effect is now known.
func (t *transactions) add(batch metadata.Batch) ([]heldBatch, error) {
	t.held = append(t.held, heldBatch{logged: batch, effective: batch})
	for i, record := range batch.Records {
		offset := batch.BaseOffset + metadata.Offset(i)
		switch record.(type) {
		case *metadata.BeginTransactionRecord:
			if t.begun.Set {
				return nil, fmt.Errorf("a transaction begins at offset %d, within another", offset)
			}
			t.begun = metadata.Some(offset)
		case *metadata.EndTransactionRecord, *metadata.AbortTransactionRecord:
			if !t.begun.Set {
				return nil, fmt.Errorf("a transaction ends at offset %d, and none has begun", offset)
			}
			if _, aborted := record.(*metadata.AbortTransactionRecord); aborted {
				t.discard(offset+1, "in a transaction that was aborted")
			}
			t.begun.Set = false
		}
	}
	if t.begun.Set {
		return nil, nil
	}
	return t.take(), nil
}

// finish returns the batches that are still held at the end of the log, without the open transaction's effect.
func (t *transactions) finish(end metadata.Offset) []heldBatch {
	t.discard(end, "in a transaction that has not ended")
	return t.take()
}

func (t *transactions) take() []heldBatch {
	held := t.held
	t.held = nil
	return held
}

// discard takes the effect from the open transaction's records before end. The quorum's own records are no part of it:
// a new leader announces itself first, and then aborts what its predecessor left open.
func (t *transactions) discard(end metadata.Offset, remark string) {
	for i := len(t.held) - 1; i >= 0 && t.held[i].logged.NextOffset() > t.begun.Value; i-- {
		held := &t.held[i]
		if isControl(held.logged) {
			continue
		}
		held.remark = remark
		held.effective.Records = slices.Clone(held.effective.Records)
		for offset := max(t.begun.Value, held.logged.BaseOffset); offset < min(end, held.logged.NextOffset()); offset++ {
			held.effective.Records[offset-held.logged.BaseOffset] = new(metadata.NoOpRecord)
		}
	}
}

func isControl(batch metadata.Batch) bool {
	switch batch.Records[0].(type) {
	case *metadata.LeaderChangeRecord, *metadata.KRaftVersionRecord, *metadata.VotersRecord:
		return true
	}
	return false
}
