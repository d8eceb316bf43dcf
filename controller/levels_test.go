package controller_test

import (
	"bytes"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/protocol"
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

func TestTheActiveControllerWritesInTheVersionsOfTheLevel(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorumtest.Quorum) {
		q.Configure = func(c *controller.Config) { c.ReleaseVersion = "3.9" }
		q.StartAll()
		q.Broker(101)
		q.Create(controller.TopicSpec{Name: "t"})
		from := kmsg.NewFetchRequestTopicPartition()
		from.CurrentLeaderEpoch = int32(q.Latest().Epoch())
		from.LastFetchedEpoch = 0
		fetch := kmsg.NewPtrFetchRequest()
		fetch.Topics = []kmsg.FetchRequestTopic{{TopicID: protocol.MetadataTopicID(), Partitions: []kmsg.FetchRequestTopicPartition{from}}}
		response, err := q.Nodes[1].Client().Request(q.Ctx, fetch)
		q.Must(err)

		var atLevel21, atLevel30 []byte
		written := response.(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches
		for rest := written; len(rest) > 0; {
			var batch metadata.Batch
			batch, rest, err = metadata.ParseBatch(rest)
			q.Must(err)
			batch.MetadataVersion = 21
			atLevel21, err = batch.AppendBinary(atLevel21)
			q.Must(err)
			batch.MetadataVersion = 30
			atLevel30, err = batch.AppendBinary(atLevel30)
			q.Must(err)
		}
		if !bytes.Equal(written, atLevel21) || bytes.Equal(written, atLevel30) {
			t.Error("the log is not in the versions of level 21")
		}
	})
}
