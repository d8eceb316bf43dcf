package broker_test

import (
	"context"
	"fmt"
	"log"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/raftlog"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// A service that owns shards does each one's work for as long as the role's context lasts.
func ExampleAgent_Roles() {
	ctx := context.Background()
	node, err := controller.Open(controller.Config{NodeID: 1, ClusterID: "example", Memory: new(raftlog.Memory)})
	check(err)
	defer node.Close()
	agent, err := broker.Start(ctx, node.Client(), broker.Config{ID: 1, Addr: "worker-1:7000", Exclusive: true})
	check(err)
	defer agent.Shutdown(ctx)
	_, err = node.Client().CreateTopic(ctx, controller.TopicSpec{Name: "jobs", Partitions: 2, Stateless: true})
	check(err)

	for role, err := range agent.Roles(ctx) {
		check(err)
		fmt.Println(role.Duty, role.Partition.Name()) // go work(role.Context, role.Partition.ID, role.Token)
		if role.Partition.ID == 1 {
			break
		}
	}
	// Output:
	// lead jobs-0
	// lead jobs-1
}
