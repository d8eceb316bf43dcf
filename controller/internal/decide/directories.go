// This file tracks the log directory of each replica (KIP-858), and handles the failed and the cordoned
// (KIP-1066) directories that a heartbeat reports.
//
// AssignReplicasToDirs tells in which directory a broker keeps each replica. The sender must be registered with
// the epoch that it names (STALE_BROKER_EPOCH). Then, for each partition:
//  1. The topic and the partition exist (UNKNOWN_TOPIC_ID, UNKNOWN_TOPIC_OR_PARTITION).
//  2. The sender is one of its replicas (NOT_LEADER_OR_FOLLOWER).
//
// Partitions for which one entry has no room are answered with OPERATION_NOT_ATTEMPTED.

package decide

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/controller/internal/decide/placement"
	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

func directoriesOf(raw [][16]byte) metadata.Directories {
	ids := make([]metadata.DirectoryID, len(raw))
	for i, id := range raw {
		ids[i] = id
	}
	return metadata.DirectoriesOf(ids...)
}

// splitDirectories splits a broker's directories into those that a heartbeat names, and the rest.
func splitDirectories(b metadata.Broker, reported [][16]byte) (named [][16]byte, others metadata.Directories) {
	if len(reported) == 0 {
		return nil, b.Directories
	}
	isNamed := make(map[metadata.DirectoryID]bool, b.Directories.Len())
	for i := range b.Directories.Len() {
		isNamed[b.Directories.At(i)] = false
	}
	for _, id := range reported {
		if _, own := isNamed[id]; own {
			isNamed[id] = true
		}
	}
	var rest [][16]byte
	for i := range b.Directories.Len() {
		if id := b.Directories.At(i); isNamed[id] {
			named = append(named, id)
		} else {
			rest = append(rest, id)
		}
	}
	return named, directoriesOf(rest)
}

func (d *draft) isOnline(b *metadata.Broker, directory metadata.DirectoryID) bool {
	d.spend(b.Directories.Len() / directoriesPerStep)
	return b.Online(directory)
}

func (d *draft) isCordoned(b metadata.Broker) bool {
	if d.cordoned == nil {
		d.cordoned = map[metadata.NodeID]bool{}
	}
	if _, known := d.cordoned[b.ID]; !known {
		d.cordoned[b.ID] = placement.Cordoned(b)
	}
	return d.cordoned[b.ID]
}

func (d *draft) failDirectories(b metadata.Broker, failed [][16]byte, online metadata.Directories) error {
	d.Cause = fmt.Sprintf("broker %d lost the directories %v", b.ID, directoriesOf(failed))
	return d.sweep(Sweep{Broker: b.ID, Departure: isr.DirectoryOffline, Directories: failed},
		&metadata.BrokerRegistrationChangeRecord{Broker: b.ID, Epoch: b.Epoch, Directories: online})
}

// cordon stores which directories take no new replicas. nil means that the broker does not know yet.
// Below the level that brought cordons no record can hold them, and Kafka passes them over too.
func (d *draft) cordon(b metadata.Broker, reported [][16]byte) {
	if reported == nil || d.level() < configs.LevelOfCordons {
		return
	}
	// Ids that are not the broker's own directories are dropped. That limits the size of the registration,
	// which must always fit into one batch of a snapshot.
	reported, _ = splitDirectories(b, reported)
	cordoned := metadata.Some(directoriesOf(reported))
	if cordoned == b.Cordoned {
		return
	}
	if d.Cause == "" {
		d.Cause = fmt.Sprintf("broker %d has %d cordoned directories", b.ID, len(reported))
	}
	d.add(&metadata.BrokerRegistrationChangeRecord{Broker: b.ID, Epoch: b.Epoch, Cordoned: cordoned})
}

// directoriesFor keeps the directories of p's replicas. A new replica gets its broker's directory,
// if the broker has only one.
func (d *draft) directoriesFor(replicas metadata.Nodes, p *metadata.Partition) metadata.Directories {
	ids := make([]metadata.DirectoryID, 0, 4)
	for replica := range replicas.All() {
		id := p.Directory(replica)
		b, _ := d.Image.Broker(replica)
		if !p.Replicas.Contains(replica) && b.Directories.Len() == 1 {
			id = b.Directories.At(0)
		}
		ids = append(ids, id)
	}
	return metadata.DirectoriesOf(ids...)
}

func (d *draft) assignDirectories(req *kmsg.AssignReplicasToDirsRequest) (*kmsg.AssignReplicasToDirsResponse, error) {
	b, err := d.sender(req.BrokerID, req.BrokerEpoch)
	if err != nil {
		return nil, err
	}
	d.Cause = fmt.Sprintf("broker %d assigned directories", b.ID)
	d.Divisible = true
	resp := kmsg.NewPtrAssignReplicasToDirsResponse()
	resp.Directories = slices.Grow(resp.Directories, len(req.Directories))
	for _, directory := range req.Directories {
		directoryResult := kmsg.AssignReplicasToDirsResponseDirectory{ID: directory.ID}
		directoryResult.Topics = slices.Grow(directoryResult.Topics, len(directory.Topics))
		for _, named := range directory.Topics {
			topic, topicErr := d.topicIfRoom(named.TopicID)
			topicResult := kmsg.AssignReplicasToDirsResponseDirectoryTopic{TopicID: named.TopicID}
			topicResult.Partitions = slices.Grow(topicResult.Partitions, len(named.Partitions))
			for _, p := range named.Partitions {
				err := topicErr
				if err == nil {
					err = d.assignDirectory(b, topic, p.Partition, directory.ID)
				}
				topicResult.Partitions = append(topicResult.Partitions, kmsg.AssignReplicasToDirsResponseDirectoryTopicPartition{
					Partition: p.Partition, ErrorCode: protocol.ErrorCode(err),
				})
			}
			directoryResult.Topics = append(directoryResult.Topics, topicResult)
		}
		resp.Directories = append(resp.Directories, directoryResult)
	}
	return resp, nil
}

func (d *draft) assignDirectory(b metadata.Broker, topic metadata.Topic, id int32, directory metadata.DirectoryID) error {
	p, err := d.partitionToChange(topic, id)
	if err != nil {
		return err
	}
	if !p.Replicas.Contains(b.ID) {
		return kerr.NotLeaderForPartition
	}
	directories := p.Directories.Slice()
	directories[p.Replicas.Index(b.ID)] = directory
	proposed := p
	mode := isr.Online
	proposed.Directories = metadata.DirectoriesOf(directories...)
	if !d.isOnline(&b, directory) { // treat it as if the directory had failed just after the assignment
		proposed.ISR = p.ISR.Without(b.ID)
		mode = d.rulesFor(p.Topic).mode
	}
	d.elect(&p, &proposed, mode)
	return nil
}
