package kafkadir_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/controller/internal/testing/testca"
	"github.com/gokraft/gokraft/controller/kafkadir"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

type quorum = quorumtest.Quorum

// listeningAt returns a network on which only the given addresses accept a connection.
func listeningAt(addrs ...string) func(context.Context, string, string) (net.Conn, error) {
	return func(_ context.Context, _, addr string) (net.Conn, error) {
		if !slices.Contains(addrs, addr) {
			return nil, errors.New("connection refused")
		}
		conn, _ := net.Pipe()
		return conn, nil
	}
}

// newConfig is for a test that starts no node.
func newConfig(t testing.TB) controller.Config {
	return controller.Config{NodeID: 1, Dir: filepath.Join(t.TempDir(), "new"), Voters: map[metadata.NodeID]string{1: "c1:9093"}, Dial: listeningAt()}
}

// importOn makes controller 1 the only voter, and starts it.
func importOn(q *quorum, dirs []string) kafkadir.Report {
	q.Helper()
	report, err := kafkadir.Import(q.Ctx, controller.Config{NodeID: 1, Dir: q.Dir("c1"), Voters: q.Voters, Dial: q.Net.Dialer("c1")}, dirs, kafkadir.Options{})
	q.Must(err)
	q.Start(1)
	q.Must(q.Nodes[1].Ready(q.Ctx))
	return report
}

// fetchAs asks as a node of Kafka's does, whose log ends in the given state.
func fetchAs(q *quorum, id metadata.NodeID, has *metadata.Image, knownEpoch metadata.QuorumEpoch) *kmsg.FetchResponse {
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.CurrentLeaderEpoch, asked.FetchOffset, asked.LastFetchedEpoch = int32(knownEpoch), int64(has.NextOffset()), int32(has.Epoch())
	request := kmsg.NewPtrFetchRequest()
	request.Version, request.ClusterID, request.ReplicaState.ID = 17, new("test"), id
	request.Topics = []kmsg.FetchRequestTopic{{TopicID: protocol.MetadataTopicID(), Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	response, _, err := quorumtest.Exchange(q.Connect(q.Voters[1]), request)
	q.Must(err)
	return response.(*kmsg.FetchResponse)
}

func TestAnImportGoesOnFromExactlyWhereKafkaStopped(t *testing.T) {
	for _, founded := range []func() history{staticQuorum, dynamicQuorum} {
		quorumtest.Run(t, 3, func(q *quorum) {
			h := founded().then(&metadata.ProducerIdsRecord{Broker: brokerID, Epoch: 6, Next: 3000})
			dirs := homes(q.T, h, h, h)
			before := contents(q.T, dirs...)
			if report := importOn(q, dirs); report.ClusterID != "test" {
				q.Errorf("the cluster id is %q", report.ClusterID)
			}
			if !maps.Equal(before, contents(q.T, dirs...)) {
				q.Error("Kafka's files have changed")
			}

			old, now := h.image(q), q.Latest()
			wantCluster(q.T, now, old)
			if now.Epoch() < 10_000_007 { // The 7 is in quorum-state.
				q.Errorf("the epoch is only %d", now.Epoch())
			}
			answer := fetchAs(q, brokerID, old, now.Epoch()).Topics[0].Partitions[0]
			batch, _, err := metadata.ParseBatch(answer.RecordBatches)
			if err != nil || batch.BaseOffset != old.NextOffset() {
				q.Fatalf("a broker that had caught up is answered %+v: %v", answer, err)
			}

			for _, id := range []metadata.NodeID{2, 3} {
				q.Start(id)
				q.Must(q.Nodes[id].Join(q.Ctx))
			}
			q.Kill(1)
			wantCluster(q.T, q.Latest(), old)
		})
	}
}

func TestAnOldControllerIsNotToldTheNewEpoch(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		h := staticQuorum()
		importOn(q, homes(q.T, h, h))
		old := h.image(q)
		if answer := fetchAs(q, 2, old, 7); answer.ErrorCode != kerr.InconsistentClusterID.Code || len(answer.Topics) > 0 {
			q.Errorf("an old controller is answered %+v", answer)
		}
		// The second is a new broker that has been given an old controller's id.
		for id, has := range map[metadata.NodeID]*metadata.Image{brokerID: old, 2: new(metadata.Image)} {
			if answer := fetchAs(q, id, has, has.Epoch()); len(answer.Topics) == 0 || answer.Topics[0].Partitions[0].CurrentLeader.LeaderEpoch != int32(q.Latest().Epoch()) {
				q.Errorf("broker %d is answered %+v", id, answer)
			}
		}
	})
}

func TestTheFurthestLogIsChosenInAnyOrder(t *testing.T) {
	behind := dynamicQuorum().elect(2)
	furthest := behind.then(topic("committed")...)
	longest := dynamicQuorum().then(topic("of-a")...).then(topic("deposed")...).then(topic("leader")...)
	dirs := homes(t, behind, furthest, longest)
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		config := newConfig(t)
		report, err := kafkadir.Import(t.Context(), config, []string{dirs[order[0]], dirs[order[1]], dirs[order[2]]}, kafkadir.Options{})
		must(t, err)
		wantText(t, report.Found, "The furthest log is in "+dirs[1])
		for step, err := range controller.ReadHistory(config.Dir) {
			must(t, err)
			wantState(t, step.Image, furthest.image(t))
		}
	}
}

func TestTheEpochPassesAnyThatAVoterKnows(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		h := dynamicQuorum()
		candidate := newNode(q, 2, h[:len(h)-1])
		candidate.write("quorum-state", `{"leaderId":-1,"leaderEpoch":50000000,"votedId":2,"votedDirectoryId":"AAAAAAAAAAAAAAAAAAAAAA","data_version":1}`)
		importOn(q, append(homes(q.T, h), candidate.home))
		if epoch := q.Latest().Epoch(); epoch < 60_000_000 {
			q.Errorf("the epoch is only %d", epoch)
		}
	})
}

func TestOnlyForceGoesOnWithoutAMajority(t *testing.T) {
	static, dynamic := staticQuorum(), dynamicQuorum()
	one := homes(t, dynamic)[0]
	formattedAnew := newNode(t, 2, dynamic)
	formattedAnew.write("../meta.properties", "cluster.id=test\nnode.id=2\ndirectory.id="+directoryOf(9).String())
	unknownVoters := newNode(t, 1, static)
	unknownVoters.remove("quorum-state")
	for name, test := range map[string]struct {
		dirs []string
		want string
	}{
		"static":              {homes(t, static), "1 of the 3 voters"},
		"dynamic":             {[]string{one}, "1 of the 3 voters"},
		"one named twice":     {[]string{one, filepath.Join(one, "__cluster_metadata-0")}, "1 of the 3 voters"},
		"with a broker's":     {[]string{one, newNode(t, brokerID, dynamic).home}, "1 of the 3 voters"},
		"with a new disk":     {[]string{one, formattedAnew.home}, "1 of the 3 voters"},
		"with unknown voters": {[]string{unknownVoters.home}, "not known who the voters are"},
	} {
		t.Run(name, func(t *testing.T) {
			config := newConfig(t)
			_, err := kafkadir.Import(t.Context(), config, test.dirs, kafkadir.Options{})
			wantError(t, err, test.want, "or else force it")
			wantAbsent(t, config.Dir)
			report, err := kafkadir.Import(t.Context(), config, test.dirs, kafkadir.Options{Force: true})
			must(t, err)
			wantText(t, report.Warnings, test.want, "halts")
		})
	}
}

// scenario is two controllers' directories, and the new controller, for a test to edit.
type scenario struct {
	nodes  [2]node
	config controller.Config
}

func newScenario(t *testing.T, h history) *scenario {
	return &scenario{[2]node{newNode(t, 1, h), newNode(t, 2, h)}, newConfig(t)}
}

func (s *scenario) run(ctx context.Context, options kafkadir.Options) (kafkadir.Report, error) {
	return kafkadir.Import(ctx, s.config, []string{s.nodes[0].home, s.nodes[1].log}, options)
}

func logging(records ...metadata.Record) func(*scenario) {
	return func(s *scenario) { s.nodes[1].segment(dynamicQuorum().then(records...)) }
}

func TestWhatWouldBeMisreadIsRefusedEvenByForce(t *testing.T) {
	level := func(name string, level metadata.FeatureLevel) func(*scenario) {
		return logging(&metadata.FeatureLevelRecord{Name: name, Level: level})
	}
	meta := func(content string) func(*scenario) {
		return func(s *scenario) { s.nodes[1].write("../meta.properties", content) }
	}
	for want, edit := range map[string]func(*scenario){
		"within a metadata transaction":     logging(new(metadata.BeginTransactionRecord)),
		"kafka-features upgrade":            level(metadata.MetadataVersion, 20),
		"at level 34":                       level(metadata.MetadataVersion, 34),
		`"future.version"`:                  level("future.version", 1),
		"migration from ZooKeeper":          logging(&metadata.ZkMigrationStateRecord{State: 1}),
		"broker that was left on ZooKeeper": logging(&metadata.RegisterBrokerRecord{Broker: 102, IsMigratingZkBroker: true}),
		"node 3 is both":                    logging(&metadata.RegisterBrokerRecord{Broker: 3}),
		`of cluster "other": name the`:      meta("cluster.id=other\nnode.id=2\n"),
		"meta.properties is damaged":        meta("node.id=2\n"),
		"meta.properties is missing":        func(s *scenario) { s.nodes[1].remove("../meta.properties") },
		"quorum-state is damaged":           func(s *scenario) { s.nodes[1].write("quorum-state", staticState[:30]) },
		"31 bits": func(s *scenario) {
			s.nodes[1].write("quorum-state", fmt.Sprintf(`{"leaderEpoch":%d}`, math.MaxInt32-5))
		},
		`is of cluster "test", not "other"`:  func(s *scenario) { s.config.ClusterID = "other" },
		"the node id 101 is a broker's":      func(s *scenario) { s.config.NodeID = brokerID },
		"brokers would not find its address": func(s *scenario) { s.config.ListenerName = "OTHER" },
		"invalid configuration":              func(s *scenario) { s.config.SessionTimeout = -1 },
		"is within Kafka's directory":        func(s *scenario) { s.config.Dir = filepath.Join(s.nodes[1].home, "new") },
		"finish it with Kafka's controllers": func(s *scenario) { // Only a checkpoint says so.
			h := dynamicQuorum().then(new(metadata.NoOpRecord))
			name := s.nodes[1].checkpoint(h.image(t))
			whole := []byte(s.nodes[1].read(name))
			_, rest, err := metadata.ParseBatch(whole)
			must(t, err)
			stage := history{}.then(&metadata.ZkMigrationStateRecord{State: 2}).bytes(t)
			s.nodes[1].write(name, string(slices.Concat(whole[:len(whole)-len(rest)], stage, rest)))
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := newScenario(t, dynamicQuorum())
			edit(s)
			for _, dryRun := range []bool{true, false} {
				_, err := s.run(t.Context(), kafkadir.Options{Force: true, DryRun: dryRun, Confirm: func(kafkadir.Report) bool {
					t.Error("it asks, although it must refuse")
					return true
				}})
				wantError(t, err, want)
				wantAbsent(t, s.config.Dir)
			}
		})
	}
}

func TestWhatWillNotWorkIsSaidFirst(t *testing.T) {
	for want, edit := range map[string]func(*scenario){
		"":                  logging(&metadata.ZkMigrationStateRecord{State: 3}),
		"Delegation tokens": logging(&metadata.DelegationTokenRecord{TokenID: "t"}),
		`["first"] use tiered storage`: logging(&metadata.ConfigRecord{
			Resource: metadata.TopicResource("first"), Name: "remote.storage.enable", Value: metadata.Some("true"),
		}),
		"has no authorizer": logging(&metadata.AccessControlEntryRecord{ACL: metadata.ACL{
			ResourceType: kmsg.ACLResourceTypeTopic, ResourceName: "first", Pattern: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:alice", Host: "*", Operation: kmsg.ACLOperationRead, Permission: kmsg.ACLPermissionTypeAllow,
		}}),
		"becomes dynamic for good":  func(s *scenario) { *s = *newScenario(t, staticQuorum()) },
		"will be stored as the":     func(s *scenario) { s.config.MinISR = 2 },
		`the address "elsewhere:1"`: func(s *scenario) { s.config.Voters[1] = "elsewhere:1" },
		"use PLAINTEXT on this listener, and this one SSL": func(s *scenario) {
			s.config.Security.TLS = testca.New(t).Config("c1")
		},
	} {
		t.Run(want, func(t *testing.T) {
			s := newScenario(t, dynamicQuorum())
			edit(s)
			var warnings []string
			_, err := s.run(t.Context(), kafkadir.Options{Confirm: func(report kafkadir.Report) bool {
				warnings = report.Warnings
				return false
			}})
			if !errors.Is(err, controller.ErrDeclined) || len(warnings) != min(len(want), 1) {
				t.Errorf("got the error %v, and the warnings %q", err, warnings)
			}
			wantText(t, warnings, want)
			wantAbsent(t, s.config.Dir)
		})
	}
}

func TestATornTailIsReported(t *testing.T) {
	s := newScenario(t, dynamicQuorum())
	s.nodes[0].write(firstSegment, s.nodes[0].read(firstSegment)+"12345")
	report, err := s.run(t.Context(), kafkadir.Options{})
	must(t, err)
	wantText(t, report.Found, "The last 5 bytes in "+s.nodes[0].home)
}

func TestTextFilesMayHaveBeenSavedByAnEditor(t *testing.T) {
	s := newScenario(t, staticQuorum())
	for _, name := range []string{"../meta.properties", "quorum-state", "partition.metadata"} {
		for _, n := range s.nodes {
			n.write(name, "\ufeff"+strings.ReplaceAll(n.read(name)+"\n", "\n", " \r\n"))
		}
	}
	if report, err := s.run(t.Context(), kafkadir.Options{}); err != nil || report.ClusterID != "test" {
		t.Errorf("the cluster id is %q: %v", report.ClusterID, err)
	}
}

func TestAnImportOverwritesNoNode(t *testing.T) {
	s := newScenario(t, dynamicQuorum())
	_, err := s.run(t.Context(), kafkadir.Options{})
	must(t, err)
	before := contents(t, s.config.Dir)
	for _, dryRun := range []bool{true, false} {
		_, err = s.run(t.Context(), kafkadir.Options{Force: true, DryRun: dryRun})
		wantError(t, err, "holds a node's state already")
	}
	if !maps.Equal(before, contents(t, s.config.Dir)) {
		t.Error("the node's files have changed")
	}
}

func lock(t *testing.T, dir string) {
	unlock, err := raftlog.LockDir(dir)
	must(t, err)
	t.Cleanup(func() { must(t, unlock()) })
}

func TestWhileAControllerRunsOnlyADryRunWorks(t *testing.T) {
	for want, run := range map[string]func(*testing.T, *scenario){
		".lock is held by a running node":             func(t *testing.T, s *scenario) { lock(t, s.nodes[1].home) },
		"listens at the controller's address c3:9093": func(_ *testing.T, s *scenario) { s.config.Dial = listeningAt("c3:9093") },
	} {
		for _, h := range []history{staticQuorum(), dynamicQuorum()} {
			t.Run(want, func(t *testing.T) {
				s := newScenario(t, h)
				run(t, s)
				report, err := s.run(t.Context(), kafkadir.Options{DryRun: true})
				must(t, err)
				wantText(t, report.Found, "Brokers: 1. Topics: 1. Partitions: 1.")
				_, err = s.run(t.Context(), kafkadir.Options{Confirm: func(kafkadir.Report) bool { return false }})
				wantError(t, err, want)
				wantAbsent(t, s.config.Dir)
			})
		}
	}
}

func TestAControllerThatStartsWhileTheQuestionIsOpenIsNoticed(t *testing.T) {
	var listening []string
	for want, start := range map[string]func(*testing.T, *scenario){
		"is held by a running node":     func(t *testing.T, s *scenario) { lock(t, s.nodes[1].home) },
		"has changed since it was read": func(_ *testing.T, s *scenario) { s.nodes[0].segment(dynamicQuorum().elect(2)) },
		"has begun to listen at c3":     func(*testing.T, *scenario) { listening = []string{"c3:9093"} },
	} {
		t.Run(want, func(t *testing.T) {
			s := newScenario(t, dynamicQuorum())
			listening = nil
			s.config.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
				return listeningAt(listening...)(ctx, network, addr)
			}
			_, err := s.run(t.Context(), kafkadir.Options{Confirm: func(kafkadir.Report) bool {
				start(t, s)
				return true
			}})
			wantError(t, err, want)
			wantAbsent(t, s.config.Dir)
		})
	}
}

func TestProgressIsReportedAndReadingCanBeInterrupted(t *testing.T) {
	h := dynamicQuorum()
	s := newScenario(t, h)
	s.nodes[0].checkpoint(h[:4].image(t))

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var reached kafkadir.Progress
	_, err := s.run(ctx, kafkadir.Options{Progress: func(p kafkadir.Progress) {
		reached = p
		interrupt()
	}})
	if !errors.Is(err, context.Canceled) || reached.Task != "Reading "+s.nodes[0].home || reached.Done == reached.Total {
		t.Errorf("it ended at %+v, with the error %v", reached, err)
	}
	wantAbsent(t, s.config.Dir)

	last := map[string]kafkadir.Progress{}
	_, err = s.run(t.Context(), kafkadir.Options{Progress: func(p kafkadir.Progress) { last[p.Task] = p }})
	must(t, err)
	for _, path := range []string{s.nodes[0].home, s.nodes[1].log} {
		if p := last["Reading "+path]; p.Done == 0 || p.Done != p.Total {
			t.Errorf("reading %s ended at %+v", path, p)
		}
	}
	if p := last["Writing "+s.config.Dir]; p.Done == 0 {
		t.Errorf("writing ended at %+v", p)
	}
}

func TestALinkToTheLogFindsItsNode(t *testing.T) {
	s := newScenario(t, dynamicQuorum())
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(s.nodes[1].log, link))
	s.nodes[1].log = link
	_, err := s.run(t.Context(), kafkadir.Options{})
	must(t, err)
}

// BenchmarkImport takes three voters' directories, each with a checkpoint of a million partitions.
func BenchmarkImport(b *testing.B) {
	topics := 1000
	if testing.Short() {
		topics = 10
	}
	h := dynamicQuorum()
	for i := range topics {
		records := topic(fmt.Sprint("topic-", i))
		for id := range metadata.PartitionID(999) {
			partition := *records[1].(*metadata.PartitionRecord)
			partition.Partition = id + 1
			records = append(records, &partition)
		}
		h = h.then(records...)
	}
	image := h.image(b)
	var dirs []string
	for id := metadata.NodeID(1); id <= 3; id++ {
		n := newNode(b, id, h[len(h)-1:])
		n.checkpoint(image)
		dirs = append(dirs, n.home)
	}
	for b.Loop() {
		_, err := kafkadir.Import(b.Context(), newConfig(b), dirs, kafkadir.Options{})
		must(b, err)
	}
}
