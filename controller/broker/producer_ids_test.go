package broker_test

import (
	"sync"
	"testing"
	"time"

	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
)

func TestProducerIDsAreUniqueAndOnlyANewBlockNeedsAQuorum(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		var seen sync.Map
		take := func(agent *broker.Agent, count int) {
			for range count {
				id, err := agent.NewProducerID(q.For(time.Second))
				if _, twice := seen.LoadOrStore(id, true); twice || err != nil {
					q.Errorf("the id %d is not new: %v", id, err)
					return
				}
			}
		}
		first, second := q.Broker(101), q.Broker(102)
		var callers sync.WaitGroup
		for _, agent := range []*broker.Agent{first, first, first, second} {
			callers.Go(func() { take(agent, 1200) })
		}
		callers.Wait()

		q.Must(first.Shutdown(q.Ctx))
		restarted := q.Broker(101)
		take(restarted, 1)
		q.KillAll()
		take(restarted, 999)
		_, err := restarted.NewProducerID(q.For(time.Second))
		q.WantError(err, nil, "asking for producer ids")
	})
}
