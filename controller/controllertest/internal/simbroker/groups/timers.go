package groups

import "time"

const sessionOver = "its session has timed out"

// after sets a timer, and stops the one that was there. do runs under the broker's lock, unless the timer has been
// replaced meanwhile.
func (c *Coordinator) after(timer **time.Timer, millis int32, do func()) {
	stop(timer)
	var this *time.Timer
	this = time.AfterFunc(time.Duration(millis)*time.Millisecond, func() {
		c.partition.Lock()
		defer c.partition.Unlock()
		if *timer == this && c.partition.Leading() {
			do()
			c.partition.Announce()
		}
	})
	*timer = this
}

func stop(timer **time.Timer) {
	if *timer != nil {
		(*timer).Stop()
		*timer = nil
	}
}

func (c *Coordinator) noteDrop(group, member, why string) {
	c.partition.Notef("drops %q from group %q: %s", member, group, why)
}
