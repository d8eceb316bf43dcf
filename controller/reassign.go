package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide"
	"github.com/gokraft/gokraft/isr"
	"github.com/gokraft/gokraft/metadata"
)

// Reassignment gives a partition other replicas, or more, or fewer.
type Reassignment struct {
	TopicPartition
	// Replicas is the new list. The first is the preferred leader.
	Replicas []metadata.NodeID
	// LogDirs is what a plan file says for each replica: "any", or a path on its broker. [Client.Reassign] does not
	// apply it, since only a broker can choose a replica's directory; send that broker AlterReplicaLogDirs.
	LogDirs []string
}

// Reassign starts moves, and replaces any in progress for the same partitions. A move completes
// by itself when its new replicas have joined the ISR; [Client.Reassignments] shows how far it is.
//
// All moves are checked first, and if one is faulty none is started.
//
// Some targets can only be reached by cancelling the move in progress first, and Reassign then does so.
// If that would drop an in-sync replica while an old one is out of sync, or if the partition is offline,
// it changes nothing, and the error matches kerr.ReassignmentInProgress.
func (c *Client) Reassign(ctx context.Context, moves ...Reassignment) error {
	moves = slices.Clone(moves)
	for i, move := range moves {
		moves[i].Replicas = append([]metadata.NodeID{}, move.Replicas...) // A nil list would cancel the move.
	}
	image, err := c.imageOfMoves(ctx)
	if err != nil {
		return err
	}
	if err := validateMoves(image, moves); err != nil {
		return fmt.Errorf("no move was started: %w", err)
	}
	moves = lastOfEachPartition(moves)
	if err := c.cancelConflictingMoves(ctx, image, moves); err != nil {
		return fmt.Errorf("no move was started: %w", err)
	}
	failures, err := sendMoves(moves, c.sender(ctx))
	return cmp.Or(err, errors.Join(failures...))
}

// imageOfMoves returns an image that has at least the brokers, the partitions and their moves.
func (c *Client) imageOfMoves(ctx context.Context) (*metadata.Image, error) {
	if c.relay != nil {
		return c.relay.Image(ctx)
	}
	return c.Latest(ctx)
}

// validateMoves runs the controller's own decision on an image, because the protocol has no way to validate only.
func validateMoves(image *metadata.Image, moves []Reassignment) error {
	failures, err := sendMoves(moves, func(req kmsg.Request) (kmsg.Response, error) {
		response, _, err := decide.Request(decide.State{Image: image, Settings: new(decide.Settings)}, req)
		return response, err
	})
	return cmp.Or(err, errors.Join(failures...))
}

// lastOfEachPartition drops the moves that a later one in the list replaces.
func lastOfEachPartition(moves []Reassignment) (kept []Reassignment) {
	last := map[TopicPartition]int{}
	for i, move := range moves {
		last[move.TopicPartition] = i
	}
	for i, move := range moves {
		if last[move.TopicPartition] == i {
			kept = append(kept, move)
		}
	}
	return kept
}

// cancelConflictingMoves cancels the moves in progress that would keep the new ones from reaching
// their targets. If that is unsafe for one partition, it cancels none.
func (c *Client) cancelConflictingMoves(ctx context.Context, image *metadata.Image, moves []Reassignment) error {
	var cancellations []Reassignment
	var refusals []error
	for _, move := range moves {
		cancel, err := mustCancelFirst(image, move)
		if err != nil {
			refusals = append(refusals, &PartitionError{move.TopicPartition, err})
		} else if cancel {
			cancellations = append(cancellations, Reassignment{TopicPartition: move.TopicPartition})
		}
	}
	if len(refusals) > 0 {
		return errors.Join(refusals...)
	}
	failures, err := sendMoves(cancellations, c.sender(ctx))
	// A move that has completed in the meantime is out of the way too.
	if err := cmp.Or(err, joinExcept(failures, kerr.NoReassignmentInProgress)); err != nil {
		return fmt.Errorf("cancelling the earlier moves failed, though some may be cancelled: %w", err)
	}
	return nil
}

// CancelReassignments takes the partitions back to the replicas that they had, though not to their order.
// They succeed or fail one by one, and the error joins a [PartitionError] for each failure.
func (c *Client) CancelReassignments(ctx context.Context, partitions ...TopicPartition) error {
	moves := make([]Reassignment, len(partitions))
	for i, p := range partitions {
		moves[i].TopicPartition = p
	}
	failures, err := sendMoves(moves, c.sender(ctx))
	return cmp.Or(err, errors.Join(failures...))
}

type sendFunc func(kmsg.Request) (kmsg.Response, error)

func (c *Client) sender(ctx context.Context) sendFunc {
	return func(req kmsg.Request) (kmsg.Response, error) { return send[kmsg.Response](ctx, c, req) }
}

// sendMoves starts each move, or cancels the partition's move if Replicas is nil.
func sendMoves(moves []Reassignment, request sendFunc) (failures []error, _ error) {
	return inBatches(moves, func(batch []Reassignment) (partitionResults, error) {
		req := kmsg.NewPtrAlterPartitionAssignmentsRequest()
		for topic, moves := range byTopic(batch) {
			entry := kmsg.AlterPartitionAssignmentsRequestTopic{Topic: topic}
			for _, move := range moves {
				entry.Partitions = append(entry.Partitions,
					kmsg.AlterPartitionAssignmentsRequestTopicPartition{Partition: int32(move.Partition), Replicas: move.Replicas})
			}
			req.Topics = append(req.Topics, entry)
		}
		response, err := request(req)
		if err != nil {
			return nil, err
		}
		resp := response.(*kmsg.AlterPartitionAssignmentsResponse)
		results := partitionResults{}
		for _, topic := range resp.Topics {
			for _, p := range topic.Partitions {
				results.add(topic.Topic, p.Partition, p.ErrorCode, p.ErrorMessage)
			}
		}
		return results, changeError(resp.ErrorCode, resp.ErrorMessage)
	})
}

// ReassignmentStatus is a move in progress.
type ReassignmentStatus struct {
	TopicPartition
	// Replicas is the old and the new together.
	Replicas, Adding, Removing metadata.Nodes
	// WaitingFor must join the ISR before the move can complete.
	WaitingFor metadata.Nodes
}

// Reassignments returns the moves in progress.
func (c *Client) Reassignments(ctx context.Context) ([]ReassignmentStatus, error) {
	image, err := c.imageOfMoves(ctx)
	if err != nil {
		return nil, err
	}
	var moves []ReassignmentStatus
	for p := range image.Partitions() {
		if p.Reassigning() {
			moves = append(moves, ReassignmentStatus{TopicPartition{p.Topic, p.ID}, p.Replicas, p.Adding, p.Removing, isr.WaitingFor(p)})
		}
	}
	return moves, nil
}
