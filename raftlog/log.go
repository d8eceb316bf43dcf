package raftlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
)

// Log is one node of a replicated log. Its methods are safe for concurrent use.
type Log struct {
	config Config
	self   token
	addr   string

	storage   *storage
	store     *store
	snapshots *snapshots
	machine   *machine
	network   *network
	peers     *peers

	running context.Context // its cause is what Err returns
	cancel  context.CancelCauseFunc
	tasks   sync.WaitGroup
	// released is closed when no goroutine, socket or lock is left.
	released   chan struct{}
	releaseErr error

	member     atomic.Pointer[member] // nil until the node belongs to a quorum
	observing  atomic.Bool
	elected    atomic.Pointer[Leadership] // as soon as Raft has elected this node
	leadership atomic.Pointer[Leadership] // once it has caught up too
	flight     atomic.Pointer[flight]
	sequence   uint64

	probeNow      chan struct{}
	snapshotDue   chan struct{}
	snapshotAsked chan chan error
	snapshotTurn  chan struct{}
	hungUp        chan struct{}
	memberTurn    chan struct{}
	invited       chan founding

	mu      sync.Mutex
	changed chan struct{} // closed and replaced whenever the Status may have changed
}

// Open starts a node, and waits for no peer. The state machine must be empty. If there is a
// snapshot it is restored before Open returns; later entries follow once the quorum has a leader.
func Open(config Config, state StateMachine) (*Log, error) {
	l, err := open(config, state)
	if err != nil && config.Listener != nil {
		_ = config.Listener.Close()
	}
	return l, err
}

func open(config Config, state StateMachine) (*Log, error) {
	config, err := config.withDefaults()
	if err != nil {
		return nil, fmt.Errorf("invalid configuration: %w", err)
	}
	l := &Log{
		config: config, peers: newPeers(config.Voters), released: make(chan struct{}), changed: make(chan struct{}),
		probeNow: make(chan struct{}, 1), snapshotDue: make(chan struct{}, 1), snapshotAsked: make(chan chan error),
		snapshotTurn: make(chan struct{}, 1), memberTurn: make(chan struct{}, 1), invited: make(chan founding, 1), hungUp: make(chan struct{}, 1),
	}
	l.running, l.cancel = context.WithCancelCause(context.Background())
	l.machine, l.network = &machine{log: l, inner: state}, newNetwork(l)
	if err := l.start(); err != nil {
		l.stop(err)
		l.release()
		return nil, errors.Join(l.Err(), l.releaseErr)
	}
	context.AfterFunc(l.running, l.release)
	return l, nil
}

func (l *Log) start() error {
	// If both the directory and the port are taken, the directory is the more telling complaint.
	// But a new directory is formatted only when the port is ours.
	listener, listenErr := l.listen()
	if listenErr == nil {
		l.network.adopt(&ownListener{listener})
	}
	if err := l.openStorage(listenErr); err != nil {
		return err
	}
	founding, err := l.storedFounding()
	switch {
	case err != nil:
		return err
	case founding == nil:
		l.tasks.Go(l.foundOrJoin)
	default:
		if err := l.startRaft(*founding, restart); err != nil {
			return err
		}
	}
	l.tasks.Go(func() { l.network.serve(listener) })
	return l.Err()
}

func (l *Log) listen() (listener net.Listener, err error) {
	if listener = l.config.Listener; listener == nil {
		if listener, err = new(net.ListenConfig).Listen(l.running, "tcp", l.config.Listen); err != nil {
			return nil, fmt.Errorf("cannot listen: %w; free that address, or set Listen to another", err)
		}
	}
	l.addr = cmp.Or(l.config.advertised(), listener.Addr().String())
	if len(l.config.Voters) == 0 && !dialable(l.addr) {
		return nil, errors.Join(listener.Close(), fmt.Errorf(
			"invalid configuration: clients cannot dial %q, where the node listens: give its host:port in Advertise or Voters", l.addr))
	}
	return listener, nil
}

func (l *Log) openStorage(listenErr error) (err error) {
	switch {
	case l.config.Memory != nil:
		l.storage, err = l.config.Memory.claim(l.config)
	case listenErr == nil || formatted(l.config.Dir):
		l.storage, err = claimDirectory(l.config)
	}
	if err != nil {
		return err
	}
	if listenErr != nil {
		return listenErr
	}
	l.self = tokenOf(l.config.NodeID, l.storage.directory)
	l.peers.learn(l.self, l.addr)
	l.snapshots = &snapshots{shelf: l.storage.shelf, newest: l.storage.snapshot, running: l.running, stop: l.stop}
	l.store = &store{
		db: l.storage.backend, path: l.storage.path, diskTimeout: l.config.Tuning.DiskTimeout,
		running: l.running, stop: l.stop, appending: l.noteAppend, mayOverlap: l.proposedHere,
	}
	if l.config.wrapBackend != nil {
		l.store.db = l.config.wrapBackend(l.store.db)
	}
	if l.store.first, l.store.last, err = bounds(l.store.db); err != nil {
		return err
	}
	return l.store.dropStaleLog(l.storage.snapshot)
}

// Addr returns the host:port at which others reach this node.
func (l *Log) Addr() string { return l.addr }

// Done is closed when the node has stopped, because it was closed or because it failed.
func (l *Log) Done() <-chan struct{} { return l.running.Done() }

// Err returns nil while the node runs, then [ErrClosed] or the failure that stopped it.
func (l *Log) Err() error { return context.Cause(l.running) }

// Close hands leadership to another voter if this node leads, and stops. When it returns, the
// node's goroutines, sockets and lock are gone. It reports a failure that had stopped the node earlier.
func (l *Log) Close() error {
	l.leave()
	return l.Kill()
}

// Kill is Close without the handover. To the other nodes it looks like a crash.
func (l *Log) Kill() error {
	l.stop(ErrClosed)
	<-l.released
	if err := l.Err(); !errors.Is(err, ErrClosed) {
		return errors.Join(err, l.releaseErr)
	}
	return l.releaseErr
}

// leave stays until a successor is elected, since that may take this node's vote.
func (l *Log) leave() {
	if status := l.Status(); status.Role != Leader || len(status.Voters) == 1 {
		return
	}
	ctx, cancel := context.WithTimeout(l.running, l.config.Tuning.ElectionTimeout)
	defer cancel()
	if l.askToLeave(ctx, NoNode) != nil {
		return
	}
	_, _ = l.Wait(ctx, func(s Status) bool { // without a successor the others elect one, as after a crash
		return s.Leader != l.config.NodeID && (s.Leader != NoNode || !s.majorityReachable())
	})
}

// stop may be called from any goroutine. Once it returns, nothing more leaves the node.
func (l *Log) stop(cause error) {
	if l.running.Err() == nil && !errors.Is(cause, ErrClosed) {
		l.config.Logger.Error("the node stops", "cause", cause)
	}
	// The connections go first: the store starts making up answers as soon as running has ended.
	l.network.sever()
	l.cancel(cause)
}

func (l *Log) release() {
	defer close(l.released)
	// Founding may be starting Raft at this moment, so look again once the tasks have ended.
	l.member.Load().shutDown()
	l.tasks.Wait()
	l.member.Load().shutDown()
	if l.store != nil {
		l.store.finishWrite()
	}
	if l.storage != nil {
		l.releaseErr = l.storage.release()
	}
}

// nudge wakes whoever waits on a channel of capacity 1, now or later.
func nudge(signal chan struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
