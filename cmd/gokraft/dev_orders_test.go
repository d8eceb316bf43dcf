package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/dev"
)

// operated is a dev cluster, with a topic whose one partition is on brokers 1, 2 and 3.
type operated struct {
	*background
	port string
}

func operate(t *testing.T, args ...string) operated {
	cluster, port := startDev(t, args...)
	cluster.prints("Ready")
	gokraft(t, "topics", "create", "orders", "--replica-assignment", "1:2:3", "--bootstrap", "127.0.0.1:"+port).succeeds()
	return operated{cluster, port}
}

func (o operated) order(words string) result {
	return gokraft(o.t, slices.Concat([]string{"dev", "--port", o.port}, strings.Fields(words))...)
}

func (o operated) status() (status dev.Status) {
	o.t.Helper()
	r := o.order("status --json")
	r.succeeds()
	must(o.t, json.Unmarshal([]byte(r.stdout), &status))
	return status
}

func (o operated) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers("127.0.0.1:"+o.port), kgo.DefaultProduceTopic("orders"))...)
	must(o.t, err)
	o.t.Cleanup(client.Close)
	return client
}

func (o operated) wantFaults(want ...dev.FaultID) {
	o.t.Helper()
	var ids []dev.FaultID
	for _, fault := range o.status().Faults {
		ids = append(ids, fault.ID)
	}
	if !slices.Equal(ids, want) {
		o.t.Errorf("the faults in force are %v, and not %v", ids, want)
	}
}

func TestDevFaultsAreNumberedAndUndone(t *testing.T) {
	o := operate(t)
	for i, each := range [][2]string{
		{"stall 2", "broker 2's replication is stalled"},
		{"pause 3", "broker 3 is paused"},
		{"isolate 2", "broker 2 is cut off from the quorum"},
		{"cut clients 3", "the link between clients and broker-3 is cut"},
		{"cut 1 3 --one-way", "the link from broker-1 to broker-3 is cut"},
		{"delay 1 clients 5ms", "the link from broker-1 to clients is delayed by 5ms"},
		{"delay-requests fetch 1s --broker 2", "Fetch requests to broker 2 are delayed by 1s"},
		{"drop-replies EndTxn --count 2", "EndTxn requests lose their replies (2 in all)"},
		{"kill-after-append --topic other", `Produce requests for "other" kill their broker after the append`},
		{"kill-after-prepare", "EndTxn requests kill their coordinator between the phases"},
		{"isolate 1003", "controller 1003 is isolated"},
	} {
		o.order(each[0]).prints(fmt.Sprintf("Fault %d: %s.\n", i+1, each[1]))
	}
	o.order("undo 11").succeeds()
	o.prints("undone: controller 1003 is isolated")
	o.order("undo 11").fails(exitFailed, "no fault 11 is in force")
	o.order("heal 3").succeeds()
	o.wantFaults(1, 3, 6, 7, 8, 9, 10)
	o.order("status").succeeds("broker 2 is cut off from the quorum", "1,2,3")
	o.order("heal").succeeds()
	o.wantFaults()

	o.order("fail-requests Produce invalid_record --skip 1 --count 1 --json").printsJSON(
		`{"id": 12, "text": "Produce requests fail with INVALID_RECORD (1 in all)", "hits": 0}`)
	client := o.client()
	for i, want := range []error{nil, kerr.InvalidRecord, nil} {
		if err := client.ProduceSync(t.Context(), kgo.StringRecord("a")).FirstErr(); !errors.Is(err, want) {
			t.Errorf("write %d ended with %v, and not %v", i, err, want)
		}
	}
	if hits := o.status().Faults[0].Hits; hits != 1 {
		t.Errorf("the fault has %d hits", hits)
	}
}

func TestDevOrdersActOnNodes(t *testing.T) {
	o := operate(t, "--log-dirs", "2")
	must(t, o.client().ProduceSync(t.Context(), kgo.StringRecord("a")).FirstErr())
	settlesAt := func(want string, orders ...string) {
		t.Helper()
		for _, order := range append(orders, "settle") {
			o.order(order).succeeds()
		}
		p := o.status().Partitions[0]
		if got := fmt.Sprint("leader ", p.Leader, " of ", p.ISR, ", lost ", p.Lost); got != want {
			t.Fatalf("after %q there is %s, and not %s", orders, got, want)
		}
	}
	settlesAt("leader 2 of [2 3], lost 0", "wipe 1", "expire 1")
	o.prints("its disks are wiped")
	if b := o.status().Brokers[0]; b.Running || !b.Fenced {
		t.Errorf("the wiped broker is %+v", b)
	}
	settlesAt("leader 2 of [2], lost 0", "fail-dir 3 0")
	settlesAt("leader -1 of [], lost 0", "power-cut 2", "expire 2")
	settlesAt("leader 2 of [2], lost 1", "restart 2")

	o.order("remove 1").succeeds()
	o.order("add-broker").succeeds("Broker 4 is added")
	o.order("stop 3").succeeds()
	o.prints("broker 3 shut down")
	o.order("hand-over 1003").succeeds()
	status := o.status()
	if len(status.Brokers) != 3 || status.Brokers[2].ID != 4 || !status.Controllers[2].Active {
		t.Errorf("the status is %+v", status)
	}

	gokraft(t, "topics", "create", "keys", "--replica-assignment", "2", "--config", "cleanup.policy=compact",
		"--bootstrap", status.Controllers[2].Addr).succeeds()
	o.order("compact keys").succeeds()
	o.order("stop 1001").succeeds()
	o.order("stop 1002").succeeds()
	o.order("expire 2").fails(exitFailed, "restart or reconnect a majority")
	o.order("status").succeeds("orders")
}

func TestDevRefusesAnOrderAndRunsOn(t *testing.T) {
	o := operate(t)
	for words, want := range map[string]string{
		"kil 1":                        "check its spelling",
		"cut 1":                        "an argument is missing",
		"cut 1 client":                 `or "clients"`,
		"delay 1 2 5":                  "with its unit",
		"drop-replies Write":           "none of Kafka's requests",
		"fail-requests Fetch OOPS":     "none of Kafka's errors",
		"kill-after-append --broker 0": "a whole number from 1",
	} {
		o.order(words).fails(exitMisuse, want)
	}
	for words, want := range map[string]string{
		"wipe 1001":                      "which is a controller",
		"hand-over 1":                    "which is a broker",
		"cut 1 9":                        "no broker 9",
		"fail-dir 1 1":                   "raise --log-dirs",
		"compact orders":                 "add compact to it",
		"kill-after-prepare --topic any": "leave out --topic",
	} {
		o.order(words).fails(exitFailed, want)
	}
	o.wantFaults()
	o.stop()
	if o.background.status != exitOK {
		t.Errorf("the cluster ended with %d: %s", o.background.status, &o.stderr)
	}
}
