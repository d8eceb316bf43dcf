package wire

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// idleTimeout is Kafka's connections.max.idle.ms.
const idleTimeout = 10 * time.Minute

// ServeConn answers the requests on a connection, in order. It returns nil when the peer hangs up.
func ServeConn(conn net.Conn, limit int64, handle func(frame []byte) ([]byte, error)) error {
	in := bufio.NewReader(conn)
	for {
		_ = conn.SetDeadline(time.Now().Add(idleTimeout)) // if it fails, so does the read
		frame, err := ReadFrame(in, limit)
		if err == nil {
			frame, err = handle(frame)
		}
		if err == nil && frame != nil {
			_ = conn.SetDeadline(time.Now().Add(idleTimeout))
			_, err = conn.Write(frame)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// AnswerFunc returns a nil response if the request expects none.
type AnswerFunc func(context.Context, Header, kmsg.Request) (kmsg.Response, Outcome, error)

// Handle takes a request's frame without its length, and returns the response's with it.
// After an error there is nothing to answer with, and the connection must close.
func Handle(ctx context.Context, frame []byte, versions Versions, answer AnswerFunc) (_ []byte, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("a request met a bug: %v", cause)
		}
	}()
	header, request, err := ParseRequest(frame, versions)
	if errors.Is(err, ErrUnsupported) && header.Key == kmsg.ApiVersions.Int16() {
		return AppendResponse(nil, header, versions.tooNew(), Outcome{}), nil
	} else if err != nil {
		return nil, err
	}
	response, outcome, err := answer(ctx, header, request)
	if err != nil || response == nil {
		return nil, err
	}
	response.SetVersion(header.Version)
	return AppendResponse(nil, header, response, outcome), nil
}
