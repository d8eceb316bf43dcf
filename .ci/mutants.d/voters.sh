# Changes of voters that would leave the quorum without a leader.

mutant voter-that-cannot-stand
edit raftlog/voters.go 'case reply.TurnedAway != "":' 'case false:'
saying 'got the error <nil>'
fails ./raftlog TestANodeThatTheLeaderTurnsAwayGetsNoVote

mutant majority-answers-in-time
edit raftlog/voters.go ' && known.roundTrip <= slowest' ''
fails ./controller TestNoChangeOfVotersMakesTheLeaderDependOnALinkTooSlowForItsLease
