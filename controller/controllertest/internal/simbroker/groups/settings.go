package groups

import (
	"fmt"
	"time"
)

// The broker configs that bound a classic member's session timeout, and their defaults.
const (
	MinSessionConfig = "group.min.session.timeout.ms"
	MaxSessionConfig = "group.max.session.timeout.ms"

	minSessionMillis = 6_000
	maxSessionMillis = 1_800_000
)

// Settings is the times that a broker sets for all its groups.
type Settings struct {
	// JoinDelay is how long a new classic group waits for more members.
	JoinDelay time.Duration
	// SessionTimeout and HeartbeatInterval are for the consumer protocol. A classic member chooses its own.
	SessionTimeout, HeartbeatInterval time.Duration
}

// assignmentInterval is Kafka's one second at Kafka's heartbeat interval, and shrinks with it.
func (s Settings) assignmentInterval() time.Duration {
	return min(s.HeartbeatInterval/5, time.Second).Truncate(time.Millisecond)
}

// Configs returns the settings and this package's limits under the names of Kafka's broker configs.
func (s Settings) Configs() map[string]string {
	return map[string]string{
		"group.consumer.heartbeat.interval.ms": fmt.Sprint(s.HeartbeatInterval.Milliseconds()),
		"group.consumer.session.timeout.ms":    fmt.Sprint(s.SessionTimeout.Milliseconds()),
		"group.initial.rebalance.delay.ms":     fmt.Sprint(s.JoinDelay.Milliseconds()),
		MinSessionConfig:                       fmt.Sprint(minSessionMillis),
		MaxSessionConfig:                       fmt.Sprint(maxSessionMillis),
		"offset.metadata.max.bytes":            fmt.Sprint(maxOffsetMetadata),
	}
}

func (s *Server) allowsSession(timeoutMillis int32) bool {
	return timeoutMillis >= millis(s.broker.Time(MinSessionConfig, minSessionMillis*time.Millisecond)) &&
		timeoutMillis <= millis(s.broker.Time(MaxSessionConfig, maxSessionMillis*time.Millisecond))
}

func millis(d time.Duration) int32 { return int32(d.Milliseconds()) }
