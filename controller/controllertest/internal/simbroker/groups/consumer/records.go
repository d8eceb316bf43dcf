package consumer

import (
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// A group is stored in Kafka's records, so that Kafka's tools can show them. kmsg does not have these.
// A key is a type, the group's id and, for some types, a member's id or a pattern. A value begins with its version,
// which is 0, and each struct in it ends with its tagged fields.

type recordType int16

const (
	epochRecord       recordType = 3
	memberRecord      recordType = 5
	targetEpochRecord recordType = 6
	targetRecord      recordType = 7
	assignmentRecord  recordType = 8
	patternRecord     recordType = 16
)

// GroupOf returns the group that a key of the offsets topic belongs to, if it is one of this package's.
func GroupOf(key []byte) (id string, ok bool) {
	r := kbin.Reader{Src: key}
	switch recordType(r.Int16()) {
	case epochRecord, memberRecord, targetEpochRecord, targetRecord, assignmentRecord, patternRecord:
		return r.String(), true
	}
	return "", false
}

func (g *Group) key(of recordType, names ...string) []byte {
	key := kbin.AppendString(kbin.AppendInt16(nil, int16(of)), g.id)
	for _, name := range names {
		key = kbin.AppendString(key, name)
	}
	return key
}

func newValue() []byte { return kbin.AppendInt16(nil, 0) }

// endStruct appends the tagged fields. No struct here has more than one, and its tag is 0.
func endStruct(value, tagged []byte) []byte {
	var tags kmsg.Tags
	if tagged != nil {
		tags.Set(0, tagged)
	}
	return tags.AppendEach(kbin.AppendUvarint(value, uint32(tags.Len())))
}

// readTagged reads the end of a struct. A field that is not there reads as zeros.
func readTagged(r *kbin.Reader) *kbin.Reader {
	tagged := new(kbin.Reader)
	tags := kmsg.ReadTags(r)
	tags.Each(func(_ uint32, field []byte) { tagged.Src = field })
	return tagged
}

func appendList[Item any](value []byte, items []Item, appendItem func([]byte, Item) []byte) []byte {
	value = kbin.AppendCompactArrayLen(value, len(items))
	for _, item := range items {
		value = appendItem(value, item)
	}
	return value
}

func readList[Item any](r *kbin.Reader, readItem func() Item) (items []Item) {
	for range r.CompactArrayLen() {
		items = append(items, readItem())
	}
	return items
}

func (g *Group) writeEpochs() {
	g.write(g.key(epochRecord), endStruct(kbin.AppendInt32(newValue(), int32(g.epoch)), kbin.AppendInt64(nil, g.topicsHash)))
	g.write(g.key(targetEpochRecord),
		endStruct(kbin.AppendInt32(newValue(), int32(g.targetEpoch)), kbin.AppendInt64(nil, max(g.assignedAt.UnixMilli(), 0))))
}

func (g *Group) writePattern(pattern string) {
	found := g.patterns[pattern]
	value := appendList(newValue(), found.topics, kbin.AppendCompactString)
	value = kbin.AppendInt64(value, int64(found.offset))
	value = kbin.AppendInt64(value, found.at.UnixMilli())
	g.write(g.key(patternRecord, pattern), endStruct(value, nil))
}

func (g *Group) writeMember(m Member) {
	g.write(g.key(memberRecord, m.ID), m.subscriptionValue())
	g.write(g.key(targetRecord, m.ID), endStruct(appendHoldings(newValue(), heldSince(0, slices.Values(m.target)), false), nil))
	g.write(g.key(assignmentRecord, m.ID), m.assignmentValue())
}

func (g *Group) eraseMember(id string) {
	for _, of := range []recordType{assignmentRecord, targetRecord, memberRecord} {
		g.write(g.key(of, id), nil)
	}
}

func (m Member) subscriptionValue() []byte {
	value := kbin.AppendCompactNullableString(newValue(), m.InstanceID)
	value = kbin.AppendCompactNullableString(value, m.rack)
	value = kbin.AppendCompactString(value, m.ClientID)
	value = kbin.AppendCompactString(value, m.ClientHost)
	value = appendList(value, m.topics, kbin.AppendCompactString)
	value = kbin.AppendCompactString(value, m.pattern)
	value = kbin.AppendInt32(value, m.RebalanceTimeoutMillis)
	value = kbin.AppendCompactNullableString(value, m.assignor)
	if m.Classic == nil {
		return endStruct(value, nil)
	}
	classic := kbin.AppendInt32([]byte{notNull}, m.Classic.SessionTimeoutMillis)
	classic = appendList(classic, m.Classic.Protocols, func(to []byte, p kmsg.JoinGroupRequestProtocol) []byte {
		return endStruct(kbin.AppendCompactBytes(kbin.AppendCompactString(to, p.Name), p.Metadata), nil)
	})
	return endStruct(value, endStruct(classic, nil))
}

// notNull goes before a struct that could be null.
const notNull = 1

func (m *Member) readSubscription(r *kbin.Reader) {
	m.InstanceID = r.CompactNullableString()
	m.rack = r.CompactNullableString()
	m.ClientID = r.CompactString()
	m.ClientHost = r.CompactString()
	m.topics = readList(r, r.CompactString)
	m.pattern = r.CompactString()
	m.RebalanceTimeoutMillis = r.Int32()
	m.assignor = r.CompactNullableString()
	if classic := readTagged(r); classic.Int8() == notNull {
		m.Classic = &Classic{SessionTimeoutMillis: classic.Int32()}
		m.Classic.Protocols = readList(classic, func() kmsg.JoinGroupRequestProtocol {
			p := kmsg.JoinGroupRequestProtocol{Name: classic.CompactString(), Metadata: classic.CompactBytes()}
			readTagged(classic)
			return p
		})
	}
}

func (m Member) assignmentValue() []byte {
	value := kbin.AppendInt32(newValue(), int32(m.Epoch))
	value = kbin.AppendInt32(value, int32(m.previousEpoch))
	value = kbin.AppendInt8(value, int8(m.progress))
	value = appendHoldings(value, m.assigned, true)
	value = appendHoldings(value, m.revoking, true)
	return endStruct(value, nil)
}

func (m *Member) readAssignment(r *kbin.Reader) {
	m.Epoch = Epoch(r.Int32())
	m.previousEpoch = Epoch(r.Int32())
	m.progress = progress(r.Int8())
	m.assigned = readHoldings(r)
	m.revoking = readHoldings(r)
}

func appendHoldings(value []byte, held holdings, withEpochs bool) []byte {
	return appendList(value, byTopic(maps.Keys(held)), func(to []byte, t topicPartitions) []byte {
		to = appendList(kbin.AppendUuid(to, t.topic), t.ids, kbin.AppendInt32)
		if !withEpochs {
			return endStruct(to, nil)
		}
		return endStruct(to, appendList(nil, t.ids, func(epochs []byte, id int32) []byte {
			return kbin.AppendInt32(epochs, int32(held[Partition{t.topic, metadata.PartitionID(id)}]))
		}))
	})
}

func readHoldings(r *kbin.Reader) holdings {
	held := holdings{}
	for range r.CompactArrayLen() {
		topic := r.Uuid()
		ids := readList(r, r.Int32)
		epochs := readTagged(r)
		epochs.CompactArrayLen()
		for _, id := range ids {
			held[Partition{topic, metadata.PartitionID(id)}] = Epoch(epochs.Int32())
		}
	}
	return held
}

// Load returns the group that these values, by their keys, describe. It keeps the map.
func Load(id string, stored map[string][]byte) *Group {
	g := &Group{
		id: id, epoch: 1, targetEpoch: 1, journal: journal{stored: stored},
		members: map[string]Member{}, patterns: map[string]resolution{},
		static: map[string]string{}, holders: map[Partition]int{}, votes: map[string]int{}, patternUsers: map[string]int{},
	}
	for key, value := range stored {
		g.read(&kbin.Reader{Src: []byte(key)}, &kbin.Reader{Src: value[len(newValue()):]})
	}
	for _, m := range g.members {
		g.index(m, +1)
	}
	return g
}

// read trusts the record, since only coordinators write the offsets topic.
func (g *Group) read(key, value *kbin.Reader) {
	of := recordType(key.Int16())
	_ = key.String() // the group's id
	name := key.String()
	m := g.members[name]
	m.ID = name
	switch of {
	case epochRecord:
		g.epoch = Epoch(value.Int32())
		g.topicsHash = readTagged(value).Int64()
	case targetEpochRecord:
		g.targetEpoch = Epoch(value.Int32())
		g.assignedAt = time.UnixMilli(readTagged(value).Int64())
	case patternRecord:
		g.patterns[name] = resolution{readList(value, value.CompactString), metadata.Offset(value.Int64()), time.UnixMilli(value.Int64())}
	case memberRecord:
		m.readSubscription(value)
		g.members[name] = m
	case targetRecord:
		m.target = slices.SortedFunc(maps.Keys(readHoldings(value)), comparePartitions)
		g.members[name] = m
	case assignmentRecord:
		m.readAssignment(value)
		g.members[name] = m
	}
}
