# Values, labels, and the gate that keeps them from earlier releases.

mutant commit-takes-an-older-version
edit controller/internal/decide/commit.go 'value.Version != c.Version' 'value.Version < c.Version'
saying 'is Illegal'
fails ./controller/internal/testing/trials TestLinearizable -seeds 2

mutant commit-ignores-the-fence
edit controller/internal/decide/commit.go 'CheckFence(d.State, req.Fence); err != nil' 'CheckFence(d.State, req.Fence); false'
fails ./controller TestAFenceIsGoodOnlyWhileItsLeadershipLasts

mutant newcomer-does-not-count
edit controller/internal/active/releases.go 't.newcomer.Store(newcomer)' ''
fails ./controller TestAnEarlierReleaseBecomesAVoterOnlyWhileNothingNewIsStored

mutant entry-keeps-version-1
edit controller/internal/active/packer.go 'open.entry.Format = open.image.Format()' ''
saying 'the last entry has version 1'
fails ./controller TestNothingNewIsStoredUntilEveryVoterCanKeepIt

mutant directory-keeps-version-1
edit raftlog/log.go 'state = markingFormat(state, l.disk)' ''
saying 'gokraft.format.version=102'
fails ./controller TestNothingNewIsStoredUntilEveryVoterCanKeepIt
