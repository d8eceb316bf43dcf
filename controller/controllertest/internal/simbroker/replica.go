package simbroker

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/partition"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/transactions"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// replica is a log in one role.
type replica struct {
	*storedLog
	role        broker.Role
	leader      *broker.Leader      // nil unless it leads
	coordinator *groups.Coordinator // nil unless it leads a partition of the offsets topic
	// transactions is nil unless it leads a partition of the transactions' state topic.
	transactions *transactions.Coordinator
	// On a leader, fetched holds where each follower has said that its log ends, and starts where it begins.
	fetched, starts map[metadata.NodeID]isr.LogOffset

	// synced is set once a follower has heard from its leader that their logs agree.
	synced  bool
	backoff time.Duration
	retryAt time.Time
}

// takeRole replaces a partition's replica by one in the new role, with the same log.
func (b *Broker) takeRole(role broker.Role) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.announce()
	key := partition.KeyOf(role.Partition)
	logs := b.config.Disk.logs
	if old := b.replicas[key]; old != nil {
		old.resign()
	}
	delete(b.replicas, key)
	if role.Duty == broker.Drop {
		delete(logs, key)
		return nil
	}
	if logs[key] == nil {
		logs[key] = &storedLog{dir: b.chooseDir(role.Partition)}
	}
	r := &replica{
		storedLog: logs[key],
		role:      role,
		fetched:   map[metadata.NodeID]isr.LogOffset{},
		starts:    map[metadata.NodeID]isr.LogOffset{},
	}
	b.replicas[key] = r
	if len(b.dirs) > 1 {
		b.place(r)
	}
	if role.Duty == broker.Follow {
		b.follow(role.Partition.Leader)
		return nil
	}
	r.Epochs.Begin(role.Partition.LeaderEpoch, r.End)
	if r.leader, err = b.agent.Track(role, r.End, r.HighWatermark); err != nil {
		return err
	}
	known := r.HighWatermark
	b.tasks.Go(func() { b.announceWatermarks(r, known) })
	b.config.Witness.Leads(role, r.Contents())
	if role.Partition.Topic == transactions.StateTopic {
		b.coordinateTransactions(r)
	}
	if role.Partition.Topic == groups.OffsetsTopic {
		r.coordinator = groups.NewCoordinator(ledPartition{b.mu, b, r}, b.config.Groups)
	}
	return nil
}

// place tells the controller of a replica's directory, in the order in which the roles came.
func (b *Broker) place(r *replica) {
	previous := b.placed
	placed := make(chan struct{})
	b.placed = placed
	b.tasks.Go(func() {
		defer close(placed)
		if previous != nil {
			<-previous
		}
		// If this fails, the next role for the partition tries again.
		_ = b.agent.Place(r.role.Context, b.dirs[r.dir], r.role.Partition)
	})
}

// resign ends a replica's role, and keeps the last high watermark in the log.
func (r *replica) resign() {
	r.refresh()
	if r.coordinator != nil {
		r.coordinator.Close()
	}
}

// refresh copies the leader's high watermark into the log.
func (r *replica) refresh() {
	if r.leader != nil {
		r.HighWatermark = max(r.HighWatermark, r.leader.HighWatermark())
	}
}

// chooseDir spreads partitions over the directories by their number, so that a test knows where each is.
func (b *Broker) chooseDir(p metadata.Partition) int {
	dir := int(p.ID) % len(b.dirs)
	for b.failedDirs[dir] && len(b.failedDirs) < len(b.dirs) {
		dir = (dir + 1) % len(b.dirs)
	}
	return dir
}

// led returns a replica that this broker leads. epoch is the one that the caller expects, or -1.
func (b *Broker) led(topic metadata.Topic, id, epoch int32) (*replica, error) {
	r := b.replicas[partition.Key{Topic: topic.ID(), ID: metadata.PartitionID(id)}]
	switch _, exists := topic.Partition(metadata.PartitionID(id)); {
	case !exists:
		return nil, kerr.UnknownTopicOrPartition
	case r == nil || b.alive.Err() != nil:
		return nil, kerr.NotLeaderForPartition
	case b.failedDirs[r.dir]:
		return nil, kerr.KafkaStorageError
	case epoch >= 0 && metadata.LeaderEpoch(epoch) < r.role.Partition.LeaderEpoch:
		return nil, kerr.FencedLeaderEpoch
	case metadata.LeaderEpoch(epoch) > r.role.Partition.LeaderEpoch:
		return nil, kerr.UnknownLeaderEpoch
	case r.leader == nil || r.role.Context.Err() != nil:
		return nil, kerr.NotLeaderForPartition
	}
	r.refresh()
	return r, nil
}

func (b *Broker) ledByName(name string, id, epoch int32) (*replica, error) {
	topic, _ := b.agent.Image().Topic(name)
	return b.led(topic, id, epoch)
}

func (b *Broker) sortedReplicas() []*replica {
	return slices.SortedFunc(maps.Values(b.replicas), func(x, y *replica) int {
		return cmp.Or(cmp.Compare(x.role.Partition.Topic, y.role.Partition.Topic),
			cmp.Compare(x.role.Partition.ID, y.role.Partition.ID))
	})
}

// Progress is how far a broker has got with one partition.
type Progress struct {
	// Current is whether it has taken up its role for the leader epoch.
	Current bool
	// Offline is whether its directory has failed, and Stalled whether it does not fetch.
	Offline, Stalled   bool
	HighWatermark, End isr.LogOffset
	// Fetched is, on a leader, where each follower has said that its log ends.
	Fetched map[metadata.NodeID]isr.LogOffset
}

// Progress tells how far the broker has got with a partition.
func (b *Broker) Progress(p metadata.Partition) Progress {
	b.mu.Lock()
	defer b.mu.Unlock()
	r := b.replicas[partition.KeyOf(p)]
	if r == nil {
		return Progress{}
	}
	r.refresh()
	return Progress{
		Current:       r.role.Partition.LeaderEpoch == p.LeaderEpoch,
		Offline:       b.failedDirs[r.dir],
		Stalled:       b.stalled,
		HighWatermark: r.HighWatermark,
		End:           r.End,
		Fetched:       maps.Clone(r.fetched),
	}
}

// inRole reports whether the broker still runs, and a replica's role has not ended.
func (b *Broker) inRole(r *replica) bool { return r.role.Context.Err() == nil && b.alive.Err() == nil }
