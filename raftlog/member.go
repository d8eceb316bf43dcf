package raftlog

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// member is the part of a node that exists once it belongs to a quorum: Raft itself.
type member struct {
	founding  founding
	raft      *raft.Raft
	transport *transport
	stopOnce  sync.Once
}

// occasion is why Raft is started.
type occasion int

const (
	restart occasion = iota
	foundedHere
	foundedElsewhere
)

// startRaft starts Raft on what the store holds.
func (l *Log) startRaft(founded founding, why occasion) error {
	logger := raftLogger(l.config.Logger)
	transport := newTransport(l, founded, logger)
	r, err := raft.NewRaft(l.raftConfig(logger), l.machine, l.store, l.store, l.snapshots, transport)
	if err != nil {
		_ = transport.Close()
		return err
	}
	r.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		switch o.Data.(type) {
		case raft.RaftState, raft.LeaderObservation:
			l.noteRaftState(r)
		}
		return false
	}))
	m := &member{founding: founded, raft: r, transport: transport}
	l.member.Store(m)
	l.noteRaftState(r)
	if l.running.Err() != nil {
		m.shutDown()
		return l.Err()
	}
	l.tasks.Go(func() { transport.deliver(r) })
	l.tasks.Go(func() { l.compactWhenDue(r) })
	l.tasks.Go(l.leadWhenElected)
	l.tasks.Go(l.noticeRemoval)
	if !l.config.Tuning.ManualElections {
		l.tasks.Go(func() { l.electEarly(m, why == restart) })
	}
	if why == foundedHere || len(voters(r)) == 1 {
		return campaignNow(r)
	}
	return nil
}

func (l *Log) raftConfig(logger hclog.Logger) *raft.Config {
	tuning := l.config.Tuning
	c := raft.DefaultConfig()
	c.LocalID, c.Logger = raft.ServerID(l.self), logger
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = tuning.ElectionTimeout, tuning.ElectionTimeout, tuning.LeaseTimeout
	c.TrailingLogs = uint64(tuning.TrailingEntries)
	c.SnapshotThreshold, c.SnapshotInterval = math.MaxUint64, 24*time.Hour // never; see snapshotIsDue
	c.MaxAppendEntries = 16                                                // they are read before the transport can trim them
	c.ShutdownOnRemove, c.NoLegacyTelemetry = false, true
	return c
}

// campaignNow spares a node that has nobody to wait for its first timeout. Raft has no call for
// that, but it checks on its leader at once whenever its timeout is lowered.
func campaignNow(r *raft.Raft) error {
	normal := r.ReloadableConfig()
	raised := normal
	raised.HeartbeatTimeout++
	raised.ElectionTimeout++
	if err := r.ReloadConfig(raised); err != nil {
		return err
	}
	return r.ReloadConfig(normal)
}

func (m *member) shutDown() {
	if m != nil {
		m.stopOnce.Do(func() { _ = m.raft.Shutdown().Error() }) // always nil
	}
}

// servers is the newest configuration, committed or not.
func servers(r *raft.Raft) []raft.Server {
	return slices.Clone(r.GetConfiguration().Configuration().Servers)
}

func isMember(r *raft.Raft, node token) bool {
	return slices.ContainsFunc(servers(r), func(s raft.Server) bool { return token(s.ID) == node })
}

func voting(r *raft.Raft) []raft.Server {
	return slices.DeleteFunc(servers(r), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
}

func voters(r *raft.Raft) (tokens []token) {
	for _, server := range voting(r) {
		tokens = append(tokens, token(server.ID))
	}
	return tokens
}

// raftLogger passes Raft's messages on at debug level. It reports every missed heartbeat as an error.
func raftLogger(logger *slog.Logger) hclog.Logger {
	if !logger.Enabled(context.Background(), slog.LevelDebug) {
		return hclog.NewNullLogger()
	}
	return hclog.New(&hclog.LoggerOptions{Output: debugWriter{logger}, Level: hclog.Info, DisableTime: true})
}

type debugWriter struct{ logger *slog.Logger }

func (w debugWriter) Write(line []byte) (int, error) {
	w.logger.Debug("raft", "says", strings.TrimSpace(string(line)))
	return len(line), nil
}
