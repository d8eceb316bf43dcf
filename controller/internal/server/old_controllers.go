package server

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// refuseOldController turns away one of Kafka's controllers that is started again after an import. Brokers pass over it
// only because its epoch is far behind. Any ordinary answer would tell it ours, and it could then stand for election in the next.
func (s *Server) refuseOldController(req *kmsg.FetchRequest, asked *kmsg.FetchRequestTopicPartition) *kerr.Error {
	view, id := s.Machine.View(), req.ReplicaState.ID
	isKafkas := req.ClusterID != nil // A node of ours may have the same id, but its fetches name no cluster.
	hasOldLog := asked.FetchOffset > 0 && view.IsInherited(metadata.QuorumEpoch(asked.CurrentLeaderEpoch))
	if !isKafkas || !hasOldLog || !view.Image.ControllerRegistered(id) {
		return nil
	}
	if _, warned := s.oldControllers.LoadOrStore(id, true); !warned {
		s.Logger.Warn("one of Kafka's controllers from before the import is running: stop it, and move its directory aside", "node", id)
	}
	return kerr.InconsistentClusterID
}
