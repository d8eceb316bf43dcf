package znode

import (
	"fmt"

	"github.com/gokraft/gokraft/metadata"
)

func eachTopic(image *metadata.Image, show func(metadata.Topic) node) node {
	return node{children: listing[metadata.Topic]{
		items: image.Topics(), lookUp: image.Topic, name: metadata.Topic.Name,
		show: func(topic metadata.Topic) (node, bool) { return show(topic), true },
	}}
}

func topicNodes(image *metadata.Image) node {
	return eachTopic(image, func(topic metadata.Topic) node {
		return node{value: func() any { return assignment(topic) }, children: folder{"partitions": partitionNodes(topic)}}
	})
}

func assignment(topic metadata.Topic) object {
	replicas := map[metadata.PartitionID]metadata.Nodes{}
	for p := range topic.Partitions() {
		replicas[p.ID] = p.Replicas
	}
	return object{"version": 1, "partitions": replicas}
}

func partitionNodes(topic metadata.Topic) node {
	return node{children: listing[metadata.Partition]{
		items: topic.Partitions(), lookUp: byNumber(topic.Partition),
		name: func(p metadata.Partition) string { return fmt.Sprint(p.ID) },
		show: func(p metadata.Partition) (node, bool) {
			return folder{"state": jsonNode(object{"version": 1, "leader": p.Leader, "leader_epoch": p.LeaderEpoch, "isr": p.ISR})}.node(), true
		},
	}}
}

// adminNode has a child only while a partition is moving, as scripts that wait for it to vanish expect.
func adminNode(image *metadata.Image) node {
	return lazily(func() folder {
		var moves []object
		for p := range image.Partitions() {
			if p.Reassigning() {
				moves = append(moves, object{"topic": p.Topic, "partition": p.ID, "replicas": p.Replicas.Minus(p.Removing)})
			}
		}
		if moves == nil {
			return nil
		}
		return folder{"reassign_partitions": jsonNode(object{"version": 1, "partitions": moves})}
	})
}
