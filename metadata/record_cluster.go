package metadata

// ConfigRecord sets one config of a resource, or deletes it if Value is absent.
type ConfigRecord struct {
	Resource Resource
	Name     string
	Value    Optional[string]
}

func (r *ConfigRecord) describe(v visitor) {
	v.int8("resourceType", (*int8)(&r.Resource.Type))
	v.string("resourceName", &r.Resource.Name)
	v.string("name", &r.Name)
	v.nullableString("value", &r.Value)
}

// FeatureLevelRecord finalizes a feature's level for the whole cluster. Level 0 turns it off.
type FeatureLevelRecord struct {
	Name  string
	Level FeatureLevel
}

func (r *FeatureLevelRecord) describe(v visitor) {
	v.string("name", &r.Name)
	v.int16("featureLevel", (*int16)(&r.Level))
}

// ProducerID identifies an idempotent producer.
type ProducerID int64

// ProducerIdsRecord hands a broker the producer ids below Next that nobody holds yet.
type ProducerIdsRecord struct { //nolint:revive // Kafka's spelling, which RecordName returns
	Broker NodeID
	Epoch  BrokerEpoch
	Next   ProducerID
}

func (r *ProducerIdsRecord) describe(v visitor) {
	v.int32("brokerId", &r.Broker)
	v.int64("brokerEpoch", (*int64)(&r.Epoch))
	v.int64("nextProducerId", (*int64)(&r.Next))
}

// RegisterControllerRecord is how Kafka's own controllers announce themselves.
type RegisterControllerRecord struct {
	Controller       NodeID
	Incarnation      UUID
	ZkMigrationReady bool
	Endpoints        []Endpoint
	Features         []FeatureRange
}

func (r *RegisterControllerRecord) describe(v visitor) {
	v.int32("controllerId", &r.Controller)
	v.uuid("incarnationId", &r.Incarnation)
	v.bool("zkMigrationReady", &r.ZkMigrationReady)
	objects(v, "endPoints", &r.Endpoints)
	objects(v, "features", &r.Features)
}

// UnregisterControllerRecord undoes a [RegisterControllerRecord].
type UnregisterControllerRecord struct{ Controller NodeID }

func (r *UnregisterControllerRecord) describe(v visitor) { v.int32("controllerId", &r.Controller) }

// NoOpRecord changes nothing. Kafka writes one when idle.
type NoOpRecord struct{}

func (*NoOpRecord) describe(visitor) {}

// ZkMigrationStateRecord occurs in the logs of clusters that once ran on ZooKeeper.
type ZkMigrationStateRecord struct{ State int8 }

func (r *ZkMigrationStateRecord) describe(v visitor) { v.int8("zkMigrationState", &r.State) }

// BeginTransactionRecord opens several batches that Kafka makes visible at once.
type BeginTransactionRecord struct{ Name Optional[string] }

func (r *BeginTransactionRecord) describe(v visitor) {
	if v.tag(0, r.Name.Set) {
		v.nullableString("name", &r.Name)
	}
}

// EndTransactionRecord completes a transaction.
type EndTransactionRecord struct{}

func (*EndTransactionRecord) describe(visitor) {}

// AbortTransactionRecord discards a transaction.
type AbortTransactionRecord struct{ Reason Optional[string] }

func (r *AbortTransactionRecord) describe(v visitor) {
	if v.tag(0, r.Reason.Set) {
		v.nullableString("reason", &r.Reason)
	}
}
