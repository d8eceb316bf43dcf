# What the simulated brokers must refuse or repair, because Kafka does.

mutant max-timestamp-trusted
edit controller/controllertest/internal/simbroker/partition/validate.go 'header.MaxTimestamp = max(header.MaxTimestamp, timestamp)' 'header.MaxTimestamp = b.header.MaxTimestamp'
saying 'the offset by time'
fails ./controller/controllertest TestABatchWithoutMaxTimestampIsFoundAndKept

mutant future-timestamp-accepted
edit controller/controllertest/internal/simbroker/partition/validate.go 'checked && -age > r.MillisAfter' 'false'
saying 'want INVALID_TIMESTAMP'
fails ./controller/controllertest TestOddBatchesAreRefused

mutant foreign-snapshot
edit raftlog/internal/disk/snapshots.go 'header.Directory != "" && header.Directory != s.owner.String()' 'false'
saying 'got the error <nil>'
fails ./raftlog TestABadDirectoryIsRefusedAndLeftAsItWas

mutant voter-that-cannot-stand
edit raftlog/voters.go 'case reply.TurnedAway != "":' 'case false:'
saying 'got the error <nil>'
fails ./raftlog TestANodeThatTheLeaderTurnsAwayGetsNoVote
