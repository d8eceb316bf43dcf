package draw

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// longSession is as long as Kafka allows, so that no member times out during a run.
const longSession = 1_800_000

// member is a group's only one. With a second, a join would wait for the first.
type member struct {
	id         string
	instance   *string
	generation int32
}

func (c *Client) joined(req *kmsg.JoinGroupRequest, resp *kmsg.JoinGroupResponse) {
	switch resp.ErrorCode {
	case 0:
		instance := req.InstanceID
		if old := c.members[req.Group]; old != nil && old.id == resp.MemberID {
			instance = old.instance
		}
		c.members[req.Group] = &member{id: resp.MemberID, instance: instance, generation: resp.Generation}
	case kerr.MemberIDRequired.Code:
		c.members[req.Group] = &member{id: resp.MemberID}
		again := *req
		again.MemberID = resp.MemberID
		c.next = &again
	}
}

func (c *Client) left(req *kmsg.LeaveGroupRequest, resp *kmsg.LeaveGroupResponse) {
	gone := func(m kmsg.LeaveGroupResponseMember) bool { return m.ErrorCode == 0 }
	if resp.ErrorCode == 0 && (req.Version < 3 || slices.ContainsFunc(resp.Members, gone)) {
		delete(c.members, req.Group)
	}
}

func (d clientDrawer) ownGroup() string { return d.Name + oneOf(d.drawer, "-a", "-a", "-a", "-b") }

func (d clientDrawer) group() string {
	return rarely(d.drawer, 8, d.ownGroup(), "", "absent", d.Name+"-c", d.Name+"-c")
}

// sender mostly is the group's member.
func (d clientDrawer) sender(group string) member {
	m := member{id: "stranger"}
	if known := d.members[group]; known != nil {
		m = *known
	}
	m.id = rarely(d.drawer, 10, m.id, "", "stranger")
	m.instance = rarely(d.drawer, 10, m.instance, nil, new("other"))
	m.generation = rarely(d.drawer, 10, m.generation, -1, m.generation+1)
	return m
}

func (d clientDrawer) join(version int16) kmsg.Request {
	req := &kmsg.JoinGroupRequest{
		Group:                  rarely(d.drawer, 30, d.ownGroup(), ""),
		SessionTimeoutMillis:   rarely[int32](d.drawer, 10, longSession, 2000, 0, longSession+1),
		RebalanceTimeoutMillis: longSession,
		ProtocolType:           rarely(d.drawer, 10, "consumer", "connect", ""),
	}
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{oneOf(d.drawer, d.Topics()...)}}
	for _, name := range rarely(d.drawer, 5, []string{"range"}, nil, []string{"sticky"}, []string{"sticky", "range"}) {
		req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: subscription.AppendTo(nil)})
	}
	switch m := d.members[req.Group]; {
	case d.oneIn(10):
		req.MemberID = "stranger"
		req.InstanceID = oneOf(d.drawer, nil, new("static"))
	case m == nil:
		req.InstanceID = oneOf(d.drawer, nil, new("static"))
	case m.instance != nil && version >= 5 && d.oneIn(2): // a restart
		req.InstanceID = m.instance
	default:
		req.MemberID = m.id
		req.InstanceID = m.instance
	}
	if version < 5 {
		req.InstanceID = nil
	}
	return req
}

func (d clientDrawer) sync(int16) kmsg.Request {
	group := d.group()
	m := d.sender(group)
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: d.Topics()[0], Partitions: []int32{d.Int32N(2)}}}}
	return &kmsg.SyncGroupRequest{
		Group: group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance,
		ProtocolType: rarely(d.drawer, 10, new("consumer"), nil, new("connect")),
		Protocol:     rarely(d.drawer, 10, new("range"), nil, new("sticky")),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{
			{MemberID: rarely(d.drawer, 8, m.id, "stranger"), MemberAssignment: rarely(d.drawer, 6, assignment.AppendTo(nil), []byte{9})},
		},
	}
}

func (d clientDrawer) memberHeartbeat(int16) kmsg.Request {
	group := d.group()
	m := d.sender(group)
	return &kmsg.HeartbeatRequest{Group: group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance}
}

func (d clientDrawer) leave(int16) kmsg.Request {
	group := d.group()
	m := d.sender(group)
	return &kmsg.LeaveGroupRequest{Group: group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}}}
}

func (d clientDrawer) commit(int16) kmsg.Request {
	group, m := d.committer()
	topic := kmsg.OffsetCommitRequestTopic{Topic: d.topic()}
	topic.TopicID = d.idOf(topic.Topic)
	long := strings.Repeat("m", 4096)
	// Otherwise Kafka may make a group that only some requests see, or find a stale epoch only after this fault.
	if known := d.members[group]; known != nil && known.id == m.id && known.generation == m.generation {
		long += "m"
	}
	for _, id := range d.partitions() {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetCommitRequestTopicPartition{
			Partition: id, Offset: d.offset(), LeaderEpoch: d.leaderEpoch(),
			Metadata: rarely(d.drawer, 4, new("note"), nil, new(""), &long),
		})
	}
	return &kmsg.OffsetCommitRequest{
		Group: group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{topic},
	}
}

func (d clientDrawer) committed(version int16) kmsg.Request {
	group := kmsg.NewOffsetFetchRequestGroup()
	group.Group = d.group()
	if d.oneIn(3) {
		var m member
		group.Group, m = d.committer()
		group.MemberID = &m.id // Kafka fails on an epoch without an id
		group.MemberEpoch = m.generation
	}
	req := &kmsg.OffsetFetchRequest{Group: group.Group, RequireStable: d.oneIn(2)}
	if version < 2 || !d.oneIn(3) {
		topic := d.topic()
		partitions := d.partitions()
		req.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: partitions}}
		group.Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic, TopicID: d.idOf(topic), Partitions: partitions}}
	}
	req.Groups = append(req.Groups, group)
	return req
}

func (d clientDrawer) offsetDeletion(int16) kmsg.Request {
	topic := kmsg.OffsetDeleteRequestTopic{Topic: d.topic()}
	for _, id := range d.partitions() {
		topic.Partitions = append(topic.Partitions, kmsg.OffsetDeleteRequestTopicPartition{Partition: id})
	}
	return &kmsg.OffsetDeleteRequest{Group: d.group(), Topics: []kmsg.OffsetDeleteRequestTopic{topic}}
}

func (d clientDrawer) coordinator(int16) kmsg.Request {
	const share, unknown = 2, 9
	return &kmsg.FindCoordinatorRequest{
		CoordinatorKey: d.group(), CoordinatorKeys: several(d.drawer, d.group), CoordinatorType: rarely(d.drawer, 5, oneOf[int8](d.drawer, 0, 1), share, unknown),
	}
}

func (d clientDrawer) groupList(int16) kmsg.Request {
	return &kmsg.ListGroupsRequest{
		StatesFilter: oneOf(d.drawer, nil, nil, []string{"Empty"}, []string{"stable", "odd"}, []string{"Reconciling"}),
		TypesFilter:  oneOf(d.drawer, nil, nil, []string{"Consumer"}, []string{"classic", "odd"}),
	}
}

func (d clientDrawer) groupDescription(int16) kmsg.Request {
	return &kmsg.DescribeGroupsRequest{Groups: several(d.drawer, d.group), IncludeAuthorizedOperations: d.oneIn(2)}
}

func (d clientDrawer) groupDeletion(int16) kmsg.Request {
	return &kmsg.DeleteGroupsRequest{Groups: several(d.drawer, d.group)}
}
