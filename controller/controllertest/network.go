package controllertest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"regexp"
	"sync"

	"github.com/gokraft/gokraft/controller/controllertest/internal/loopback"
	"github.com/gokraft/gokraft/controller/internal/simnet"
	"github.com/gokraft/gokraft/metadata"
)

// host is a machine on the simulated network.
type host string

const clientsHost host = "clients"

func (c *Cluster) hostOf(id metadata.NodeID) host {
	switch {
	case id == Clients:
		return clientsHost
	case c.isController(id) && c.options.Combined:
		return c.hostOf(c.brokerWith(id))
	case c.isController(id):
		return host(fmt.Sprint("controller-", id))
	}
	return host(fmt.Sprint("broker-", id))
}

// network is always simulated, so that both modes have the same faults. With TCP, each node also
// has a real port that leads into it.
type network struct {
	*simnet.Network
	tcp bool
	// The ports are opened at ip, and have the host advertised in their addresses.
	ip         netip.Addr
	advertised string

	mu    sync.Mutex
	ports map[string]*loopback.Port
}

func newNetwork(o Options) *network {
	return &network{Network: simnet.New(), tcp: o.TCP, ip: o.Listen, advertised: o.Advertise, ports: map[string]*loopback.Port{}}
}

var hostName = regexp.MustCompile(`^[\w.-]+$`)

// longestHostName is not in the pattern, where it would take every start of a program 2 ms to compile.
const longestHostName = 253

func (o *Options) defaultAddresses() error {
	if !o.TCP && (o.ControllerPort != 0 || o.Listen.IsValid() || o.Advertise != "") {
		return errors.New("a ControllerPort, Listen or Advertise is given without TCP: set that too")
	}
	if ip, _ := netip.ParseAddr(o.Advertise); ip.IsLoopback() {
		o.Listen = cmp.Or(o.Listen, ip)
	}
	o.Listen = cmp.Or(o.Listen, netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	o.Advertise = cmp.Or(o.Advertise, o.Listen.String())
	ip, notIP := netip.ParseAddr(o.Advertise)
	switch {
	case o.ControllerPort < 0 || o.ControllerPort+o.Controllers-1 > math.MaxUint16:
		return fmt.Errorf("the controllers' ports would begin at %d: keep them all between 1 and 65535", o.ControllerPort)
	case ip.IsUnspecified():
		return fmt.Errorf("clients would be told to dial %s, which they cannot: advertise the host by which they reach this machine", ip)
	case notIP != nil && (len(o.Advertise) > longestHostName || !hostName.MatchString(o.Advertise)):
		return fmt.Errorf("%q cannot be advertised: give a host name or an IP address, without a port", o.Advertise)
	}
	return nil
}

// nthPort counts on from the first port. If that is 0, for any free one, so are all.
func nthPort(first, n int) int {
	if first == 0 {
		return 0
	}
	return first + n
}

// assign returns a host's address, which stays its own for as long as the cluster lives.
func (n *network) assign(h host, simulatedPort, tcpPort int) (string, error) {
	if !n.tcp {
		return fmt.Sprintf("%s:%d", h, simulatedPort), nil
	}
	port, err := loopback.Reserve(n.ip, tcpPort)
	if err != nil {
		return "", fmt.Errorf("%s has no port: %w", h, err)
	}
	addr := net.JoinHostPort(n.advertised, fmt.Sprint(port.Addr().Port()))
	n.Assign(addr, string(h))
	n.mu.Lock()
	defer n.mu.Unlock()
	n.ports[addr] = port
	return addr, nil
}

// bound returns where this process reaches an advertised address, whose host may mean nothing here.
func (n *network) bound(addr string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if port := n.ports[addr]; port != nil {
		return port.Addr().String()
	}
	return addr
}

func (n *network) listen(addr string) (net.Listener, error) {
	listener, err := n.Listen(addr)
	if err != nil || !n.tcp {
		return listener, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.ports[addr].Forward(listener, n.Dialer(string(clientsHost)))
}

func (n *network) close() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, port := range n.ports {
		port.Release()
	}
}
