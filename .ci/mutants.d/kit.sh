# What the test kit must report, and the retries that its brokers must recognize.

mutant retry-not-recognized
edit controller/controllertest/internal/simbroker/partition/producers.go 'for _, b := range recent {' 'for _, b := range recent[:0] {'
saying 'duplicates that nothing explains'
fails ./controller/controllertest TestRandomFaults -seeds 40

mutant kit-ignores-unreported-loss
edit controller/controllertest/history.go 'if !loss.Reported {' 'if false {'
saying 'is missing from'
fails ./controller/controllertest TestAnUnreportedLossFailsTheTest

mutant kit-ignores-broken-rule
edit controller/controllertest/history.go 'audit.CheckChange(change, h.image); err != nil' 'audit.CheckChange(change, h.image); false'
saying 'is missing from'
fails ./controller/controllertest TestAChangeThatBreaksARuleFailsTheTest

mutant kit-ignores-bad-batch
edit controller/controllertest/history.go 'builder.Apply(decision.Batch); err != nil {' 'builder.Apply(decision.Batch); err != nil {
		return'
saying 'is missing from'
fails ./controller/controllertest TestABatchThatCannotBeAppliedFailsTheTest

mutant kit-ignores-different-state
edit controller/controllertest/agreement.go '!image.Equal(replayed)' 'false'
saying 'is missing from'
fails ./controller/controllertest TestAStateThatDiffersFromTheLogFailsTheTest

mutant kit-ignores-different-log
edit controller/controllertest/agreement.go '!follower.Holds(batch)' '!follower.Holds(batch) && false'
saying 'is missing from'
fails ./controller/controllertest TestAnInSyncReplicaThatLacksARecordFailsTheTest

mutant kit-ignores-stopped-controller
edit controller/controllertest/controller.go 'err != nil && !errors.Is(err, controller.ErrClosed)' 'err != nil && false'
saying 'is missing from'
fails ./controller/controllertest TestAControllerThatStopsByItselfFailsTheTest

mutant audit-misses-loss
edit controller/controllertest/internal/audit/audit.go '!log.Holds(each.batch)' 'false'
fails ./controller/controllertest/internal/audit TestLosses

mutant audit-misses-late-acknowledgement
edit controller/controllertest/internal/audit/audit.go 'a.setAsideMissing([]ack{write}, p.role, p.log)...' 'write'
fails ./controller/controllertest/internal/audit TestLosses

mutant audit-accepts-earlier-report
edit controller/controllertest/internal/audit/audit.go 'afterWrite && r.epoch' '(afterWrite || true) && r.epoch'
fails ./controller/controllertest/internal/audit TestLosses

mutant audit-accepts-later-report
edit controller/controllertest/internal/audit/audit.go 'r.epoch <= elected.LeaderEpoch' 'true'
fails ./controller/controllertest/internal/audit TestLosses

mutant audit-accepts-own-election
edit controller/controllertest/internal/audit/audit.go '&& !election' '&& (!election || true)'
fails ./controller/controllertest/internal/audit TestLosses

mutant audit-allows-isr-outside-replicas
edit controller/controllertest/internal/audit/image.go 'p.ISR.Minus(p.Replicas).Len() > 0' 'false'
fails ./controller/controllertest/internal/audit TestCheckChange

mutant audit-allows-isr-overlaps-elr
edit controller/controllertest/internal/audit/image.go 'p.ISR.Minus(p.ELR) != p.ISR' 'false'
fails ./controller/controllertest/internal/audit TestCheckChange

mutant audit-allows-leader-outside-isr
edit controller/controllertest/internal/audit/image.go '!p.ISR.Contains(p.Leader)' 'false'
fails ./controller/controllertest/internal/audit TestCheckChange

mutant audit-allows-inactive-leader
edit controller/controllertest/internal/audit/image.go '!leader.Active()' '!leader.Active() && false'
fails ./controller/controllertest/internal/audit TestCheckChange

mutant audit-allows-older-partition-epoch
edit controller/controllertest/internal/audit/image.go 'p.PartitionEpoch < before.PartitionEpoch' 'false'
fails ./controller/controllertest/internal/audit TestCheckChange

mutant audit-allows-older-leader-epoch
edit controller/controllertest/internal/audit/image.go 'p.LeaderEpoch < before.LeaderEpoch' 'false'
fails ./controller/controllertest/internal/audit TestCheckChange

mutant audit-allows-leader-without-new-epoch
edit controller/controllertest/internal/audit/image.go 'p.LeaderEpoch == before.LeaderEpoch' 'false'
fails ./controller/controllertest/internal/audit TestCheckChange

mutant port-in-use-is-not-waited-for
edit controller/controllertest/internal/loopback/loopback.go '!errors.Is(err, syscall.EADDRINUSE)' 'true || errors.Is(err, syscall.EADDRINUSE)'
saying 'address already in use'
fails ./controller/controllertest/internal/loopback TestAPortThatAChildProcessStillSharesIsWaitedFor
