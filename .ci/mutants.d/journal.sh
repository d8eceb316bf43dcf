# The journal in front of bbolt.

mutant journal-damage-as-interruption
edit raftlog/internal/disk/journal.go '!intact && binary.BigEndian.Uint64(sector[generationAt:]) < j.generation' '!intact'
saying 'flipped it holds'
fails ./raftlog/internal/disk TestNoFlippedBitIsTakenForAnInterruptedWrite

mutant journal-hole
edit raftlog/internal/disk/journal.go 'case start != j.next:' 'case start < 0:'
saying 'is incomplete'
fails ./raftlog/internal/disk TestADamagedJournalIsRefusedAndLeftAsItWas

mutant journal-outlives-deletion
edit raftlog/internal/disk/journaled.go 'j.emptyIfHolding(through)' 'j.emptyIfHolding(from)'
fails ./raftlog/internal/disk TestTheStoreAgreesWithAPlainListThroughCrashes

mutant journal-open-to-earlier-release
edit raftlog/internal/disk/journal_lifetime.go 'stored%journalInUse + journalInUse' 'stored'
saying 'the format version is'
fails ./raftlog/internal/disk TestAnEarlierReleaseIsKeptOutUntilACleanClose
