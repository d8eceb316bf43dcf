package controller_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/raftlog"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A quorum of one, in memory, with a broker in the same process. For three nodes on disk, set Dir and Voters.
func Example() {
	ctx := context.Background()
	node, err := controller.Open(controller.Config{NodeID: 1, ClusterID: "example", Memory: new(raftlog.Memory)})
	check(err)
	defer node.Close()

	agent, err := broker.Start(ctx, node.Client(), broker.Config{ID: 1, Addr: "worker-1:7000"})
	check(err)
	defer agent.Shutdown(ctx)

	orders := controller.TopicSpec{Name: "orders", Partitions: 3}
	_, err = node.Client().CreateTopic(ctx, orders)
	check(err)
	leader, _ := node.Image().Leader("orders", 0)
	fmt.Println("orders-0 is led from", leader.Addr)

	if _, err = node.Client().CreateTopic(ctx, orders); errors.Is(err, kerr.TopicAlreadyExists) {
		fmt.Println(err)
	}
	// Output:
	// orders-0 is led from worker-1:7000
	// TOPIC_ALREADY_EXISTS: topic "orders" already exists
}

func ExampleClient_Watch() {
	ctx := context.Background()
	node, err := controller.Open(controller.Config{ClusterID: "example", Memory: new(raftlog.Memory)})
	check(err)
	defer node.Close()
	agent, err := broker.Start(ctx, node.Client(), broker.Config{ID: 7, Addr: "worker-7:7000"})
	check(err)
	defer agent.Kill()

	// As another process would.
	client, err := controller.Dial(node.Addr())
	check(err)
	defer client.Close()
	for delta, err := range client.Watch(ctx) {
		check(err)
		for change := range delta.Brokers() {
			fmt.Println("broker", change.After.Value.ID, "is at", change.After.Value.Addr)
		}
		break // the first delta is the whole state
	}
	// Output: broker 7 is at worker-7:7000
}
