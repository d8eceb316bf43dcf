# Each remedy in docs/architecture.md is taken out here, under its name. A second way to do so has a suffix after a slash.
# TestEveryRemedyHasARowCodeATestAndAMutant keeps this file in step with that table.

# Safety.

mutant heartbeats-in-main-loop
edit raftlog/transport.go 'func (*transport) SetHeartbeatHandler(func(raft.RPC)) {}' ''
saying 'it appended an entry'
fails ./raftlog TestADeposedLeaderAppendsNothingUnderItsSuccessorsTerm

mutant wipe-log-on-install
edit raftlog/log_store.go 'IsMonotonic() bool { return true }' 'IsMonotonic() bool { return false }'
saying 'outlived the snapshot'
fails ./raftlog TestAStaleTailDoesNotSurviveASnapshot

mutant drop-stale-log
edit raftlog/log_store.go 'if disk.StaleLog(s.first, snapshot, s.has) {' 'if false {'
saying 'outlived the snapshot'
fails ./raftlog TestAStaleTailDoesNotSurviveACrashBeforeTheWipe

mutant drop-stale-log/replay
edit raftlog/internal/disk/offline.go 'if StaleLog(first, snapshot, has) {' 'if false && StaleLog(first, snapshot, has) {'
saying 'uncommitted'
fails ./raftlog TestReplayPassesOverALogThatASnapshotHasReplaced

mutant drop-late-snapshot
edit raftlog/forged.go 'if known || !termCheck.Success {' 'if false && known || !termCheck.Success {'
saying 'was acknowledged'
fails ./raftlog TestALateSnapshotErasesNoAcknowledgedEntry

mutant snapshot-turn
edit raftlog/log.go 'make(chan chan error), turn: make(chan struct{}, 1)' \
  'make(chan chan error), turn: make(chan struct{}, 2)'
fails ./raftlog TestASlowSnapshotOfItsOwnDoesNotReplaceTheLeadersNewerOne

mutant cap-commit-index
edit raftlog/forged.go '	capCommitIndex(req)' ''
saying 'uncommitted'
fails ./raftlog TestAFollowerCommitsNothingBeyondTheRequestsLastEntry

mutant term-in-entry
edit raftlog/entry.go 'return s, s.term == Term(stored.Term)' 'return s, true'
fails ./raftlog TestAnEntryAppendedInALaterTermThanItWasProposedForIsSkipped

mutant barrier-for-reads
edit raftlog/leadership.go '_, err := s.submit(ctx, &request{barrier: true})' 'err := s.raft.VerifyLeader().Error()'
saying 'passed an unapplied entry'
fails ./raftlog TestConcurrentBarriersShareAnEntry

mutant checksums
edit raftlog/internal/disk/store.go 'if !intact || entry.Index != index {' 'if false && !intact || entry.Index != index {'
fails ./raftlog TestABadDirectoryIsRefusedAndLeftAsItWas/changed_entry

mutant checksums/values
edit raftlog/internal/disk/store.go 'if !intact {' 'if false && !intact {'
fails ./raftlog TestABadDirectoryIsRefusedAndLeftAsItWas/changed_term

mutant page-scan
edit raftlog/internal/disk/bolt.go 'err := checkPages(file); err != nil' 'err := error(nil); err != nil'
saying 'flipped it holds'
fails ./raftlog/internal/disk TestNoFlippedBitInTheStoreChangesWhatItHoldsUnnoticed

mutant snapshot-files
edit raftlog/internal/disk/snapshots.go 'if sum.Sum32() != binary' 'if false && sum.Sum32() != binary'
fails ./raftlog TestABadDirectoryIsRefusedAndLeftAsItWas/changed_snapshot

# Progress.

mutant skip-covered-entries
edit raftlog/forged.go 'skipCoveredEntries(req, in.snapshots.covered())' ''
saying 'would be sent again'
fails ./raftlog TestAStaleTailThatReachesTheSnapshotCausesNoInstallLoop

mutant placeholders
edit raftlog/log_store.go '(s.life.stopped() || s.isPlaceholder(index))' 's.life.stopped()'
saying 'would be sent again'
fails ./raftlog TestAStaleTailThatReachesTheSnapshotCausesNoInstallLoop

mutant no-pipeline
edit raftlog/transport.go 'MaxRPCsInFlight: 1,' 'MaxRPCsInFlight: 2,'
saying 'the pipeline, which deadlocks, is on'
fails ./raftlog TestAFollowerThatFailsAppendsUnderLoadKeepsUp

mutant no-futures
edit raftlog/leadership.go 's.raft.ApplyLog(raft.Log{Data: r.data, Extensions: stamp.bytes()}, 0)' \
  '_ = s.raft.ApplyLog(raft.Log{Data: r.data, Extensions: stamp.bytes()}, 0).Error()'
saying 'deadlock'
fails ./raftlog TestNoCallOutlivesAShutdown

mutant close-connections
edit raftlog/network.go 's.add(conn)' ''
saying 'Kill took'
fails ./raftlog TestKillCutsThePeersConnections

mutant transfer-to-live-voter
edit raftlog/handover.go 's.progressOf(voter).match >= last.index' 'voter != s.proposer.self'
saying 'writes stopped'
fails ./raftlog TestCloseHandsLeadershipToALiveVoter

mutant receive-deadline
edit raftlog/incoming.go 'c.SetReadDeadline(time.Now().Add(timeout))' 'c.SetReadDeadline(time.Now().Add(1000 * timeout))'
fails ./raftlog TestALeaderThatVanishesDuringASnapshotDoesNotBlockTheFollower

mutant timeout-now-from-leader
edit raftlog/forged.go 'if !sentByLeader(r, req) {' 'if false {'
saying 'only the leader'
fails ./raftlog TestOnlyTheLeaderCanCallAnElection

mutant vote-for-unknown-candidate
edit raftlog/forged.go 'candidate.ID = []byte(known[0])' ''
saying 'a leader'
fails ./raftlog TestAVoterElectsOneThatWasAddedInItsAbsence

mutant notice-removal
edit raftlog/elections.go 'e.membership.becomeObserver()' ''
saying 'this node is candidate'
fails ./raftlog TestAVoterThatWasRemovedInItsAbsenceBecomesAnObserver

mutant survive-failed-term-write
edit raftlog/log_store.go '_ = s.Set(key, binary.BigEndian.AppendUint64(nil, value))
	return nil' '
	return s.Set(key, binary.BigEndian.AppendUint64(nil, value))'
saying 'panic: failed to save current term'
fails ./raftlog TestAFailedTermWriteStopsTheNodeAndNotTheProcess

mutant survive-failed-read
edit raftlog/log_store.go '(s.life.stopped() || s.isPlaceholder(index))' 's.isPlaceholder(index)'
saying 'panic: '
fails ./raftlog TestAFailedReadOfACommittedEntryStopsTheNodeAndNotTheProcess

mutant disk-timeout
edit raftlog/overlap.go 'defer stalled.Stop()' 'stalled.Stop()'
saying 'has taken more than 30s'
fails ./raftlog TestALeaderWithAStalledDiskMakesWay

# Slow disks and links.

mutant heartbeats-answered-aside
edit raftlog/transport.go 'network.SetHeartbeatHandler(inbox.answerHeartbeat)' ''
fails ./raftlog TestAPauseOfAnyDisksChangesNoLeader

mutant progress-deadline
edit raftlog/outgoing.go 'if !c.link.busyWithin(c.timeout) {' 'if true {'
fails ./raftlog TestALargeEntryCrossesSlowLinksUnderOneLeader

mutant notes-are-contact
edit raftlog/heartbeats.go 'case t.isBusy(link):' 'case false:'
saying 'leadership was lost'
fails ./raftlog TestALargeEntryCrossesSlowLinksUnderOneLeader

mutant bytes-are-contact
edit raftlog/incoming.go 'c.stream.inbox.hearFrom(c.peer)' ''
fails ./raftlog TestALargeEntryCrossesSlowLinksUnderOneLeader

mutant election-waits-for-disks
edit raftlog/candidacy.go 'c.tuning.ElectionTimeout + 3*c.tuning.DiskTimeout' 'c.tuning.ElectionTimeout'
saying 'leads in term'
fails ./raftlog TestAPauseInATermOrAVoteCostsNoFurtherElection

mutant no-pre-vote-while-standing
edit raftlog/forged.go 'if in.candidacy.isStanding() {' 'if false {'
saying 'leads in term'
fails ./raftlog TestAPauseInATermOrAVoteCostsNoFurtherElection

mutant early-vote-request
edit raftlog/candidacy.go 'token(voter.ID) != c.self && sleep' 'false && sleep'
saying 'after three writes'
fails ./raftlog TestSlowDisksElectALeaderPromptly

# Speed and memory.

mutant bounded-intake
edit raftlog/incoming.go 'if in.reserved+n > intakeBytes {' 'if false {'
saying 'unfinished requests'
fails ./raftlog TestPeersTakeBoundedMemory

mutant count-values
edit raftlog/incoming.go 'c.values.count(encoded)' 'c.values.count(encoded[:0])'
saying 'read them all'
fails ./raftlog TestARequestOfCountlessEmptyEntriesIsNotRead

mutant refuse-malformed
edit raftlog/malformed.go 'case entry.Type != raft.LogCommand && entry.Type != raft.LogNoop:' 'case false:'
saying 'unrecognized log type'
fails ./raftlog TestAMalformedRequestIsRefused

mutant refuse-malformed/snapshot
edit raftlog/forged.go 'err := checkMembers(req.Configuration); err != nil' 'err := error(nil); err != nil'
saying 'failed to decode configuration'
fails ./raftlog TestAMalformedRequestIsRefused

mutant bounded-intake/connections
edit raftlog/incoming.go 'if len(in.conns) == maxPeerConns {' 'if false {'
saying 'kept every connection'
fails ./raftlog TestPeersTakeBoundedMemory

mutant trailing-by-bytes
edit raftlog/compaction.go 'if bytes > defaultTrailingBytes && index < last {' 'if false {'
saying 'has grown to'
fails ./raftlog TestRewritingLargeEntriesDoesNotGrowTheLog

mutant backlog-by-bytes
edit raftlog/forged.go 'in.store.backlog.awaitRoom(in.life, r.CommitIndex())' ''
saying 'has not applied'
fails ./raftlog TestAFollowerThatAppliesSlowlyTakesNoMoreThanItCanHold

mutant drop-in-batches
edit raftlog/compaction.go 'min(index, first+dropBatch-1)' 'index'
saying 'took only'
fails ./raftlog TestCompactionDropsManyEntriesInSeveralWrites

mutant elect-after-restart
edit raftlog/early_elections.go 'if why == restart {' 'if false {'
saying 'not within 200ms'
fails ./raftlog TestARestartedQuorumElectsAtOnceAndARestartedFollowerDeposesNobody

mutant elect-when-silent
edit raftlog/early_elections.go 'silent := m.silence() >= e.tuning.ElectionTimeout' 'silent := false'
saying 'a successor'
fails ./raftlog TestASilentLeaderIsReplacedSoonAfterOneElectionTimeout

mutant elect-when-refused
edit raftlog/preamble.go 'g.hungUp.wake()' ''
saying 'a successor'
fails ./raftlog TestALeaderWhoseProcessHasEndedIsReplacedAtOnce

mutant retry-appends
edit raftlog/transport.go 'err := t.appendUntilAnswered(id, target, req, resp)' 'err := t.appendOnce(id, target, req, resp)'
saying 'not within 300ms'
fails ./raftlog TestAFollowerRejoinsAtOnceAfterALongAbsence

mutant retry-stale-connection
edit raftlog/transport.go 'for range pooledConns + 1 {' 'for range 1 {'
saying 'silent'
fails ./raftlog TestACandidateReachesAVoterThatHasRestarted

mutant journal
edit raftlog/internal/disk/journal.go 'j.next+count > journalSize/sectorSize' 'true'
saying 'bbolt ends at'
fails ./raftlog/internal/disk TestSmallWritesReachBoltOnlyWhenTheJournalIsFull

mutant announce-commit
edit raftlog/announce.go 'announced.Swap(last) == last' 'announced.Swap(last) <= last'
saying 'every node has every entry'
fails ./raftlog TestFollowersApplyAtOnce

mutant append-by-bytes
edit raftlog/forged.go 'if size > maxAppendBytes && i > 0 {' 'if false {'
saying 'came in'
fails ./raftlog TestAppendsAndTheCacheAreBoundedInBytes

mutant cache-by-bytes
edit raftlog/log_store.go 'for c.bytes > cacheBytes {' 'for len(c.entries) > 512 {'
saying 'bytes are cached'
fails ./raftlog TestAppendsAndTheCacheAreBoundedInBytes

mutant snapshot-by-bytes
edit raftlog/state_machine.go 'Add(int64(sizeOf(stored)))' 'Add(int64(sizeOf(new(raft.Log))))'
saying 'after one large entry'
fails ./raftlog TestSnapshotsGoByBytesAndCompactTheLog

# The overlapped write, and its guards.

mutant overlapped-write
edit raftlog/overlap.go 'if w.mayOverlap(entries) {' 'if false {'
saying 'log ends at'
fails ./raftlog TestAnEntryIsSentWhileTheLeaderWritesItAndCountsOnlyAfterwards

mutant apply-waits-for-flush
edit raftlog/state_machine.go 'a.writer.awaitFlushed(stored.Index)' ''
saying 'the leader has applied'
fails ./raftlog TestAnEntryIsSentWhileTheLeaderWritesItAndCountsOnlyAfterwards

mutant commit-waits-for-flush
edit raftlog/forged.go 'req.LeaderCommitIndex = writer.limitToFlushed(req.LeaderCommitIndex)' ''
saying 'the follower has applied'
fails ./raftlog TestAnEntryIsSentWhileTheLeaderWritesItAndCountsOnlyAfterwards

mutant read-waits-for-flush
edit raftlog/log_store.go 's.writer.awaitReadable(index)' ''
saying 'is damaged'
fails ./raftlog TestAnEntryTooLargeForTheCacheIsSentWhenItIsOnDisk

mutant close-waits-for-flush
edit raftlog/log.go 'l.store.writer.close()' ''
saying 'Kill has returned'
fails ./raftlog TestKillWaitsForTheLeadersWrite

mutant writes-wait-for-overlap
edit raftlog/overlap.go 'w.awaitLatest()
	return w.writeNow(change)' 'return w.writeNow(change)'
saying 'have overtaken'
fails ./raftlog TestADeposedLeaderStoresNothingBeforeItsStalledWriteHasEnded

mutant one-overlapped-write
edit raftlog/overlap.go 'w.awaitLatest()
	write := ' 'write := '
saying 'have overtaken'
fails ./raftlog TestALeadersWriteWaitsForTheOneBefore

mutant voter-change-not-overlapped
edit raftlog/overlap.go 'entry.Type != raft.LogCommand || ' ''
saying 'has the voters [1 2]'
fails ./raftlog TestAChangeOfVotersTakesEffectOnlyWhenItIsOnTheLeadersDisk
