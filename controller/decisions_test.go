package controller_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// These are the rules that the recorded traces do not reach.

func TestRegistrationIsChecked(t *testing.T) {
	type req = kmsg.BrokerRegistrationRequest
	for name, test := range map[string]struct {
		edit func(*req)
		want error
	}{
		"another cluster":       {func(r *req) { r.ClusterID, r.BrokerID = "other", 1 }, kerr.InconsistentClusterID},
		"a live id":             {func(r *req) { r.BrokerID, r.LogDirs = 1, nil }, kerr.DuplicateBrokerRegistration},
		"from ZooKeeper":        {func(r *req) { r.IsMigratingZkBroker, r.LogDirs = true, nil }, kerr.BrokerIDNotRegistered},
		"no directory":          {func(r *req) { r.LogDirs = nil }, kerr.InvalidRegistration},
		"a reserved directory":  {func(r *req) { r.LogDirs[0] = [16]byte{15: 99} }, kerr.InvalidRegistration},
		"a repeated directory":  {func(r *req) { r.LogDirs = append(r.LogDirs, r.LogDirs[0]) }, kerr.InvalidRegistration},
		"another's directory":   {func(r *req) { r.LogDirs[0] = directoryOf(1, 0) }, kerr.InvalidRegistration},
		"too old":               {func(r *req) { r.Features[0].MinSupportedVersion, r.Features[0].MaxSupportedVersion = 7, 29 }, kerr.UnsupportedVersion},
		"no metadata.version":   {func(r *req) { r.Features = r.Features[1:] }, kerr.InvalidRegistration},
		"a feature missing":     {func(r *req) { r.Features = r.Features[:3] }, kerr.UnsupportedVersion},
		"a negative id":         {func(r *req) { r.BrokerID = -1 }, kerr.InvalidRegistration},
		"a rack that is fatal":  {func(r *req) { r.Rack = new(strings.Repeat("x", 40_000)) }, kerr.InvalidRegistration},
		"an unknown protection": {func(r *req) { r.Listeners[0].SecurityProtocol = 9 }, kerr.InvalidRegistration},
	} {
		t.Run(name, func(t *testing.T) {
			d := drive(t, newBench(t))
			d.start(1)
			before, r := d.image(), d.registration(2, metadata.NoBrokerEpoch)
			test.edit(r)
			if d.wantError(d.register(r), test.want); d.image() != before {
				t.Error("something was written")
			}
		})
	}
}

func (b *bench) recordsSince(offset metadata.Offset) (names []string) {
	for _, batch := range b.batches {
		for _, r := range batch.Records {
			if batch.BaseOffset >= offset {
				names = append(names, strings.TrimSuffix(metadata.RecordName(r), "Record"))
			}
		}
	}
	return names
}

func TestRecordsComeInKafkasOrder(t *testing.T) {
	b, d := withTopic(t, "1", []int32{1})
	expect := func(want string, do func()) {
		t.Helper()
		from := d.image().NextOffset()
		if do(); fmt.Sprint(b.recordsSince(from)) != want {
			t.Errorf("got %v, want %s", b.recordsSince(from), want)
		}
	}
	expect("[PartitionChange BrokerRegistrationChange]", func() { d.fence(1) })
	expect("[BrokerRegistrationChange PartitionChange]", func() { d.mustBeat(beat{BrokerID: 1}) })
	expect("[BrokerRegistrationChange PartitionChange]", func() { d.mustBeat(beat{BrokerID: 1, WantShutdown: true}) })
	expect("[BrokerRegistrationChange]", func() { d.mustBeat(beat{BrokerID: 1, WantShutdown: true}) })
	b.failOver()
	first := d.image().NextOffset()
	expect("[PartitionChange RegisterBroker]", func() { d.must(d.register(d.registration(1, metadata.NoBrokerEpoch))) })
	if d.epochs[1] != metadata.BrokerEpoch(first) {
		t.Errorf("the epoch is %d, and the operation began at %d", d.epochs[1], first)
	}
	d.mustBeat(beat{BrokerID: 1})
	expect("[Topic Config Partition]", func() { d.must(d.createTopic("u", [][]int32{{1}}, map[string]string{"retention.ms": "1"})) })
	expect("[PartitionChange PartitionChange UnregisterBroker]", func() { _, _ = d.request(&kmsg.UnregisterBrokerRequest{BrokerID: 1}) })
}

func TestAControlledShutdownWaitsUntilTheOthersHaveSeenIt(t *testing.T) {
	b, d := withTopic(t, "1", []int32{1, 2, 3})
	d.fence(3)
	leave := beat{BrokerID: 1, WantShutdown: true}
	d.mustBeat(leave)
	moved := int64(d.image().NextOffset() - 1)
	if d.mustBeat(beat{BrokerID: 2, CurrentMetadataOffset: moved - 1}); d.mustBeat(leave).ShouldShutdown {
		t.Error("broker 2 would still send clients to it")
	}
	if d.mustBeat(beat{BrokerID: 2, CurrentMetadataOffset: moved}); !d.mustBeat(leave).ShouldShutdown {
		t.Error("it waits for a fenced broker")
	}

	leave.BrokerID = 2
	d.mustBeat(beat{BrokerID: 3, CurrentMetadataOffset: moved})
	d.mustBeat(leave)
	if b.failOver(); !d.mustBeat(leave).ShouldShutdown {
		t.Error("a new controller keeps a broker that leads nothing waiting")
	}
}

func TestEachRiskIsReported(t *testing.T) {
	crash := func(b *bench, d *driver) {
		d.fence(1)
		b.failOver()
		d.start(1)
	}
	type scenario func(b *bench, d *driver)
	for want, test := range map[isr.Risk]struct {
		settings func(*decide.Settings)
		run      scenario
	}{
		isr.UncleanElection: {run: func(_ *bench, d *driver) {
			d.fence(1)
			d.must(d.elect(1, "t", 0))
		}},
		isr.CrashedLeaderElected: {run: crash},
		isr.Safe: {func(s *decide.Settings) { s.DisableLastKnownLeader = true }, func(b *bench, d *driver) {
			crash(b, d)
			d.want("leader -1 isr [] elr []")
		}},
		isr.LastReplicaCrashed: {withoutELR, crash},
		isr.ForcedIntoISR: {run: func(_ *bench, d *driver) {
			d.start(3, 4)
			d.must(d.reassign("t", 0, []int32{2, 3, 4}))
			d.must(d.propose(d.proposal(d.partition(), 1, 3)))
			d.fence(1)
			d.wantError(d.reassign("t", 0, nil), kerr.InvalidReplicaAssignment)
			d.must(d.configure(metadata.TopicResource("t"), "unclean.leader.election.enable", new("true")))
			d.must(d.reassign("t", 0, nil))
			d.want("leader 2 isr [2] elr []")
		}},
		isr.EligibleReplicaReadded: {run: func(_ *bench, d *driver) {
			d.start(3)
			d.must(d.configure(metadata.TopicResource("t"), "min.insync.replicas", new("2")))
			d.must(d.reassign("t", 0, []int32{3, 2}))
			d.wantError(d.propose(d.proposal(d.partition(), 1, 3)), kerr.NewLeaderElected)
			d.want("leader 3 isr [3] elr [1]")
			d.must(d.reassign("t", 0, []int32{3, 2, 1}))
		}},
	} {
		t.Run(want.String(), func(t *testing.T) {
			if test.settings == nil {
				test.settings = func(*decide.Settings) {}
			}
			b, d := withTopic(t, "1", []int32{1, 2}, test.settings)
			d.must(d.propose(d.proposal(d.partition(), 1)))
			test.run(b, d)
			risks := []isr.Risk{}
			for _, e := range b.elections {
				if e.AtRisk() {
					risks = append(risks, e.Risk)
				}
			}
			if !slices.Equal(risks, slices.DeleteFunc([]isr.Risk{want}, func(r isr.Risk) bool { return r == isr.Safe })) {
				t.Errorf("the reports are %v", risks)
			}
		})
	}
}

func TestLogDirectories(t *testing.T) {
	d := drive(t, newBench(t))
	first, second := directoryOf(1, 0), directoryOf(1, 1)
	req := d.registration(1, metadata.NoBrokerEpoch)
	req.LogDirs = [][16]byte{first, second}
	d.must(d.register(req))
	d.mustBeat(beat{BrokerID: 1})
	d.start(2, 3)
	d.must(d.createTopic("t", slices.Repeat([][]int32{{1, 2}}, 4), nil))
	if p := d.partition(); p.Directories != metadata.DirectoriesOf(metadata.UnassignedDirectory(), directoryOf(2, 0)) {
		t.Errorf("new replicas are in %v", p.Directories)
	}
	assign := func(broker metadata.NodeID, id metadata.PartitionID, directory [16]byte) error {
		_, err := ask(d, assignment(broker, d.epochs[broker], directory, metadata.Partition{TopicID: d.partition().TopicID, ID: id}),
			func(r *kmsg.AssignReplicasToDirsResponse) int16 {
				return r.Directories[0].Topics[0].Partitions[0].ErrorCode
			})
		return err
	}
	leaders := func() (ids []metadata.NodeID) {
		for p := range d.image().Partitions() {
			ids = append(ids, p.Leader)
		}
		return ids
	}
	d.must(assign(1, 0, first))
	d.must(assign(1, 1, second))
	d.wantError(assign(3, 0, first), kerr.NotLeaderForPartition)
	d.wantError(assign(1, 9, first), kerr.UnknownTopicOrPartition)

	d.mustBeat(beat{BrokerID: 1, OfflineLogDirs: [][16]byte{first, {9}}})
	if b, _ := d.image().Broker(1); fmt.Sprint(leaders()) != "[2 1 1 1]" || b.Fenced || b.Directories != metadata.DirectoriesOf(second) {
		t.Errorf("after one directory failed: %v, %+v", leaders(), b)
	}
	d.must(d.propose(d.proposal(d.partition(), 2, 1)))
	d.wantError(d.elect(0, "t", 0), kerr.PreferredLeaderNotAvailable)
	if d.must(assign(1, 2, first)); fmt.Sprint(leaders()) != "[2 1 2 1]" {
		t.Errorf("after a replica was put in the failed directory: %v", leaders())
	}

	d.mustBeat(beat{BrokerID: 3, CordonedLogDirs: slices.Repeat([][16]byte{directoryOf(3, 0), {9}}, 1000)})
	if b, _ := d.image().Broker(3); b.Cordoned.Value != b.Directories {
		t.Errorf("%d directories are cordoned, of one", b.Cordoned.Value.Len())
	}
	d.mustBeat(beat{BrokerID: 3}) // null changes nothing
	d.wantError(d.reassign("t", 3, []int32{3}), kerr.InvalidReplicaAssignment)
	d.wantError(d.create(kmsg.CreateTopicsRequestTopic{Topic: "u", NumPartitions: 1, ReplicationFactor: 3}), kerr.InvalidReplicationFactor)
	d.mustBeat(beat{BrokerID: 3, CordonedLogDirs: [][16]byte{}})
	d.must(d.create(kmsg.CreateTopicsRequestTopic{Topic: "u", NumPartitions: 1, ReplicationFactor: 3}))

	if resp := d.mustBeat(beat{BrokerID: 1, OfflineLogDirs: [][16]byte{first, second}}); !resp.IsFenced || slices.Contains(leaders(), 1) {
		t.Errorf("with no directory left: %+v, %v", resp, leaders())
	}
}

func TestCreateTopicsIsChecked(t *testing.T) {
	type topic = kmsg.CreateTopicsRequestTopic
	plain := func(name string) topic { return topic{Topic: name, NumPartitions: -1, ReplicationFactor: -1} }
	with := func(name string, value *string) topic {
		return topic{Topic: "new", NumPartitions: 1, ReplicationFactor: 1, Configs: []kmsg.CreateTopicsRequestTopicConfig{{Name: name, Value: value}}}
	}
	assigned := func(partitions int32, ids ...int32) topic {
		spec := topic{Topic: "new", NumPartitions: partitions, ReplicationFactor: -1}
		for _, id := range ids {
			spec.ReplicaAssignment = append(spec.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: id, Replicas: []int32{1}})
		}
		return spec
	}
	for _, test := range []struct {
		topics []topic
		want   string
	}{
		{[]topic{plain("x"), plain("y"), plain("x")}, "[INVALID_REQUEST NONE]"},
		{[]topic{plain("__cluster_metadata"), plain("a.b_c")}, "[INVALID_REQUEST TOPIC_ALREADY_EXISTS]"},
		{[]topic{plain(""), plain(".."), plain("é"), plain(strings.Repeat("x", 250))}, fmt.Sprint(slices.Repeat([]string{"INVALID_TOPIC_EXCEPTION"}, 4))},
		{[]topic{plain("a_b.c"), plain("a_b.d"), plain("a.b_d"), plain("a.b")}, "[INVALID_TOPIC_EXCEPTION NONE INVALID_TOPIC_EXCEPTION NONE]"},
		{[]topic{with("retention.ms", nil)}, "[INVALID_CONFIG]"},
		{[]topic{with("retention", new("1"))}, "[INVALID_CONFIG]"},
		{[]topic{with("segment.bytes", new("1000"))}, "[INVALID_CONFIG]"},
		{[]topic{with("remote.storage.enable", new("true"))}, "[INVALID_CONFIG]"},
		{[]topic{with("min.insync.replicas", new(" 9 "))}, "[NONE]"},
		{[]topic{assigned(1, 0)}, "[INVALID_REQUEST]"},
		{[]topic{assigned(-1, 0, 0)}, "[INVALID_REPLICA_ASSIGNMENT]"},
		{[]topic{assigned(-1, 1)}, "[INVALID_REPLICA_ASSIGNMENT]"},
		{[]topic{assigned(-1, 1, 0)}, "[NONE]"},
		{[]topic{{Topic: "x"}, {Topic: "y", ReplicationFactor: 1}, {Topic: "z", NumPartitions: 1, ReplicationFactor: 2}},
			"[INVALID_REPLICATION_FACTOR INVALID_PARTITIONS INVALID_REPLICATION_FACTOR]"},
		{[]topic{{Topic: "x", NumPartitions: 9999, ReplicationFactor: 1}}, "[NONE]"},
		{[]topic{{Topic: "x", NumPartitions: 10_000, ReplicationFactor: 1}}, "POLICY_VIOLATION"},
		{[]topic{plain("x"), {Topic: "a.b_c", NumPartitions: 1 << 30}}, "POLICY_VIOLATION"},
	} {
		for _, validateOnly := range []bool{false, true} {
			d := drive(t, newBench(t))
			d.start(1)
			d.must(d.create(plain("a.b_c")))
			resp, err := d.request(&kmsg.CreateTopicsRequest{Topics: test.topics, ValidateOnly: validateOnly})
			var codes []string
			got, _, _ := strings.Cut(fmt.Sprint(err), ":")
			if err == nil {
				for _, result := range resp.(*kmsg.CreateTopicsResponse).Topics {
					codes = append(codes, codeName(result.ErrorCode))
				}
				got = fmt.Sprint(codes)
			}
			created := strings.Count(test.want, "NONE")
			if validateOnly {
				created = 0
			}
			if got != test.want || d.image().TopicCount() != 1+created {
				t.Errorf("%.200v: got %s and %d topics, want %s", fmt.Sprint(test.topics), got, d.image().TopicCount(), test.want)
			}
		}
	}
}

func codeName(code int16) string {
	if code == 0 {
		return "NONE"
	}
	return kerr.TypedErrorForCode(code).Message
}

func TestDeleteTopicsIsChecked(t *testing.T) {
	b, d := withTopic(t, "1", []int32{1})
	type ref = kmsg.DeleteTopicsRequestTopic
	byName, byID := ref{Topic: new("t")}, ref{TopicID: d.partition().TopicID}
	remove := func(refs ...ref) error {
		_, err := ask(d, &kmsg.DeleteTopicsRequest{Topics: refs}, func(r *kmsg.DeleteTopicsResponse) int16 { return r.Topics[0].ErrorCode })
		return err
	}
	for _, refs := range [][]ref{{{}}, {{Topic: byName.Topic, TopicID: byID.TopicID}}, {byName, byName}, {byID, byID}, {byName, byID}} {
		d.wantError(remove(refs...), kerr.InvalidRequest)
	}
	d.wantError(remove(ref{Topic: new("u")}), kerr.UnknownTopicOrPartition)
	b.settings.DisableTopicDeletion = true
	d.wantError(remove(byName), kerr.TopicDeletionDisabled)
	b.settings.DisableTopicDeletion = false
	if d.must(remove(byName)); d.image().PartitionCount() != 0 || len(d.image().Configs(metadata.TopicResource("t"))) != 0 {
		t.Error("partitions or configs are left")
	}
}

func TestARequestThatNamesAPartitionTwiceSeesItsOwnFirstChange(t *testing.T) {
	_, d := withTopic(t, "1", []int32{1, 2, 3})
	req := d.proposal(d.partition(), 1, 2)
	req.Topics = append(req.Topics, d.proposal(d.partition(), 1, 3).Topics...)
	_, err := ask(d, req, func(r *kmsg.AlterPartitionResponse) int16 { return r.Topics[1].Partitions[0].ErrorCode })
	d.wantError(err, kerr.InvalidUpdateVersion)
	d.want("leader 1 isr [1 2] elr []")
}

func TestLimitsOnOneRequest(t *testing.T) {
	b, d := withTopic(t, "1", []int32{1, 2})
	for _, name := range []string{"a", "b"} {
		d.must(d.createTopic(name, slices.Repeat([][]int32{{1, 2}}, 6000), nil))
	}
	shrinkAll := &kmsg.AlterPartitionRequest{BrokerID: 1, BrokerEpoch: int64(d.epochs[1])}
	for p := range d.image().Partitions() {
		shrinkAll.Topics = append(shrinkAll.Topics, d.proposal(p, 1).Topics...)
	}
	batches := len(b.batches)
	if d.must(d.propose(shrinkAll)); len(b.batches) != batches+2 {
		t.Errorf("12,001 ISR changes took %d batches", len(b.batches)-batches)
	}
	d.fence(1)
	before := d.image()
	_, err := d.request(&kmsg.ElectLeadersRequest{ElectionType: 1})
	d.wantError(err, kerr.PolicyViolation)
	_, err = ask(d, &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{{Topic: "t", Count: 1 << 30}}},
		func(r *kmsg.CreatePartitionsResponse) int16 { return r.Topics[0].ErrorCode })
	d.wantError(err, kerr.PolicyViolation)
	var large []kmsg.IncrementalAlterConfigsRequestResourceConfig
	for i := range 300 {
		large = append(large, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: fmt.Sprint("plugin.", i), Value: new(strings.Repeat("x", 30_000))})
	}
	if d.wantError(d.editConfigs(metadata.ClusterResource(), large...), kerr.PolicyViolation); d.image() != before || !b.engine.Image().Equal(before) {
		t.Error("a refused request wrote something")
	}
	d.wantError(d.elect(2, "t", 0), kerr.InvalidRequest)
}

func TestAReassignmentMayBeToldToKeepTheReplicationFactor(t *testing.T) {
	_, d := withTopic(t, "1", []int32{1, 2})
	d.start(3)
	for replicas, want := range map[int]error{1: kerr.InvalidReplicationFactor, 2: nil} {
		_, err := ask(d, &kmsg.AlterPartitionAssignmentsRequest{Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
			{Topic: "t", Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Replicas: []int32{3, 1}[:replicas]}}},
		}}, func(r *kmsg.AlterPartitionAssignmentsResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
		d.wantError(err, want)
	}
}

func TestProducerIDsComeInRisingBlocks(t *testing.T) {
	b, d := withTopic(t, "1", []int32{1})
	allocate := func(epoch metadata.BrokerEpoch) (*kmsg.AllocateProducerIDsResponse, error) {
		return ask(d, &kmsg.AllocateProducerIDsRequest{BrokerID: 1, BrokerEpoch: int64(epoch)}, func(r *kmsg.AllocateProducerIDsResponse) int16 { return r.ErrorCode })
	}
	d.fence(1)
	for _, want := range []int64{0, 1000, 2000} {
		if resp, err := allocate(d.epochs[1]); err != nil || resp.ProducerIDStart != want || resp.ProducerIDLen != 1000 {
			t.Errorf("%+v, %v", resp, err)
		}
		b.failOver()
	}
	_, err := allocate(d.epochs[1] - 1)
	d.wantError(err, kerr.StaleBrokerEpoch)
}

func TestFeatureLevels(t *testing.T) {
	const upgrade, downgrade = 1, 2
	_, d := withTopic(t, "2", []int32{1, 2}, withoutELR)
	update := func(name string, level int16, direction int8, validateOnly bool) error {
		_, err := d.request(&kmsg.UpdateFeaturesRequest{ValidateOnly: validateOnly, FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{
			{Feature: name, MaxVersionLevel: level, UpgradeType: direction},
		}})
		return err
	}
	d.must(d.configure(metadata.BrokerResource(1), "min.insync.replicas", new("3")))
	d.must(update(metadata.ELRVersion, 1, upgrade, true))
	d.fence(2)
	d.want("leader 1 isr [1] elr []")

	d.must(update(metadata.ELRVersion, 1, upgrade, false))
	if cluster, broker := d.image().Configs(metadata.ClusterResource()), d.image().Configs(metadata.BrokerResource(1)); cluster["min.insync.replicas"] != "1" || len(broker) > 0 {
		t.Errorf("the cluster has %v, and the broker %v", cluster, broker)
	}
	d.fence(1)
	d.want("leader -1 isr [] elr [1]")
	for _, err := range []error{
		update(metadata.ELRVersion, 0, upgrade, false), update(metadata.ELRVersion, 2, upgrade, false), update(metadata.ELRVersion, 1, 0, false),
		update(metadata.MetadataVersion, 31, upgrade, false), update(metadata.KRaftVersion, 0, downgrade, false), update("unknown", 1, upgrade, false),
	} {
		d.wantError(err, kerr.InvalidUpdateVersion)
	}

	// An offline partition still goes by its ELR when the feature is turned off.
	d.must(update(metadata.ELRVersion, 0, downgrade, false))
	d.mustBeat(beat{BrokerID: 1})
	d.want("leader 1 isr [1] elr []")

	old := d.registration(3, metadata.NoBrokerEpoch)
	old.Features = slices.DeleteFunc(old.Features, func(f kmsg.BrokerRegistrationRequestFeature) bool { return f.Name == metadata.ELRVersion })
	d.must(d.register(old))
	d.wantError(update(metadata.ELRVersion, 1, upgrade, false), kerr.InvalidUpdateVersion)
}
