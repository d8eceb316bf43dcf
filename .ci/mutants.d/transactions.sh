# Transactions in the simulated brokers, and the audit of them.
sim=controller/controllertest/internal/simbroker

mutant markers-always-commit
edit $sim/transactions/end.go 'Committed:          t.commits(),' 'Committed: true,'
saying 'has no marker with its decision'
fails ./controller/controllertest TestAConsumerSeesOnlyCommittedTransactions

mutant markers-not-sent-again
edit $sim/transactions/end.go 'for len(lacking) > 0 && !t.abandoned' 'for false && !t.abandoned'
saying 'has no marker with its decision'
fails ./controller/controllertest TestSettleWaitsForMarkersUnlessAFaultHoldsThemUp

mutant last-stable-ignores-open-transactions
edit $sim/partition/transactions.go 'stable = min(stable, first)' '_ = first'
saying 'is still open'
fails ./controller/controllertest TestAConsumerSeesOnlyCommittedTransactions

mutant last-stable-trusts-unreplicated-marker
edit $sim/partition/transactions.go 'stable = min(stable, t.First)' '_ = t'
fails ./$sim/partition TestTransactionsFollowTheLogThroughATruncation

mutant transactions-outlive-truncation
edit $sim/partition/log.go 'l.transactions = transactionIndex{}' ''
fails ./$sim/partition TestTransactionsFollowTheLogThroughATruncation

mutant next-abort-overtakes-markers
edit controller/controllertest/internal/simbroker/transactions/end.go 'case t.prepared() && (bumps || repeats):' 'case t.prepared() && repeats:'
fails ./controller/controllertest TestAnAbortWaitsForTheMarkersOfTheTransactionBefore

mutant batch-overtakes-a-refused-one
edit $sim/partition/producers.go 'case waiting && h.FirstSequence > tried.sequence:' 'case waiting && false:'
fails ./controller/controllertest TestABatchDoesNotOvertakeOneThatWasRefused

mutant retries-take-no-time
edit controller/controllertest/clients.go 'free := s.failures <= freeFailures' 'free := true'
fails ./controller/controllertest TestAClientThatRetriesWithoutAPauseLetsTimePass

# The exactly-once loop under random faults must notice these by itself.

mutant loop-markers-always-commit
edit $sim/transactions/end.go 'Committed:          t.commits(),' 'Committed: true,'
fails ./controller/controllertest TestExactlyOnceUnderRandomFaults -seeds 12

mutant loop-markers-not-sent-again
edit $sim/transactions/end.go 'for len(lacking) > 0 && !t.abandoned' 'for false && !t.abandoned'
fails ./controller/controllertest TestExactlyOnceUnderRandomFaults -seeds 12

mutant loop-new-coordinator-sends-no-markers
edit $sim/transactions/coordinator.go 'fallthrough' ''
fails ./controller/controllertest TestExactlyOnceUnderRandomFaults -seeds 12

mutant loop-last-stable-ignores-open-transactions
edit $sim/partition/transactions.go 'stable = min(stable, first)' '_ = first'
fails ./controller/controllertest TestExactlyOnceUnderRandomFaults -seeds 12

mutant loop-aborted-transactions-not-listed
edit $sim/partition/transactions.go 'return !t.Aborted || t.First >= end' 'return true'
fails ./controller/controllertest TestExactlyOnceUnderRandomFaults -seeds 12

mutant loop-compaction-keeps-the-first-value
edit $sim/partition/compaction.go 'if r.Key != nil {' 'if _, seen := newest[string(r.Key)]; r.Key != nil && !seen {'
saying 'has changed the last value'
fails ./controller/controllertest TestExactlyOnceUnderRandomFaults -seeds 12
