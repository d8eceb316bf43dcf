package active

import (
	"slices"
	"time"

	"github.com/gokraft/gokraft/controller/internal/decide"
)

// fullPassPause separates the passes of an election that has more than one pass's worth to do.
const fullPassPause = 10 * time.Millisecond

// chores is the work that comes with time, not with a request.
type chores struct {
	timer *time.Timer
	all   []*chore
}

type chore struct {
	due time.Time
	// run returns how long to wait before the next time.
	run func() (time.Duration, error)
}

func newChores(t *tenure) *chores {
	c, now := new(chores), time.Now()
	scanInterval := max(t.SessionTimeout/8, time.Millisecond)
	c.all = append(c.all,
		&chore{now.Add(scanInterval), func() (time.Duration, error) { return t.fenceSilentBroker(scanInterval) }},
		&chore{now.Add(t.UncleanInterval), func() (time.Duration, error) { return t.pass(decide.UncleanPass, t.UncleanInterval) }})
	if t.PreferredInterval > 0 {
		c.all = append(c.all,
			&chore{now.Add(t.PreferredInterval), func() (time.Duration, error) { return t.pass(decide.PreferredPass, t.PreferredInterval) }})
	}
	c.timer = time.NewTimer(time.Until(c.next().due))
	return c
}

func (c *chores) next() *chore {
	return slices.MinFunc(c.all, func(a, b *chore) int { return a.due.Compare(b.due) })
}

func (c *chores) runNext() error {
	next := c.next()
	wait, err := next.run()
	next.due = time.Now().Add(wait)
	c.timer.Reset(time.Until(c.next().due))
	return err
}

func (c *chores) stop() { c.timer.Stop() }

// fenceSilentBroker takes one broker at a time, so that each fencing sees the one before. Two
// worked out from the same state would each put the other's broker back into the ISR.
func (t *tenure) fenceSilentBroker(scanInterval time.Duration) (time.Duration, error) {
	id, expired := t.sessions.Expire(time.Now())
	if !expired {
		return scanInterval, nil
	}
	return 0, t.begin(func(s decide.State) (decide.Result, error) { return decide.Expire(s, id, t.SessionTimeout) })
}

func (t *tenure) pass(elect func(decide.State) decide.Result, interval time.Duration) (time.Duration, error) {
	err := t.begin(func(s decide.State) (decide.Result, error) {
		result := elect(s)
		if len(result.Records) == decide.MaxElectionsPerPass {
			interval = fullPassPause
		}
		return result, nil
	})
	return interval, err
}
