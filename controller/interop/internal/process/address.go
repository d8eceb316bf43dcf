package process

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

var given sync.Map

// FreeAddr returns a loopback address that it has not returned before. The port is below those that
// the kernel hands out, so no outgoing connection takes it while its server is down for a restart.
func FreeAddr(ctx context.Context) (addr string, err error) {
	const first, count, attempts = 20_000, 12_000, 100
	for range attempts {
		addr = fmt.Sprint("127.0.0.1:", first+rand.IntN(count))
		if _, taken := given.LoadOrStore(addr, true); taken {
			continue
		}
		var listener net.Listener
		if listener, err = new(net.ListenConfig).Listen(ctx, "tcp", addr); err == nil {
			return addr, listener.Close()
		}
	}
	return "", fmt.Errorf("no free port in %d attempts: %w", attempts, err)
}
