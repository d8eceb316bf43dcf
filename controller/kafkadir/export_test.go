package kafkadir_test

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/controller/kafkadir"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

func dirsOf(q *quorum, ids ...metadata.NodeID) (dirs []string) {
	for _, id := range ids {
		dirs = append(dirs, q.Dir(quorumtest.Host(id)))
	}
	return dirs
}

func export(q *quorum, options kafkadir.Options, dirs ...string) (kafkadir.Report, error) {
	options.Dial = q.Net.Dialer("operator")
	return kafkadir.Export(q.Ctx, dirs, q.Dir("out"), options)
}

func TestAnExportHasTheFurthestLogAndRetiresItsSources(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		agent := q.Broker(brokerID)
		q.Settle()
		q.Kill(1)
		q.Create(controller.TopicSpec{Name: "orders", Assignment: [][]metadata.NodeID{{brokerID}}})
		q.Must(agent.Shutdown(q.Ctx))
		want := q.Latest()
		q.KillAll()
		report, err := export(q, kafkadir.Options{}, dirsOf(q, 1, 2, 3)...)
		q.Must(err)
		if len(report.Warnings) > 0 {
			q.Errorf("it warns: %q", report.Warnings)
		}

		var exported []string
		for _, voter := range want.Voters() {
			home := filepath.Join(q.Dir("out"), fmt.Sprint(voter.ID))
			exported = append(exported, home)
			wantRead(q.T, home, want)
			wantText(q.T, []string{contents(q.T, home)[filepath.Join(home, "meta.properties")]},
				"cluster.id=test\n", fmt.Sprintf("node.id=%d\n", voter.ID), fmt.Sprintf("directory.id=%s\n", voter.Directory))
			listener, err := q.Net.Listen(q.Voters[voter.ID])
			q.Must(err)
			node, err := controller.Open(controller.Config{
				NodeID: voter.ID, ClusterID: "test", Dir: dirsOf(q, voter.ID)[0], Voters: q.Voters, Listener: listener, Dial: q.Net.Dialer("c"),
			})
			if err == nil {
				q.Must(node.Kill())
			}
			_ = listener.Close() // Open may have closed it.
			q.WantError(err, nil, "was retired")
		}
		q.Must(os.Rename(q.Dir("out"), q.Dir("first")))
		_, err = export(q, kafkadir.Options{}, dirsOf(q, 1, 2, 3)...)
		q.WantError(err, nil, "has been exported before")
		q.Must(os.Rename(q.Dir("first"), q.Dir("out")))

		// Back again: each move has raised the epoch, and a broker's directory takes the new quorum for the same history.
		q.Must(os.RemoveAll(q.Dir("c1")))
		importOn(q, exported)
		wantCluster(q.T, q.Latest(), want)
		if epoch := q.Latest().Epoch(); epoch < 20_000_000 {
			q.Errorf("the epoch is only %d", epoch)
		}
		q.Broker(brokerID)
	})
}

func TestARefusedExportChangesNothing(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorum) {
		q.StartAll()
		q.Settle()
		all := dirsOf(q, 1, 2, 3)
		refused := func(options kafkadir.Options, dirs []string, parts ...string) {
			q.Helper()
			before := contents(q.T, all[0], all[1])
			_, err := export(q, options, dirs...)
			q.WantError(err, nil, parts...)
			wantAbsent(q.T, filepath.Join(q.Dir("out"), "1"))
			if !maps.Equal(before, contents(q.T, all[0], all[1])) {
				q.Error("a directory has changed")
			}
		}
		force := kafkadir.Options{Force: true}
		q.Kill(1, 2)
		refused(force, all, "locked by a running node")
		refused(kafkadir.Options{}, all[:2], "still listens at the controller's address c3:9093")
		q.Kill(3)
		refused(kafkadir.Options{}, all[:1], "1 of the 3 voters")
		refused(force, nil, "no directory is named")
		refused(force, []string{q.TempDir()}, "meta.properties is missing")
		refused(force, homes(q, staticQuorum()), "is a directory of Apache Kafka's")
		refused(kafkadir.Options{Confirm: func(kafkadir.Report) bool { return false }}, all, "not confirmed")
		report, err := export(q, kafkadir.Options{DryRun: true}, all[:2]...)
		q.Must(err)
		wantText(q.T, report.Warnings, "voters [3] are not named")
		wantAbsent(q.T, q.Dir("out"))

		// What is not its own stays, even if it appears late.
		foreign := filepath.Join(q.Dir("out"), "2", "foreign")
		refused(kafkadir.Options{Confirm: func(kafkadir.Report) bool { return os.MkdirAll(foreign, 0o700) == nil }}, all, "nothing has been changed")
		refused(force, all, "is not empty")
		q.Must(os.Remove(foreign))
		q.StartAll()
	})
}

func TestAnExportSaysWhatKafkaWillNotKeep(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		h := dynamicQuorum()
		importOn(q, homes(q, h, h))
		q.Broker(102, func(config *broker.Config) { config.Labels = map[string]string{"zone": "a"} })
		q.Create(controller.TopicSpec{Name: "shards", Assignment: [][]metadata.NodeID{{102}}, Configs: map[string]string{"gokraft.stateless": "true"}})
		q.Must(q.Nodes[1].Client().Commit(q.Ctx, controller.Txn{Put: map[string][]byte{"mode": []byte("on")}}))
		q.KillAll()
		report, err := export(q, kafkadir.Options{}, dirsOf(q, 1)...)
		q.Must(err)
		wantText(q.T, report.Warnings, "no values", "no labels", `["shards"] are stateless`, "former controller 2 is still registered")
	})
}

func TestAStateThatKafkaCouldNotGoOnFromIsNotExported(t *testing.T) {
	for want, header := range map[string]string{
		"has not run since":              `"leader":-1`,
		"in the middle of an operation":  `"leader":1,"unfinished":{}`,
		"both a controller and a broker": `"leader":1`,
	} {
		quorumtest.Run(t, 1, func(q *quorum) {
			image := dynamicQuorum().then(&metadata.RegisterBrokerRecord{Broker: 3}).image(q)
			q.Must(raftlog.Found(raftlog.Config{NodeID: 1, ClusterID: "test", Dir: q.Dir("c1")}, func(w io.Writer) error {
				fmt.Fprintf(w, `{"version":1,"nextOffset":%d,%s}`+"\n", image.NextOffset(), header)
				return image.WriteSnapshot(w)
			}))
			_, err := export(q, kafkadir.Options{Force: true}, q.Dir("c1"))
			q.WantError(err, nil, want)
			wantAbsent(q.T, q.Dir("out"))
		})
	}
}
