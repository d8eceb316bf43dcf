package raftlog

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/gokraft/gokraft/raftlog/internal/disk"
)

// Log is one node of a replicated log. Its methods are safe for concurrent use.
type Log struct {
	config Config
	self   token
	addr   string

	life    *lifetime
	changes *changes
	disk    *disk.Disk

	// What is stored, as Raft sees it.
	store     *logStore
	snapshots *snapshotStore
	applier   *applier
	compactor *compactor

	// The other nodes.
	network   *network
	peers     *peers
	addresses *addressBook
	dialer    *dialer
	greeter   *greeter

	// This node's part in the quorum.
	membership *membership
	founder    *founder
	proposer   *proposer
	elector    *elector
	candidacy  *candidacy

	// released is closed when no goroutine, socket or lock is left.
	released   chan struct{}
	releaseErr error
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
	l := &Log{config: config, life: newLifetime(config.Logger), released: make(chan struct{})}
	if err := l.start(state); err != nil {
		l.life.stop(err)
		l.release()
		return nil, errors.Join(l.Err(), l.releaseErr)
	}
	context.AfterFunc(l.life.ctx, l.release)
	return l, nil
}

func (l *Log) start(state StateMachine) error {
	listener, err := l.claimPortAndDisk()
	if err != nil {
		return err
	}
	l.assemble(state)
	if err := l.store.load(l.disk.Newest); err != nil {
		return err
	}
	if err := l.founder.start(); err != nil {
		return err
	}
	l.life.tasks.Go(func() { l.network.accept(listener, l.greeter.serve) })
	return l.Err()
}

// claimPortAndDisk complains of the directory if both are taken, since that says more.
// But it formats a new directory only when it has the port.
func (l *Log) claimPortAndDisk() (net.Listener, error) {
	config := l.config
	listener, addr, listenErr := listen(l.life, config)
	var claimed *disk.Disk
	var err error
	switch dir := disk.Directory(config.Dir); {
	case config.Memory != nil:
		claimed, err = config.Memory.contents.Open(config.owner(), config.device())
	case listenErr == nil || dir.Formatted():
		claimed, err = dir.Open(config.owner(), config.device())
	}
	if err != nil {
		return nil, err
	}
	if listenErr != nil {
		if claimed != nil {
			err = claimed.Close()
		}
		return nil, errors.Join(listenErr, err)
	}
	l.disk = claimed
	l.addr = addr
	l.self = tokenOf(config.NodeID, DirectoryID(l.disk.ID))
	return listener, nil
}

// assemble gives each part of the node what it needs. It starts nothing.
func (l *Log) assemble(state StateMachine) {
	config := l.config
	life := l.life
	l.changes = newChanges(life, l.Status)
	l.membership = &membership{life: life, changes: l.changes, self: l.self}

	l.network = &network{life: life, dialFunc: config.Dial}
	l.peers = newPeers(life)
	l.addresses = newAddressBook(l.changes, config.Voters)
	l.addresses.learn(l.self, l.addr)
	l.dialer = &dialer{
		life: life, network: l.network, addresses: l.addresses, timeout: config.Tuning.RequestTimeout,
		cluster: config.ClusterID, self: l.self, addr: l.addr,
	}

	l.dialer.releases = newReleases(l.self, state)
	state = markingFormat(state, l.disk)

	pending := new(pendingSlot)
	l.proposer = &proposer{
		life: life, changes: l.changes, tuning: config.Tuning, self: l.self,
		peers: l.peers, membership: l.membership, pending: pending,
	}
	writer := &writer{life: life, disk: l.disk.Store, timeout: config.Tuning.DiskTimeout, leadsIn: l.proposer.leadsIn}
	l.candidacy = &candidacy{
		life: life, changes: l.changes, tuning: config.Tuning, self: l.self, membership: l.membership, writer: writer,
		lastEntry: func() (index, term uint64) { return l.elector.lastEntry() },
	}
	l.store = &logStore{life: life, disk: l.disk.Store, writer: writer, pending: pending, backlog: new(backlog), candidacy: l.candidacy}
	l.snapshots = &snapshotStore{life: life, disk: l.disk.Snapshots, newest: l.disk.Newest}
	l.applier = &applier{
		life: life, changes: l.changes, state: state, writer: writer, snapshots: l.snapshots, pending: pending, backlog: l.store.backlog,
		snapshotBytes: config.Tuning.SnapshotBytes, snapshotDue: newWakeUp(),
	}
	l.compactor = &compactor{
		life: life, changes: l.changes, store: l.store, snapshots: l.snapshots, applier: l.applier,
		trailingEntries: config.Tuning.TrailingEntries,
		asked:           make(chan chan error), turn: make(chan struct{}, 1),
	}
	l.proposer.voterChanges = &voterChanges{
		turn: make(chan struct{}, 1), listed: config.Voters, dialer: l.dialer, store: l.store, status: l.Status,
	}

	l.dialer.referee = &referee{life: life, self: l.self, store: l.store, membership: l.membership}
	l.founder = &founder{
		life: life, config: config, self: l.self, addr: l.addr,
		store: l.store, dialer: l.dialer, peers: l.peers, membership: l.membership, startRaft: l.startRaft,
		probeNow: newWakeUp(), invited: make(chan founding, 1),
	}
	l.elector = &elector{
		life: life, changes: l.changes, tuning: config.Tuning, self: l.self, status: l.Status,
		store: l.store, snapshots: l.snapshots, dialer: l.dialer, membership: l.membership, proposer: l.proposer,
		candidacy: l.candidacy, peerHungUp: newWakeUp(),
	}
	l.greeter = &greeter{
		life: life, config: config, self: l.self, releases: l.dialer.releases, dialer: l.dialer,
		addresses: l.addresses, referee: l.dialer.referee, membership: l.membership, founder: l.founder, hungUp: l.elector.peerHungUp,
	}
}

// Addr returns the host:port at which others reach this node.
func (l *Log) Addr() string { return l.addr }

// Done is closed when the node has stopped, because it was closed or because it failed.
func (l *Log) Done() <-chan struct{} { return l.life.done() }

// Err returns nil while the node runs, then [ErrClosed] or the failure that stopped it.
func (l *Log) Err() error { return l.life.err() }

// Close hands leadership to another voter if this node leads, and stops. When it returns, the
// node's goroutines, sockets and lock are gone. It reports a failure that had stopped the node earlier.
func (l *Log) Close() error {
	l.handOverBeforeClosing()
	return l.Kill()
}

// Kill is Close without the handover. To the other nodes it looks like a crash.
func (l *Log) Kill() error {
	l.life.stop(ErrClosed)
	<-l.released
	if err := l.Err(); !errors.Is(err, ErrClosed) {
		return errors.Join(err, l.releaseErr)
	}
	return l.releaseErr
}

// release runs once, when the node has stopped.
func (l *Log) release() {
	defer close(l.released)
	if l.disk == nil {
		return // Open failed before it had anything but the port, which is closed.
	}
	// The founder may be starting Raft at this moment, so look again once the tasks have ended.
	l.membership.shutDownRaft()
	l.life.tasks.Wait()
	l.membership.shutDownRaft()
	l.store.writer.close()
	if _, failed := errors.AsType[disk.Fault](l.Err()); failed {
		l.releaseErr = l.disk.Abandon()
	} else {
		l.releaseErr = l.disk.Close()
	}
}
