package wire_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/wire"
)

// Any request that can be read can be refused, in a response that can be read.
func FuzzFrame(f *testing.F) {
	versions := wire.Versions{wire.SyncKey: {}}
	f.Add(wire.AppendRequest(nil, new(wire.SyncRequest), 1, true))
	for key := range kmsg.Key(kmsg.MaxKey + 1) {
		request := key.Request()
		versions[key] = wire.Range{Newest: request.MaxVersion()}
		request.SetVersion(request.MaxVersion())
		f.Add(wire.AppendRequest(nil, request, 1, true))
	}
	f.Add(wire.AppendRequest(nil, &kmsg.ProduceRequest{Topics: []kmsg.ProduceRequestTopic{{Partitions: make([]kmsg.ProduceRequestTopicPartition, 2)}}}, 1, false))
	f.Fuzz(func(t *testing.T, data []byte) {
		frame, err := wire.ReadFrame(bytes.NewReader(data), 1<<16)
		if err != nil {
			return
		}
		header, request, err := wire.ParseRequest(frame, versions)
		if err != nil {
			return
		}
		response, err := wire.Handle(t.Context(), frame, versions, func(_ context.Context, _ wire.Header, request kmsg.Request) (kmsg.Response, wire.Outcome, error) {
			return wire.Refuse(request, kerr.InvalidRequest), wire.Outcome{Err: kerr.InvalidRequest}, nil
		})
		if err == nil {
			_, _, err = wire.ParseResponse(response[4:], request, header.CorrelationID)
		}
		if err != nil {
			t.Fatalf("%s v%d: %v", wire.Name(request), header.Version, err)
		}
	})
}
