package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/admin"
	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/metadata"
)

// selection is the partitions that a command is to act on.
type selection struct {
	all   bool
	topic string
	ids   []metadata.PartitionID
	file  string
	// listed are those that were named one by one.
	listed []controller.TopicPartition
}

// selectPartitions adds the flags that fill a selection. read understands the command's kind of file.
func selectPartitions(cmd *cobra.Command, read func(io.Reader) ([]controller.TopicPartition, error)) *selection {
	s := new(selection)
	cmd.Flags().BoolVar(&s.all, "all", false, "every partition that needs it")
	cmd.Flags().Var(parsedFlag(&s.topic, "", parseName), "topic", "the partitions that need it in the topic with this `name`")
	cmd.Flags().Var(parsedFlag(&s.ids, "", parseIDs), "partition", "only these `ids` of --topic, with commas between them")
	cmd.Flags().Var(parsedFlag(&s.file, "", parseName), "file", "the partitions in the JSON file at this `path`, or - for standard input")
	cmd.MarkFlagsMutuallyExclusive("all", "topic", "file")
	cmd.Args = cobra.MatchAll(takes(0, 0), func(*cobra.Command, []string) error {
		switch {
		case s.ids != nil && s.topic == "":
			return errors.New("--partition needs --topic")
		case !s.all && s.topic == "" && s.file == "":
			return errors.New("say which partitions, with --topic, --file or --all")
		}
		return nil
	})
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		for _, id := range slices.Compact(slices.Sorted(slices.Values(s.ids))) {
			s.listed = append(s.listed, controller.TopicPartition{Topic: s.topic, Partition: id})
		}
		if s.file != "" {
			s.listed, err = readFile(cmd, s.file, read)
		}
		return err
	}
	return s
}

// resolve returns the partitions that were listed, which must all exist, or else those that need the command.
func (s *selection) resolve(ctx context.Context, cluster *admin.Cluster, need func(metadata.Partition) bool) (chosen []controller.TopicPartition, _ error) {
	scope := admin.Scope{Moves: true}
	if s.topic != "" {
		scope.Topics = []string{s.topic}
	}
	image, err := cluster.Image(ctx, scope)
	if err != nil {
		return nil, err
	}
	if s.listed != nil || s.file != "" {
		return s.listed, checkExist(image, s.listed)
	}
	for _, topic := range scope.In(image) {
		for p := range topic.Partitions() {
			if need(p) {
				chosen = append(chosen, controller.TopicPartition{Topic: p.Topic, Partition: p.ID})
			}
		}
	}
	return chosen, nil
}

func checkExist(image *metadata.Image, partitions []controller.TopicPartition) error {
	for _, p := range partitions {
		topic, exists := image.Topic(p.Topic)
		if !exists {
			return admin.NoSuchTopic(p.Topic)
		}
		if _, exists := topic.Partition(p.Partition); !exists {
			return fmt.Errorf("topic %q has no partition %d: its last is %d", p.Topic, p.Partition, topic.PartitionCount()-1)
		}
	}
	return nil
}

// readFile reads the named file, or standard input if the name is "-".
func readFile[Content any](cmd *cobra.Command, path string, read func(io.Reader) (Content, error)) (content Content, err error) {
	if path == "-" {
		return read(cmd.InOrStdin())
	}
	file, err := os.Open(path)
	if err != nil {
		return content, err
	}
	defer file.Close()
	if content, err = read(file); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return content, err
}
