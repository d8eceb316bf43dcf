package interop

import (
	"errors"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

const (
	// clusterID has the form that Kafka gives its own.
	clusterID = "Z29rcmFmdC1pbnRlcm9wLQ"
	// soleController is the id of the controller in a quorum of one.
	soleController = 3000
	// never is an interval that no test sees the end of.
	never = 24 * time.Hour
)

// side is one of the two controllers that are compared, known only by what it says on the wire.
type side struct {
	t    *testing.T
	addr string
	conn net.Conn
	// depose makes the controller lose its leadership. It is then elected again.
	depose func()

	log   *metadata.Builder
	image *metadata.Image
	// fresh is the records that the last look at the log found.
	fresh   []metadata.Record
	symbols symbols
}

func newSide(t *testing.T, addr string) *side {
	s := &side{t: t, addr: addr, image: new(metadata.Image), log: metadata.NewBuilder(new(metadata.Image)), symbols: symbols{}}
	t.Cleanup(s.hangUp)
	return s
}

func kafkaController(t *testing.T, settings kafka.Settings, formatFlags ...string) (*kafka.Server, *side) {
	addr := freeAddr(t)
	server := &kafka.Server{Jars: jars(t), Dir: t.TempDir(), Settings: kafka.ControllerSettings(soleController, addr).With(kafka.BootstrapServers(addr), withACLs(), kafka.Settings{
		// Nothing may happen by itself.
		"broker.session.timeout.ms":           fmt.Sprint(never.Milliseconds()),
		"unclean.leader.election.interval.ms": fmt.Sprint(never.Milliseconds()),
		"auto.leader.rebalance.enable":        "false", "metadata.max.idle.interval.ms": "0",
		// A heartbeat that waits for half of this is refused.
		"broker.heartbeat.interval.ms":       fmt.Sprint(waitLimit.Milliseconds()),
		"controller.quorum.append.linger.ms": "0", "controller.quorum.election.timeout.ms": "10",
	}, settings)}
	must(t, server.Format(bounded(t), clusterID, append(formatFlags, "--standalone")...))
	must(t, server.Start(t.Context()))
	killAtEnd(t, "Kafka's controller", server)
	s := newSide(t, addr)
	s.depose = func() {
		// A vote request with a later epoch makes the leader step down.
		vote := kmsg.NewPtrVoteRequest()
		vote.Topics = []kmsg.VoteRequestTopic{{Topic: protocol.MetadataTopic, Partitions: []kmsg.VoteRequestTopicPartition{
			{CandidateID: soleController + 1, CandidateEpoch: int32(s.image.Epoch()) + 1},
		}}}
		s.send(vote)
	}
	eventually(t, "Kafka's controller registers itself", func() error {
		if err := s.readLog(); err != nil {
			return err
		}
		for record := range s.image.Records() {
			if _, ok := record.(*metadata.RegisterControllerRecord); ok {
				return nil
			}
		}
		return errors.New("it is not in the log")
	})
	return server, s
}

func ourController(t *testing.T, sessionTimeout time.Duration, release string) *side {
	config := controller.Config{
		NodeID: soleController, ClusterID: clusterID, Memory: new(raftlog.Memory), Listen: freeAddr(t), ReleaseVersion: release,
		SessionTimeout: sessionTimeout, UncleanElectionInterval: never, DisablePreferredElections: true,
	}
	var node *controller.Node
	open := func() {
		var err error
		node, err = controller.Open(config)
		must(t, err)
		must(t, node.Ready(bounded(t)))
	}
	open()
	t.Cleanup(func() { must(t, node.Close()) })
	s := newSide(t, config.Listen)
	s.depose = func() {
		s.hangUp()
		must(t, node.Close())
		open()
	}
	must(t, s.readLog())
	return s
}

func (s *side) hangUp() {
	if s.conn != nil {
		_ = s.conn.Close()
		s.conn = nil
	}
}

func (s *side) exchange(request kmsg.Request) (_ kmsg.Response, err error) {
	if s.conn == nil {
		if s.conn, err = new(net.Dialer).DialContext(s.t.Context(), "tcp", s.addr); err != nil {
			return nil, err
		}
	}
	_ = s.conn.SetDeadline(time.Now().Add(waitLimit))
	_, _ = s.conn.Write(protocol.AppendRequest(nil, request, 1, false)) // if it fails, so does the read
	frame, err := protocol.ReadFrame(s.conn, protocol.MaxResponseBytes)
	if err != nil {
		s.hangUp()
		return nil, err
	}
	response, _, err := protocol.ParseResponse(frame, request, 1)
	return response, err
}

func (s *side) send(request kmsg.Request) kmsg.Response {
	response, err := s.exchange(request)
	if err != nil {
		s.t.Fatalf("%v, sending %s", err, requestText(request))
	}
	return response
}

// ask sends a request, and reads what that has added to the log.
func (s *side) ask(request kmsg.Request) kmsg.Response {
	response := s.send(request)
	eventually(s.t, "the log can be read", s.readLog)
	return response
}

// readLog fetches up to the high watermark.
func (s *side) readLog() error {
	s.fresh = nil
	for epoch := int32(s.image.Epoch()); ; {
		at := kmsg.NewFetchRequestTopicPartition()
		at.CurrentLeaderEpoch = epoch
		at.FetchOffset = int64(s.image.NextOffset())
		at.LastFetchedEpoch = int32(s.image.Epoch())
		fetch := kmsg.NewPtrFetchRequest()
		fetch.Version = 17
		fetch.MaxBytes = 1 << 20
		fetch.Topics = []kmsg.FetchRequestTopic{
			{TopicID: protocol.MetadataTopicID(), Partitions: []kmsg.FetchRequestTopicPartition{at}},
		}
		response, err := s.exchange(fetch)
		if err != nil {
			return err
		}
		fetched := response.(*kmsg.FetchResponse)
		if err := kerr.ErrorForCode(fetched.ErrorCode); err != nil {
			return err
		}
		got := fetched.Topics[0].Partitions[0]
		if got.CurrentLeader.LeaderEpoch > epoch {
			epoch = got.CurrentLeader.LeaderEpoch
			continue
		}
		if err := kerr.ErrorForCode(got.ErrorCode); err != nil {
			return err
		}
		s.apply(got.RecordBatches)
		if int64(s.image.NextOffset()) >= got.HighWatermark {
			return nil
		}
	}
}

func (s *side) apply(batches []byte) {
	for len(batches) > 0 {
		batch, rest, err := metadata.ParseBatch(batches)
		must(s.t, err)
		must(s.t, s.log.Apply(batch))
		s.fresh = append(s.fresh, batch.Records...)
		batches = rest
	}
	s.image = s.log.Image()
}

func (s *side) failOver() {
	epoch := s.image.Epoch()
	s.depose()
	eventually(s.t, "the controller is active again", func() error {
		if err := s.readLog(); err != nil || s.image.Epoch() == epoch {
			return errors.Join(err, errors.New("it has not been elected"))
		}
		return s.active()
	})
}

// active checks that the controller is active. Only an active one answers this request with STALE_BROKER_EPOCH.
func (s *side) active() error {
	answer := s.send(&kmsg.AllocateProducerIDsRequest{BrokerID: soleController}).(*kmsg.AllocateProducerIDsResponse)
	if answer.ErrorCode != kerr.StaleBrokerEpoch.Code {
		return fmt.Errorf("it answers with error %d", answer.ErrorCode)
	}
	return nil
}

// registration returns a request from a broker that supports every feature level of the controller.
func (s *side) registration(id metadata.NodeID, rack string) *kmsg.BrokerRegistrationRequest {
	req := kmsg.NewPtrBrokerRegistrationRequest()
	req.Version = 4
	req.BrokerID = id
	req.ClusterID = clusterID
	req.Rack = &rack
	req.LogDirs = [][16]byte{{1, byte(id)}}
	req.Features = []kmsg.BrokerRegistrationRequestFeature{{Name: metadata.KRaftVersion, MaxSupportedVersion: 1}}
	for name, level := range s.image.Features() {
		req.Features = append(req.Features, kmsg.BrokerRegistrationRequestFeature{Name: name, MaxSupportedVersion: int16(level)})
	}
	return req
}

// startBroker registers a broker, and has it unfenced.
func (s *side) startBroker(registration *kmsg.BrokerRegistrationRequest) (epoch int64) {
	registered := s.ask(registration).(*kmsg.BrokerRegistrationResponse)
	must(s.t, kerr.ErrorForCode(registered.ErrorCode))
	beat := &kmsg.BrokerHeartbeatRequest{
		BrokerID:              registration.BrokerID,
		BrokerEpoch:           registered.BrokerEpoch,
		CurrentMetadataOffset: int64(s.image.NextOffset()),
	}
	must(s.t, kerr.ErrorForCode(s.ask(beat).(*kmsg.BrokerHeartbeatResponse).ErrorCode))
	return registered.BrokerEpoch
}

func (s *side) deleteTopic(name string) {
	s.ask(&kmsg.DeleteTopicsRequest{Version: 5, TopicNames: []string{name}, TimeoutMillis: int32(waitLimit.Milliseconds())})
}
