package groups

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
)

func TestProtocolVote(t *testing.T) {
	for want, preferences := range map[string][][]string{
		"majority": {{"a", "majority"}, {"majority", "a"}, {"majority", "a"}},
		"common":   {{"a", "common"}, {"a", "common"}, {"common"}},
		"leader's": {{"leader's", "a"}, {"a", "leader's"}},
	} {
		g := new(group)
		for _, names := range preferences {
			m := new(member)
			for _, name := range names {
				m.protocols = append(m.protocols, kmsg.JoinGroupRequestProtocol{Name: name})
			}
			g.members = append(g.members, m)
		}
		if got := g.vote(); got != want {
			t.Errorf("%q chose %q, want %q", preferences, got, want)
		}
	}
}

// storedPartition is a partition that is only read.
type storedPartition struct {
	Partition
	log partition.Log
}

func (p *storedPartition) Contents() partition.Contents { return p.log.Contents() }

func (p *storedPartition) write(value []byte) {
	p.log.Append(partition.NewBatch(partition.Record{Key: offsetKey("g", "t", 0), Value: value}).At(p.log.End, 0))
}

func TestACoordinatorLoadsItsWholeLogAndThenOnlyWhatIsReplicated(t *testing.T) {
	commit := func(offset int64) []byte {
		return (&kmsg.OffsetCommitValue{Version: valueVersion, Offset: offset}).AppendTo(nil)
	}
	p := new(storedPartition)
	p.write(commit(1))
	c := NewCoordinator(p, Settings{})
	wantOffset := func(when string, want int64) {
		t.Helper()
		c.catchUp()
		if got := c.offsets["g"][controller.TopicPartition{Topic: "t"}].Offset; got != want {
			t.Errorf("%s, the offset is %d, want %d", when, got, want)
		}
	}
	wantOffset("after loading", 1)
	p.write(commit(2))
	wantOffset("before the commit is replicated", 1)
	p.log.HighWatermark = p.log.End
	wantOffset("after it is", 2)

	p.write(nil)
	p.log.HighWatermark = p.log.End
	c.catchUp()
	if c.existing("g") != nil {
		t.Error("the group outlives the tombstone of its only offset")
	}
}
