// Package znode shows an image as the tree that Kafka kept in ZooKeeper, for people and scripts that know that layout.
//
// A path is ZooKeeper's without the leading slash, such as "brokers/topics/orders/partitions/0/state".
// Fields for which there is no source are left out, and so are secrets. In a name that users choose,
// every byte but letters, digits and "._-*" is written as in a URL, such as "CN%3Dalice".
package znode

import (
	"io/fs"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// Cluster is what the tree shows beyond an image. All of it is optional.
type Cluster struct {
	// ID is shown in /cluster/id.
	ID string
	// Controller is the active one, shown in /controller.
	Controller metadata.Optional[metadata.NodeID]
	// Groups are shown in /consumers, which is absent if this is nil.
	Groups []Group
}

// Group is a consumer group.
type Group struct {
	ID      string
	Members []Member
	// Offsets are the committed ones, by topic.
	Offsets map[string]map[metadata.PartitionID]int64
}

// Member is one consumer of a group.
type Member struct {
	ID string
	// Topics are those that it subscribes to.
	Topics []string
	// Assignment is the partitions that it owns, by topic.
	Assignment map[string][]metadata.PartitionID
}

// FS returns the tree. It is read-only, safe for concurrent use, and keeps no reference to cluster.
// What comes from the image is worked out as it is read, so a large one costs no more than a small one.
//
// A znode can have both children and data, as a topic's has. It is then a directory that can
// also be read, with [fs.ReadFile]. Any other directory reads as empty.
func FS(image *metadata.Image, cluster Cluster) fs.FS {
	root := folder{
		"admin":              adminNode(image),
		"brokers":            folder{"ids": brokerNodes(image), "topics": topicNodes(image)}.node(),
		"config":             configNode(image),
		"controller_epoch":   textNode(image.Epoch()),
		"kafka-acl":          aclNode(image, kmsg.ACLResourcePatternTypeLiteral),
		"kafka-acl-extended": folder{"prefixed": aclNode(image, kmsg.ACLResourcePatternTypePrefixed)}.node(),
	}
	if cluster.ID != "" {
		root["cluster"] = folder{"id": jsonNode(object{"version": "1", "id": cluster.ID})}.node()
	}
	if cluster.Controller.Set {
		root["controller"] = jsonNode(object{"version": 1, "brokerid": cluster.Controller.Value})
	}
	if next := image.NextProducerID(); next > 0 {
		root["latest_producer_id_block"] = producerBlockNode(next)
	}
	if cluster.Groups != nil {
		root["consumers"] = consumersNode(cluster.Groups)
	}
	return fileSystem{root.node()}
}
