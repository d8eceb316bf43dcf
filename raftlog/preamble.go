package raftlog

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// Every connection between peers opens with a hello and an answer. Raft itself would take
// orders from anyone who connects.
const preambleVersion = 1

type hello struct {
	Cluster string `json:"cluster"`
	From    token  `json:"from"`
	Addr    string `json:"addr"`
	Release string `json:"release,omitempty"`
	// To and Founding ask for Raft traffic. Without them the hello is a probe.
	To       token     `json:"to,omitempty"`
	Founding *founding `json:"founding,omitempty"`
	Standing standing  `json:"standing,omitzero"`
	// Notes asks to be told of the progress of long requests; see outgoing.go.
	Notes bool `json:"notes,omitempty"`
	// CallBack asks a node that is to become a voter to find out whether the caller accepts its calls.
	CallBack bool `json:"callBack,omitempty"`
}

type answer struct {
	Refusal string `json:"refusal,omitempty"`
	// Denied is set if the refusal is for the caller's cluster id or credentials.
	Denied bool  `json:"denied,omitempty"`
	Token  token `json:"token,omitempty"`
	// Listed is the ids in the node's configuration.
	Listed   []NodeID  `json:"listed,omitempty"`
	Founding *founding `json:"founding,omitempty"`
	Standing standing  `json:"standing,omitzero"`
	Observer bool      `json:"observer,omitempty"`
	// Excludes is set if the caller is not in the node's configuration of the quorum.
	Excludes bool `json:"excludes,omitempty"`
	// TurnedAway is the caller's own refusal of the call that CallBack asked for.
	TurnedAway string `json:"turnedAway,omitempty"`
	// Release, here and in a hello, is the node's [Versioned.Release].
	Release string `json:"release,omitempty"`
}

func writePreamble[T hello | answer](w io.Writer, message T) error {
	body, err := json.Marshal(message)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint16([]byte{PeerByte, preambleVersion}, uint16(len(body))), body...))
	}
	return err
}

func readPreamble[T hello | answer](r io.Reader) (message T, err error) {
	var header [4]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return message, err
	}
	if header[0] != PeerByte || header[1] != preambleVersion {
		return message, errors.New("it does not speak this version of the peer protocol")
	}
	body := make([]byte, binary.BigEndian.Uint16(header[2:]))
	if _, err := io.ReadFull(r, body); err != nil {
		return message, err
	}
	return message, json.Unmarshal(body, &message)
}

// dialer is the side that calls.
type dialer struct {
	life      *lifetime
	network   *network
	addresses *addressBook
	referee   *referee
	timeout   time.Duration
	// The rest is what the hello says about this node.
	cluster string
	self    token
	addr    string
	// releases also takes what the answer says about the other.
	releases *releases
}

// denial is an error that matches [ErrDenied], and has a text of its own.
type denial struct{ error }

func (denial) Is(target error) bool { return target == ErrDenied }

// connect opens a connection to a node and says hello.
func (d *dialer) connect(ctx context.Context, node NodeID, addr string, greeting hello) (net.Conn, answer, error) {
	deadline := time.Now().Add(d.timeout)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	c, err := d.network.dial(ctx, addr)
	if err != nil {
		return nil, answer{}, err
	}
	greeting.Cluster = d.cluster
	greeting.Release = d.releases.own
	greeting.From = d.self
	greeting.Addr = d.addr
	greeting.Standing = d.referee.standing()
	uninterrupted := context.AfterFunc(ctx, func() { _ = c.Close() })
	var reply answer
	if err = errors.Join(c.SetDeadline(deadline), writePreamble(c, greeting)); err == nil {
		reply, err = readPreamble[answer](c)
	}
	switch {
	case !uninterrupted():
		err = fmt.Errorf("it does not answer: %w", context.Cause(ctx))
	case err != nil:
	case reply.Refusal != "" && (reply.Denied || greeting.To == ""): // A probe is refused for no other reason.
		err = denial{errors.New(reply.Refusal)}
	case reply.Refusal != "":
		d.referee.refusedBy(rival{node, addr}, greeting, reply)
		err = errors.New(reply.Refusal)
	case reply.Token.node() != node:
		err = fmt.Errorf("node %d answers at that address", reply.Token.node())
	default:
		_ = c.SetDeadline(time.Time{}) // This may fail, since a peer hangs up after answering a probe
		d.releases.note(reply.Token, reply.Release)
		return c, reply, nil
	}
	_ = c.Close()
	return nil, answer{}, err
}

// probe asks a node who it is, and hangs up.
func (d *dialer) probe(node NodeID, addr string) (answer, error) {
	return d.probeWith(d.life.ctx, node, addr, hello{})
}

func (d *dialer) probeWith(ctx context.Context, node NodeID, addr string, greeting hello) (answer, error) {
	c, reply, err := d.connect(ctx, node, addr, greeting)
	if err == nil {
		_ = c.Close()
	}
	return reply, err
}

// isRefusedBy reports whether a voter's port refuses connections. After another error it tries
// again, since a process that is ending may close its listener last.
func (d *dialer) isRefusedBy(voter Voter) bool {
	const tries = 3
	for range tries {
		_, err := d.probe(voter.ID, voter.Addr)
		if err == nil {
			return false
		}
		if portRefuses(err) {
			return true
		}
		sleep(d.life.ctx, time.Millisecond)
	}
	return false
}

// greeter is the side that answers.
type greeter struct {
	life       *lifetime
	config     Config
	self       token
	addresses  *addressBook
	referee    *referee
	membership *membership
	founder    *founder
	releases   *releases
	dialer     *dialer
	// hungUp is woken when a connection that carried Raft's requests has ended.
	hungUp wakeUp
}

// serve returns when it is done with an accepted connection.
func (g *greeter) serve(c net.Conn) {
	if g.config.Serve != nil {
		g.config.Serve(c, g.greet)
	} else {
		g.greet(c, nil)
	}
}

// greet answers a hello, and gives the connection to Raft if it is meant for it.
func (g *greeter) greet(c net.Conn, refusal error) {
	deadline := time.Now().Add(g.config.Tuning.RequestTimeout)
	_ = c.SetDeadline(deadline)
	greeting, err := readPreamble[hello](c)
	if err != nil {
		return
	}
	if refusal == nil && greeting.Cluster != g.config.ClusterID {
		refusal = fmt.Errorf("it belongs to cluster %q, not %q", g.config.ClusterID, greeting.Cluster)
	}
	if refusal != nil {
		_ = writePreamble(c, answer{Refusal: refusal.Error(), Denied: true})
		return
	}
	if err := g.admit(greeting, deadline); err != nil {
		g.refuse(c, greeting, err)
		return
	}
	reply := answer{Token: g.self, Listed: g.config.voterIDs(), Observer: g.membership.isObserver(), Release: g.releases.own}
	if greeting.CallBack {
		reply.TurnedAway = g.callBack(greeting)
	}
	m := g.membership.member()
	if m != nil {
		reply.Founding = &m.founding
		reply.Excludes = !isMember(m.raft, greeting.From)
	}
	if writePreamble(c, reply) == nil && greeting.To != "" && c.SetDeadline(time.Time{}) == nil {
		g.releases.note(greeting.From, greeting.Release)
		g.addresses.learn(greeting.From, greeting.Addr)
		m.transport.stream.serve(c, greeting)
		g.hungUp.wake()
	}
}

// callBack returns why the caller refuses this node's credentials, if it does. Such a node could vote, but never stand for election.
// Other failures say too little, since the caller may be known to this node by a better address than its own.
func (g *greeter) callBack(greeting hello) (refusal string) {
	ctx, cancel := context.WithTimeout(g.life.ctx, g.config.Tuning.RequestTimeout/2)
	defer cancel()
	if _, err := g.dialer.probeWith(ctx, greeting.From.node(), greeting.Addr, hello{}); errors.Is(err, ErrDenied) {
		return err.Error()
	}
	return ""
}

// refuse turns away a call for Raft. One that is for this node's id may come from another quorum, and then one of the two may have to stop.
func (g *greeter) refuse(c net.Conn, greeting hello, why error) {
	reply := answer{Refusal: why.Error()}
	m := g.membership.member()
	switch {
	case greeting.Founding == nil || greeting.To.node() != g.config.NodeID:
	case m == nil:
		g.founder.calledBy.Store(&rival{greeting.From.node(), greeting.Addr})
	default:
		reply.Founding = &m.founding
		reply.Standing = g.referee.standing()
		// Stopping cuts the connection, so the answer goes first.
		defer g.referee.calledBy(greeting, party{m.founding, reply.Standing})
	}
	_ = writePreamble(c, reply)
}

func errOtherDirectory(found, wanted token) error {
	return fmt.Errorf("it has directory %s, and the voter had %s: it has lost its data, and counts for nothing", found.directory(), wanted.directory())
}

// admit checks a hello. Its errors call this node "it", because the caller shows them as the reason why this node is missing.
func (g *greeter) admit(greeting hello, deadline time.Time) error {
	switch {
	case greeting.To == "":
		g.founder.noteProbe()
		return nil
	case greeting.Founding == nil:
		return errors.New("it was not told which quorum is calling")
	case greeting.To.node() != g.config.NodeID:
		return fmt.Errorf("node %d answers at that address", g.config.NodeID)
	case greeting.To != g.self:
		return errOtherDirectory(g.self, greeting.To)
	}
	// If a peer knows our token before we know of a quorum, it was founded a moment ago or is adding us.
	g.founder.invite(*greeting.Founding)
	ctx, cancel := context.WithDeadline(g.life.ctx, deadline)
	defer cancel()
	m, err := g.membership.awaitMember(ctx)
	if err != nil {
		return errors.New("it has not joined the quorum yet")
	}
	if ours := m.founding.ID; ours != greeting.Founding.ID {
		return fmt.Errorf("it belongs to another quorum of the same cluster id, founded as %s and not %s", ours, greeting.Founding.ID)
	}
	return nil
}
