package metadata_test

import (
	"fmt"
	"log"

	"github.com/gokraft/gokraft/metadata"
)

// Records build an image, more records build the next, and a Delta tells the two apart.
func Example() {
	id := metadata.TopicID{0: 1}
	builder := metadata.NewBuilder(new(metadata.Image))
	apply := func(records ...metadata.Record) *metadata.Image {
		if err := builder.Apply(metadata.Batch{BaseOffset: builder.Image().NextOffset(), Records: records}); err != nil {
			log.Fatal(err)
		}
		return builder.Image()
	}

	before := apply(
		&metadata.TopicRecord{Name: "orders", ID: id},
		&metadata.PartitionRecord{TopicID: id, Leader: 1, Replicas: metadata.NodesOf(1, 2), ISR: metadata.NodesOf(1, 2)},
	)
	failover := &metadata.PartitionChangeRecord{
		TopicID: id, Leader: metadata.Some[metadata.NodeID](2), ISR: metadata.Some(metadata.NodesOf(2)),
	}
	after := apply(failover)

	fmt.Println(metadata.RecordText(failover))
	for change := range (metadata.Delta{Before: before, After: after}).Partitions() {
		old, now := change.Before.Value, change.After.Value
		fmt.Printf("%s: leader %d -> %d, leader epoch %d -> %d\n", now.Name(), old.Leader, now.Leader, old.LeaderEpoch, now.LeaderEpoch)
	}
	// Output:
	// PartitionChangeRecord{partitionId=0 topicId=AQAAAAAAAAAAAAAAAAAAAA isr=[2] leader=2}
	// orders-0: leader 1 -> 2, leader epoch 0 -> 1
}
