package simbroker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/controllertest/internal/simbroker/transactions"
	"github.com/gokraft/gokraft/controller/internal/server/listener"
)

// replicationVersion is the Fetch that followers send.
const replicationVersion = 16

func (b *Broker) apis() []broker.API {
	return []broker.API{
		// Versions below 3 are refused. Like Kafka we list them, or librdkafka would not compress.
		{Key: kmsg.Produce, Oldest: 0, Newest: 12, Handler: b.produce},
		api(b, 4, replicationVersion, b.fetch),
		api(b, 1, 7, b.listOffsets),
		api(b, 2, 4, b.offsetForLeaderEpoch),
		api(b, 0, 2, b.deleteRecords),
		api(b, 1, 4, b.describeLogDirs),

		api(b, 0, 4, b.findCoordinator),
		apiWithSender(b, 0, 9, b.groups.JoinGroup),
		api(b, 0, 5, b.groups.SyncGroup),
		api(b, 0, 4, b.groups.Heartbeat),
		api(b, 0, 5, b.groups.LeaveGroup),
		api(b, 2, 9, b.groups.CommitOffsets),
		api(b, 1, 9, b.groups.FetchOffsets),
		api(b, 0, 5, b.groups.ListGroups),
		api(b, 0, 6, b.groups.DescribeGroups),
		api(b, 0, 2, b.groups.DeleteGroups),
		api(b, 0, 0, b.groups.DeleteOffsets),
		apiWithSender(b, 0, 1, b.groups.ConsumerHeartbeat),
		api(b, 0, 1, b.groups.DescribeConsumerGroups),

		api(b, 0, 5, b.txns.InitProducerID),
		api(b, 0, 5, b.txns.AddPartitions),
		api(b, 0, 4, b.txns.AddOffsets),
		api(b, 0, 5, b.groups.CommitInTransaction),
		api(b, 0, 5, b.txns.End),
		api(b, 1, transactions.MarkersVersion, b.writeMarkers),
		api(b, 0, 0, b.describeProducers),
		api(b, 0, 0, b.txns.Describe),
		api(b, 0, 1, b.txns.List),
	}
}

// api makes a row of the table from a handler. The handler runs under the broker's lock, and releases it to wait.
func api[Body kmsg.Request, Response kmsg.Response](
	b *Broker, oldest, newest int16, answer func(context.Context, Body) Response,
) broker.API {
	return apiWithSender(b, oldest, newest, func(ctx context.Context, _ broker.Request, body Body) Response {
		return answer(ctx, body)
	})
}

// apiWithSender is api for a handler that needs to know who sent the request.
func apiWithSender[Body kmsg.Request, Response kmsg.Response](
	b *Broker, oldest, newest int16, answer func(context.Context, broker.Request, Body) Response,
) broker.API {
	handler := func(ctx context.Context, request broker.Request) (kmsg.Response, error) {
		b.mu.Lock()
		defer b.mu.Unlock()
		return answer(ctx, request, request.Body.(Body)), b.Err()
	}
	var body Body
	return broker.API{Key: kmsg.Key(body.Key()), Oldest: oldest, Newest: newest, Handler: handler}
}

func (b *Broker) intercept(ctx context.Context, request broker.Request, next broker.Handler) (kmsg.Response, error) {
	// Kafka carries out a request that it has read, even if the client has given up on it.
	ctx, release := listener.DespiteHangUp(ctx)
	defer release()
	return b.config.Server.Intercept(ctx, request, b.amended(next))
}
