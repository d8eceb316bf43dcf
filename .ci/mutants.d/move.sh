# What keeps a move between Kafka's controllers and ours from halting a broker, or giving the cluster a second history.

dir=controller/kafkadir

mutant move-longest-log
edit $dir/directory.go 'p.epoch > other.epoch || (p.epoch == other.epoch && p.next > other.next)' 'p.next > other.next'
fails ./$dir TestTheFurthestLogIsChosenInAnyOrder

mutant move-without-majority
edit $dir/voters.go 'present <= len(voters)/2' 'present < len(voters)/2'
fails ./$dir TestOnlyForceGoesOnWithoutAMajority

mutant move-without-margin
edit $dir/move.go 'int64(known) + epochMargin +' 'int64(known) +'
fails ./$dir TestAnImportGoesOnFromExactlyWhereKafkaStopped

mutant move-tells-old-controllers-the-epoch
edit controller/internal/server/old_controllers.go 'return kerr.InconsistentClusterID' 'return nil'
fails ./$dir TestAnOldControllerIsNotToldTheNewEpoch

mutant move-damage-passes-for-torn
edit $dir/segment.go 'return cutShort && !rawBatch(tail).passesChecksum() && !holdsHeader(written[headerSize:])' 'return cutShort'
fails ./$dir TestAWrongBitIsReportedOrChangesNothing

mutant move-open-transaction
edit $dir/import_checks.go 'case s.openTransaction.Set:' 'case false:'
fails ./$dir TestWhatWouldBeMisreadIsRefusedEvenByForce

mutant move-after-a-restart
edit $dir/move.go 'return p.checkStillStopped(ctx)' 'return nil'
fails ./$dir TestAControllerThatStartsWhileTheQuestionIsOpenIsNoticed

mutant move-leaves-sources-startable
edit $dir/export.go 'raftlog.Retire(dir); err != nil' 'raftlog.Retire(dir[:0]); err == nil'
fails ./$dir TestAnExportHasTheFurthestLogAndRetiresItsSources
