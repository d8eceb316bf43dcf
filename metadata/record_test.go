package metadata

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type goldenRecord struct {
	Type    string
	Version int16
	Case    string
	Hex     string
	JSON    json.RawMessage
	value   []byte
}

func goldenRecords(t testing.TB) []goldenRecord {
	t.Helper()
	file, err := os.ReadFile("testdata/records.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var records []goldenRecord
	for line := range bytes.Lines(file) {
		var golden goldenRecord
		if err := json.Unmarshal(line, &golden); err != nil {
			t.Fatal(err)
		}
		if golden.value, err = hex.DecodeString(golden.Hex); err != nil {
			t.Fatal(err)
		}
		records = append(records, golden)
	}
	return records
}

func parseJSON(t *testing.T, text []byte) (fields map[string]any) {
	t.Helper()
	if err := json.Unmarshal(text, &fields); err != nil {
		t.Fatalf("%v in %s", err, text)
	}
	return fields
}

func TestRecordsMatchKafkasBytesAndJSON(t *testing.T) {
	types := map[string]bool{}
	for _, golden := range goldenRecords(t) {
		types[golden.Type] = true
		t.Run(fmt.Sprintf("%s/v%d/%s", golden.Type, golden.Version, golden.Case), func(t *testing.T) {
			r, err := ParseRecord(golden.value)
			if err != nil {
				t.Fatal(err)
			}
			if RecordName(r) != golden.Type {
				t.Errorf("parsed as %s", RecordName(r))
			}
			if diff := cmp.Diff(parseJSON(t, golden.JSON), parseJSON(t, RecordJSON(r))); diff != "" {
				t.Errorf("JSON (-Kafka +ours):\n%s", diff)
			}
			written, err := AppendRecord(nil, r)
			if golden.Type == "BrokerRegistrationChangeRecord" && golden.Case == "defaults" {
				// Only these samples are at a higher version than their contents need.
				var e encoder
				e.record(r, golden.Version)
				written, err = e.out, e.err
			}
			if err != nil || !bytes.Equal(written, golden.value) {
				t.Errorf("wrote %x, %v\nwant  %s", written, err, golden.Hex)
			}
		})
	}
	if len(types) != 27 {
		t.Errorf("the samples cover %d record types, want 27", len(types))
	}
}

func TestCutOrPaddedRecordsAreRefused(t *testing.T) {
	for _, golden := range goldenRecords(t) {
		for length := range len(golden.value) {
			if _, err := ParseRecord(golden.value[:length]); err == nil {
				t.Errorf("%s/%s cut to %d bytes was accepted", golden.Type, golden.Case, length)
			}
		}
		if _, err := ParseRecord(append(golden.value, 0)); err == nil {
			t.Errorf("%s/%s with a trailing byte was accepted", golden.Type, golden.Case)
		}
	}
}

func TestParseRecord(t *testing.T) {
	topicID := strings.Repeat("00", 16)
	for name, test := range map[string]struct{ hex, want string }{
		"unknown tags are skipped": {
			"01050200000007" + topicID + "03" + "010400000002" + "2801ff" + "2900",
			"PartitionChangeRecord{partitionId=7 topicId=AAAAAAAAAAAAAAAAAAAAAA leader=2}",
		},
		"wrong tag size":  {"01050200000007" + topicID + "01" + "010300000002", "wrong size"},
		"unknown type":    {"01630000", "record type 99 is unknown"},
		"newer version":   {"01140100", "NoOpRecord version 1 is unknown"},
		"other frame":     {"02140000", "frame version 2"},
		"null for string": {"01020000" + topicID + "00", "name is null"},
		"huge array":      {"010e00ffffffff0f", "entity is cut short"},
	} {
		value, _ := hex.DecodeString(test.hex)
		r, err := ParseRecord(value)
		got := fmt.Sprint(err)
		if err == nil {
			got = RecordText(r)
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestAStringThatWouldHaltJavaIsRefused(t *testing.T) {
	for length, allowed := range map[int]bool{32767: true, 32768: false} {
		_, err := AppendRecord(nil, &ConfigRecord{Value: Some(strings.Repeat("x", length))})
		if (err == nil) != allowed {
			t.Errorf("%d bytes: %v", length, err)
		}
	}
}

func TestRecordTextQuotesStringsAndHidesKeys(t *testing.T) {
	got := RecordText(&UserScramCredentialRecord{User: "a\nb", Mechanism: ScramSHA256, StoredKey: []byte("secret"), Iterations: 4096})
	want := `UserScramCredentialRecord{name="a\nb" mechanism=1 salt=(0 bytes) storedKey=(6 bytes) serverKey=(0 bytes) iterations=4096}`
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func FuzzParseRecord(f *testing.F) {
	for _, golden := range goldenRecords(f) {
		f.Add(golden.value)
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		r, err := ParseRecord(value)
		if err != nil {
			return
		}
		written, err := AppendRecord(nil, r)
		if err != nil {
			t.Fatalf("%s was read but cannot be written: %v", RecordText(r), err)
		}
		if again, err := ParseRecord(written); err != nil || RecordText(again) != RecordText(r) {
			t.Fatalf("%s did not survive being written: %v", RecordText(r), err)
		}
		if !json.Valid(RecordJSON(r)) {
			t.Fatalf("invalid JSON: %s", RecordJSON(r))
		}
	})
}
