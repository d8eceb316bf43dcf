package consumer

import (
	"bytes"
	"maps"
	"slices"

	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
)

// journal turns changes of a group into records, and can take them back if the log refuses them.
type journal struct {
	// stored has the latest value of each key, with the changes.
	stored  map[string][]byte
	changes []partition.Record
	// replaced has the value that each change took the place of.
	replaced [][]byte
}

// write does nothing if the key has that value already. A nil value deletes the key.
func (j *journal) write(key, value []byte) {
	before := j.stored[string(key)]
	if bytes.Equal(before, value) {
		return
	}
	j.changes = append(j.changes, partition.Record{Key: key, Value: value})
	j.replaced = append(j.replaced, before)
	j.set(key, value)
}

func (j *journal) set(key, value []byte) {
	j.stored[string(key)] = value
	if value == nil {
		delete(j.stored, string(key))
	}
}

// Changes returns the records for all that has changed since the last Keep or Revert.
func (j *journal) Changes() []partition.Record { return j.changes }

// Keep is called when the changes are in the log.
func (j *journal) Keep() { j.changes, j.replaced = nil, nil }

// Revert puts the group back as the log has it.
func (g *Group) Revert() {
	if len(g.changes) == 0 {
		return
	}
	for i, change := range slices.Backward(g.changes) {
		g.set(change.Key, g.replaced[i])
	}
	*g = *Load(g.id, g.stored)
}

// Tombstones returns the records that delete the group. The parts go before the whole, as in Kafka.
func (j *journal) Tombstones() (records []partition.Record) {
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(j.stored))) {
		records = append(records, partition.Record{Key: []byte(key)})
	}
	return records
}
