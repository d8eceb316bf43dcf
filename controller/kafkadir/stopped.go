// This file makes sure that no controller runs, from before its directory is read until the move is confirmed.

package kafkadir

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gokraft/gokraft/raftlog"
)

func checkUnlocked(home string) error {
	path := filepath.Join(home, lockFile)
	if !exists(path) { // Kafka removes it when it stops, and taking the lock would create it.
		return nil
	}
	unlock, err := raftlog.LockDir(home)
	if errors.Is(err, raftlog.ErrLocked) {
		return fmt.Errorf("%s is held by a running node: stop all the controllers first", path)
	}
	if err != nil {
		return unreadable(err)
	}
	return unlock()
}

// dialTimeout is how long a controller's address has to accept a connection.
const dialTimeout = 2 * time.Second

// listening returns the controllers' addresses that accept a connection. That stands in for the lock,
// which says nothing about the original of a copied directory.
func (p *plan) listening(ctx context.Context) []string {
	dial := p.options.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	dialing, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	addrs := slices.Compact(slices.Sorted(slices.Values(p.addrs)))
	var dials sync.WaitGroup
	for i, addr := range addrs {
		dials.Go(func() {
			conn, err := dial(dialing, "tcp", addr)
			if err != nil {
				addrs[i] = ""
				return
			}
			_ = conn.Close() // Nothing was sent.
		})
	}
	dials.Wait()
	return slices.DeleteFunc(addrs, func(addr string) bool { return addr == "" })
}

// watch notes what a directory holds, for checkStillStopped.
func (p *plan) watch(dir string) { p.watched[dir] = listing(dir) }

// listing changes whenever a file in the directory does. It leaves out the lock, which reading may create.
func listing(dir string) string {
	var text strings.Builder
	entries, _ := os.ReadDir(dir) // Whoever reads the directory reports that it cannot be read.
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !info.IsDir() && entry.Name() != lockFile {
			fmt.Fprintln(&text, entry.Name(), info.Size(), info.ModTime().UnixNano())
		}
	}
	return text.String()
}

// checkStillStopped comes last, since reading and confirming may take long enough for a service manager to start a controller again.
func (p *plan) checkStillStopped(ctx context.Context) error {
	const remedy = "stop every controller for good, and begin again"
	for dir, before := range p.watched {
		if err := checkUnlocked(dir); err != nil {
			return err
		}
		if listing(dir) != before {
			return fmt.Errorf("%s has changed since it was read, so a controller has run or a copy was not finished: %s", dir, remedy)
		}
	}
	if !p.options.Force {
		if addrs := p.listening(ctx); len(addrs) > 0 {
			return fmt.Errorf("something has begun to listen at %s: %s", strings.Join(addrs, ", "), remedy)
		}
	}
	return context.Cause(ctx)
}
