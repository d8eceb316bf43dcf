package controller_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/statemachine"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/metadata"
	"github.com/gokraft/gokraft/raftlog"
)

func raiseLevel(q *quorumtest.Quorum, level int16) error {
	resp, err := q.Nodes[1].Client().Request(q.Ctx, &kmsg.UpdateFeaturesRequest{
		FeatureUpdates: []kmsg.UpdateFeaturesRequestFeatureUpdate{{Feature: metadata.MetadataVersion, MaxVersionLevel: level, UpgradeType: 1}},
	})
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(resp.(*kmsg.UpdateFeaturesResponse).ErrorCode)
}

func wantLevel(q *quorumtest.Quorum, want metadata.FeatureLevel) {
	q.Helper()
	if got := q.Latest().Feature(metadata.MetadataVersion); got != want {
		q.Errorf("the level is %d, want %d", got, want)
	}
}

func TestAClusterIsFoundedAtAReleaseAndKeepsItsStoredLevel(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorumtest.Quorum) {
		q.Configure = func(c *controller.Config) { c.ReleaseVersion = "3.9.1" }
		q.StartAll()
		q.Broker(101)
		q.Create(controller.TopicSpec{Name: "t"})
		wantLevel(q, 21)
		wantFormat(q, "2") // the first release would write records that these brokers cannot read

		before := q.Latest()
		q.KillAll()
		q.Configure = func(c *controller.Config) { c.ReleaseVersion = "4.4" }
		q.StartAll()
		wantLevel(q, 21)
		if _, kept := q.Latest().Partition("t", 0); !kept || q.Latest().NextOffset() <= before.NextOffset() {
			t.Error("the state did not come back from its snapshot")
		}
		q.Must(raiseLevel(q, 33))
		wantLevel(q, 33)
	})
}

func TestTheLevelWaitsForAVoterOfTheFirstRelease(t *testing.T) {
	quorumtest.Run(t, 3, func(q *quorumtest.Quorum) {
		earlier, _ := startEarlierRelease(q, 3)
		defer earlier.Kill()
		q.Start(1, 2)
		q.WantError(raiseLevel(q, 31), kerr.InvalidUpdateVersion, "voter 3 runs a release")
		wantFormat(q, "1")

		q.Must(earlier.Kill())
		q.StartAll()
		q.Kill(3)
		time.Sleep(5 * time.Second)
		q.WantError(raiseLevel(q, 31), kerr.InvalidUpdateVersion, "voter 3 does not answer")
		q.Start(3)
		q.Must(raiseLevel(q, 31))
		wantFormat(q, "2")
	})
}

func TestNoClusterIsFoundedAtALevelThatAVoterLacks(t *testing.T) {
	quorumtest.Run(t, 2, func(q *quorumtest.Quorum) {
		earlier, _ := startEarlierRelease(q, 2)
		defer earlier.Kill()
		q.Configure = func(c *controller.Config) { c.ReleaseVersion = "3.9" }
		q.Start(1)
		q.WantError(q.Nodes[1].Ready(q.Ctx), nil, "3.9-IV0", "voter 2 runs a release")
	})
}

func TestAStoredLevelOutsideOurRangeIsRefusedAtOpen(t *testing.T) {
	for want, stored := range map[string]metadata.FeatureLevelRecord{
		"kafka-features upgrade":         {Name: metadata.MetadataVersion, Level: 20},
		`"metadata.version" at level 34`: {Name: metadata.MetadataVersion, Level: 34},
		`"later.version" at level 1`:     {Name: "later.version", Level: 1},
	} {
		quorumtest.Run(t, 1, func(q *quorumtest.Quorum) {
			builder := metadata.NewBuilder(new(metadata.Image))
			q.Must(builder.Apply(metadata.Batch{Records: []metadata.Record{&stored}}))
			image := builder.Image()
			q.Must(raftlog.Found(raftlog.Config{NodeID: 1, ClusterID: "test", Dir: q.Dir("c1"), Voters: q.Voters},
				statemachine.FirstSnapshot(image, image.NextOffset(), nil)))
			listener, err := q.Net.Listen(q.Voters[1])
			q.Must(err)
			defer listener.Close()
			_, err = controller.Open(controller.Config{NodeID: 1, ClusterID: "test", Dir: q.Dir("c1"), Voters: q.Voters, Listener: listener})
			q.WantError(err, nil, want)
		})
	}
}
