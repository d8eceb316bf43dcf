package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
	"github.com/gokraft/gokraft/controller/internal/server/authn"
	"github.com/gokraft/gokraft/controller/internal/statemachine"
	"github.com/gokraft/gokraft/metadata"
)

const (
	fetchBytes = 4 << 20
	fetchWait  = 500 * time.Millisecond
)

// errRetry is a fetch that came to nothing, such as one cut off by a failover.
var errRetry = errors.New("try again")

type follower struct {
	link  *Link
	feed  *statemachine.Feed
	self  metadata.VoterKey
	visit Visitor // or nil

	builder *metadata.Builder
	// epoch is the newest that we have heard of, which may be ahead of our image's.
	epoch metadata.QuorumEpoch
	// caughtUp is set once we have reached the end of the log. Until then the image is history, and is not published.
	caughtUp bool
}

// Follow publishes to the feed until ctx ends or the log turns out to be unreadable. The quorum
// lists the follower among its observers as self, unless that has the id -1.
func Follow(ctx context.Context, to *statemachine.Feed, from *Link, self metadata.VoterKey) error {
	f := &follower{link: from, feed: to, self: self}
	return f.run(ctx)
}

// Visitor is shown a batch, or nil for a snapshot, and the state after it. An error ends the reading.
type Visitor func(*statemachine.Batch, *metadata.Image) error

// ReadLog fetches the log from its start, and shows visit every batch with its cause and elections.
func ReadLog(ctx context.Context, from *Link, visit Visitor) error {
	f := &follower{link: from, feed: statemachine.NewFeed(), self: metadata.VoterKey{ID: -1}, visit: visit}
	return f.run(ctx)
}

func (f *follower) run(ctx context.Context) error {
	f.builder = metadata.NewBuilder(f.feed.Image())
	for {
		switch err := f.fetch(ctx); {
		case errors.Is(err, errRetry):
			pause(ctx, retryBackoff)
		case err != nil:
			return err
		}
	}
}

func (f *follower) fetch(ctx context.Context) error {
	image := f.builder.Image()
	asked := kmsg.NewFetchRequestTopicPartition()
	asked.CurrentLeaderEpoch = int32(f.epoch)
	asked.FetchOffset = int64(image.NextOffset())
	asked.LastFetchedEpoch = int32(image.Epoch())
	asked.HighWatermark = int64(f.feed.Image().NextOffset()) // while this is behind, the answer comes at once
	asked.ReplicaDirectoryID = f.self.Directory
	if f.visit != nil {
		protocol.AskForReasons(&asked)
	}
	req := kmsg.NewPtrFetchRequest()
	req.ReplicaState.ID = f.self.ID
	req.MaxBytes = fetchBytes
	req.MaxWaitMillis = int32(fetchWait.Milliseconds())
	req.Topics = []kmsg.FetchRequestTopic{{TopicID: protocol.MetadataTopicID(), Partitions: []kmsg.FetchRequestTopicPartition{asked}}}
	response, _, err := f.link.Do(ctx, req)
	// A right that is taken away later may be given back, so only a newcomer gives up.
	if response == nil || (authn.Refused(err) && !f.caughtUp) {
		return err
	}
	resp := response.(*kmsg.FetchResponse)
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 {
		// We may know a later epoch than this controller, if it is deposed or of a new history. Ask afresh.
		f.epoch = 0
		return errRetry
	}
	answer := &resp.Topics[0].Partitions[0]
	learned := f.epoch != metadata.QuorumEpoch(answer.CurrentLeader.LeaderEpoch)
	f.epoch = metadata.QuorumEpoch(answer.CurrentLeader.LeaderEpoch)
	switch {
	case answer.ErrorCode == kerr.NotLeaderForPartition.Code && err == nil:
		f.link.searchAgain()
		return errRetry
	case f.epoch < image.Epoch():
		return f.checkOlderEpoch(ctx, image)
	case answer.ErrorCode == kerr.FencedLeaderEpoch.Code && learned:
		return nil
	case answer.ErrorCode != 0:
		return errRetry
	case answer.DivergingEpoch.EndOffset >= 0:
		return errOtherHistory(image)
	case answer.SnapshotID.EndOffset >= 0:
		return f.download(ctx, answer.SnapshotID, image)
	}
	return f.apply(answer)
}

// checkOlderEpoch is for an answer with an older epoch than our image's. Either the controller is deposed and does
// not know it yet, or the quorum has been founded anew. Only in the second case can a majority confirm a shorter log than ours.
func (f *follower) checkOlderEpoch(ctx context.Context, image *metadata.Image) error {
	if committed, err := f.link.Committed(ctx); err == nil && committed < image.NextOffset() {
		return errOtherHistory(image)
	}
	return errRetry
}

func errOtherHistory(image *metadata.Image) error {
	return fmt.Errorf("the quorum does not have the records that were fetched from it up to offset %d, "+
		"so it has been founded anew under the same cluster id: start again with a new client", image.NextOffset())
}

func (f *follower) apply(answer *kmsg.FetchResponseTopicPartition) (err error) {
	reasons := new(statemachine.Entry)
	if encoded, present := protocol.ReasonsIn(answer); present {
		if reasons, err = statemachine.ParseEntry(encoded); err != nil {
			return err
		}
	}
	batches := answer.RecordBatches
	for beginsCommitted(batches, answer.HighWatermark) {
		rest, err := f.builder.ApplyBinary(batches)
		if err != nil {
			return fmt.Errorf("following the metadata log: %w", err)
		}
		if f.visit != nil {
			var explained statemachine.Batch
			if len(reasons.Batches) > 0 {
				explained, reasons.Batches = reasons.Batches[0], reasons.Batches[1:]
			}
			explained.Bytes = batches[:len(batches)-len(rest)]
			if err := f.visit(&explained, f.builder.Image()); err != nil {
				return err
			}
		}
		batches = rest
	}
	image := f.builder.Image()
	atEnd := image.NextOffset() >= metadata.Offset(answer.HighWatermark)
	f.caughtUp = f.caughtUp || (atEnd && answer.HighWatermark >= 0)
	if f.caughtUp {
		f.feed.Publish(image)
	}
	if len(batches) > 0 && (atEnd || len(batches) == len(answer.RecordBatches)) {
		return errRetry // without a pause, the same records would come again at once
	}
	return nil
}

// beginsCommitted reports whether the first batch is whole, and below the high watermark. Ours always is. Kafka's
// controllers also send what may yet be lost, and cut their answers off at a number of bytes.
func beginsCommitted(batches []byte, highWatermark int64) bool {
	in := kbin.Reader{Src: batches}
	baseOffset := in.Int64()
	length := in.Int32()
	return in.Ok() && baseOffset < highWatermark && int(length) <= len(in.Src)
}

func (f *follower) download(ctx context.Context, id kmsg.FetchResponseTopicPartitionSnapshotID, have *metadata.Image) error {
	if metadata.Offset(id.EndOffset) <= have.NextOffset() {
		return errOtherHistory(have)
	}
	image, err := metadata.ReadSnapshot(&download{ctx: ctx, follower: f, id: id}, metadata.Offset(id.EndOffset))
	if err != nil {
		return err
	}
	f.builder = metadata.NewBuilder(image)
	if f.visit != nil {
		return f.visit(nil, image)
	}
	return nil
}

// download reads a snapshot chunk by chunk, so that it is never in memory as a whole.
type download struct {
	ctx      context.Context
	follower *follower
	id       kmsg.FetchResponseTopicPartitionSnapshotID
	position int64
	chunk    []byte
}

func (d *download) Read(p []byte) (int, error) {
	if len(d.chunk) == 0 {
		if err := d.nextChunk(); err != nil {
			return 0, err
		}
	}
	n := copy(p, d.chunk)
	d.chunk = d.chunk[n:]
	return n, nil
}

func (d *download) nextChunk() error {
	asked := kmsg.NewFetchSnapshotRequestTopicPartition()
	asked.CurrentLeaderEpoch, asked.Position = int32(d.follower.epoch), d.position
	asked.SnapshotID.EndOffset, asked.SnapshotID.Epoch = d.id.EndOffset, d.id.Epoch
	req := kmsg.NewPtrFetchSnapshotRequest()
	req.ReplicaID, req.MaxBytes = d.follower.self.ID, fetchBytes
	req.Topics = []kmsg.FetchSnapshotRequestTopic{{Topic: protocol.MetadataTopic, Partitions: []kmsg.FetchSnapshotRequestTopicPartition{asked}}}
	response, _, err := d.follower.link.Do(d.ctx, req)
	if response == nil {
		return err
	}
	resp := response.(*kmsg.FetchSnapshotResponse)
	if len(resp.Topics) != 1 || len(resp.Topics[0].Partitions) != 1 || resp.Topics[0].Partitions[0].ErrorCode != 0 {
		return errRetry
	}
	d.chunk = resp.Topics[0].Partitions[0].Bytes
	if len(d.chunk) == 0 {
		return io.ErrUnexpectedEOF
	}
	d.position += int64(len(d.chunk))
	return nil
}
