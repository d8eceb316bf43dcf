package broker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/features"
	"github.com/gokraft/gokraft/metadata"
)

// duplicateRetry is how soon to ask again whether an earlier session has timed out.
const duplicateRetry = 100 * time.Millisecond

func (a *Agent) register(ctx context.Context, endpoint metadata.Endpoint) error {
	quorum, err := a.client.Quorum(ctx)
	if err != nil {
		return err
	}
	if err := a.directory.joinCluster(quorum.ClusterID, a.config.ID); err != nil {
		return err
	}
	req := a.registration(endpoint)
	var duplicate error
	for {
		response, err := a.client.Request(ctx, req)
		switch {
		case err == nil:
			a.epoch = metadata.BrokerEpoch(response.(*kmsg.BrokerRegistrationResponse).BrokerEpoch)
			return a.directory.forgetCleanStop()
		case duplicate != nil && ctx.Err() != nil:
			return fmt.Errorf("%w: %w", context.Cause(ctx), duplicate)
		case !errors.Is(err, kerr.DuplicateBrokerRegistration):
			return err
		case duplicate == nil:
			a.config.Logger.Info("waiting for an earlier session to time out", "cause", err)
		}
		duplicate = err
		sleep(ctx, duplicateRetry, nil)
	}
}

func (a *Agent) registration(endpoint metadata.Endpoint) *kmsg.BrokerRegistrationRequest {
	req := kmsg.NewPtrBrokerRegistrationRequest()
	req.BrokerID, req.ClusterID, req.LogDirs = a.config.ID, a.directory.cluster, [][16]byte{a.directory.id}
	req.PreviousBrokerEpoch = int64(a.directory.cleanStop())
	_, _ = rand.Read(req.IncarnationID[:]) // it never fails
	req.Listeners = []kmsg.BrokerRegistrationRequestListener{{Name: endpoint.Listener, Host: endpoint.Host, Port: endpoint.Port}}
	if a.config.Rack != "" {
		req.Rack = &a.config.Rack
	}
	for _, f := range features.Supported() {
		req.Features = append(req.Features,
			kmsg.BrokerRegistrationRequestFeature{Name: f.Name, MinSupportedVersion: int16(f.Min), MaxSupportedVersion: int16(f.Max)})
	}
	return req
}

// adoptReplicas tells the controller that replicas which it believes to be in an earlier
// directory are now in this one. It would take them for offline, and never let them lead again.
// The registration has already counted their data as lost.
func (a *Agent) adoptReplicas(ctx context.Context) error {
	var strays []partitionKey
	for p := range a.Image().Partitions() {
		if p.Replicas.Contains(a.config.ID) && p.Directory(a.config.ID) != a.directory.id {
			strays = append(strays, keyOf(&p))
		}
	}
	for some := range slices.Chunk(strays, metadata.MaxBatchRecords) {
		directory := kmsg.AssignReplicasToDirsRequestDirectory{ID: a.directory.id}
		for _, p := range some {
			directory.Topics = append(directory.Topics, kmsg.AssignReplicasToDirsRequestDirectoryTopic{
				TopicID: p.topic, Partitions: []kmsg.AssignReplicasToDirsRequestDirectoryTopicPartition{{Partition: int32(p.id)}},
			})
		}
		req := &kmsg.AssignReplicasToDirsRequest{
			BrokerID: a.config.ID, BrokerEpoch: int64(a.epoch), Directories: []kmsg.AssignReplicasToDirsRequestDirectory{directory},
		}
		// A partition fails only if it has left this broker meanwhile.
		err := controller.ErrOutcomeUnknown
		for errors.Is(err, controller.ErrOutcomeUnknown) {
			_, err = a.client.Request(ctx, req)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
