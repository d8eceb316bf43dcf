// Failover runs three controllers and three brokers in one process, and breaks them one way
// after another. After each step it prints the partitions, and the reason for each new leader.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"time"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "failover:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "gokraft-failover-")
	if err != nil {
		return err
	}
	s := &story{cluster: newCluster(dir)}
	defer func() { err = errors.Join(err, s.killAll(), os.RemoveAll(dir)) }()

	steps := []func(context.Context) (string, error){
		s.begin, s.killLeader, s.killActiveController, s.loseISR, s.electUncleanly, s.restart,
	}
	var printed metadata.Offset
	for i, step := range steps {
		happened, err := step(ctx)
		if err == nil {
			fmt.Fprintf(out, "\n%d. %s\n\n", i+1, happened)
			printed, err = s.print(ctx, out, printed)
		}
		if err != nil {
			return fmt.Errorf("step %d: %w", i+1, err)
		}
	}
	return nil
}

type story struct {
	*cluster
	// firstLeader is the broker that is killed first, and so falls behind.
	firstLeader metadata.NodeID
}

func (s *story) begin(ctx context.Context) (string, error) {
	if err := s.startAll(ctx); err != nil {
		return "", err
	}
	_, err := s.client.CreateTopic(ctx, controller.TopicSpec{Name: "orders", Partitions: 3, ReplicationFactor: 3, MinISR: 2})
	return `Three controllers and three brokers start. Topic "orders" has 3 partitions, 3 replicas and min ISR 2.`, err
}

func (s *story) killLeader(ctx context.Context) (string, error) {
	image, err := s.client.Latest(ctx)
	if err != nil {
		return "", err
	}
	leader, _ := image.Leader("orders", 0)
	s.firstLeader = leader.ID
	return fmt.Sprintf("Broker %d, which leads orders-0, is killed. It is fenced when its session times out.", leader.ID),
		s.killBroker(ctx, leader.ID)
}

func (s *story) killActiveController(ctx context.Context) (string, error) {
	before, err := s.client.Quorum(ctx)
	if err != nil {
		return "", err
	}
	if err := s.killController(before.Active); err != nil {
		return "", err
	}
	after, err := s.client.Quorum(ctx)
	return fmt.Sprintf("The active controller, %d, is killed. Controller %d takes over, and no partition notices.", before.Active, after.Active), err
}

func (s *story) loseISR(ctx context.Context) (string, error) {
	// These brokers copy no records, so one that has left an ISR never catches up.
	if err := s.startBroker(ctx, s.firstLeader); err != nil {
		return "", err
	}
	for _, id := range brokerIDs {
		if id != s.firstLeader {
			if err := s.killBroker(ctx, id); err != nil {
				return "", err
			}
		}
	}
	return fmt.Sprintf("Broker %d returns, but is behind. The other two are killed. The partitions stay offline:\n"+
		"   only a replica in the ISR or the ELR is known to hold every acknowledged record.", s.firstLeader), nil
}

func (s *story) electUncleanly(ctx context.Context) (string, error) {
	var partitions []controller.TopicPartition
	for id := range metadata.PartitionID(3) {
		partitions = append(partitions, controller.TopicPartition{Topic: "orders", Partition: id})
	}
	return "An operator chooses availability over data, and asks for an unclean election.",
		s.client.ElectLeaders(ctx, isr.Unclean, partitions...)
}

func (s *story) restart(ctx context.Context) (string, error) {
	if err := s.stopAll(ctx); err != nil {
		return "", err
	}
	return "Everything stops, and starts again from disk, on other ports.", s.startAll(ctx)
}
