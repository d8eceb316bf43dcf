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
