# The consumer protocol in the simulated brokers, and describing groups.
groups=controller/controllertest/internal/simbroker/groups

mutant partition-given-while-held
edit $groups/consumer/reconcile.go 'case g.holders[p] > 0 && !had:' 'case false && !had:'
saying 'both read'
fails ./$groups/consumer TestNoPartitionIsEverReadByTwoMembers

mutant revocation-not-awaited
edit $groups/consumer/reconcile.go 'stuck := m.progress == unrevoked && owned.mayInclude(m.revoking)' 'stuck := false'
saying 'both read'
fails ./$groups/consumer TestNoPartitionIsEverReadByTwoMembers

mutant heartbeat-answered-before-replication
edit $groups/consumer_requests.go 'return resp, c.awaitReplication(ctx)' 'return resp, nil'
fails ./controller/controllertest TestAHeartbeatIsAnsweredOnlyWithWhatIsReplicated

mutant refused-group-change-kept
edit $groups/consumer_group.go 'g.Revert()' ''
fails ./controller/controllertest TestAChangeThatTheLogRefusesIsTakenBack

mutant consumer-groups-not-loaded
edit $groups/coordinator.go 'c.run(consumer.Load(id, stored)).install()' '_, _ = id, stored'
fails ./controller/controllertest TestAConsumerGroupOutlivesItsCoordinator

mutant old-epoch-commits-anything
edit $groups/consumer/offsets.go 'return held && since <= ever' 'return held || since <= ever'
fails ./controller/controllertest TestAPartitionMovesOnlyOnceItsHolderHasLetGo

mutant downgrade-skips-a-generation
edit $groups/consumer/group.go 'if !g.abandoned {' 'if true {'
saying 'lost their place'
fails ./controller/controllertest TestAGroupChangesProtocolAndBackWhileItRuns

mutant pattern-ignores-acls
edit $groups/consumer/subscriptions.go 'return !from.MayDescribe(topic)' 'return false'
fails ./controller/controllertest TestAPatternFindsOnlyWhatItsMemberMaySee

mutant groups-routed-by-the-client
edit controller/groups/groups.go 'client.(router); ok {' 'client.(router); ok && false {'
fails ./controller/controllertest TestDescribingGroupsNeedsOnlyTheirOwnCoordinators
