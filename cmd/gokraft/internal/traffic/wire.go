package traffic

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest"
)

// The last versions whose response header is only a correlation id.
const (
	produceVersion = 8
	fetchVersion   = 11
)

// Exchange sends a request, in a version whose response header is only a correlation id.
func (c Client) Exchange(b *controllertest.Broker, request kmsg.Request, response kmsg.Response, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(c.Cluster.Context(), patience)
	defer cancel()
	response.SetVersion(request.GetVersion())
	body, err := c.roundTrip(ctx, b.Addr(), kmsg.NewRequestFormatter(kmsg.FormatterClientID("lesson")).AppendRequest(nil, request, 0))
	switch {
	case err == nil:
		return response.ReadFrom(body)
	case errors.Is(err, syscall.ECONNREFUSED):
		return fmt.Errorf("broker %d refuses the connection", b.ID())
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("broker %d does not answer", b.ID())
	}
	return fmt.Errorf("broker %d closes the connection without an answer", b.ID())
}

func (c Client) roundTrip(ctx context.Context, addr string, frame []byte) ([]byte, error) {
	conn, err := c.Cluster.Dial(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	deadline, _ := ctx.Deadline()
	if err := conn.SetDeadline(deadline); err != nil {
		return nil, err
	}
	if _, err := conn.Write(frame); err != nil {
		return nil, err
	}
	var header struct{ Size, CorrelationID int32 }
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return nil, err
	}
	body := make([]byte, header.Size-4)
	_, err = io.ReadFull(conn, body)
	return body, err
}

// Where a batch's length and checksum end. Each covers all that follows it.
const (
	lengthEnd   = 12
	checksumEnd = 21
)

// transactional is a bit in a batch's attributes.
const transactional = 1 << 4

// encodeBatch completes a batch that has only the producer's fields.
func encodeBatch(batch kmsg.RecordBatch, values []string) []byte {
	batch.Magic = 2
	batch.FirstTimestamp = time.Now().UnixMilli()
	batch.MaxTimestamp = batch.FirstTimestamp
	batch.NumRecords = int32(len(values))
	batch.LastOffsetDelta = batch.NumRecords - 1
	for i, value := range values {
		record := kmsg.Record{OffsetDelta: int32(i), Value: []byte(value)}
		record.Length = int32(len(record.AppendTo(nil)) - 1) // a length of 0 takes one byte
		batch.Records = record.AppendTo(batch.Records)
	}
	encoded := batch.AppendTo(nil)
	batch.Length = int32(len(encoded) - lengthEnd)
	batch.CRC = int32(crc32.Checksum(encoded[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
	return batch.AppendTo(nil)
}

// visibleRecords returns what a consumer would pass on, from an offset: no markers, and perhaps nothing aborted.
func visibleRecords(fetched kmsg.FetchResponseTopicPartition, from int64, onlyCommitted bool) ([]*kgo.Record, error) {
	options := kgo.ProcessFetchPartitionOpts{Offset: from}
	if onlyCommitted {
		options.IsolationLevel = kgo.ReadCommitted()
	}
	read, _ := kgo.ProcessFetchPartition(options, &fetched, kgo.DefaultDecompressor(), nil)
	return read.Records, read.Err
}
