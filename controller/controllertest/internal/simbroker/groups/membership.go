package groups

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// waitWhile releases the lock for as long as the condition holds. It fails if the member is removed or the
// coordinator moves.
func (g *group) waitWhile(ctx context.Context, m *member, condition func() bool) error {
	for {
		switch {
		case !g.partition.Leading() || ctx.Err() != nil:
			return kerr.NotCoordinator
		case g.state == dead:
			return kerr.RebalanceInProgress
		case !slices.Contains(g.members, m):
			return kerr.UnknownMemberID
		case !condition():
			return nil
		}
		g.partition.Await(ctx)
	}
}

// JoinGroup adds a member to a group, and answers when the next generation begins.
func (s *Server) JoinGroup(ctx context.Context, from broker.Request, req *kmsg.JoinGroupRequest) *kmsg.JoinGroupResponse {
	resp := kmsg.NewPtrJoinGroupResponse()
	resp.Generation = -1
	resp.MemberID = req.MemberID
	if req.Version == 0 {
		req.RebalanceTimeoutMillis = req.SessionTimeoutMillis
	}
	resp.ErrorCode = protocol.ErrorCode(s.join(ctx, from, req, resp))
	return resp
}

func (s *Server) join(ctx context.Context, from broker.Request, req *kmsg.JoinGroupRequest, resp *kmsg.JoinGroupResponse) error {
	c, err := s.coordinatorOf(req.Group)
	mixed := s.mixedGroup(req.Group)
	switch {
	case req.Group != "" && !s.allowsSession(req.SessionTimeoutMillis):
		return kerr.InvalidSessionTimeout
	case err != nil:
		return err
	case mixed != nil && !mixed.Empty():
		return mixed.join(ctx, s.sender(from), req, resp)
	case req.MemberID != "" && c.existing(req.Group) == nil:
		return kerr.UnknownMemberID
	case mixed != nil:
		if err := mixed.becomeClassic(); err != nil {
			return err
		}
	}
	return c.group(req.Group).join(ctx, from, req, resp)
}

// needsInvitation is true if the client must join again with an id that it is given (KIP-394). Otherwise each retry of
// a first join would add a member that never comes back.
func needsInvitation(req *kmsg.JoinGroupRequest) bool {
	return req.MemberID == "" && req.InstanceID == nil && req.Version >= 4
}

func (g *group) join(ctx context.Context, from broker.Request, req *kmsg.JoinGroupRequest, resp *kmsg.JoinGroupResponse) error {
	m, err := g.find(req.MemberID, req.InstanceID)
	restarted := false
	switch {
	case req.ProtocolType == "" || (len(g.members) > 0 && req.ProtocolType != g.protocolType) ||
		len(g.common(req.Protocols)) == 0:
		return kerr.InconsistentGroupProtocol
	case req.MemberID == "":
		resp.MemberID = *cmp.Or(req.InstanceID, &from.ClientID) + "-" + rand.Text()[:10]
		if needsInvitation(req) {
			g.invited[resp.MemberID] = true
			return kerr.MemberIDRequired
		}
		if m != nil {
			m = g.replace(m, req.Protocols)
			restarted = true
		}
	case errors.Is(err, kerr.FencedInstanceID), err != nil && !g.invited[req.MemberID]:
		return err
	}
	delete(g.invited, resp.MemberID)
	if m == nil {
		m = new(member)
		g.members = append(g.members, m)
	}
	// A member that only missed the last response gets it again, without a rebalance. When the leader of a stable
	// group joins again, it is asking for a new assignment.
	unchanged := reflect.DeepEqual(m.protocols, req.Protocols) &&
		(g.state == completing || (g.state == stable && m != g.members[0]))
	if restarted {
		unchanged = g.state == stable && g.vote() == g.protocol
	}
	m.MemberID = resp.MemberID
	// A static member stays one, even if it joins again without saying so.
	if req.InstanceID != nil {
		m.InstanceID = req.InstanceID
	}
	m.ClientID = from.ClientID
	m.ClientHost = hostOf(from)
	m.protocols = req.Protocols
	m.SessionTimeoutMillis = req.SessionTimeoutMillis
	m.RebalanceTimeoutMillis = req.RebalanceTimeoutMillis
	g.heardFrom(m)
	if !unchanged {
		g.protocolType = req.ProtocolType
		m.joined = true
		g.rebalance()
	} else if restarted {
		m.Subscription = m.protocols[m.rank(g.protocol)].Metadata
		if err := g.store(ctx, g.record()); err != nil {
			return err
		}
	}
	if err := g.waitWhile(ctx, m, func() bool { return m.joined }); err != nil {
		return err
	}
	resp.Generation = g.generation
	resp.ProtocolType = new(g.protocolType)
	resp.Protocol = new(g.protocol)
	resp.LeaderID = g.members[0].MemberID
	resp.SkipAssignment = restarted && unchanged && m == g.members[0]
	if resp.SkipAssignment && req.Version < 9 {
		// An older client does not know SkipAssignment. It is given another leader id, so that it does not assign.
		resp.LeaderID += "-before"
		return nil
	}
	for _, other := range g.members {
		if m == g.members[0] && other.Subscription != nil {
			resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
				MemberID:         other.MemberID,
				InstanceID:       other.InstanceID,
				ProtocolMetadata: other.Subscription,
			})
		}
	}
	return nil
}

// replace gives a static member's place and partitions to its restarted process (KIP-345). Requests of the old
// process that are still waiting fail.
func (g *group) replace(old *member, protocols []kmsg.JoinGroupRequestProtocol) *member {
	stop(&old.session)
	next := &member{GroupMetadataValueMember: old.GroupMetadataValueMember, protocols: protocols}
	g.members[slices.Index(g.members, old)] = next
	return next
}

// memberOf checks that a request comes from a member of the present generation, and counts it as a heartbeat.
func (s *Server) memberOf(id, memberID string, instance *string, generation int32) (*group, *member, error) {
	c, err := s.coordinatorOf(id)
	if err != nil {
		return nil, nil, err
	}
	g := c.groups[id]
	if g == nil {
		return nil, nil, kerr.UnknownMemberID
	}
	m, err := g.find(memberID, instance)
	if err != nil {
		return nil, nil, err
	}
	if m.MemberID != memberID {
		return nil, nil, kerr.FencedInstanceID
	}
	if generation != g.generation {
		return nil, nil, kerr.IllegalGeneration
	}
	g.heardFrom(m)
	return g, m, nil
}

// SyncGroup takes the assignment from the group's leader, and gives each member its part.
func (s *Server) SyncGroup(ctx context.Context, req *kmsg.SyncGroupRequest) *kmsg.SyncGroupResponse {
	resp := kmsg.NewPtrSyncGroupResponse()
	if req.Version >= 5 && (req.ProtocolType == nil || req.Protocol == nil) {
		resp.ErrorCode = kerr.InconsistentGroupProtocol.Code
		return resp
	}
	if mixed := s.mixedGroup(req.Group); mixed != nil {
		return mixed.sync(ctx, req)
	}
	g, m, err := s.memberOf(req.Group, req.MemberID, req.InstanceID, req.Generation)
	if err == nil {
		err = g.sync(ctx, m, req)
	}
	resp.ErrorCode = protocol.ErrorCode(err)
	if err == nil {
		resp.ProtocolType = new(g.protocolType)
		resp.Protocol = new(g.protocol)
		resp.MemberAssignment = m.Assignment
	}
	return resp
}

func (g *group) sync(ctx context.Context, m *member, req *kmsg.SyncGroupRequest) error {
	if req.Version >= 5 && (*req.ProtocolType != g.protocolType || *req.Protocol != g.protocol) {
		return kerr.InconsistentGroupProtocol
	}
	unfinished := func() bool { return g.state == completing && g.generation == req.Generation }
	m.syncing = true
	defer func() { m.syncing = false }()
	if unfinished() && m == g.members[0] {
		for _, other := range g.members {
			other.Assignment = nil
		}
		for _, part := range req.GroupAssignment {
			if other, err := g.find(part.MemberID, nil); err == nil {
				other.Assignment = part.MemberAssignment
			}
		}
		// The members get the assignment only once it is replicated, so that the next coordinator knows it.
		err := g.store(ctx, g.record())
		if unfinished() && err != nil {
			g.rebalance()
			return err
		}
		if unfinished() {
			stop(&g.deadline)
			g.state = stable
			g.partition.Announce()
		}
	}
	if err := g.waitWhile(ctx, m, unfinished); err != nil {
		return err
	}
	if g.state != stable || g.generation != req.Generation {
		return kerr.RebalanceInProgress
	}
	return nil
}

// Heartbeat keeps a member's session alive, and tells it when it must join again.
func (s *Server) Heartbeat(_ context.Context, req *kmsg.HeartbeatRequest) *kmsg.HeartbeatResponse {
	if mixed := s.mixedGroup(req.Group); mixed != nil {
		return &kmsg.HeartbeatResponse{ErrorCode: protocol.ErrorCode(mixed.classicHeartbeat(req))}
	}
	g, _, err := s.memberOf(req.Group, req.MemberID, req.InstanceID, req.Generation)
	if err == nil && g.state == preparing {
		err = kerr.RebalanceInProgress
	}
	return &kmsg.HeartbeatResponse{ErrorCode: protocol.ErrorCode(err)}
}

// LeaveGroup removes members, and starts a rebalance.
func (s *Server) LeaveGroup(ctx context.Context, req *kmsg.LeaveGroupRequest) *kmsg.LeaveGroupResponse {
	c, err := s.coordinatorOf(req.Group)
	if err != nil {
		return &kmsg.LeaveGroupResponse{ErrorCode: protocol.ErrorCode(err)}
	}
	if mixed := c.consumers[req.Group]; mixed != nil {
		return mixed.leave(ctx, req)
	}
	return answerLeave(req, func(id string, instance *string) error {
		g := c.groups[req.Group]
		if g == nil {
			return kerr.UnknownMemberID
		}
		m, err := g.find(id, instance)
		if err == nil {
			g.remove(m)
		}
		return err
	})
}

// answerLeave calls leave for each member that a request names.
func answerLeave(req *kmsg.LeaveGroupRequest, leave func(id string, instance *string) error) *kmsg.LeaveGroupResponse {
	resp := kmsg.NewPtrLeaveGroupResponse()
	if req.Version < 3 {
		resp.ErrorCode = protocol.ErrorCode(leave(req.MemberID, nil))
	}
	for _, m := range req.Members {
		resp.Members = append(resp.Members, kmsg.LeaveGroupResponseMember{
			MemberID:   m.MemberID,
			InstanceID: m.InstanceID,
			ErrorCode:  protocol.ErrorCode(leave(m.MemberID, m.InstanceID)),
		})
	}
	return resp
}
