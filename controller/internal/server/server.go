// Package server answers Kafka's protocol on a controller. Every request goes through its one
// table of handlers, whether it came over a socket or from the same process.
package server

import (
	"context"
	"log/slog"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/active"
	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/feed"
	"github.com/gokraft/gokraft/controller/internal/ledger"
	"github.com/gokraft/gokraft/controller/internal/wire"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// Config is the parts of the node that a Server answers from.
type Config struct {
	Settings   *decide.Settings
	Log        *raftlog.Log
	Ledger     *ledger.Ledger
	Feed       *feed.Feed
	Controller *active.Controller
	Voters     func() []metadata.Voter
	Logger     *slog.Logger
}

// Server is safe for concurrent use.
type Server struct {
	Config
	handlers    map[kmsg.Key]serveFunc
	versions    wire.Versions
	checkpoints checkpoints
	observers   observers
}

// New returns a server, which needs closing.
func New(config Config) *Server {
	s := &Server{Config: config, versions: wire.ControllerVersions()}
	s.handlers = s.table()
	return s
}

// Close releases the snapshots that were being downloaded.
func (s *Server) Close() { s.checkpoints.close() }

// ServeConn answers the requests on a connection until it fails or ctx ends.
func (s *Server) ServeConn(ctx context.Context, conn net.Conn) {
	err := wire.ServeConn(conn, wire.MaxRequestBytes, func(frame []byte) ([]byte, error) { return s.Handle(ctx, frame) })
	if err != nil && ctx.Err() == nil {
		s.Logger.Debug("closing a connection", "peer", conn.RemoteAddr(), "cause", err)
	}
}

// Handle is ServeConn for one request, without a socket; see [wire.Handle].
func (s *Server) Handle(ctx context.Context, frame []byte) ([]byte, error) {
	return wire.Handle(ctx, frame, s.versions, s.answer)
}

func (s *Server) answer(ctx context.Context, _ wire.Header, request kmsg.Request) (kmsg.Response, wire.Outcome, error) {
	if timed, ok := request.(kmsg.TimeoutRequest); ok && timed.Timeout() > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(timed.Timeout())*time.Millisecond)
		defer cancel()
	}
	response, refusal := s.handlers[kmsg.Key(request.Key())](ctx, request)
	if response == nil {
		response = wire.Refuse(request, refusal)
	}
	return response, wire.Outcome{Err: refusal, Committed: s.Ledger.View().Image.NextOffset()}, nil
}
