package groups

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// router is franz-go's client, whose requests we route ourselves. It would ask a random broker for the list of brokers
// or for a coordinator, and fail for every group if that one is down. Nor does it route StreamsGroupDescribe.
type router interface {
	Broker(id int) *kgo.Broker
	SeedBrokers() []*kgo.Broker
	DiscoveredBrokers() []*kgo.Broker
}

// While a coordinator moves or loads, the tries are ever further apart. All the pauses add up to 4.5 s.
const (
	tries     = 10
	pauseStep = 100 * time.Millisecond
)

func describeRouted(ctx context.Context, client router, ids []string) ([]Group, error) {
	for try := 1; ; try++ {
		groups, err := describeAtEachBroker(ctx, client, ids)
		if try == tries || (!isMoving(err) && !slices.ContainsFunc(groups, func(g Group) bool { return isMoving(g.Err) })) {
			return groups, err
		}
		select {
		case <-time.After(time.Duration(try) * pauseStep):
		case <-ctx.Done():
			return groups, err
		}
	}
}

func isMoving(err error) bool {
	return errors.Is(err, kerr.NotCoordinator) || errors.Is(err, kerr.CoordinatorNotAvailable) ||
		errors.Is(err, kerr.CoordinatorLoadInProgress)
}

// describeAtEachBroker asks all at once, so that none waits for another.
func describeAtEachBroker(ctx context.Context, client router, ids []string) (groups []Group, _ error) {
	idsAt, err := locate(ctx, client, ids)
	brokers := slices.Sorted(maps.Keys(idsAt))
	answers := make([][]Group, len(brokers))
	failures := make([]error, len(brokers))
	var asking sync.WaitGroup
	for i, id := range brokers {
		asking.Go(func() {
			answers[i], failures[i] = describeThrough(ctx, retrying{client.Broker(int(id))}, idsAt[id])
			for j := range answers[i] {
				answers[i][j].Coordinator = metadata.Some(id)
			}
			if failures[i] != nil {
				failures[i] = fmt.Errorf("broker %d: %w", id, failures[i])
			}
		})
	}
	asking.Wait()
	groups = slices.Concat(answers...)
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Compare(a.ID, b.ID) })
	// A coordinator that has not yet heard of its successor still lists its groups.
	groups = slices.CompactFunc(groups, func(a, b Group) bool { return a.ID == b.ID })
	return groups, errors.Join(append(failures, err)...)
}

// retrying sends a request twice, since an idle connection may have died. More tries would only wait for a dead broker.
type retrying struct{ *kgo.Broker }

func (r retrying) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	response, err := r.Broker.Request(ctx, request)
	if err != nil && ctx.Err() == nil {
		return r.Broker.Request(ctx, request)
	}
	return response, err
}

// locate returns the named groups by their coordinators or, if none is named, every broker with no names.
func locate(ctx context.Context, client router, ids []string) (map[metadata.NodeID][]string, error) {
	guide, cluster, err := firstToAnswer(ctx, client)
	if err != nil {
		return nil, fmt.Errorf("listing the brokers: %w", err)
	}
	idsAt := map[metadata.NodeID][]string{}
	if len(ids) == 0 {
		for _, b := range cluster.Brokers {
			idsAt[b.NodeID] = nil
		}
	}
	var failures error
	for _, id := range ids {
		// The request has one field up to version 3, and the other since.
		found, err := (&kmsg.FindCoordinatorRequest{CoordinatorKey: id, CoordinatorKeys: []string{id}}).RequestWith(ctx, guide)
		if err == nil && len(found.Coordinators) > 0 {
			found.ErrorCode = found.Coordinators[0].ErrorCode
			found.NodeID = found.Coordinators[0].NodeID
		}
		if err == nil {
			err = kerr.ErrorForCode(found.ErrorCode)
		}
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("finding the coordinator of group %q: %w", id, err))
			continue
		}
		idsAt[found.NodeID] = append(idsAt[found.NodeID], id)
	}
	return idsAt, failures
}

// firstToAnswer returns a broker that is up, and its list of brokers.
func firstToAnswer(ctx context.Context, client router) (_ kmsg.Requestor, _ *kmsg.MetadataResponse, failure error) {
	for _, b := range slices.Concat(client.SeedBrokers(), client.DiscoveredBrokers()) {
		ctx, cancel := halfTheTime(ctx)
		cluster, err := (&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}}).RequestWith(ctx, retrying{b})
		cancel()
		if err == nil {
			return retrying{b}, cluster, nil
		}
		failure = cmp.Or(failure, err)
	}
	return nil, nil, failure
}
