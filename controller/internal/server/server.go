// Package server answers Kafka's protocol on a controller.
//
// A connection is accepted by package listener, which holds it to the limits and has package authn
// establish who is calling. Package authz then checks each request against the ACLs (callers.go), and
// handlers.go routes it: a decision to package active, a read to package describe. A request from the
// node's own process skips the socket and the ACLs, and from there goes the same way.
//
// A broker's listener shares those four subpackages.
package server

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/active"
	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/server/authn"
	"github.com/gokraft/gokraft/controller/internal/server/authz"
	"github.com/gokraft/gokraft/controller/internal/server/listener"
	"github.com/gokraft/gokraft/controller/internal/statemachine"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// Config is the parts of the node that a Server answers from.
type Config struct {
	Settings     *decide.Settings
	Log          *raftlog.Log
	Machine      *statemachine.Machine
	Feed         *statemachine.Feed
	Controller   *active.Controller
	Voters       func() []metadata.Voter
	ListenerName string
	Acceptor     *authn.Acceptor
	Guard        *authz.Guard
	Limits       listener.Limits
	Logger       *slog.Logger
}

// Server is safe for concurrent use.
type Server struct {
	Config
	handlers      map[kmsg.Key]handler
	versions      protocol.Versions
	port          *listener.Port
	checkpoints   checkpoints
	observers     observers
	registrations refusedRegistrations
	// oldControllers has the ids of those of Kafka's that have been warned of.
	oldControllers sync.Map
}

// New returns a server, which needs closing.
func New(config Config) *Server {
	s := &Server{Config: config, versions: protocol.ControllerVersions()}
	s.handlers = s.newHandlers()
	s.port = listener.New(listener.Config{Acceptor: s.Acceptor, Limits: s.Limits, Versions: s.versions, Image: s.image, Logger: s.Logger})
	return s
}

// Close releases the snapshots that were being downloaded.
func (s *Server) Close() { s.checkpoints.close() }

// Handle answers one request from the node's own process, which may do anything; see [protocol.Handle].
func (s *Server) Handle(ctx context.Context, frame []byte) ([]byte, error) {
	return protocol.Handle(ctx, frame, s.versions, listener.RefuseLogins(s.answering(s.dispatch)))
}

func (s *Server) dispatch(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	if timed, ok := request.(kmsg.TimeoutRequest); ok && timed.Timeout() > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(timed.Timeout())*time.Millisecond)
		defer cancel()
	}
	return s.handlers[kmsg.Key(request.Key())](ctx, request)
}

// answering adds to a handler's result what our client asks for in each response's header: the refusal, if any, and the committed offset.
func (s *Server) answering(serve handler) protocol.AnswerFunc {
	return func(ctx context.Context, _ protocol.Header, request kmsg.Request) (kmsg.Response, protocol.Outcome, error) {
		response, refusal := serve(ctx, request)
		if registration, ok := request.(*kmsg.BrokerRegistrationRequest); ok {
			s.registrations.log(s.Logger, registration.BrokerID, refusal)
		}
		if response == nil {
			response = protocol.Refuse(request, refusal)
		}
		return response, protocol.Outcome{Err: refusal, Committed: s.Machine.View().Image.NextOffset()}, nil
	}
}
