package raftlog

import (
	"time"

	"github.com/hashicorp/raft"
)

// This file keeps a slow disk or a busy link from being taken for a dead node. First comes the follower's side.

// answerHeartbeat answers at once, on the connection's goroutine, and changes nothing itself.
//
// Remedy heartbeats-answered-aside: the main loop waits for the disk, and a leader that gets no
// answer meanwhile loses its lease. The answer says only that this node knows of no later term. Raft
// raises its term before it votes in one, so that is all that [Leadership.Lease] needs.
//
// Whatever follows from a heartbeat, such as a new term or leader, is left to the main loop. If that
// is busy it goes without. Its own timer cannot fire meanwhile, and the write counts as word from the leader when it ends.
func (in *inbox) answerHeartbeat(rpc raft.RPC) {
	req := rpc.Command.(*raft.AppendEntriesRequest) // Raft calls this for nothing else.
	term := in.membership.member().raft.CurrentTerm()
	if req.Term >= term {
		in.lastHeartbeat.Store(req)
		in.offer(req)
	}
	rpc.Respond(&raft.AppendEntriesResponse{RPCHeader: noSender(), Term: max(term, req.Term), Success: req.Term >= term}, nil)
}

// offer gives a heartbeat to the main loop if that is free. Nobody reads the response.
func (in *inbox) offer(req *raft.AppendEntriesRequest) {
	in.lastHeard.Store(new(time.Now()))
	select {
	case in.toRaft <- raft.RPC{Command: req, RespChan: make(chan raft.RPCResponse, 1)}:
	default:
	}
}

// hearFrom is called while the bytes of a long request arrive. If they are the leader's, it repeats that one's last heartbeat.
//
// Remedy bytes-are-contact: the next heartbeat may be queued behind that request, and Raft would stand for election.
func (in *inbox) hearFrom(peer token) {
	if last := in.lastHeartbeat.Load(); last != nil && token(last.ID) == peer {
		in.offer(last)
	}
}

// silence returns how long the leader has given no sign of life.
func (m *member) silence() time.Duration {
	silence := time.Since(m.raft.LastContact())
	if heard := m.transport.inbox.lastHeard.Load(); heard != nil {
		silence = min(silence, time.Since(*heard))
	}
	return silence
}

// heartbeatCall is a heartbeat that the leader has sent. Its outcome may be read once done is closed.
type heartbeatCall struct {
	term     uint64
	done     chan struct{}
	response raft.AppendEntriesResponse
	err      error
}

func (c *heartbeatCall) ended() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// sendHeartbeat returns when the follower has answered, or has shown in another way that it is there.
//
// Remedy notes-are-contact: a heartbeat may be queued behind a long request, and Raft would step down.
// So while the follower sends notes about that request, Raft gets an answer that is made up. It only
// keeps Raft leading: it commits nothing, and [Leadership.Lease] counts real answers alone.
func (t *transport) sendHeartbeat(id raft.ServerID, target raft.ServerAddress,
	req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse,
) error {
	link := t.stream.links.to(token(id))
	call := link.heartbeat.Load()
	if call == nil || call.ended() || call.term != req.Term {
		call = &heartbeatCall{term: req.Term, done: make(chan struct{})}
		link.heartbeat.Store(call)
		t.life.tasks.Go(func() {
			defer close(call.done)
			call.err = t.appendOnce(id, target, req, &call.response)
		})
	}
	for {
		select {
		case <-call.done:
		case <-time.After(t.tuning.noteInterval() / 2):
		}
		ended := call.ended()
		switch {
		case ended && call.err == nil:
			*resp = call.response
			return nil
		case t.isBusy(link):
			*resp = raft.AppendEntriesResponse{Term: req.Term, Success: true}
			return nil
		case ended:
			return call.err
		}
	}
}

// isBusy reports whether a peer is at one of our requests. It allows for one note that is late.
func (t *transport) isBusy(link *link) bool { return link.busyWithin(3 * t.tuning.noteInterval()) }
