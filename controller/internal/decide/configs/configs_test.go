package configs_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/decide/configs"
	"github.com/gokraft/gokraft/metadata"
)

const ofTopics, ofBrokers = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker

func TestEveryDefaultPassesItsOwnCheck(t *testing.T) {
	for _, of := range []kmsg.ConfigResourceType{ofTopics, ofBrokers, kmsg.ConfigResourceTypeGroupConfig, kmsg.ConfigResourceTypeClientMetrics} {
		names := configs.Names(of)
		if (of == ofTopics || of == ofBrokers) && !slices.Contains(names, configs.MinISR) {
			t.Errorf("%v lacks %s", of, configs.MinISR)
		}
		for _, name := range names {
			definition, _ := configs.Lookup(of, name)
			if err := configs.Check(of, name, definition.Default); err != nil {
				t.Error(err)
			}
		}
	}
}

func TestValuesAreCheckedByTheirKind(t *testing.T) {
	for name, test := range map[string]struct{ good, bad []string }{
		"min.insync.replicas":                   {[]string{"1", " 2 ", "2147483647"}, []string{"0", "", "1.0", "2147483648"}},
		"compression.gzip.level":                {[]string{"-1", "1", "9"}, []string{"0", "10"}},
		"min.cleanable.dirty.ratio":             {[]string{"0", "1", "0.5d"}, []string{"1.1", "NaN", "0_1"}},
		"preallocate":                           {[]string{"true", "FALSE"}, []string{"yes", "1"}},
		"cleanup.policy":                        {[]string{"", "compact, delete"}, []string{"Compact", "delete,"}},
		"leader.replication.throttled.replicas": {[]string{"", "*", "0:1, 1:2"}, []string{"1", "*,0:1"}},
	} {
		for _, value := range slices.Concat(test.good, test.bad) {
			err := configs.Check(ofTopics, name, value)
			if (err == nil) != slices.Contains(test.good, value) {
				t.Errorf("%s=%q: got %v", name, value, err)
			}
		}
	}
}

func TestARefusalSaysWhatToDo(t *testing.T) {
	for want, err := range map[string]error{
		"for a topic use retention.ms": configs.Check(ofTopics, "log.retention.ms", "1"),
		"cluster use log.retention.ms": configs.Check(ofBrokers, "retention.ms", "1"),
		"check its spelling":           configs.Check(ofTopics, "retention", "1"),
		"cannot exceed":                configs.CheckTopic(map[string]string{"min.compaction.lag.ms": "2", "max.compaction.lag.ms": "1"}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheMostSpecificSettingComesFirst(t *testing.T) {
	builder := metadata.NewBuilder(new(metadata.Image))
	err := builder.Apply(metadata.Batch{Records: []metadata.Record{
		&metadata.ConfigRecord{Resource: metadata.TopicResource("t"), Name: "retention.ms", Value: metadata.Some("1")},
		&metadata.ConfigRecord{Resource: metadata.BrokerResource(7), Name: "log.retention.ms", Value: metadata.Some("2")},
		&metadata.ConfigRecord{Resource: metadata.BrokerResource(8), Name: "log.retention.ms", Value: metadata.Some("99")},
		&metadata.ConfigRecord{Resource: metadata.ClusterResource(), Name: "log.retention.ms", Value: metadata.Some("3")},
	}})
	if err != nil {
		t.Fatal(err)
	}
	resolver := configs.Resolver{Image: builder.Image(), Node: 7, Static: map[string]string{"log.retention.ms": "4"}}
	var values []string
	for _, setting := range resolver.Settings(metadata.TopicResource("t"), "retention.ms") {
		values = append(values, setting.Value)
	}
	if !slices.Equal(values, []string{"1", "2", "3", "4", "604800000"}) {
		t.Errorf("the settings are %v", values)
	}
	if got := resolver.Topic("other", "retention.ms"); got != "2" {
		t.Errorf("a topic without a setting of its own has %s", got)
	}
}

func TestAFeatureThatIsNotListedCanOnlyBeOff(t *testing.T) {
	ranges := []metadata.FeatureRange{{Name: "listed", Min: 1, Max: 2}}
	for level := range metadata.FeatureLevel(4) {
		if got := configs.AllowsLevel(ranges, "listed", level); got != (level == 1 || level == 2) {
			t.Errorf("level %d of a listed feature: got %t", level, got)
		}
		if got := configs.AllowsLevel(ranges, "other", level); got != (level == 0) {
			t.Errorf("level %d of an unlisted feature: got %t", level, got)
		}
	}
}
