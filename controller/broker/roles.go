package broker

import (
	"context"
	"iter"
	"sync"

	"github.com/gokraft/gokraft/metadata"
)

// Duty is what a broker is to do for a partition.
type Duty string

// The duties.
const (
	Lead Duty = "lead"
	// Follow is to copy from Partition.Leader, or to wait if that is [metadata.NoLeader].
	Follow Duty = "follow"
	// Drop is to delete the copy: the topic is gone, or the partition has moved away. Do it within
	// the loop's body: the role ends with that, since the next may bring the partition back.
	Drop Duty = "drop"
)

// Token is a fencing token. Each leader of a partition has a higher one than all before it, even
// if the topic was deleted and made again. A store that refuses a lower token than the highest it
// has seen is safe from a leader that does not know yet that it has been replaced.
type Token int64

// Role is a duty for one partition, for one leader epoch.
type Role struct {
	Duty Duty
	// Partition is the state in which the role was given, or for Drop the last in which this broker had it.
	Partition metadata.Partition
	// Token is set for Lead.
	Token Token
	// Context ends when the role does, even while the loop over the roles is busy elsewhere. That
	// is always before the partition's next role is yielded.
	Context context.Context
}

// Roles yields this broker's role for each of its partitions, and from then on a new role
// whenever a partition's leader epoch changes or it leaves the broker. A slow reader gets only the latest.
// A partition that left while the broker was down gets no Drop: compare the service's data with [Agent.Image].
//
// With [Config.Exclusive], a Lead role whose context ended for want of a quorum is yielded again if
// the broker turns out to lead still.
//
// It ends by yielding an error, that of ctx or of [Agent.Err]. When the loop ends, so do all the roles that it gave.
func (a *Agent) Roles(ctx context.Context) iter.Seq2[Role, error] {
	return func(yield func(Role, error) bool) {
		ctx, cancel := context.WithCancelCause(ctx)
		book := &roleBook{self: a.config.ID, running: a.running, roles: map[partitionKey]*heldRole{}, news: make(chan struct{}, 1)}
		var keeper sync.WaitGroup
		keeper.Go(func() {
			cancel(book.keep(ctx, a.view))
			book.close(context.Cause(ctx))
		})
		defer keeper.Wait()
		defer cancel(nil)
		for ctx.Err() == nil {
			if role, ok := book.next(); ok {
				if !yield(role, nil) {
					return
				}
				if role.Duty == Drop {
					book.dropped(keyOf(&role.Partition))
				}
				continue
			}
			select {
			case <-book.news:
			case <-ctx.Done():
			}
		}
		keeper.Wait()
		yield(Role{}, context.Cause(ctx))
	}
}

type partitionKey struct {
	topic metadata.TopicID
	id    metadata.PartitionID
}

func keyOf(p *metadata.Partition) partitionKey { return partitionKey{p.TopicID, p.ID} }

// roleBook is the roles of one loop. It is kept by a goroutine of its own, so that a role ends on time.
type roleBook struct {
	self    metadata.NodeID
	running context.Context
	news    chan struct{}

	mu      sync.Mutex
	mayLead context.Context
	roles   map[partitionKey]*heldRole
	unread  []partitionKey
}

type heldRole struct {
	Role
	end    context.CancelCauseFunc // nil until the role is yielded
	queued bool
}

func (b *roleBook) keep(ctx context.Context, v *view) error {
	for last := (&sight{image: new(metadata.Image)}); ; {
		now, err := v.await(ctx, func(s *sight) bool { return s != last })
		if err != nil {
			return err
		}
		b.update(last, now)
		last = now
		select {
		case b.news <- struct{}{}:
		default:
		}
	}
}

func (b *roleBook) update(last, now *sight) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.mayLead = now.mayLead
	// Any image in which we lead comes before any in which a successor does, so its offset is a fencing token.
	token := Token(now.image.NextOffset())
	for change := range (metadata.Delta{Before: last.image, After: now.image}).Partitions() {
		before, after := &change.Before.Value, &change.After.Value
		switch had, has := before.Replicas.Contains(b.self), after.Replicas.Contains(b.self); {
		case had && !has:
			b.assign(Role{Duty: Drop, Partition: *before})
		case !has || (had && before.LeaderEpoch == after.LeaderEpoch):
		case after.Leader == b.self:
			b.assign(Role{Duty: Lead, Partition: *after, Token: token})
		default:
			b.assign(Role{Duty: Follow, Partition: *after})
		}
	}
	if last.mayLead == nil || last.mayLead == now.mayLead {
		return
	}
	for _, held := range b.roles { // the lease is back
		if held.Duty == Lead {
			p, _ := now.image.Partition(held.Partition.Topic, held.Partition.ID)
			b.assign(Role{Duty: Lead, Partition: p, Token: token})
		}
	}
}

func (b *roleBook) assign(role Role) {
	key := keyOf(&role.Partition)
	held := b.roles[key]
	if held == nil {
		held = new(heldRole)
		b.roles[key] = held
	}
	if held.end != nil {
		held.end(errSuperseded)
	}
	if !held.queued {
		b.unread = append(b.unread, key)
	}
	*held = heldRole{Role: role, queued: true}
}

func (b *roleBook) next() (Role, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(b.unread) > 0 {
		key := b.unread[0]
		b.unread = b.unread[1:]
		held, parent := b.roles[key], b.running
		held.queued = false
		if held.Duty == Lead {
			parent = b.mayLead
		}
		if parent.Err() == nil {
			held.Context, held.end = context.WithCancelCause(parent)
			return held.Role, true
		}
	}
	return Role{}, false
}

// dropped forgets a partition, unless it has come back meanwhile.
func (b *roleBook) dropped(key partitionKey) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if held := b.roles[key]; !held.queued {
		held.end(nil)
		delete(b.roles, key)
	}
}

func (b *roleBook) close(cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unread = nil
	for _, held := range b.roles {
		if held.end != nil {
			held.end(cause)
		}
	}
}
