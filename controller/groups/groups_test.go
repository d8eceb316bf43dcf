package groups_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/groups"
)

// coordinator answers with members whose bytes no real client would send.
type coordinator []kmsg.DescribeGroupsResponseGroup

func (c coordinator) Request(context.Context, kmsg.Request) (kmsg.Response, error) {
	return &kmsg.DescribeGroupsResponse{Groups: c}, nil
}

func TestEverySubscriptionVersionIsReadAndAMalformedOneHidesNobody(t *testing.T) {
	assignment := (&kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: "t", Partitions: []int32{2, 0}}}}).AppendTo(nil)
	members := []kmsg.DescribeGroupsResponseGroupMember{{ProtocolMetadata: []byte{0, 1, 0x7f}, MemberAssignment: assignment}}
	for version := range int16(5) {
		subscription := (&kmsg.ConsumerMemberMetadata{
			Version: version, Topics: []string{"t"}, UserData: []byte("u"), Rack: new("a"),
			OwnedPartitions: []kmsg.ConsumerMemberMetadataOwnedPartition{{Topic: "t", Partitions: []int32{1}}},
		}).AppendTo(nil)
		if version == 4 {
			subscription = append(subscription, "a field from the future"...)
		}
		members = append(members, kmsg.DescribeGroupsResponseGroupMember{ProtocolMetadata: subscription, MemberAssignment: assignment})
	}
	described, err := groups.Describe(t.Context(), coordinator{
		{Group: "workers", ProtocolType: "connect", Members: members}, {Group: "readers", ProtocolType: "consumer", Members: members},
	}, "readers", "workers")
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"<nil>", "&{[t]  [117] map[]}", "&{[t]  [117] map[t:[1]]}", "&{[t]  [117] map[t:[1]]}", "&{[t]  [117] map[t:[1]]}", "&{[t]  [117] map[t:[1]]}"} {
		reader := described[0].Members[i]
		worker := described[1].Members[i]
		if fmt.Sprint(reader.Metadata) != want || fmt.Sprint(reader.Assignment) != "map[t:[0 2]]" || (reader.Err != nil) != (i == 0) {
			t.Errorf("member %d: %v, %+v", i, reader.Metadata, reader)
		}
		if worker.Metadata != nil || worker.Assignment != nil || worker.Err != nil {
			t.Errorf("a member of another kind of group: %+v", worker)
		}
	}
}

// oneSilentBroker answers as franz-go does: with what the other brokers have said, and the error of that one.
type oneSilentBroker struct{}

func (oneSilentBroker) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	if req, ok := request.(*kmsg.DescribeGroupsRequest); ok {
		resp := new(kmsg.DescribeGroupsResponse)
		for _, id := range req.Groups {
			resp.Groups = append(resp.Groups, kmsg.DescribeGroupsResponseGroup{Group: id, State: "Empty"})
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return resp, nil
	}
	<-ctx.Done()
	return &kmsg.ListGroupsResponse{Groups: []kmsg.ListGroupsResponseGroup{
		{Group: "queue", GroupType: "future", ProtocolType: "future", GroupState: "Stable"}, {Group: "billing", GroupType: "classic"},
	}}, ctx.Err()
}

func TestASilentBrokerAndAGroupOfAnUnknownTypeHideNoGroup(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		described, err := groups.Describe(ctx, oneSilentBroker{})
		if !errors.Is(err, context.DeadlineExceeded) || len(described) != 2 {
			t.Fatalf("got %+v and %v", described, err)
		}
		if billing := described[0]; billing.State != "Empty" || billing.Err != nil {
			t.Errorf("the classic group is %+v", billing)
		}
		if queue := described[1]; queue.State != "Stable" || !errors.Is(queue.Err, errors.ErrUnsupported) {
			t.Errorf("the group of an unknown type is %+v", queue)
		}
	})
}

// changingBroker has a group that becomes a consumer group, and one that is deleted, just after the first listing.
type changingBroker struct{ listings int }

func (b *changingBroker) Request(_ context.Context, request kmsg.Request) (kmsg.Response, error) {
	switch request.(type) {
	case *kmsg.DescribeGroupsRequest:
		return &kmsg.DescribeGroupsResponse{
			Groups: []kmsg.DescribeGroupsResponseGroup{{Group: "billing", State: "Dead"}, {Group: "gone", State: "Dead"}},
		}, nil
	case *kmsg.ConsumerGroupDescribeRequest:
		return &kmsg.ConsumerGroupDescribeResponse{Groups: []kmsg.ConsumerGroupDescribeResponseGroup{{Group: "billing", State: "Stable"}}}, nil
	}
	b.listings++
	if b.listings == 1 {
		return &kmsg.ListGroupsResponse{Groups: []kmsg.ListGroupsResponseGroup{{Group: "billing"}, {Group: "gone"}}}, nil
	}
	return &kmsg.ListGroupsResponse{Groups: []kmsg.ListGroupsResponseGroup{{Group: "billing", GroupType: "Consumer"}}}, nil
}

func TestGroupsThatChangeWhileTheyAreListed(t *testing.T) {
	described, err := groups.Describe(t.Context(), new(changingBroker))
	if err != nil || len(described) != 1 || described[0].Type != groups.Consumer || described[0].State != "Stable" {
		t.Errorf("got %+v and %v", described, err)
	}
}
