package simbroker

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/protocol"
)

// isAbsent is true of the features of Kafka's that these brokers lack.
func isAbsent(feature string) bool {
	return slices.Contains([]string{"share.version", "streams.version"}, feature)
}

// hideAbsentFeatures edits the answer from which clients learn the levels of features. The controllers
// have these features on, as they would for Kafka's brokers.
func hideAbsentFeatures(resp *kmsg.ApiVersionsResponse) {
	resp.SupportedFeatures = slices.DeleteFunc(resp.SupportedFeatures,
		func(f kmsg.ApiVersionsResponseSupportedFeature) bool { return isAbsent(f.Name) })
	resp.FinalizedFeatures = slices.DeleteFunc(resp.FinalizedFeatures,
		func(f kmsg.ApiVersionsResponseFinalizedFeature) bool { return isAbsent(f.Name) })
}

func (b *Broker) checkFeatures(req *kmsg.UpdateFeaturesRequest) error {
	for _, update := range req.FeatureUpdates {
		if update.MaxVersionLevel > 0 && isAbsent(update.Feature) {
			b.notef("is asked to turn on %s, which the simulated brokers lack", update.Feature)
			return protocol.Errorf(kerr.InvalidUpdateVersion, "the simulated brokers lack what %s turns on: leave it at 0", update.Feature)
		}
	}
	return nil
}

// noteAbsences tells of a request that is served, but is about something absent.
func (b *Broker) noteAbsences(request kmsg.Request) {
	switch req := request.(type) {
	case *kmsg.FindCoordinatorRequest:
		if req.CoordinatorType == shareCoordinator {
			b.notef("is asked for a share coordinator, which the simulated brokers lack")
		}
	default:
		eachConfigSet(req, func(of kmsg.ConfigResourceType, group, name string) {
			kind, _, _ := strings.Cut(name, ".")
			if of == kmsg.ConfigResourceTypeGroupConfig && isAbsent(kind+".version") {
				b.notef("is asked to set %q on group %q, and the simulated brokers lack %s groups", name, group, kind)
			}
		})
	}
}

// absenceLog passes on the agent's log, and puts each request that the broker does not serve in the timeline.
// No handler sees such a request: the listener closes the connection, and logs why.
type absenceLog struct {
	slog.Handler
	broker *Broker
}

func (l absenceLog) Enabled(ctx context.Context, level slog.Level) bool {
	return level == slog.LevelInfo || l.Handler.Enabled(ctx, level)
}

func (l absenceLog) WithAttrs(attrs []slog.Attr) slog.Handler {
	return absenceLog{l.Handler.WithAttrs(attrs), l.broker}
}

func (l absenceLog) WithGroup(name string) slog.Handler {
	return absenceLog{l.Handler.WithGroup(name), l.broker}
}

func (l absenceLog) Handle(ctx context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if err, ok := attr.Value.Any().(error); ok && errors.Is(err, protocol.ErrUnsupported) {
			l.broker.notef("hangs up on a client: %v", err)
		}
	}
	if !l.Handler.Enabled(ctx, record.Level) {
		return nil
	}
	return l.Handler.Handle(ctx, record)
}
