package main

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestConfigs(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("topics create t").succeeds()
		r.run("configs set --cluster log.retention.ms=1000").prints("Set log.retention.ms on the cluster.\n")
		r.run("configs set --topic t retention.ms=2000 cleanup.policy=compact,delete --json").printsJSON(`{"set": ["cleanup.policy", "retention.ms"]}`)
		r.run("configs set --topic t retention.ms=5 segment.ms=soon").fails(exitFailed, "INVALID_CONFIG", "segment.ms")
		r.run("configs describe --topic t").prints(`
NAME            VALUE           SOURCE
cleanup.policy  compact,delete  topic
retention.ms    2000            topic
`)
		r.run("configs delete --topic t retention.ms").prints("Deleted retention.ms from topic \"t\".\n")
		r.run("configs describe --topic t retention.ms --json").printsJSON(`[{"name": "retention.ms", "value": "1000", "source": "cluster", "sensitive": false}]`)
		r.run("configs describe --topic t --all").succeeds("segment.ms", "default")
		r.run("configs describe --topic u").fails(exitFailed, `there is no topic "u"`)

		r.run("configs set --broker 1 log.retention.ms=3000").succeeds()
		r.run("configs describe --broker 1").succeeds("log.retention.ms  3000   broker")
		r.run("configs describe --cluster log.retention.ms").succeeds("log.retention.ms  1000   cluster")
	})
}

func TestAMisspeltConfigIsRefused(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("topics create t").succeeds()
		r.run("configs set --topic t retention=1").fails(exitFailed, `"retention" is not a topic config`)
		r.run("configs delete --topic t retention").fails(exitFailed, `has no config "retention"`)
		r.run("configs describe --topic t retention").fails(exitFailed, `has no config "retention"`)
		r.run("configs set --cluster retention.ms=1").fails(exitFailed, `has no config "retention.ms"`, "--force")

		r.run("configs set --broker 2 plugin.token=hunter2 --force").succeeds()
		r.run("configs describe --broker 2").succeeds("plugin.token  (hidden)  broker")
		if shown := r.run("configs describe --broker 2 --all --json").stdout; strings.Contains(shown, "hunter2") {
			r.Error("a secret is shown")
		}
		r.run("configs delete --broker 2 plugin.token").succeeds()
		r.run("configs describe --broker 2 --json").printsJSON(`[]`)
	})
}

func TestABrokerThatAnswersOnlyForItselfIsPassedOver(t *testing.T) {
	t.Parallel()
	r := newRig(t, "a")
	r.run("configs set --broker 1 log.retention.ms=5").succeeds()
	r.bootstrap = r.addrs[1]
	r.sync()
	r.start(2, "b", intercepting(func(*kmsg.DescribeConfigsRequest) (kmsg.Response, error) {
		return &kmsg.DescribeConfigsResponse{Resources: []kmsg.DescribeConfigsResponseResource{{ErrorCode: kerr.InvalidRequest.Code}}}, nil
	}))
	r.bootstrap = r.addrs[2]
	r.run("configs describe --broker 1").succeeds("log.retention.ms  5      broker")
	r.run("configs describe --broker 3").fails(exitFailed, "INVALID_REQUEST")
}

func TestConfigsOfGroupsAndClientMetrics(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("configs set --group billing consumer.session.timeout.ms=50000").prints("Set consumer.session.timeout.ms on group \"billing\".\n")
		r.run("configs describe --group billing --json").printsJSON(
			`[{"name": "consumer.session.timeout.ms", "value": "50000", "source": "group", "sensitive": false}]`)
		r.run("configs set --group billing group.consumer.session.timeout.ms=50000").fails(exitFailed, "for a group use consumer.session.timeout.ms")
		r.run("configs set --client-metrics all metrics=*").succeeds()
		r.run("configs describe --client-metrics all").succeeds("metrics  *      client-metrics")
		r.run("configs delete --client-metrics all metrics").succeeds()
		r.run("configs describe --client-metrics all --json").printsJSON(`[]`)
	})
}
