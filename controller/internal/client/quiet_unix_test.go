//go:build unix

package client

import (
	"crypto/tls"
	"io"
	"net"
	"testing"
	"time"
)

func TestOnlyAFreshAnswerOnAnOpenSocketSparesTheProbe(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	near, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer near.Close()
	far, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer far.Close()
	want := func(alive bool, what string, socket net.Conn, age time.Duration) {
		t.Helper()
		c := &conn{socket: &idleTimeoutConn{Conn: socket}, released: time.Now().Add(-age)}
		if c.isKnownAlive() != alive {
			t.Errorf("%s: known to be alive is not %v", what, alive)
		}
	}
	const fresh = -time.Hour // However slowly this test runs.
	want(true, "just answered", near, fresh)
	want(true, "under TLS", tls.Client(near, nil), fresh)
	want(false, "answered a while ago", near, justAnswered)
	want(false, "not a socket", struct{ net.Conn }{near}, fresh)

	_ = far.Close()
	_, _ = io.ReadAll(near) // It returns when the end has arrived.
	want(false, "hung up", near, fresh)
}
