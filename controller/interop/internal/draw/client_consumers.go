package draw

// The consumer protocol of KIP-848. No heartbeat waits, so here a group can have several members.

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type consumerKey struct{ group, id string }

// consumer is what a member was last told.
type consumer struct {
	epoch    int32
	assigned []kmsg.ConsumerGroupHeartbeatRequestTopic
}

// The epochs with which a member comes and goes.
const (
	joining     = 0
	leaving     = -1
	steppingOut = -2
)

func (c *Client) heartbeatAnswered(req *kmsg.ConsumerGroupHeartbeatRequest, resp *kmsg.ConsumerGroupHeartbeatResponse) {
	if resp.ErrorCode != 0 {
		return
	}
	key := consumerKey{req.Group, req.MemberID}
	m := c.consumers[key]
	m.epoch = max(resp.MemberEpoch, joining)
	if resp.Assignment != nil {
		m.assigned = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, topic := range resp.Assignment.Topics {
			m.assigned = append(m.assigned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.TopicID, Partitions: slices.Clone(topic.Partitions)})
		}
	}
	c.consumers[key] = m
}

// consumerID sorts after every id that a coordinator makes, so the members of a group are in a known order.
func (d clientDrawer) consumerID() string { return oneOf(d.drawer, "~1", "~1", "~2", "~3") }

// consumerGroup now and then is one that classic members use too.
func (d clientDrawer) consumerGroup() string {
	return rarely(d.drawer, 5, d.Name+"-c", d.Name+"-b", d.group())
}

// consumerHeartbeat asks for the range assignor, since many assignments are equally uniform. It has no valid
// regular expression, which Kafka would resolve in the background.
func (d clientDrawer) consumerHeartbeat(version int16) kmsg.Request {
	req := kmsg.NewPtrConsumerGroupHeartbeatRequest()
	req.Group = d.consumerGroup()
	req.MemberID = d.consumerID()
	m := d.consumers[consumerKey{req.Group, req.MemberID}]
	req.MemberEpoch = rarely(d.drawer, 4, m.epoch, joining, leaving, steppingOut, -3, m.epoch+1, max(m.epoch-1, 1))
	req.Topics = oneOf(d.drawer, m.assigned, m.assigned, nil)
	if req.MemberID == "~2" {
		req.InstanceID = rarely(d.drawer, 8, new("second"), nil)
	}
	subscription := oneOf(d.drawer, d.Topics(), d.Topics(), d.Topics()[:1], []string{"absent"}, []string{})
	if req.MemberEpoch == joining || d.oneIn(5) {
		req.RebalanceTimeoutMillis = longSession
		req.SubscribedTopicNames = subscription
		req.ServerAssignor = new("range")
	}
	if req.MemberEpoch == joining {
		req.Topics = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	}
	switch d.IntN(60) {
	case 0:
		req.ServerAssignor = new("odd")
	case 1:
		req.RackID = oneOf(d.drawer, new(""), new("east"))
	case 2:
		req.InstanceID = oneOf(d.drawer, new(""), new("second"))
	case 3:
		req.SubscribedTopicRegex = new("[")
	case 4:
		req.RebalanceTimeoutMillis = -1
	case 5:
		req.SubscribedTopicNames = nil
	case 6:
		req.Topics = nil
	case 7:
		if version >= 1 { // before that, the coordinator would choose an id at random
			req.MemberID = ""
		}
	}
	return req
}

func (d clientDrawer) consumerGroupDescription(int16) kmsg.Request {
	return &kmsg.ConsumerGroupDescribeRequest{Groups: several(d.drawer, d.consumerGroup), IncludeAuthorizedOperations: d.oneIn(2)}
}

// committer mostly is a member of the group, of either protocol.
func (d clientDrawer) committer() (group string, m member) {
	if d.oneIn(3) {
		group = d.consumerGroup()
		m.id = d.consumerID()
		epoch := d.consumers[consumerKey{group, m.id}].epoch
		m.generation = rarely(d.drawer, 4, epoch, epoch+1, max(epoch-1, 0))
	} else {
		group = d.ownGroup()
		m = d.sender(group)
	}
	return group, rarely(d.drawer, 3, m, member{generation: -1})
}
