package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/wire"
)

// maxRequestBytes is Kafka's socket.request.max.bytes.
const maxRequestBytes = 100 << 20

// Request is a Kafka request, and who sent it.
type Request struct {
	// Body is one of kmsg's request types, with its version set.
	Body     kmsg.Request
	ClientID string
	Remote   net.Addr
}

// Handler answers a request. With a nil response nothing is sent, as a write with acks=0 needs.
// An error closes the connection. Its context ends when the agent stops.
type Handler func(context.Context, Request) (kmsg.Response, error)

// API is a request that the service answers itself, in the versions from Oldest to Newest.
type API struct {
	Key            kmsg.Key
	Oldest, Newest int16
	Handler        Handler
}

// ServerConfig holds the options of [Agent.Serve].
type ServerConfig struct {
	// APIs are the service's own: Produce, Fetch, groups. Clients are told of these and the agent's, and no others.
	APIs []API
	// AutoCreateTopics creates a topic, with the controller's defaults, when a client asks about one that does not exist.
	AutoCreateTopics bool
	// Intercept, if set, sees every request first, and may call next to have it answered.
	Intercept func(ctx context.Context, request Request, next Handler) (kmsg.Response, error)
}

// Serve speaks Kafka's protocol on a listener, which should be at [Config.Addr]. It answers Metadata
// and the other reads from the agent's image, with or without a quorum, and forwards changes to the
// active controller. A connection's requests are answered one at a time.
//
// It returns when the agent stops or the listener is closed, having closed it and every connection.
func (a *Agent) Serve(listener net.Listener, config ServerConfig) error {
	s := &server{Agent: a, ServerConfig: config, versions: wire.Versions{}, handlers: map[kmsg.Key]Handler{}}
	ctx, cancel := context.WithCancel(a.running)
	var conns sync.WaitGroup
	conns.Go(func() {
		<-ctx.Done()
		_ = listener.Close()
	})
	defer conns.Wait()
	defer cancel()
	for _, api := range slices.Concat(s.ownAPIs(), config.APIs) {
		if err := s.add(api); err != nil {
			return fmt.Errorf("invalid configuration: %w", err)
		}
	}
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			conns.Go(func() { s.serve(ctx, conn) })
		case ctx.Err() != nil:
			return a.Err()
		case errors.Is(err, net.ErrClosed):
			return err
		default: // out of file descriptors, most likely
			a.config.Logger.Warn("cannot accept a connection", "error", err)
			sleep(ctx, 100*time.Millisecond, nil)
		}
	}
}

type server struct {
	*Agent
	ServerConfig
	versions wire.Versions
	handlers map[kmsg.Key]Handler
}

func (s *server) add(api API) error {
	switch known := api.Key.Request(); {
	case s.handlers[api.Key] != nil:
		return fmt.Errorf("%s has a handler already: to change how the agent answers it, use Intercept", api.Key.Name())
	case known == nil || api.Handler == nil || api.Oldest < 0 || api.Oldest > api.Newest || api.Newest > known.MaxVersion():
		return fmt.Errorf("%s needs a Handler, and versions that kmsg knows; it has %d to %d", api.Key.Name(), api.Oldest, api.Newest)
	}
	s.versions[api.Key], s.handlers[api.Key] = wire.Range{Oldest: api.Oldest, Newest: api.Newest}, api.Handler
	return nil
}

func (s *server) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var answer wire.AnswerFunc = func(ctx context.Context, header wire.Header, body kmsg.Request) (response kmsg.Response, none wire.Outcome, err error) {
		request, next := Request{body, header.ClientID, conn.RemoteAddr()}, s.handlers[kmsg.Key(header.Key)]
		if s.Intercept != nil {
			response, err = s.Intercept(ctx, request, next)
		} else {
			response, err = next(ctx, request)
		}
		return response, none, errors.Join(err, ctx.Err()) // a broker that has stopped answers nothing
	}
	err := wire.ServeConn(conn, maxRequestBytes, func(frame []byte) ([]byte, error) { return wire.Handle(ctx, frame, s.versions, answer) })
	if err != nil && ctx.Err() == nil {
		s.config.Logger.Info("closing a connection", "peer", conn.RemoteAddr(), "cause", err)
	}
}
