package interop

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

// symbols numbers the values that each controller picks for itself, such as a topic's ids, in order of appearance.
type symbols map[string][]any

func (s symbols) of(owner string, value any) int {
	if !slices.Contains(s[owner], value) {
		s[owner] = append(s[owner], value)
	}
	return slices.Index(s[owner], value)
}

// state is the image as sorted lines, which are the same for two controllers that have decided the same.
func (s *side) state() (lines []string) {
	var topic string
	for record := range s.image.Records() {
		prefix := ""
		switch r := record.(type) {
		case *metadata.KRaftVersionRecord, *metadata.VotersRecord, *metadata.RegisterControllerRecord:
			continue // each quorum describes itself
		case *metadata.RegisterBrokerRecord:
			r.Epoch = metadata.BrokerEpoch(s.symbols.of(fmt.Sprint("broker ", r.Broker), r.Epoch))
			// Kafka keeps all of these by hash.
			slices.SortFunc(r.Endpoints, func(a, b metadata.Endpoint) int { return cmp.Compare(a.Listener, b.Listener) })
			slices.SortFunc(r.Features, func(a, b metadata.FeatureRange) int { return cmp.Compare(a.Name, b.Name) })
			r.Directories = sortedDirectories(r.Directories)
			r.Cordoned.Value = sortedDirectories(r.Cordoned.Value)
		case *metadata.TopicRecord:
			topic, r.ID = r.Name, metadata.TopicID{15: byte(s.symbols.of("topic "+r.Name, r.ID))}
		case *metadata.PartitionRecord:
			prefix = topic + " "
			r.TopicID = metadata.TopicID{}
			r.ELR.Value = r.ELR.Value.Sorted()
		case *metadata.AccessControlEntryRecord:
			r.ID = metadata.UUID{}
		}
		lines = append(lines, prefix+metadata.RecordName(record)+string(metadata.RecordJSON(record)))
	}
	slices.Sort(lines)
	return lines
}

func sortedDirectories(d metadata.Directories) metadata.Directories {
	ids := d.Slice()
	slices.SortFunc(ids, func(a, b metadata.DirectoryID) int { return slices.Compare(a[:], b[:]) })
	return metadata.DirectoriesOf(ids...)
}

// answer returns a response as sorted lines, one for each item. Of an error it keeps the code, and not the
// message.
func (s *side) answer(response kmsg.Response) []string {
	lines := s.answerLines(reflect.ValueOf(response).Elem(), "")
	slices.Sort(lines)
	return slices.Compact(lines) // for an item that was named twice, one answer is as good as two
}

func (s *side) answerLines(item reflect.Value, line string) (lines []string) {
	code := item.FieldByName("ErrorCode")
	failed := code.IsValid() && code.Int() != 0
	var lists []reflect.Value
	for field, value := range item.Fields() {
		switch name := field.Name; {
		case name == "ErrorCode" && failed:
			line += " " + kerr.TypedErrorForCode(int16(code.Int())).Message
		case slices.Contains([]string{"Topic", "Partition", "ResourceType", "ResourceName", "User", "Group", "TransactionalID"}, name):
			line += " " + valueText(value)
		case name == "Entity":
			line += entityText(value)
		case failed ||
			slices.Contains([]string{
				"Version", "ThrottleMillis", "ErrorCode", "ErrorMessage", "UnknownTags",
				"AllowReplicationFactorChange",
			}, name):
		case name == "TopicID" || name == "TopidID":
			topic, _ := s.image.TopicByID(value.Interface().([16]byte))
			line += fmt.Sprintf(" id of %q", topic.Name())
		case name == "BrokerEpoch":
			for b := range s.image.Brokers() {
				if int64(b.Epoch) == value.Int() {
					line += fmt.Sprint(" epoch of ", b.ID)
				}
			}
		case value.Kind() == reflect.Slice && value.Type().Elem().Kind() == reflect.Struct:
			lists = append(lists, value)
		default:
			line += " " + name + "=" + valueText(value)
		}
	}
	for _, list := range lists {
		for i := range list.Len() {
			within := line + " /"
			switch element := list.Index(i).Interface().(type) {
			case kmsg.CreateACLsResponseResult, kmsg.DeleteACLsResponseResult: // these are known by their place alone
				within += fmt.Sprint(" #", i)
			case kmsg.CreateTopicsResponseTopicConfig:
				if element.Name == configs.Stateless {
					continue
				}
			}
			lines = append(lines, s.answerLines(list.Index(i), within)...)
		}
	}
	return append(lines, line)
}

// entityText is the same for the parts of a quota's entity in any order.
func entityText(entity reflect.Value) string {
	var parts []string
	for _, part := range entity.Seq2() {
		parts = append(parts, valueText(part))
	}
	slices.Sort(parts)
	return fmt.Sprint(parts)
}

func requestText(request kmsg.Request) string {
	return fmt.Sprintf("%s v%d %s", kmsg.NameForKey(request.Key()), request.GetVersion(), valueText(reflect.ValueOf(request)))
}

func valueText(v reflect.Value) string {
	var parts []string
	switch kind := v.Kind(); {
	case (kind == reflect.Pointer || kind == reflect.Slice) && v.IsNil():
		return "null"
	case kind == reflect.Pointer:
		return valueText(v.Elem())
	case kind == reflect.String:
		return fmt.Sprintf("%q", v)
	case kind == reflect.Array:
		return metadata.UUID(v.Interface().([16]byte)).String()
	case v.Type() == reflect.TypeFor[kmsg.ProduceRequestTopicPartition]():
		p := v.Interface().(kmsg.ProduceRequestTopicPartition)
		var header kmsg.RecordBatch
		_ = header.ReadFrom(p.Records) // of a batch that is cut short, it shows what is there
		header.Records = nil
		return fmt.Sprintf("{Partition:%d Bytes:%d %v}", p.Partition, len(p.Records), header)
	case kind == reflect.Slice:
		for _, element := range v.Seq2() {
			parts = append(parts, valueText(element))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name != "UnknownTags" && field.Name != "Version" {
				parts = append(parts, field.Name+":"+valueText(value))
			}
		}
		return "{" + strings.Join(parts, " ") + "}"
	}
	return fmt.Sprint(v)
}

// differences returns the lines that only one side has.
func differences(kafkas, ours []string) string {
	var text strings.Builder
	only := func(who string, lines, others []string) {
		for _, line := range lines {
			if _, shared := slices.BinarySearch(others, line); !shared {
				fmt.Fprintf(&text, "%s %s\n", who, line)
			}
		}
	}
	only("Kafka:", kafkas, ours)
	only("ours: ", ours, kafkas)
	return text.String()
}
