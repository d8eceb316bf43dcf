package configs

import (
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/metadata"
)

// kafka39Definitions is the topic configs that Kafka 3.9.1 has and 4.4.0 lacks, or allows less for.
var kafka39Definitions = sync.OnceValue(func() map[string]Definition {
	return byName([]Definition{
		{"message.downconversion.enable", boolean(), "true", ""},
		{"message.format.version", messageFormat(), "3.0-IV1", ""},
		{"message.timestamp.difference.max.ms", longFrom(0), unlimited, ""},
		{"segment.bytes", intFrom(14), "1073741824", ""},
	})
})

// RunsKafka39 reports whether a cluster has brokers, and none of a release after 3.9. The level alone does not tell:
// it is still 21 while the brokers are being upgraded, and a later one cannot open a log with segments of 3.9's sizes.
func RunsKafka39(image *metadata.Image) bool {
	found := false
	for b := range image.Brokers() {
		if !AllowsLevel(b.Features(), metadata.MetadataVersion, OldestLevel) || AllowsLevel(b.Features(), metadata.MetadataVersion, OldestLevel+1) {
			return false
		}
		found = true
	}
	return found
}

// messageFormat allows a release of Kafka up to 3.9, such as "2.8.1", or one of its levels, such as "2.8-IV1".
func messageFormat() Kind {
	names := strings.Fields(`0.8.0 0.8.1 0.8.2 0.9.0 0.10.0-IV0 0.10.0-IV1 0.10.1-IV0 0.10.1-IV1 0.10.1-IV2 0.10.2-IV0
		0.11.0-IV0 0.11.0-IV1 0.11.0-IV2 1.0-IV0 1.1-IV0 2.0-IV0 2.0-IV1 2.1-IV0 2.1-IV1 2.1-IV2 2.2-IV0 2.2-IV1 2.3-IV0 2.3-IV1
		2.4-IV0 2.4-IV1 2.5-IV0 2.6-IV0 2.7-IV0 2.7-IV1 2.7-IV2 2.8-IV0 2.8-IV1 3.0-IV0 3.0-IV1 3.1-IV0 3.2-IV0 3.3-IV0 3.3-IV1
		3.3-IV2 3.3-IV3 3.4-IV0 3.5-IV0 3.5-IV1 3.5-IV2 3.6-IV0 3.6-IV1 3.6-IV2 3.7-IV0 3.7-IV1 3.7-IV2 3.7-IV3 3.7-IV4 3.8-IV0 3.9-IV0`)
	return Kind{kmsg.ConfigTypeString, func(value string) error {
		if !slices.ContainsFunc(names, func(name string) bool {
			release, _, _ := strings.Cut(name, "-")
			return value == name || value == release || strings.HasPrefix(value, release+".")
		}) {
			return errors.New("use a release of Kafka up to 3.9, such as 2.8 or 2.8-IV1")
		}
		return nil
	}}
}
