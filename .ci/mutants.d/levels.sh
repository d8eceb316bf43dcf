# The levels of metadata.version, and what each allows.

mutant level-goes-down-freely
edit controller/internal/decide/features.go 'level < lowest {' 'false {'
fails ./controller/internal/decide TestTheLevelGoesUpFreelyAndDownOnlyWhereTheMetadataIsTheSame

mutant range-of-hosts-at-any-level
edit controller/internal/decide/acls.go 'd.level() < configs.LevelOfHostRanges' 'false'
fails ./controller/internal/decide TestARangeOfHostsNeedsItsLevelAndItsForm

mutant range-of-hosts-matches-nobody
edit controller/internal/server/authz/hosts.go 'if IsRange(pattern) {' 'if false {'
fails ./controller/internal/server/authz TestADenialHoldsForAWholeRangeOfHosts

mutant old-configs-beside-a-newer-broker
edit controller/internal/decide/configs/kafka39.go 'OldestLevel+1) {' 'NewestLevel+1) {'
fails ./controller/internal/decide TestTheTopicConfigsOfKafka39CanBeSetWhileAllBrokersRunItAndStayAfterwards

mutant kafkas-uncommitted-records-are-shown
edit controller/internal/client/follow.go 'baseOffset < highWatermark' 'baseOffset >= 0'
fails ./controller/internal/client TestOnlyWhatKafkasControllerHasCommittedIsShown

mutant records-of-the-newest-level
edit controller/internal/active/engine.go 'batch.MetadataVersion = before.Feature(metadata.MetadataVersion)' ''
fails ./controller TestTheActiveControllerWritesInTheVersionsOfTheLevel
