package interop

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/metadata"
)

// TestDifferentialLapsedSession covers what needs a clock: a broker that registers after its
// session has lapsed, and before the controller has fenced it.
func TestDifferentialLapsedSession(t *testing.T) {
	t.Parallel()
	const timeout = 2 * time.Second
	_, kafkas := kafkaController(t, kafka.Settings{
		"broker.session.timeout.ms": fmt.Sprint(timeout.Milliseconds()),
	}, "--release-version", "4.3-IV0")
	ours := ourController(t, timeout, "4.3")
	for _, clean := range []bool{true, false} {
		var outcomes [2]metadata.Partition
		for i, s := range []*side{kafkas, ours} {
			// The controller's check may come first. It is then tried again.
			eventually(t, "a registration beats the fencing", func() (err error) {
				outcomes[i], err = s.replaceLapsedLeader(clean)
				return err
			})
		}
		if outcomes[0] != outcomes[1] || outcomes[0].Leader != metadata.NoLeader {
			t.Errorf("after a clean stop: %v\nKafka: %+v\nours:  %+v", clean, outcomes[0], outcomes[1])
		}
	}
}

func (s *side) replaceLapsedLeader(clean bool) (metadata.Partition, error) {
	defer func() {
		s.deleteTopic("t")
		s.ask(&kmsg.UnregisterBrokerRequest{BrokerID: 1})
	}()
	registration := s.registration(1, "")
	if epoch := s.startBroker(registration); clean {
		registration.PreviousBrokerEpoch = epoch
	}
	s.ask(&kmsg.CreateTopicsRequest{Version: 7, TimeoutMillis: int32(waitLimit.Milliseconds()), Topics: []kmsg.CreateTopicsRequestTopic{
		{Topic: "t", NumPartitions: 1, ReplicationFactor: 1},
	}})
	if _, led := s.image.Leader("t", 0); !led {
		return metadata.Partition{}, errors.New("it was fenced before it led")
	}
	registration.IncarnationID[0]++
	for s.send(registration).(*kmsg.BrokerRegistrationResponse).ErrorCode == kerr.DuplicateBrokerRegistration.Code {
		time.Sleep(5 * time.Millisecond) // each controller looks for lapses eight times in a session
	}
	eventually(s.t, "the log can be read", s.readLog)
	if slices.ContainsFunc(s.fresh, func(r metadata.Record) bool {
		_, ok := r.(*metadata.BrokerRegistrationChangeRecord)
		return ok
	}) {
		return metadata.Partition{}, errors.New("it was fenced first")
	}
	p, _ := s.image.Partition("t", 0)
	p.TopicID = metadata.TopicID{}
	return p, nil
}
