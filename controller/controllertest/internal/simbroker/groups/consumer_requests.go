package groups

import (
	"context"
	"net"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/groups/consumer"
	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// ConsumerHeartbeat answers the one request with which a member of a consumer group joins, stays and leaves.
func (s *Server) ConsumerHeartbeat(
	ctx context.Context, from broker.Request, req *kmsg.ConsumerGroupHeartbeatRequest,
) *kmsg.ConsumerGroupHeartbeatResponse {
	resp, err := s.consumerHeartbeat(ctx, from, req)
	if err != nil {
		resp = kmsg.NewPtrConsumerGroupHeartbeatResponse()
		resp.ErrorCode, resp.ErrorMessage = protocol.ErrorFields(err)
	}
	return resp
}

func (s *Server) consumerHeartbeat(
	ctx context.Context, from broker.Request, req *kmsg.ConsumerGroupHeartbeatRequest,
) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	if err := s.checkConsumerProtocolIsOn(); err != nil {
		return nil, err
	}
	if err := consumer.CheckHeartbeat(req); err != nil {
		return nil, err
	}
	c, err := s.coordinatorOf(req.Group)
	if err != nil {
		return nil, err
	}
	g, err := c.consumerGroup(req.Group)
	if err != nil && consumer.Epoch(req.MemberEpoch) == consumer.Joining {
		g, err = c.newConsumerGroup(req.Group)
	}
	if err != nil {
		return nil, err
	}
	resp, err := g.Heartbeat(g.surroundings(), s.sender(from), req)
	if err := g.save(err); err != nil {
		return nil, err
	}
	g.heardFrom(*resp.MemberID)
	if req.MemberEpoch >= 0 {
		resp.HeartbeatIntervalMillis = millis(g.configured("consumer.heartbeat.interval.ms", g.settings.HeartbeatInterval))
	}
	// This holds for a heartbeat that has changed nothing too, since its answer may rest on an earlier one's records.
	return resp, c.awaitReplication(ctx)
}

func (s *Server) checkConsumerProtocolIsOn() error {
	if s.broker.Image().Feature(configs.GroupVersion) == 0 {
		return protocol.Errorf(kerr.UnsupportedVersion, "the consumer protocol is off: raise the feature %s to 1", configs.GroupVersion)
	}
	return nil
}

func (c *Coordinator) consumerGroup(id string) (*consumerGroup, error) {
	switch {
	case c.consumers[id] != nil:
		return c.consumers[id], nil
	case c.existing(id) != nil:
		return nil, protocol.Errorf(kerr.GroupIDNotFound, "group %q is a classic group", id)
	}
	return nil, protocol.Errorf(kerr.GroupIDNotFound, "there is no group %q", id)
}

func (s *Server) sender(from broker.Request) consumer.Sender {
	return consumer.Sender{
		ClientID:    from.ClientID,
		Host:        hostOf(from),
		MayDescribe: func(topic string) bool { return s.broker.MayDescribe(from, topic) },
	}
}

// hostOf writes a client's address as Java does.
func hostOf(from broker.Request) string {
	host, _, _ := net.SplitHostPort(from.Remote.String())
	return "/" + host
}

// DescribeConsumerGroups returns the epochs of consumer groups, and what each member has and is to have.
func (s *Server) DescribeConsumerGroups(_ context.Context, req *kmsg.ConsumerGroupDescribeRequest) *kmsg.ConsumerGroupDescribeResponse {
	resp := kmsg.NewPtrConsumerGroupDescribeResponse()
	for _, id := range req.Groups {
		result := kmsg.NewConsumerGroupDescribeResponseGroup()
		result.Group = id
		result.ErrorCode, result.ErrorMessage = protocol.ErrorFields(s.describeConsumerGroup(&result))
		resp.Groups = append(resp.Groups, result)
	}
	return resp
}

func (s *Server) describeConsumerGroup(result *kmsg.ConsumerGroupDescribeResponseGroup) error {
	if err := s.checkConsumerProtocolIsOn(); err != nil {
		return err
	}
	c, err := s.coordinatorOf(result.Group)
	if err != nil {
		return err
	}
	g, err := c.consumerGroup(result.Group)
	if err == nil {
		g.Describe(s.broker.Image(), result)
	}
	return err
}
