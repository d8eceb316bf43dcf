package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/metadata"
)

func brokersCommand() *cobra.Command {
	return parent("brokers", "List brokers, and remove those that are gone",
		connected(&cobra.Command{Use: "list", Short: "List the registered brokers", Args: takes(0, 0)}, listBrokers),
		unregisterBrokerCommand(),
	)
}

type brokerSummary struct {
	ID       metadata.NodeID `json:"id"`
	Addr     string          `json:"address"`
	Rack     string          `json:"rack"`
	State    string          `json:"state"`
	Leaders  int             `json:"leader_count"`
	Replicas int             `json:"replica_count"`
}

func listBrokers(ctx context.Context, s session) error {
	image, err := s.Image(ctx, admin.Scope{})
	if err != nil {
		return err
	}
	leaders := map[metadata.NodeID]int{}
	replicas := map[metadata.NodeID]int{}
	degraded := map[metadata.NodeID]bool{}
	for p := range image.Partitions() {
		leaders[p.Leader]++
		for id := range p.Replicas.All() {
			replicas[id]++
			if b, _ := image.Broker(id); !b.Online(p.Directory(id)) {
				degraded[id] = true
			}
		}
	}
	brokers := []brokerSummary{}
	for b := range image.Brokers() {
		state := "active"
		switch {
		case b.Fenced:
			state = "fenced"
		case b.InControlledShutdown:
			state = "stopping"
		case degraded[b.ID]:
			state = "failed-directory"
		}
		brokers = append(brokers, brokerSummary{b.ID, b.Addr, b.Rack, state, leaders[b.ID], replicas[b.ID]})
	}
	return s.print(brokers, func(page output.Page) {
		page.Row("BROKER", "ADDRESS", "RACK", "STATE", "LEADERS", "REPLICAS")
		for _, b := range brokers {
			page.Row(b.ID, b.Addr, b.Rack, b.State, b.Leaders, b.Replicas)
		}
	})
}

func unregisterBrokerCommand() *cobra.Command {
	var id metadata.NodeID
	cmd := &cobra.Command{Use: "unregister ID", Short: "Remove a broker that is gone for good"}
	cmd.Args = cobra.MatchAll(takes(1, 1), func(_ *cobra.Command, args []string) (err error) {
		id, err = parseID[metadata.NodeID](args[0])
		return err
	})
	force := cmd.Flags().Bool("force", false, "even if it is running")
	return connected(cmd, func(ctx context.Context, s session) error {
		image, err := s.Brokers(ctx)
		if err != nil {
			return err
		}
		if b, registered := image.Broker(id); registered && !b.Fenced && !*force {
			return fmt.Errorf("broker %d is running: stop it first, or add --force", id)
		}
		if err := s.Client().UnregisterBroker(ctx, id); err != nil {
			return fmt.Errorf("unregistering broker %d: %w", id, err)
		}
		return s.print(map[string]any{"id": id, "result": "unregistered"}, func(page output.Page) { page.Line("Unregistered broker %d.", id) })
	})
}
