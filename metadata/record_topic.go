package metadata

// TopicRecord creates a topic, as yet without partitions.
type TopicRecord struct {
	Name string
	ID   TopicID
}

func (r *TopicRecord) describe(v visitor) {
	v.string("name", &r.Name)
	v.uuid("topicId", (*UUID)(&r.ID))
}

// RemoveTopicRecord deletes a topic with its partitions and configs.
type RemoveTopicRecord struct{ ID TopicID }

func (r *RemoveTopicRecord) describe(v visitor) { v.uuid("topicId", (*UUID)(&r.ID)) }

// PartitionRecord states the whole of a partition. [Partition] explains the fields.
type PartitionRecord struct {
	Partition      PartitionID
	TopicID        TopicID
	Replicas       Nodes
	ISR            Nodes
	Removing       Nodes
	Adding         Nodes
	Leader         NodeID
	LeaderEpoch    LeaderEpoch
	PartitionEpoch PartitionEpoch
	Directories    Directories
	Recovery       RecoveryState
	ELR            Optional[Nodes]
	LastKnownELR   Optional[Nodes]
}

func (r *PartitionRecord) describe(v visitor) {
	v.int32("partitionId", (*int32)(&r.Partition))
	v.uuid("topicId", (*UUID)(&r.TopicID))
	v.nodes("replicas", &r.Replicas)
	v.nodes("isr", &r.ISR)
	v.nodes("removingReplicas", &r.Removing)
	v.nodes("addingReplicas", &r.Adding)
	v.int32("leader", &r.Leader)
	v.int32("leaderEpoch", (*int32)(&r.LeaderEpoch))
	v.int32("partitionEpoch", (*int32)(&r.PartitionEpoch))
	if v.since(1) {
		v.directories("directories", &r.Directories)
	}
	if v.tag(0, r.Recovery != Recovered) {
		v.int8("leaderRecoveryState", (*int8)(&r.Recovery))
	}
	if v.since(2) && optionalTag(v, 1, &r.ELR) {
		v.nodes("eligibleLeaderReplicas", &r.ELR.Value)
	}
	if v.since(2) && optionalTag(v, 2, &r.LastKnownELR) {
		v.nodes("lastKnownElr", &r.LastKnownELR.Value)
	}
}

// PartitionChangeRecord carries the fields of a partition that change.
//
// The epochs are implied. Every such record raises the partition epoch by one, and one that
// names a leader raises the leader epoch too, even if the leader is the same.
type PartitionChangeRecord struct {
	Partition    PartitionID
	TopicID      TopicID
	ISR          Optional[Nodes]
	Leader       Optional[NodeID]
	Replicas     Optional[Nodes]
	Removing     Optional[Nodes]
	Adding       Optional[Nodes]
	Recovery     Optional[RecoveryState]
	ELR          Optional[Nodes]
	LastKnownELR Optional[Nodes]
	Directories  Optional[Directories]
}

func (r *PartitionChangeRecord) describe(v visitor) {
	v.int32("partitionId", (*int32)(&r.Partition))
	v.uuid("topicId", (*UUID)(&r.TopicID))
	if optionalTag(v, 0, &r.ISR) {
		v.nodes("isr", &r.ISR.Value)
	}
	if optionalTag(v, 1, &r.Leader) {
		v.int32("leader", &r.Leader.Value)
	}
	if optionalTag(v, 2, &r.Replicas) {
		v.nodes("replicas", &r.Replicas.Value)
	}
	if optionalTag(v, 3, &r.Removing) {
		v.nodes("removingReplicas", &r.Removing.Value)
	}
	if optionalTag(v, 4, &r.Adding) {
		v.nodes("addingReplicas", &r.Adding.Value)
	}
	if optionalTag(v, 5, &r.Recovery) {
		v.int8("leaderRecoveryState", (*int8)(&r.Recovery.Value))
	}
	if v.since(2) && optionalTag(v, 6, &r.ELR) {
		v.nodes("eligibleLeaderReplicas", &r.ELR.Value)
	}
	if v.since(2) && optionalTag(v, 7, &r.LastKnownELR) {
		v.nodes("lastKnownElr", &r.LastKnownELR.Value)
	}
	if v.since(1) && optionalTag(v, 8, &r.Directories) {
		v.directories("directories", &r.Directories.Value)
	}
}

// ClearElrRecord empties the ELR and forgets the last known leader of every partition of a
// topic, or of all topics if Topic is empty.
type ClearElrRecord struct{ Topic string }

func (r *ClearElrRecord) describe(v visitor) { v.string("topicName", &r.Topic) }
