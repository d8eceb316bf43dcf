package admin_test

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
)

// overdue is a context whose deadline has passed, and whose timer has yet to fire.
type overdue struct{ context.Context }

func (overdue) Deadline() (time.Time, bool) { return time.Unix(1, 0), true }

func TestADialThatTimesOutBeforeItsContextStillNamesTheCause(t *testing.T) {
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	cause := errors.New("the time ran out")
	ctx, cancel := context.WithTimeoutCause(t.Context(), 100*time.Millisecond, cause)
	defer cancel()
	if _, err := (admin.Connector{}).Connect(overdue{ctx}, []string{silent.Addr().String()}); !errors.Is(err, cause) {
		t.Errorf("got %v, want %v", err, cause)
	}
}
