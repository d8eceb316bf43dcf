package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/broker"
)

func TestTopics(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("topics list --json").printsJSON(`[]`)
		r.run("topics create orders --partitions 2 --replication-factor 3 --dry-run").prints("Would create topic orders with 2 partitions of 3 replicas.\n")
		r.run("topics create orders --replica-assignment 1:2:3,2:3:4 --config min.insync.replicas=2 --config cleanup.policy=compact,delete").
			prints("Created topic orders with 2 partitions of 3 replicas.\n")
		r.run("topics create orders").fails(exitFailed, `creating topic "orders"`, "TOPIC_ALREADY_EXISTS")
		r.run("topics create orders --if-not-exists --json").printsJSON(`{"name": "orders", "result": "exists"}`)
		r.run("topics create wide --replication-factor 9").fails(exitFailed, "INVALID_REPLICATION_FACTOR")
		r.run("topics alter orders --partitions 3 --replica-assignment 4:3:2").prints("Topic orders now has 3 partitions.\n")
		r.run("topics alter orders --partitions 2").fails(exitFailed, "INVALID_PARTITIONS")

		id := r.firstPartition("orders").TopicID
		r.run("topics list").prints(fmt.Sprintf(`
TOPIC   PARTITIONS  REPLICATION  ID
orders  3           3            %v
`, id))
		r.stop(2)
		r.stop(3)
		r.run("topics describe").prints(fmt.Sprintf(`
Topic   orders
Id      %v
Config  cleanup.policy=compact,delete
Config  min.insync.replicas=2

PARTITION  LEADER  EPOCH  REPLICAS  ISR  ELR  LAST-KNOWN-ELR
0          1       0      1,2,3     1    3    -
1          4       2      2,3,4     4    3    -
2          4       0      4,3,2     4    3    -
`, id))

		r.run("topics describe order").fails(exitFailed, `there is no topic "order"`)
		r.run("topics delete orders typo").fails(exitFailed, `there is no topic "typo"`)
		r.run("topics delete orders").prints("Deleted topic orders.\n")
		r.run("topics describe --json").printsJSON(`[]`)
	})
}

func TestOfflinePartition(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("topics create t --replica-assignment 2").succeeds()
		r.stop(2)
		r.run("topics describe t").succeeds("0          none")
		r.run("topics describe t --json").printsJSON(fmt.Sprintf(`[{
			"name": "t", "id": "%v", "partition_count": 1, "replication_factor": 1, "configs": {},
			"partitions": [{"partition": 0, "leader": -1, "leader_epoch": 1, "replicas": [2], "isr": [], "elr": [2], "last_known_elr": [2]}]
		}]`, r.firstPartition("t").TopicID))
	})
}

func TestMorePartitionsThanABrokerListsAtOnce(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("topics create a --partitions 6000").succeeds()
		r.run("topics create b --partitions 4500").succeeds()
		var topics []struct {
			Count int `json:"partition_count"`
		}
		must(r.T, json.Unmarshal([]byte(r.run("topics list --json").stdout), &topics))
		if got := fmt.Sprint(topics); got != "[{6000} {4500}]" {
			r.Error(got)
		}
	})
}

func TestABrokerThatCannotPageIsAskedForMetadata(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.start(1, "a", broker.ServerConfig{AutoCreateTopics: true, Intercept: func(ctx context.Context, request broker.Request, next broker.Handler) (kmsg.Response, error) {
		switch response, err := next(ctx, request); response := response.(type) {
		case *kmsg.DescribeTopicPartitionsResponse:
			return nil, errors.New("it was not offered")
		case *kmsg.ApiVersionsResponse:
			response.ApiKeys = slices.DeleteFunc(response.ApiKeys, func(api kmsg.ApiVersionsResponseApiKey) bool {
				return api.ApiKey == kmsg.DescribeTopicPartitions.Int16()
			})
			return response, err
		default:
			return response, err
		}
	}})
	r.bootstrap = r.addrs[1]
	r.run("topics create t --partitions 2").succeeds()
	r.run("topics describe").succeeds("\n1          1       0      1         1    -    -\n")
	r.run("topics describe typo").fails(exitFailed, `there is no topic "typo"`)
}
