//go:build unix

package loopback

import (
	"errors"
	"net"
	"net/netip"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// closer stands for a simulated listener to which nobody connects.
type closer struct{ net.Listener }

func (closer) Close() error { return nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// closedButShared returns an address whose listener is closed, though a copy of its socket lives on for a while.
func closedButShared(t *testing.T, lifetime time.Duration) netip.AddrPort {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	childsCopy, err := listener.File()
	must(t, errors.Join(err, listener.Close()))
	time.AfterFunc(lifetime, func() { _ = childsCopy.Close() })
	t.Cleanup(func() { _ = childsCopy.Close() })
	return netip.MustParseAddrPort(listener.Addr().String())
}

func TestAPortThatAChildProcessStillSharesIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		addr := closedButShared(t, inUseWait/2)
		port, err := Reserve(addr.Addr(), int(addr.Port()))
		must(t, err)
		port.Release()

		port = &Port{addr: closedButShared(t, inUseWait/2)}
		forwarded, err := port.Forward(closer{}, nil)
		must(t, err)
		must(t, forwarded.Close())
	})
}

func TestAPortThatStaysInUseIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		addr := closedButShared(t, 2*inUseWait)
		if _, err := Reserve(addr.Addr(), int(addr.Port())); !errors.Is(err, syscall.EADDRINUSE) {
			t.Fatalf("got %v, want that the address is in use", err)
		}
	})
}
