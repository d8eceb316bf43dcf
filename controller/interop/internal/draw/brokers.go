package draw

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

const (
	brokerIDs = 5
	// nobody is a broker, or a partition, that never exists.
	nobody = 9
)

// broker is nearly always a registered one.
func (d drawer) broker() metadata.Broker {
	if all := slices.Collect(d.image.Brokers()); len(all) > 0 && !d.oneIn(40) {
		return oneOf(d, all...)
	}
	return metadata.Broker{ID: nobody, Epoch: metadata.NoBrokerEpoch}
}

func (d drawer) epochOf(id metadata.NodeID) int64 {
	b, ok := d.image.Broker(id)
	if !ok {
		return int64(metadata.NoBrokerEpoch)
	}
	return rarely(d, 40, int64(b.Epoch), int64(b.Epoch)-1, int64(b.Epoch)+1, int64(metadata.NoBrokerEpoch))
}

// directories returns all that a broker could have.
func directories(id metadata.NodeID) [][16]byte {
	return [][16]byte{{0xd0, byte(id), 1}, {0xd0, byte(id), 2}, {0xd0, byte(id), 3}}
}

func online(b metadata.Broker) [][16]byte {
	return slices.DeleteFunc(directories(b.ID), func(id [16]byte) bool { return !b.Directories.Contains(id) })
}

func (d drawer) registration() kmsg.Request {
	req := kmsg.NewPtrBrokerRegistrationRequest()
	req.BrokerID = d.Int32N(brokerIDs)
	req.ClusterID = rarely(d, 40, d.clusterID, "another")
	for b := range d.image.Brokers() {
		if b.InControlledShutdown && d.oneIn(2) { // it is of no further use until it restarts
			req.BrokerID = b.ID
		}
	}
	old, known := d.image.Broker(req.BrokerID)
	req.IncarnationID = d.uuid()
	if known && d.oneIn(5) {
		req.IncarnationID = old.Incarnation
	}
	req.PreviousBrokerEpoch = oneOf(d, d.epochOf(req.BrokerID), int64(metadata.NoBrokerEpoch))
	req.Rack = oneOf(d, nil, new("a"), new("b"), new(""))
	req.IsMigratingZkBroker = d.oneIn(40)
	req.Listeners = several(d, func() kmsg.BrokerRegistrationRequestListener {
		return kmsg.BrokerRegistrationRequestListener{
			Name:             oneOf(d, "PLAINTEXT", "INTERNAL", "EXTERNAL", "A", "B"),
			Host:             "localhost",
			Port:             uint16(d.Uint32()),
			SecurityProtocol: int16(d.IntN(4)),
		}
	})
	own := directories(req.BrokerID)
	req.LogDirs = rarely(d, 15, shuffled(d, slices.Clone(own[:1+d.IntN(len(own))])),
		nil, [][16]byte{own[0], own[0]}, [][16]byte{{15: 99}}, directories(d.broker().ID)[:1])
	for _, f := range configs.SupportedFeatures() {
		listed := kmsg.BrokerRegistrationRequestFeature{
			Name:                f.Name,
			MinSupportedVersion: int16(f.Min),
			MaxSupportedVersion: int16(f.Max),
		}
		if d.oneIn(80) {
			listed.MinSupportedVersion = 0
			listed.MaxSupportedVersion--
		}
		if !d.oneIn(80) {
			req.Features = append(req.Features, listed)
		}
	}
	if d.oneIn(20) {
		req.Features = append(req.Features, kmsg.BrokerRegistrationRequestFeature{
			Name:                "unheard.of",
			MinSupportedVersion: int16(d.IntN(2)),
			MaxSupportedVersion: 1,
		})
	}
	return req
}

func (d drawer) heartbeat() kmsg.Request {
	b := d.broker()
	req := kmsg.NewPtrBrokerHeartbeatRequest()
	req.BrokerID = b.ID
	req.BrokerEpoch = d.epochOf(b.ID)
	req.CurrentMetadataOffset = rarely(d, 12, int64(d.image.NextOffset()-1), -1, int64(b.Epoch)-1)
	req.WantFence = d.oneIn(6)
	req.WantShutdown = d.oneIn(14) || (b.InControlledShutdown && !d.oneIn(8))
	if d.oneIn(8) {
		req.OfflineLogDirs = someOf(d, directories(b.ID))
	}
	req.CordonedLogDirs = rarely(d, 4, nil, [][16]byte{}, [][16]byte{}, someOf(d, online(b)))
	return req
}

func (d drawer) unregistration() kmsg.Request {
	return &kmsg.UnregisterBrokerRequest{BrokerID: d.broker().ID}
}

// controllerUnregistration never finds a registration to remove: the only controller is the active one.
func (d drawer) controllerUnregistration() kmsg.Request {
	return &kmsg.UnregisterControllerRequest{ControllerID: oneOf(d, nobody, d.image.Voters()[0].ID)}
}

func (d drawer) producerIDs() kmsg.Request {
	id := d.broker().ID
	return &kmsg.AllocateProducerIDsRequest{BrokerID: id, BrokerEpoch: d.epochOf(id)}
}

func (d drawer) directoryAssignment() kmsg.Request {
	type (
		directory = kmsg.AssignReplicasToDirsRequestDirectory
		topic     = kmsg.AssignReplicasToDirsRequestDirectoryTopic
	)
	b := d.broker()
	hosted := func(p metadata.Partition) bool { return p.Replicas.Contains(b.ID) }
	return &kmsg.AssignReplicasToDirsRequest{BrokerID: b.ID, BrokerEpoch: d.epochOf(b.ID), Directories: several(d, func() directory {
		id := oneOf(d, online(b)...)
		return directory{ID: rarely(d, 8, id, [16]byte{}, [16]byte{15: 1}, [16]byte{15: 2},
			d.uuid()), Topics: several(d, func() topic {
			p := d.partition(hosted)
			return topic{
				TopicID:    p.TopicID,
				Partitions: []kmsg.AssignReplicasToDirsRequestDirectoryTopicPartition{{Partition: int32(p.ID)}},
			}
		})}
	})}
}

// featureUpdate only validates a rise of metadata.version, since one request would end the comparison of the lower levels.
func (d drawer) featureUpdate() kmsg.Request {
	req := &kmsg.UpdateFeaturesRequest{TimeoutMillis: timeoutMillis, ValidateOnly: d.oneIn(8), FeatureUpdates: several(d, d.featureLevel)}
	for _, update := range req.FeatureUpdates {
		if update.Feature == metadata.MetadataVersion && metadata.FeatureLevel(update.MaxVersionLevel) > d.image.Feature(update.Feature) {
			req.ValidateOnly = true
		}
	}
	return req
}

func (d drawer) featureLevel() kmsg.UpdateFeaturesRequestFeatureUpdate {
	const upgrade, safeDowngrade, unsafeDowngrade = 1, 2, 3
	f := rarely(d, 20, oneOf(d, configs.SupportedFeatures()...), metadata.FeatureRange{Name: "unheard.of"},
		metadata.FeatureRange{})
	f = rarely(d, 3, f, metadata.FeatureRange{Name: metadata.ELRVersion, Max: 1})
	level := rarely(d, 3, f.Max, f.Min, f.Min, f.Min, -1, 99)
	if f.Name == metadata.MetadataVersion {
		level = oneOf(d, level, max(d.image.Feature(f.Name)-1, f.Min), f.Min+metadata.FeatureLevel(d.IntN(int(f.Max-f.Min))))
	}
	var direction int8 = upgrade
	if level < d.image.Feature(f.Name) {
		direction = oneOf[int8](d, safeDowngrade, unsafeDowngrade)
	}
	direction = rarely(d, 8, direction, 0, upgrade, safeDowngrade, 4)
	return kmsg.UpdateFeaturesRequestFeatureUpdate{
		Feature:         f.Name,
		MaxVersionLevel: int16(level),
		UpgradeType:     direction,
		AllowDowngrade:  direction != upgrade,
	}
}
