package metadata_test

import (
	"bytes"
	"maps"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// Kafka's numbers for three types of record.
const registerBroker, partition, partitionChange = 0, 3, 5

// versionsIn returns the version in which each of those three was last written.
func versionsIn(t *testing.T, batches []byte) map[byte]byte {
	t.Helper()
	const isControl, lengthEnd = 0x20, 12
	versions := map[byte]byte{}
	for len(batches) > 0 {
		var batch kmsg.RecordBatch
		if err := batch.ReadFrom(batches); err != nil {
			t.Fatal(err)
		}
		batches = batches[lengthEnd+batch.Length:]
		for records := batch.Records; len(records) > 0 && batch.Attributes&isControl == 0; {
			var record kmsg.Record
			if err := record.ReadFrom(records); err != nil {
				t.Fatal(err)
			}
			records = records[kbin.VarintLen(record.Length)+int(record.Length):]
			if kind := record.Value[1]; kind == registerBroker || kind == partition || kind == partitionChange {
				versions[kind] = record.Value[2]
			}
		}
	}
	return versions
}

func TestRecordsAreWrittenInTheVersionsOfTheLevel(t *testing.T) {
	for level, want := range map[metadata.FeatureLevel]map[byte]byte{
		22: {registerBroker: 3, partition: 1, partitionChange: 1},
		23: {registerBroker: 3, partition: 2, partitionChange: 2},
		29: {registerBroker: 3, partition: 2, partitionChange: 2},
		30: {registerBroker: 4, partition: 2, partitionChange: 2},
	} {
		one := metadata.NodesOf(1)
		batch := metadata.Batch{MetadataVersion: 21, Records: []metadata.Record{
			&metadata.FeatureLevelRecord{Name: metadata.MetadataVersion, Level: level},
			&metadata.RegisterBrokerRecord{Broker: 1},
			&metadata.TopicRecord{Name: "t", ID: topicID(1)},
			&metadata.PartitionRecord{TopicID: topicID(1), Replicas: one, ISR: one, Leader: 1},
			&metadata.PartitionChangeRecord{TopicID: topicID(1)},
		}}
		if got := versionsIn(t, encode(t, batch)); !maps.Equal(got, want) {
			t.Errorf("at level %d a batch has the versions %v, want %v", level, got, want)
		}

		builder := metadata.NewBuilder(new(metadata.Image))
		if err := builder.Apply(batch); err != nil {
			t.Fatal(err)
		}
		var snapshot bytes.Buffer
		if err := builder.Image().WriteSnapshot(&snapshot); err != nil {
			t.Fatal(err)
		}
		delete(want, partitionChange)
		if got := versionsIn(t, snapshot.Bytes()); !maps.Equal(got, want) {
			t.Errorf("at level %d a snapshot has the versions %v, want %v", level, got, want)
		}
	}
}

func TestWhatALevelHasNoPlaceForIsNotWritten(t *testing.T) {
	for _, test := range []struct {
		needs  metadata.FeatureLevel
		record metadata.Record
	}{
		{23, &metadata.PartitionChangeRecord{ELR: metadata.Some(metadata.NodesOf(1))}},
		{23, new(metadata.ClearElrRecord)},
		{30, &metadata.BrokerRegistrationChangeRecord{Cordoned: metadata.Some(metadata.DirectoriesOf())}},
		{33, new(metadata.UnregisterControllerRecord)},
	} {
		batch := metadata.Batch{MetadataVersion: test.needs, Records: []metadata.Record{test.record}}
		encode(t, batch)
		batch.MetadataVersion--
		if _, err := batch.AppendBinary(nil); err == nil || !strings.Contains(err.Error(), "it needs level") {
			t.Errorf("%s at level %d: %v", metadata.RecordName(test.record), batch.MetadataVersion, err)
		}
	}
}
