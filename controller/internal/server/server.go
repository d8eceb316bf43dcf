// Package server answers Kafka's protocol on a controller. Every request goes through its one
// table of handlers, whether it came over a socket or from the same process.
package server

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/active"
	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/controller/internal/feed"
	"github.com/gokraft/gokraft/controller/internal/ledger"
	"github.com/gokraft/gokraft/controller/internal/wire"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

// idleTimeout is Kafka's connections.max.idle.ms.
const idleTimeout = 10 * time.Minute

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
	handlers    map[int16]handler
	checkpoints checkpoints
	observers   observers
}

// New returns a server, which needs closing.
func New(config Config) *Server {
	s := &Server{Config: config}
	s.handlers = s.table()
	return s
}

// Close releases the snapshots that were being downloaded.
func (s *Server) Close() { s.checkpoints.close() }

// ServeConn answers the requests on a connection, in order, until it fails or ctx ends.
func (s *Server) ServeConn(ctx context.Context, conn net.Conn) {
	in := bufio.NewReader(conn)
	for {
		_ = conn.SetDeadline(time.Now().Add(idleTimeout)) // if it fails, so does the read
		frame, err := wire.ReadFrame(in, wire.MaxRequestBytes)
		if err == nil {
			frame, err = s.Handle(ctx, frame)
		}
		if err == nil {
			_ = conn.SetDeadline(time.Now().Add(idleTimeout))
			_, err = conn.Write(frame)
		}
		if err != nil {
			if !errors.Is(err, io.EOF) && ctx.Err() == nil {
				s.Logger.Debug("closing a connection", "peer", conn.RemoteAddr(), "cause", err)
			}
			return
		}
	}
}

// Handle takes a request's frame without its length, and returns the response's with it.
// After an error there is nothing to answer with, and the connection must close.
func (s *Server) Handle(ctx context.Context, frame []byte) (_ []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a request met a bug: %v", cause)
			s.Logger.Error("a request met a bug", "panic", cause)
		}
	}()
	header, request, err := wire.ParseRequest(frame, s.supports)
	if errors.Is(err, wire.ErrUnsupported) && header.Key == kmsg.ApiVersions.Int16() {
		// The client is newer than we are. Version 0 tells it which to try instead.
		response := s.apiVersions(0)
		response.ErrorCode = kerr.UnsupportedVersion.Code
		return wire.AppendResponse(nil, header, response, wire.Outcome{}), nil
	} else if err != nil {
		return nil, err
	}
	if timed, ok := request.(kmsg.TimeoutRequest); ok && timed.Timeout() > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Duration(timed.Timeout())*time.Millisecond)
		defer cancel()
	}
	response, refusal := s.handlers[header.Key].serve(ctx, request)
	if response == nil {
		response = wire.Refuse(request, refusal)
	}
	response.SetVersion(header.Version)
	return wire.AppendResponse(nil, header, response, wire.Outcome{Err: refusal, Committed: s.Ledger.View().Image.NextOffset()}), nil
}

func (s *Server) supports(key, version int16) bool {
	h, ok := s.handlers[key]
	return ok && h.oldest <= version && version <= h.newest
}
