package entry_test

import (
	"bytes"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/gokraft/gokraft/controller/internal/entry"
	"github.com/gokraft/gokraft/isr"
)

func FuzzParse(f *testing.F) {
	elections := entry.AppendElections(nil, []entry.Election{
		{Topic: "t", Leader: 2, Explanation: isr.Explanation{PassedOver: []isr.PassedOver{{Replica: 1}}}}, {Topic: "t", Partition: 1},
	})
	for _, size := range []int{10, 3000} { // the larger is compressed
		f.Add((&entry.Entry{Epoch: 1, Unfinished: []byte("{}"), Batches: []entry.Batch{
			{Cause: "a test", Elections: elections, Records: 1, Bytes: make([]byte, size)},
		}}).Marshal())
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		const bodyAt = 18
		if size, err := s2.DecodedLen(data[min(bodyAt, len(data)):]); err == nil && size > 1<<20 {
			t.Skip("Parse believes the length: an entry comes from a voter, under a checksum")
		}
		parsed, err := entry.Parse(data)
		if err != nil {
			return
		}
		if again, err := entry.Parse(parsed.Marshal()); err != nil || !bytes.Equal(again.Marshal(), parsed.Marshal()) {
			t.Fatalf("%+v did not survive being written: %v", parsed, err)
		}
		for _, batch := range parsed.Batches {
			if elections, err := entry.ParseElections(batch.Elections); err == nil {
				if again, err := entry.ParseElections(entry.AppendElections(nil, elections)); err != nil || len(again) != len(elections) {
					t.Fatalf("%+v did not survive being written: %v", elections, err)
				}
			}
		}
	})
}
