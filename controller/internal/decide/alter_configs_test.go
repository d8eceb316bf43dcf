package decide_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/internal/testing/decidetest"
	"github.com/gokraft/gokraft/metadata"
)

func TestListOperationsAndTheOlderRequest(t *testing.T) {
	_, d := withTopic(t, "1", []int32{1})
	onTopic := metadata.TopicResource("t")
	edit := func(op kmsg.IncrementalAlterConfigOp, name, value string) error {
		return d.EditConfigs(onTopic, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: name, Op: op, Value: &value})
	}
	wantPolicy := func(want string) {
		t.Helper()
		if got, _ := d.Image().Config(onTopic, "cleanup.policy"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	d.Must(edit(kmsg.IncrementalAlterConfigOpAppend, "cleanup.policy", "compact,delete"))
	wantPolicy("delete,compact")
	d.Must(edit(kmsg.IncrementalAlterConfigOpSubtract, "cleanup.policy", "delete"))
	wantPolicy("compact")
	d.WantError(edit(kmsg.IncrementalAlterConfigOpAppend, "retention.ms", "1"), kerr.InvalidConfig)
	before := d.Image()
	d.Must(edit(kmsg.IncrementalAlterConfigOpSet, "cleanup.policy", "compact"))
	if d.Image() != before {
		t.Error("setting the same value wrote a record")
	}

	_, err := decidetest.Ask(d, &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{
		{ResourceType: onTopic.Type, ResourceName: "t", Configs: []kmsg.AlterConfigsRequestResourceConfig{{Name: "flush.ms", Value: new("5")}}},
	}}, func(r *kmsg.AlterConfigsResponse) int16 { return r.Resources[0].ErrorCode })
	if got := d.Image().Configs(onTopic); err != nil || len(got) != 1 || got["flush.ms"] != "5" {
		t.Errorf("%v, %v", got, err)
	}
}

func TestGroupsAndClientMetricsHaveConfigs(t *testing.T) {
	group := metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: "billing"}
	metrics := metadata.Resource{Type: kmsg.ConfigResourceTypeClientMetrics, Name: "producers"}
	for _, test := range []struct {
		on          metadata.Resource
		name, value string
		want        error
	}{
		{group, "consumer.session.timeout.ms", "60000", nil},
		{group, "consumer.session.timeout.ms", "60001", kerr.InvalidConfig},
		{group, "consumer.session.timeout.ms", "44999", kerr.InvalidConfig},
		{group, "streams.num.standby.replicas", "3", kerr.InvalidConfig},
		{group, "streams.assignor.name", "mine", kerr.InvalidConfig},
		{group, "streams.rack.aware.assignment.tags", "zone, zone", kerr.InvalidConfig},
		{group, "share.auto.offset.reset", "by_duration:P1DT12H", nil},
		{group, "share.auto.offset.reset", "by_duration:P1DT", kerr.InvalidConfig},
		{group, "min.insync.replicas", "2", kerr.InvalidConfig},
		{metadata.Resource{Type: group.Type}, "share.auto.offset.reset", "earliest", kerr.InvalidRequest},
		{metadata.Resource{Type: group.Type, Name: longText() + longText()}, "share.auto.offset.reset", "earliest", kerr.InvalidRequest},
		{metrics, "metrics", "org.apache.kafka.producer.", nil},
		{metrics, "match", `client_id=(?i)app-\d{2}, client_software_name=.*`, nil},
		{metrics, "match", "client_id=*", kerr.InvalidConfig},
		{metrics, "match", "client_id={app}", kerr.InvalidConfig},
		{metrics, "match", "user=alice", kerr.InvalidConfig},
		{metrics, "interval.ms", "99", kerr.InvalidRequest},
		{metrics, "interval", "100", kerr.InvalidRequest},
		{metadata.Resource{Type: kmsg.ConfigResourceTypeBrokerLogger, Name: "1"}, "root", "INFO", kerr.UnsupportedVersion},
	} {
		d := decidetest.Drive(t, decidetest.NewInMemory(t))
		d.WantError(d.Configure(test.on, test.name, &test.value), test.want)
		if _, stored := d.Image().Config(test.on, test.name); stored != (test.want == nil) {
			t.Errorf("%s=%s: stored is %t", test.name, test.value, stored)
		}
	}
}

func TestPatternsCountTowardsTheWorkOfARequest(t *testing.T) {
	d := decidetest.Drive(t, decidetest.NewInMemory(t))
	request := &kmsg.IncrementalAlterConfigsRequest{Resources: listOf(0, 2, func(i int) kmsg.IncrementalAlterConfigsRequestResource {
		return kmsg.IncrementalAlterConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeClientMetrics, ResourceName: fmt.Sprint(i),
			Configs: []configEdit{{Name: "match", Value: new("client_id=" + strings.Repeat("a", 10_000))}},
		}
	})}
	_, err := d.Request(request)
	d.WantError(err, kerr.PolicyViolation)
}
