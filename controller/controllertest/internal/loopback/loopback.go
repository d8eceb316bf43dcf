// Package loopback gives a listener on a simulated network a real port.
package loopback

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// inUseWait is how long a port that is in use gets to become free.
const inUseWait = time.Second

// Port is a port, usually on loopback, that refuses connections unless it is being forwarded.
type Port struct {
	addr netip.AddrPort
	// held is a connection to the port itself. It keeps the system from handing the port to
	// another test while nothing listens there.
	held []net.Conn
}

// Reserve takes a port, or any free one for 0.
func Reserve(ip netip.Addr, number int) (*Port, error) {
	listener, err := listen(net.JoinHostPort(ip.String(), strconv.Itoa(number)))
	if err != nil {
		return nil, err
	}
	defer listener.Close()
	near, err := new(net.Dialer).DialContext(context.Background(), "tcp", listener.Addr().String())
	if err != nil {
		return nil, err
	}
	for {
		far, err := listener.Accept()
		if err != nil {
			return nil, errors.Join(err, near.Close())
		}
		if far.RemoteAddr().String() == near.LocalAddr().String() {
			taken := listener.Addr().(*net.TCPAddr).AddrPort().Port()
			return &Port{netip.AddrPortFrom(ip, taken), []net.Conn{near, far}}, nil
		}
		_ = far.Close() // a client that was waiting for this port
	}
}

// listen outwaits a listener that we have just closed. If another test was starting a program at that
// moment, the child process has a copy of the socket, which keeps the port until the program is loaded.
func listen(addr string) (net.Listener, error) {
	deadline := time.Now().Add(inUseWait)
	for {
		listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", addr)
		if !errors.Is(err, syscall.EADDRINUSE) || time.Now().After(deadline) {
			return listener, err
		}
		time.Sleep(time.Millisecond)
	}
}

// Addr returns where the port is open.
func (p *Port) Addr() netip.AddrPort { return p.addr }

// Release gives the port up.
func (p *Port) Release() {
	for _, conn := range p.held {
		_ = conn.Close()
	}
}

// DialFunc opens a connection on the simulated network.
type DialFunc func(ctx context.Context, network, addr string) (net.Conn, error)

// Forward leads the port's connections to a simulated listener, which it takes
// over. Closing the result closes that listener, the port and those connections.
func (p *Port) Forward(simulated net.Listener, dial DialFunc) (net.Listener, error) {
	outside, err := listen(p.addr.String())
	if err != nil {
		return nil, errors.Join(err, simulated.Close())
	}
	ctx, cancel := context.WithCancel(context.Background())
	f := &forwarder{Listener: simulated, outside: outside, cancel: cancel}
	f.tasks.Go(func() {
		for ctx.Err() == nil {
			if conn, err := outside.Accept(); err == nil {
				f.tasks.Go(func() { f.relay(ctx, conn, dial) })
			}
		}
	})
	return f, nil
}

type forwarder struct {
	net.Listener
	outside net.Listener
	cancel  context.CancelFunc
	tasks   sync.WaitGroup
}

func (f *forwarder) relay(ctx context.Context, client net.Conn, dial DialFunc) {
	defer client.Close()
	server, err := dial(ctx, "tcp", f.Addr().String())
	if err != nil {
		return
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	for _, way := range [][2]net.Conn{{client, server}, {server, client}} {
		f.tasks.Go(func() {
			_, _ = io.Copy(way[0], way[1])
			end()
		})
	}
	<-ctx.Done()
	_ = server.Close()
}

func (f *forwarder) Close() error {
	f.cancel()
	_ = f.outside.Close()
	f.tasks.Wait()
	return f.Listener.Close()
}
