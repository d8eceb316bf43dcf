package controller_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/metadata"
)

func TestAGroupsConfigsAreBoundedByTheControllersSettings(t *testing.T) {
	const session, heartbeat = "consumer.session.timeout.ms", "consumer.heartbeat.interval.ms"
	quorumtest.Run(t, 1, func(q *quorumtest.Quorum) {
		q.Configure = func(c *controller.Config) {
			c.GroupSettings = map[string]string{"group.consumer.min.session.timeout.ms": "3000", "group.consumer.min.heartbeat.interval.ms": "1000"}
		}
		q.StartAll()
		client := q.Nodes[1].Client()
		group := metadata.Resource{Type: kmsg.ConfigResourceTypeGroupConfig, Name: "billing"}
		set := func(values map[string]string) error {
			return client.AlterConfigs(q.Ctx, group, controller.ConfigChange{Set: values})
		}
		q.WantError(set(map[string]string{session: "2999"}), kerr.InvalidConfig, "group.consumer.min.session.timeout.ms is 3000")
		q.WantError(set(map[string]string{session: "3000"}), kerr.InvalidConfig, "longer than "+heartbeat)
		q.Must(set(map[string]string{session: "3000", heartbeat: "1000"}))

		described, err := client.DescribeConfigs(q.Ctx, group)
		q.Must(err)
		for name, want := range map[string]controller.ConfigValue{
			session:                   {Value: "3000", Source: kmsg.ConfigSourceGroupConfig},
			"share.auto.offset.reset": {Value: "latest", Source: kmsg.ConfigSourceDefaultConfig},
		} {
			if described[name] != want {
				t.Errorf("%s is %+v, want %+v", name, described[name], want)
			}
		}
	})
}
