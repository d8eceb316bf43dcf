// Package server answers Kafka's protocol on a controller. Every request goes through its one
// table of handlers, whether it came over a socket or from the same process.
package server

import (
	"context"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/access"
	"github.com/gokraft/gokraft/controller/internal/active"
	"github.com/gokraft/gokraft/controller/internal/auth"
	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/feed"
	"github.com/gokraft/gokraft/controller/internal/ledger"
	"github.com/gokraft/gokraft/controller/internal/port"
	"github.com/gokraft/gokraft/controller/internal/wire"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// Config is the parts of the node that a Server answers from.
type Config struct {
	Settings     *decide.Settings
	Log          *raftlog.Log
	Ledger       *ledger.Ledger
	Feed         *feed.Feed
	Controller   *active.Controller
	Voters       func() []metadata.Voter
	ListenerName string
	Acceptor     *auth.Acceptor
	Guard        *access.Guard
	Limits       port.Limits
	Logger       *slog.Logger
}

// Server is safe for concurrent use.
type Server struct {
	Config
	handlers    map[kmsg.Key]serveFunc
	versions    wire.Versions
	port        *port.Port
	checkpoints checkpoints
	observers   observers
}

// New returns a server, which needs closing.
func New(config Config) *Server {
	s := &Server{Config: config, versions: wire.ControllerVersions()}
	s.handlers = s.table()
	s.port = port.New(port.Config{Acceptor: s.Acceptor, Limits: s.Limits, Versions: s.versions, Image: s.image, Logger: s.Logger})
	return s
}

// Close releases the snapshots that were being downloaded.
func (s *Server) Close() { s.checkpoints.close() }

// Handle answers one request from the node's own process, which may do anything; see [wire.Handle].
func (s *Server) Handle(ctx context.Context, frame []byte) ([]byte, error) {
	return wire.Handle(ctx, frame, s.versions, port.RefuseLogins(s.answering(s.dispatch)))
}

func (s *Server) dispatch(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	if timed, ok := request.(kmsg.TimeoutRequest); ok && timed.Timeout() > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(timed.Timeout())*time.Millisecond)
		defer cancel()
	}
	return s.handlers[kmsg.Key(request.Key())](ctx, request)
}

func (s *Server) answering(serve serveFunc) wire.AnswerFunc {
	return func(ctx context.Context, _ wire.Header, request kmsg.Request) (kmsg.Response, wire.Outcome, error) {
		response, refusal := serve(ctx, request)
		if response == nil {
			response = wire.Refuse(request, refusal)
		}
		return response, wire.Outcome{Err: refusal, Committed: s.Ledger.View().Image.NextOffset()}, nil
	}
}
