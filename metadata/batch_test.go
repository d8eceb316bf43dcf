package metadata_test

import (
	"bytes"
	"hash/crc32"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

func sampleBatch() metadata.Batch {
	return metadata.Batch{BaseOffset: 40, Epoch: 3, Time: time.UnixMilli(1_700_000_000_000), Records: []metadata.Record{
		&metadata.TopicRecord{Name: strings.Repeat("t", 200), ID: topicID(1)},
		new(metadata.NoOpRecord),
	}}
}

func encode(t *testing.T, batch metadata.Batch) []byte {
	t.Helper()
	encoded, err := batch.AppendBinary(nil)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func TestAnotherImplementationReadsOurBatches(t *testing.T) {
	encoded := encode(t, sampleBatch())
	var got kmsg.RecordBatch
	if err := got.ReadFrom(encoded); err != nil {
		t.Fatal(err)
	}
	var records []byte
	for i, r := range sampleBatch().Records {
		value, _ := metadata.AppendRecord(nil, r)
		framed := kmsg.Record{OffsetDelta: int32(i), Value: value}
		framed.Length = int32(len(framed.AppendTo(nil)) - 1)
		records = framed.AppendTo(records)
	}
	want := kmsg.RecordBatch{
		FirstOffset: 40, Length: int32(len(encoded) - 12), PartitionLeaderEpoch: 3, Magic: 2,
		CRC:             int32(crc32.Checksum(encoded[21:], crc32.MakeTable(crc32.Castagnoli))),
		LastOffsetDelta: 1, FirstTimestamp: 1_700_000_000_000, MaxTimestamp: 1_700_000_000_000,
		ProducerID: -1, ProducerEpoch: -1, FirstSequence: -1, NumRecords: 2, Records: records,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBatchesRoundTrip(t *testing.T) {
	control := sampleBatch()
	control.Records = []metadata.Record{
		&metadata.LeaderChangeRecord{Leader: 2, Voters: []metadata.VoterKey{{ID: 1}, {ID: 2}}},
		&metadata.KRaftVersionRecord{Version: 1},
		&metadata.VotersRecord{Voters: []metadata.Voter{{ID: 2, Endpoints: []metadata.VoterEndpoint{{Listener: "CONTROLLER", Host: "c2", Port: 9093}}}}},
	}
	rest := append(encode(t, control), encode(t, sampleBatch())...)
	for _, want := range []metadata.Batch{control, sampleBatch()} {
		var got metadata.Batch
		var err error
		if got, rest, err = metadata.ParseBatch(rest); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestDamagedBatchesAreRefused(t *testing.T) {
	encoded := encode(t, sampleBatch())
	for i := range encoded {
		if _, _, err := metadata.ParseBatch(encoded[:i]); err == nil {
			t.Errorf("cut to %d bytes: accepted", i)
		}
		damaged := bytes.Clone(encoded)
		damaged[i] ^= 0x10
		outsideChecksum := i < 8 || (i >= 12 && i < 16) // offset and epoch
		if _, _, err := metadata.ParseBatch(damaged); err == nil && !outsideChecksum {
			t.Errorf("byte %d flipped: accepted", i)
		}
	}
}

func TestBatchesThatKafkaWouldRefuseAreNotWritten(t *testing.T) {
	repeat := func(r metadata.Record, n int) (records []metadata.Record) {
		for range n {
			records = append(records, r)
		}
		return records
	}
	for want, records := range map[string][]metadata.Record{
		"not 0":         nil,
		"not 10001":     repeat(new(metadata.NoOpRecord), 10_001),
		"cannot share":  {new(metadata.NoOpRecord), new(metadata.KRaftVersionRecord)},
		"holds at most": repeat(&metadata.TopicRecord{Name: strings.Repeat("x", 30_000)}, 300),
	} {
		if _, err := (metadata.Batch{Records: records}).AppendBinary(nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
