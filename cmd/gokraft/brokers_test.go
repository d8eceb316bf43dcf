package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gokraft/gokraft/controller/broker"
)

func TestBrokers(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("topics create t --replica-assignment 2:1").succeeds()
		r.run("brokers unregister 4").fails(exitFailed, "is running", "--force")
		r.run("brokers unregister 4 --force").prints("Unregistered broker 4.\n")
		r.run("brokers unregister 4").fails(exitFailed, "BROKER_ID_NOT_REGISTERED")
		r.stop(3)
		r.run("brokers unregister 3 --json").printsJSON(`{"id": 3, "result": "unregistered"}`)
		r.stop(2)
		r.run("brokers list --json").printsJSON(fmt.Sprintf(`[
			{"id": 1, "address": %q, "rack": "a", "state": "active", "leader_count": 1, "replica_count": 1},
			{"id": 2, "address": %q, "rack": "b", "state": "fenced", "leader_count": 0, "replica_count": 1}
		]`, r.addrs[1], r.addrs[2]))
	})
}

func TestOthersTextCannotSteerTheTerminalOrFakeATable(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	racks := map[string]string{
		"a\n7\tfake": `"a\n7\tfake"`, "\x1b[2J": `"\x1b[2J"`, "\u009b2J": `"\u009b2J"`, "a\u202eb": `"a\u202eb"`,
		"a  fenced": `"a\x20\x20fenced"`, "-": `"-"`, "zürich 1": "zürich 1",
	}
	for rack := range racks {
		r.start(int32(len(r.agents)), rack, broker.ServerConfig{})
	}
	table := r.run("brokers list")
	asJSON := r.run("brokers list --json")
	for _, shown := range racks {
		table.succeeds("  " + shown + "  ")
	}
	if rows := strings.Count(table.stdout, "\n"); rows != 1+len(racks) {
		t.Errorf("%d rows:\n%s", rows, table.stdout)
	}
	asJSON.succeeds(`"\u001b[2J"`, `"\u009b2J"`, `"a\u202eb"`, `"zürich 1"`)
	r.run("topics create", "a\x1b[2J\nb").fails(exitFailed, `a\x1b[2J\nb`)
}

func TestABrokerWithAFailedDirectoryIsNotToldToStart(t *testing.T) {
	eitherWay(t, func(r *rig) {
		sound, failing := r.TempDir(), r.TempDir()
		agent, err := broker.Start(r.Context(), r.node.Client(), broker.Config{
			ID: 5, Addr: "b5:9092", Dir: sound, MoreDirs: []string{failing}, HeartbeatInterval: 20 * time.Millisecond,
		})
		must(r.T, err)
		defer agent.Kill()
		r.run("topics create t --replica-assignment 1:5:2").succeeds()
		must(r.T, agent.Place(r.Context(), failing, r.firstPartition("t")))
		must(r.T, agent.FailDir(failing))
		for delta, err := range r.node.Client().Watch(r.Context()) {
			must(r.T, err)
			if p, _ := delta.After.Partition("t", 0); !p.ISR.Contains(5) {
				break
			}
		}
		r.sync()
		r.run("brokers list").succeeds("a     active", "-     failed-directory")
		checked := r.run("check")
		checked.succeeds("a log directory of broker 5 has failed, and with it 1 of its replicas", "broker 5 runs, but")
		if strings.Contains(checked.stdout, "start the brokers") {
			r.Errorf("it advises to start a broker that runs:\n%s", checked.stdout)
		}
	})
}
