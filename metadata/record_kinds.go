package metadata

// The numbers by which the log knows each record type.

func (*RegisterBrokerRecord) kind() recordKind            { return ordinary(0, 4) }
func (*UnregisterBrokerRecord) kind() recordKind          { return ordinary(1, 0) }
func (*TopicRecord) kind() recordKind                     { return ordinary(2, 0) }
func (*PartitionRecord) kind() recordKind                 { return ordinary(3, 2) }
func (*ConfigRecord) kind() recordKind                    { return ordinary(4, 0) }
func (*PartitionChangeRecord) kind() recordKind           { return ordinary(5, 2) }
func (*FenceBrokerRecord) kind() recordKind               { return ordinary(7, 0) }
func (*UnfenceBrokerRecord) kind() recordKind             { return ordinary(8, 0) }
func (*RemoveTopicRecord) kind() recordKind               { return ordinary(9, 0) }
func (*DelegationTokenRecord) kind() recordKind           { return ordinary(10, 0) }
func (*UserScramCredentialRecord) kind() recordKind       { return ordinary(11, 0) }
func (*FeatureLevelRecord) kind() recordKind              { return ordinary(12, 0) }
func (*ClientQuotaRecord) kind() recordKind               { return ordinary(14, 0) }
func (*ProducerIdsRecord) kind() recordKind               { return ordinary(15, 0) }
func (*BrokerRegistrationChangeRecord) kind() recordKind  { return ordinary(17, 3) }
func (*AccessControlEntryRecord) kind() recordKind        { return ordinary(18, 0) }
func (*RemoveAccessControlEntryRecord) kind() recordKind  { return ordinary(19, 0) }
func (*NoOpRecord) kind() recordKind                      { return ordinary(20, 0) }
func (*ZkMigrationStateRecord) kind() recordKind          { return ordinary(21, 0) }
func (*RemoveUserScramCredentialRecord) kind() recordKind { return ordinary(22, 0) }
func (*BeginTransactionRecord) kind() recordKind          { return ordinary(23, 0) }
func (*EndTransactionRecord) kind() recordKind            { return ordinary(24, 0) }
func (*AbortTransactionRecord) kind() recordKind          { return ordinary(25, 0) }
func (*RemoveDelegationTokenRecord) kind() recordKind     { return ordinary(26, 0) }
func (*RegisterControllerRecord) kind() recordKind        { return ordinary(27, 0) }
func (*ClearElrRecord) kind() recordKind                  { return ordinary(28, 0) }
func (*UnregisterControllerRecord) kind() recordKind      { return ordinary(29, 0) }

func (*LeaderChangeRecord) kind() recordKind   { return control(2, 1) }
func (*snapshotHeaderRecord) kind() recordKind { return control(3, 0) }
func (*snapshotFooterRecord) kind() recordKind { return control(4, 0) }
func (*KRaftVersionRecord) kind() recordKind   { return control(5, 0) }
func (*VotersRecord) kind() recordKind         { return control(6, 0) }

func ordinary(key, maxVersion int16) recordKind { return recordKind{key: key, maxVersion: maxVersion} }

func control(key, maxVersion int16) recordKind {
	return recordKind{key: key, maxVersion: maxVersion, control: true}
}

func newRecord(key uint32) Record {
	switch key {
	case 0:
		return new(RegisterBrokerRecord)
	case 1:
		return new(UnregisterBrokerRecord)
	case 2:
		return new(TopicRecord)
	case 3:
		return new(PartitionRecord)
	case 4:
		return new(ConfigRecord)
	case 5:
		return new(PartitionChangeRecord)
	case 7:
		return new(FenceBrokerRecord)
	case 8:
		return new(UnfenceBrokerRecord)
	case 9:
		return new(RemoveTopicRecord)
	case 10:
		return new(DelegationTokenRecord)
	case 11:
		return new(UserScramCredentialRecord)
	case 12:
		return new(FeatureLevelRecord)
	case 14:
		return new(ClientQuotaRecord)
	case 15:
		return new(ProducerIdsRecord)
	case 17:
		return new(BrokerRegistrationChangeRecord)
	case 18:
		return new(AccessControlEntryRecord)
	case 19:
		return new(RemoveAccessControlEntryRecord)
	case 20:
		return new(NoOpRecord)
	case 21:
		return new(ZkMigrationStateRecord)
	case 22:
		return new(RemoveUserScramCredentialRecord)
	case 23:
		return new(BeginTransactionRecord)
	case 24:
		return new(EndTransactionRecord)
	case 25:
		return new(AbortTransactionRecord)
	case 26:
		return new(RemoveDelegationTokenRecord)
	case 27:
		return new(RegisterControllerRecord)
	case 28:
		return new(ClearElrRecord)
	case 29:
		return new(UnregisterControllerRecord)
	}
	return nil
}

func newControlRecord(key int16) Record {
	switch key {
	case 2:
		return new(LeaderChangeRecord)
	case 3:
		return new(snapshotHeaderRecord)
	case 4:
		return new(snapshotFooterRecord)
	case 5:
		return new(KRaftVersionRecord)
	case 6:
		return new(VotersRecord)
	}
	return nil
}
