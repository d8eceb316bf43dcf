package interop

import (
	"testing"
)

// TestStockBrokers runs its scenarios on one cluster, since starting a broker is what takes time.
func TestStockBrokers(t *testing.T) {
	t.Parallel()
	c := startStock(t)
	run := func(name string, scenario func(*testing.T)) {
		if !t.Run(name, func(t *testing.T) {
			scenario(t)
			c.wantNoMetadataErrors(t)
		}) {
			t.FailNow() // the cluster is in no state for the rest
		}
	}
	run("topics and configs", c.topicsAndConfigs)
	run("values and labels", c.valuesAndLabels)
	run("users and ACLs", c.usersAndACLs)
	run("transactions and groups", c.transactionsAndGroups)
	run("groups of every type", c.groupsOfEveryType)

	numbers := startLoad(t, c)
	underLoad := func(name string, fault func(*testing.T, *load)) {
		run(name, func(t *testing.T) {
			numbers.awaitProgress(t)
			fault(t, numbers)
			c.settle(t)
			numbers.verify(t, c)
		})
	}
	underLoad("a leading broker is killed", c.killLeader)
	underLoad("the active controller is killed", c.killActiveController)
	underLoad("the active controller is paused", c.pauseActiveController)
	underLoad("the whole quorum restarts", c.restartQuorum)
	underLoad("a rolling restart", c.rollBrokers)
	underLoad("a new broker joins by a snapshot", c.joinBySnapshot)
	underLoad("a reassignment", c.reassign)
}
