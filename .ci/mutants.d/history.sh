# One cluster id has one history, and no address is taken on trust.

mutant listen-before-founding
edit raftlog/founding.go '	f.awaitCalls()' ''
fails ./raftlog TestAnEmptiedFounderThatTheQuorumCallsFoundsNothing

mutant called-node-gives-way
edit raftlog/rivals.go 'ours) == called {' 'ours) == called && false {'
fails ./raftlog TestAnEmptiedFounderThatHasFoundedAgainGivesWay

mutant gives-way-after-restart
edit raftlog/rivals.go 'if r.standing().Alone {' 'if false {'
fails ./raftlog TestAnEmptiedFounderThatHasFoundedAgainGivesWay

mutant calling-node-gives-way
edit raftlog/rivals.go '== calling {' '== calling && false {'
fails ./raftlog TestAnOldMajorityGivesWayToARecoveredQuorumThatHasGrown

mutant recovery-outranks
edit raftlog/offline.go 'Recovered: true' 'Recovered: false'
fails ./raftlog TestARecoveryGivesWayOnlyToAMajorityThatIsAlive

mutant try-every-address
edit raftlog/addresses.go 'ended := make(chan attempt, len(addrs))' 'addrs = addrs[:1]; ended := make(chan attempt, 1)'
fails ./raftlog TestAMistypedAddressDoesNotDisplaceOneThatWorks

mutant store-a-moved-voter
edit raftlog/voters.go 'return s.putMember(ctx, voter)' 'return nil'
fails ./raftlog TestAListedVoterIsAddedWhereItHasMoved

mutant lone-snapshot
edit raftlog/internal/disk/directory.go 'err = d.checkNoSnapshot()' 'err = nil'
fails ./raftlog TestABadDirectoryIsRefusedAndLeftAsItWas

mutant broker-knows-its-quorum
edit controller/broker/history.go '(!isOther || wasRecovered)' '(true || !isOther || wasRecovered)'
fails ./controller/broker TestAQuorumThatWasFoundedAnewIsRefusedHoweverLongItsLog

mutant broker-knows-its-offset
edit controller/broker/history.go 'return now.NextOffset >= h.NextOffset && ' 'return '
fails ./controller/broker TestAnOlderCopyOfTheControllersDirectoryIsRefused

mutant foreign-snapshot
edit raftlog/internal/disk/snapshots.go 'header.Directory != "" && header.Directory != s.owner.String()' 'false'
saying 'got the error <nil>'
fails ./raftlog TestABadDirectoryIsRefusedAndLeftAsItWas
