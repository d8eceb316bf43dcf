// This file starts Kafka's old controllers again after an import, as a service manager that nobody has told would.

package interop

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/metadata"
)

// reviveJava starts a majority of the old quorum, which elects a leader and writes a second history.
// Then ours goes down, so that the brokers look for a leader and find only that one.
func (j *journey) reviveJava(t *testing.T) {
	const fork = "of-the-second-history"
	ours := j.controllers[j.first]
	for _, id := range j.others() {
		j.java[id].LogRequests = true
		must(t, j.java[id].Start(t.Context()))
		defer j.java[id].Kill()
	}
	eventually(t, "the old controllers write a second history", func() (err error) {
		for _, id := range j.others() {
			if err = createAt(t, j.voters[id], fork); err == nil {
				break
			}
		}
		return err
	})
	j.wantOursActive(t)

	ours.Kill()
	for _, id := range j.others() {
		j.awaitFetchesFromBrokers(t, j.java[id])
	}
	must(t, ours.Start(j.whole.Context()))
	j.wantOursActive(t)
	for id := range j.brokers {
		if err := j.lookUp(t, id, fork); !errors.Is(err, kerr.UnknownTopicOrPartition) {
			t.Errorf("asked for the topic of the second history, broker %d answers %v", id, err)
		}
	}
	for _, id := range j.others() {
		eventually(t, fmt.Sprintf("the old controller %d is in the second history", id), func() error { return hasTopic(j.java[id], fork) })
	}
}

func (j *journey) awaitFetchesFromBrokers(t *testing.T, old *kafka.Server) {
	for id := range j.brokers {
		eventually(t, fmt.Sprintf("broker %d fetches from an old controller", id), func() error {
			j.wantAllRunning(t)
			if !strings.Contains(old.Output(), fmt.Sprintf(`"clientId":"raft-client-%d"`, id)) {
				return errors.New("that has logged no such request")
			}
			return nil
		})
	}
}

func createAt(t *testing.T, addr, topic string) error {
	s := newSide(t, addr)
	defer s.hangUp()
	response, err := s.exchange(&kmsg.CreateTopicsRequest{
		Version: 7, TimeoutMillis: int32(10 * time.Second / time.Millisecond),
		Topics: []kmsg.CreateTopicsRequestTopic{{Topic: topic, NumPartitions: 1, ReplicationFactor: 3}},
	})
	if err != nil {
		return err
	}
	if err := kerr.ErrorForCode(response.(*kmsg.CreateTopicsResponse).Topics[0].ErrorCode); !errors.Is(err, kerr.TopicAlreadyExists) {
		return err
	}
	return nil
}

// wantOursActive demands that what is written through a broker goes into our log.
func (j *journey) wantOursActive(t *testing.T) {
	j.propagate(t)
	if leader := j.leaderByBroker(t); leader != j.first {
		t.Fatalf("the brokers follow controller %d", leader)
	}
	j.wantUndisturbed(t, j.image(t))
}

// leaderByBroker returns the active controller, be it ours or Kafka's.
func (c *stock) leaderByBroker(t *testing.T) (leader metadata.NodeID) {
	request := &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: protocol.MetadataTopic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}}
	eventually(t, "a broker describes the quorum", func() error {
		quorum, err := request.RequestWith(attempt(t), c.client)
		if err == nil {
			err = kerr.ErrorForCode(quorum.ErrorCode)
		}
		if err != nil {
			return err
		}
		leader = quorum.Topics[0].Partitions[0].LeaderID
		return kerr.ErrorForCode(quorum.Topics[0].Partitions[0].ErrorCode)
	})
	return leader
}
