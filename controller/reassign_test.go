package controller_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/internal/testing/decidetest"
	"github.com/gokraft/gokraft/controller/internal/testing/quorumtest"
	"github.com/gokraft/gokraft/metadata"
)

func TestMovesStartShowWhatTheyWaitForAndComplete(t *testing.T) {
	quorumtest.Run(t, 1, func(q *quorum) {
		q.StartAll()
		client := q.Dial("admin")
		d := decidetest.Drive(q, &live{q, client})
		d.Start(1, 2, 3, 4)
		q.Create(controller.TopicSpec{Name: "t", Assignment: [][]int32{{1, 2}}})
		q.Must(client.GrowTopic(q.Ctx, "t", 2, []int32{2, 1}))
		q.WantError(client.GrowTopic(q.Ctx, "t", 2), kerr.InvalidPartitions, "has 2 partitions")
		first, second := controller.TopicPartition{Topic: "t"}, controller.TopicPartition{Topic: "t", Partition: 1}
		want := func(inProgress string) {
			q.Helper()
			if moves, err := client.Reassignments(q.Ctx); err != nil || fmt.Sprint(describeMoves(moves)) != inProgress {
				q.Errorf("got %v, %v; want %s", describeMoves(moves), err, inProgress)
			}
		}

		good := controller.Reassignment{TopicPartition: first, Replicas: []int32{1, 3, 4}, LogDirs: []string{"/data", "any", "any"}}
		q.WantError(client.Reassign(q.Ctx, good, controller.Reassignment{TopicPartition: second, Replicas: []int32{9}}),
			kerr.InvalidReplicaAssignment, "no move was started", `"t", partition 1`, "broker 9 is not registered")
		q.WantError(client.Reassign(q.Ctx, good, controller.Reassignment{TopicPartition: second}), kerr.InvalidReplicaAssignment)
		q.Must(client.Reassign(q.Ctx))
		want("[]")

		q.Must(client.Reassign(q.Ctx, good, controller.Reassignment{TopicPartition: second, Replicas: []int32{2, 3}}))
		want("[t-0 +[3 4] -[2] waits for [3 4] t-1 +[3] -[1] waits for [3]]")
		q.Must(d.Propose(d.Proposal(d.Partition(), 1, 2, 4)))
		q.Must(client.CancelReassignments(q.Ctx, second))
		q.WantError(client.CancelReassignments(q.Ctx, second), kerr.NoReassignmentInProgress)
		want("[t-0 +[3 4] -[2] waits for [3]]")
		listed, err := decidetest.Ask(d, new(kmsg.ListPartitionReassignmentsRequest),
			func(r *kmsg.ListPartitionReassignmentsResponse) int16 { return r.ErrorCode })
		if err != nil || len(listed.Topics[0].Partitions) != 1 || fmt.Sprint(listed.Topics[0].Partitions[0].Replicas) != "[1 3 4 2]" {
			q.Errorf("%+v, %v", listed, err)
		}
		q.Must(d.Propose(d.Proposal(d.Partition(), 1, 2, 4, 3)))
		want("[]")
		d.WantPartition("leader 1 isr [1 4 3] elr []")

		moves, err := controller.PlanReassignments(q.Latest(), controller.PlanSpec{Brokers: []int32{2, 3, 4}, Topics: []string{"t"}})
		q.Must(err)
		q.Must(client.Reassign(q.Ctx, moves...))
		again, err := controller.PlanReassignments(q.Latest(), controller.PlanSpec{Brokers: []int32{2, 3, 4}})
		if len(moves) != 2 || len(again) > 0 || err != nil {
			q.Errorf("draining broker 1 takes %+v, and then %+v, %v", moves, again, err)
		}
		_, err = controller.PlanReassignments(q.Latest(), controller.PlanSpec{Brokers: []int32{2, 3}})
		q.WantError(err, kerr.InvalidReplicationFactor, "too few brokers")
		_, err = controller.PlanReassignments(q.Latest(), controller.PlanSpec{Brokers: []int32{2, 3, 9}})
		q.WantError(err, kerr.BrokerIDNotRegistered)
		_, err = controller.PlanReassignments(q.Latest(), controller.PlanSpec{Brokers: []int32{2, 3, 4}, Topics: []string{"u"}})
		q.WantError(err, kerr.UnknownTopicOrPartition)
	})
}

func describeMoves(moves []controller.ReassignmentStatus) (lines []string) {
	for _, m := range moves {
		lines = append(lines, fmt.Sprintf("%v +%v -%v waits for %v", m.TopicPartition, m.Adding, m.Removing, m.WaitingFor))
	}
	return lines
}

const plan = `{"version": 1,
 "partitions": [
  {"topic": "wish", "partition": 1, "replicas": [0, 1, 3]},
  {"topic": "Wish", "partition": 1, "replicas": [2], "log_dirs": ["/data/a"]}
]}
`

func TestPlansAreReadAsPeopleSaveThem(t *testing.T) {
	powerShell := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(plan)) {
		powerShell = append(powerShell, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{
		plan, "\ufeff" + strings.ReplaceAll(plan, "\n", "\r\n"), string(powerShell), strings.Replace(plan, `"version": 1,`, "", 1),
		strings.NewReplacer("version", "Version", "partitions", "PARTITIONS", "topic", "Topic", "log_dirs", "Log_Dirs").Replace(plan),
	} {
		moves, err := controller.ReadReassignments(strings.NewReader(text))
		if err != nil || len(moves) != 2 ||
			fmt.Sprint(moves[0].TopicPartition, moves[0].Replicas, moves[1].TopicPartition, moves[1].LogDirs) != "wish-1 [0 1 3] Wish-1 [/data/a]" {
			t.Errorf("%q: %+v, %v", text, moves, err)
		}
	}
	got, err := controller.ReadPartitions(strings.NewReader(`{"version": 1, "Partitions": [{"topic": "orders", "partition": 1}, {"topic": "b", "partition": 0}]}`))
	if err != nil || fmt.Sprint(got) != "[orders-1 b-0]" {
		t.Errorf("%v, %v", got, err)
	}
}

func TestAFaultyPlanNamesThePlaceAndYieldsNothing(t *testing.T) {
	for _, test := range []struct{ old, with, want string }{
		{plan, "", "line 1, column 1"},
		{plan, "[]", "the top level: expected an object"},
		{plan, `{"partitions": null}`, `"partitions" must be a list`},
		{plan, `{"topics": [{"topic": "wish"}], "version": 1}`, "make one with `gokraft reassign plan"},
		{plan, "Proposed partition reassignment configuration\n" + plan, `the one under "Proposed"`},
		{plan, "Current partition replica assignment\n\n" + plan, `the one under "Current"`},
		{"partitions", "partitons", `did you mean "partitions"?`},
		{"log_dirs", "logDirs", `did you mean "log_dirs"?`},
		{plan, plan + plan, "line 6, column 1"},
		{"3]},", "3]}", "line 4, column 3"},
		{`: 1,`, `: 2,`, `"version" is 2`},
		{`"Wish"`, `"wish"`, `entry 2 of "partitions" ("wish", partition 1): entry 1 is for the same partition`},
		{`"topic": "Wish", `, "", `entry 2 of "partitions": "topic" must be`},
		{`"partition": 1, `, "", `entry 1 of "partitions" ("wish"): "partition" must be`},
		{`"partition": 1`, `"partition": -1`, `"partition" must be`},
		{`"partition": 1`, `"partition": 1, "Partition": 2`, `the key "partition" is given twice`},
		{`"replicas": [2]`, `"replica": [2]`, `entry 2 of "partitions": the key "replica" is unknown`},
		{"[0, 1, 3]", "[]", "at least one broker id"},
		{"[0, 1, 3]", "[1, null]", `"replicas" has null`},
		{"[0, 1, 3]", `[1, "3"]`, `"replicas" has "3"`},
		{"[0, 1, 3]", "[4294967297]", `"replicas" has 4294967297`},
		{"[0, 1, 3]", "[1, 3, 1]", "broker 1 twice"},
		{`["/data/a"]`, `["any", "any"]`, "a list of 1 strings"},
		{"/data/a", "/data/\xe9", "save it as UTF-8"},
		{plan, "{\x00}\x00", "save it as UTF-8"},
		{"/data/a", "data/a", "or an absolute path"},
	} {
		moves, err := controller.ReadReassignments(strings.NewReader(strings.Replace(plan, test.old, test.with, 1)))
		if moves != nil || err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("with %.40s: got %v, %v; want %q", test.with, moves, err, test.want)
		}
	}
	if _, err := controller.ReadPartitions(strings.NewReader(plan)); err == nil || !strings.Contains(err.Error(), `"replicas" is unknown`) {
		t.Errorf("a plan passed for an election list: %v", err)
	}
	if _, err := controller.ReadPartitions(strings.NewReader(`{"partitions": []}`)); !strings.Contains(fmt.Sprint(err), "at least one entry") {
		t.Errorf("an empty election list: %v", err)
	}
}

func TestAPlanSaysWhatInItHasNoEffect(t *testing.T) {
	for text, want := range map[string]string{
		`{"version":1,"partitions":[]}`: "0 moves []",
		`{"partitions":[{"topic":"t","partition":0,"replicas":[1],"log_dirs":["any"]}]}`:                           "1 moves []",
		`{"partitions":[{"topic":"t","partition":0,"replicas":[1,2],"log_dirs":["/data/kafka","/data/kafka"]}]}`:   `1 moves [the directories in "log_dirs" are not applied`,
		`{"by":"me","partitions":[{"topic":"t","partition":0,"replicas":[1,2],"weight":1,"num_replicas":2}]}`:      `1 moves [the keys ["by" "num_replicas" "weight"] are not`,
		`{"partitions":[],"a":0,"b":0,"c":0,"d":0,"e":0,"f":0,"g":0,"h":0,"i":0,"j":0,"k":0,"l":0,"topics":["t"]}`: `"j"] are not Kafka's, and are passed over, as are 3 more`,
	} {
		moves, warnings, err := controller.ReadPlan(strings.NewReader(text))
		if got := fmt.Sprint(len(moves), " moves ", warnings); err != nil || !strings.Contains(got, want) {
			t.Errorf("%s: got %s and %v, want %s", text, got, err, want)
		}
	}
}

func TestAnEndlessPlanIsRefused(t *testing.T) {
	_, err := controller.ReadReassignments(rand.NewChaCha8([32]byte{}))
	if err == nil || !strings.Contains(err.Error(), "limit of 256 MiB") {
		t.Errorf("got the error %v", err)
	}
}

func FuzzReadMoves(f *testing.F) {
	f.Add(plan)
	f.Fuzz(func(t *testing.T, text string) {
		moves, err := controller.ReadReassignments(strings.NewReader(text))
		if (err == nil) != (moves != nil) {
			t.Errorf("%v, %v", moves, err)
		}
		for _, move := range moves {
			if move.Topic == "" || move.Partition < 0 || metadata.NodesOf(move.Replicas...).Len() == 0 {
				t.Errorf("%+v", move)
			}
		}
	})
}
