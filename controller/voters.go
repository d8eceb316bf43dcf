package controller

import (
	"context"
	"errors"
	"net"
	"strconv"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// AddVoter gives a running observer a vote, once it has caught up. If a silent voter has the same
// id, that one's disk is taken to be lost, and it is replaced. For a voter that has moved,
// it stores the new address. Repeating the call is harmless.
//
// A change that would leave the quorum without a majority that answers is refused.
func (c *Client) AddVoter(ctx context.Context, id metadata.NodeID, addr string) error {
	host, portText, _ := net.SplitHostPort(addr)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil {
		return protocol.Errorf(kerr.InvalidRequest, "%q is not an address: give the host:port at which the other controllers reach the new one", addr)
	}
	req := kmsg.NewPtrAddRaftVoterRequest()
	req.VoterID = id
	req.Listeners = []kmsg.AddRaftVoterRequestListener{{Host: host, Port: uint16(port)}}
	req.TimeoutMillis = int32(c.link.RequestTimeout().Milliseconds() * 9 / 10) // so that the answer says what took too long
	response, _, err := c.link.Do(ctx, req)
	if err != nil {
		return err
	}
	resp := response.(*kmsg.AddRaftVoterResponse)
	return changeError(resp.ErrorCode, resp.ErrorMessage) // Kafka's own controllers refuse only here
}

// RemoveVoter takes a controller's vote away; if it is running, it goes on as an observer. The
// active one hands over first. If there is no such voter, the error matches kerr.VoterNotFound.
//
// A change that would leave the quorum without a majority that answers is refused.
func (c *Client) RemoveVoter(ctx context.Context, id metadata.NodeID) error {
	response, _, err := c.link.Do(ctx, &kmsg.RemoveRaftVoterRequest{VoterID: id})
	if err != nil {
		return err
	}
	resp := response.(*kmsg.RemoveRaftVoterResponse)
	return changeError(resp.ErrorCode, resp.ErrorMessage)
}

// HandOver makes a voter the active controller. If that one does not answer, the present one stays.
func (c *Client) HandOver(ctx context.Context, to metadata.NodeID) error {
	_, _, err := c.link.Do(ctx, &protocol.HandOverRequest{To: to})
	if err == nil {
		_, _, err = c.link.Do(ctx, new(protocol.SyncRequest))
	}
	return err
}

// Join makes this node a voter, if it is not one, and waits until it is [Node.Ready]. A service that
// calls it on every start needs no other step to grow its quorum, or to replace a lost disk.
func (n *Node) Join(ctx context.Context) error {
	for {
		err := n.Ready(ctx)
		if err != nil || n.Status().Role != raftlog.Observer {
			return err
		}
		if err = n.client.AddVoter(ctx, n.config.NodeID, n.Addr()); err == nil {
			_, err = n.log.Wait(ctx, func(s raftlog.Status) bool { return s.Role != raftlog.Observer })
		}
		if !errors.Is(err, ErrOutcomeUnknown) {
			return err
		}
	}
}
