package main

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/metadata"
)

func topicsCommand() *cobra.Command {
	return parent("topics", "List, describe, create, grow and delete topics",
		connected(&cobra.Command{Use: "list", Short: "List the topics", Args: takes(0, 0)}, listTopics),
		connected(&cobra.Command{Use: "describe [TOPIC...]", Short: "Show the configs and partitions of some topics, or of all"}, describeTopics),
		createTopicCommand(),
		alterTopicCommand(),
		connected(&cobra.Command{Use: "delete TOPIC...", Short: "Delete topics", Args: takes(1, -1)}, deleteTopics),
	)
}

type topicSummary struct {
	Name              string           `json:"name"`
	ID                metadata.TopicID `json:"id"`
	PartitionCount    int              `json:"partition_count"`
	ReplicationFactor int              `json:"replication_factor"`
}

func summarize(topic metadata.Topic) topicSummary {
	first, _ := topic.Partition(0)
	return topicSummary{topic.Name(), topic.ID(), topic.PartitionCount(), first.Replicas.Len()}
}

func listTopics(ctx context.Context, s session) error {
	image, err := s.Image(ctx, admin.Scope{})
	if err != nil {
		return err
	}
	topics := []topicSummary{}
	for topic := range image.Topics() {
		topics = append(topics, summarize(topic))
	}
	return s.print(topics, func(page output.Page) {
		page.Row("TOPIC", "PARTITIONS", "REPLICATION", "ID")
		for _, topic := range topics {
			page.Row(topic.Name, topic.PartitionCount, topic.ReplicationFactor, topic.ID)
		}
	})
}

type topicDescription struct {
	topicSummary
	Configs    map[string]string      `json:"configs"`
	Partitions []partitionDescription `json:"partitions"`
}

type partitionDescription struct {
	ID           metadata.PartitionID `json:"partition"`
	Leader       metadata.NodeID      `json:"leader"`
	LeaderEpoch  metadata.LeaderEpoch `json:"leader_epoch"`
	Replicas     metadata.Nodes       `json:"replicas"`
	ISR          metadata.Nodes       `json:"isr"`
	ELR          metadata.Nodes       `json:"elr"`
	LastKnownELR metadata.Nodes       `json:"last_known_elr"`
}

func describeTopics(ctx context.Context, s session) error {
	scope := admin.Scope{Topics: s.args, Configs: true}
	image, err := s.Image(ctx, scope)
	if err != nil {
		return err
	}
	topics := []topicDescription{}
	for _, topic := range scope.In(image) {
		described := topicDescription{topicSummary: summarize(topic), Configs: map[string]string{}}
		maps.Copy(described.Configs, image.Configs(metadata.TopicResource(topic.Name())))
		for p := range topic.Partitions() {
			described.Partitions = append(described.Partitions, partitionDescription{p.ID, p.Leader, p.LeaderEpoch, p.Replicas, p.ISR, p.ELR, p.LastKnownELR})
		}
		topics = append(topics, described)
	}
	return s.print(topics, func(page output.Page) {
		for i, topic := range topics {
			if i > 0 {
				page.Break()
			}
			topic.write(page)
		}
	})
}

func (t topicDescription) write(page output.Page) {
	page.Row("Topic", t.Name)
	page.Row("Id", t.ID)
	for _, name := range slices.Sorted(maps.Keys(t.Configs)) {
		page.Row("Config", name+"="+t.Configs[name])
	}
	page.Break()
	page.Row("PARTITION", "LEADER", "EPOCH", "REPLICAS", "ISR", "ELR", "LAST-KNOWN-ELR")
	for _, p := range t.Partitions {
		var leader any = p.Leader
		if p.Leader == metadata.NoLeader {
			leader = "none"
		}
		page.Row(p.ID, leader, p.LeaderEpoch, nodeList(p.Replicas), nodeList(p.ISR), nodeList(p.ELR), nodeList(p.LastKnownELR))
	}
}

func nodeList(nodes metadata.Nodes) string { return output.List(nodes.Slice()) }
