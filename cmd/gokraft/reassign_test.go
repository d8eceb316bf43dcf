package main

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestDrainingABrokerAndGoingBack(t *testing.T) {
	eitherWay(t, func(r *rig) {
		plan := filepath.Join(r.TempDir(), "plan.json")
		back := filepath.Join(r.TempDir(), "back.json")
		r.run("topics create t --replica-assignment 1:2").succeeds()
		r.run("reassign plan --brokers 1,2").prints("Nothing needs to move.\n")
		r.run("reassign plan --brokers 1,7").fails(exitFailed, "there is no broker 7")
		r.run("reassign plan t --brokers 1,3").succeeds("t      0          1,2   1,3\n")
		planned := r.run("reassign plan t --brokers 1,3 --json")
		planned.printsJSON(`{"version": 1, "partitions": [{"topic": "t", "partition": 0, "replicas": [1, 3]}]}`)
		must(r.T, os.WriteFile(plan, []byte(planned.stdout), 0o600))

		r.run("reassign progress", plan).fails(exitFailed, "1 partition will not end up as the plan says")
		r.run("reassign execute", plan, "--rollback", back).succeeds("t      0          started")
		r.run("reassign execute", plan, "--rollback", back).fails(exitFailed, "needs a new file")
		r.run("reassign execute", plan).succeeds()
		r.run("reassign execute", back).fails(exitFailed, "already moving to 1,3")
		r.run("reassign progress").prints(`
TOPIC  PARTITION  STATE   REPLICAS  ADDING  REMOVING  WAITING-FOR
t      0          moving  1,3,2     3       2         3
`)
		r.setISR("t", 1, 2, 3)
		r.run("reassign progress").prints("No partition is moving.\n")
		r.run("reassign progress --json", plan).
			printsJSON(`[{"topic": "t", "partition": 0, "state": "done", "replicas": [1, 3], "adding": [], "removing": [], "waiting_for": []}]`)

		r.run("reassign execute", back).succeeds()
		r.run("reassign progress", back).succeeds("moving  1,2,3")
		r.run("reassign cancel --all").succeeds("t      0          cancelled")
		r.run("reassign cancel --file", back).succeeds("t      0          not-needed")
		r.run("reassign progress", plan).succeeds("done")
	})
}

func TestAFaultyPlanStartsNothing(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("topics create t --replica-assignment 1,1").succeeds()
		for second, want := range map[string]string{
			`"topic": "u", "partition": 1, "replicas": [2]`: `there is no topic "u"`,
			`"topic": "t", "partition": 2, "replicas": [2]`: "has no partition 2",
			`"topic": "t", "partition": 1, "replicas": [7]`: "t-1: there is no broker 7",
			`"topic": "t", "partition": 1, "replica": [2]`:  "entry 2",
		} {
			plan := fmt.Sprintf(`{"partitions": [{"topic": "t", "partition": 0, "replicas": [2]}, {%s}]}`, second)
			r.runReading(plan, "reassign execute -").fails(exitFailed, want)
		}
		r.run("reassign execute", filepath.Join(r.TempDir(), "missing.json")).fails(exitFailed, "missing.json")
		r.run("reassign progress --json").printsJSON(`[]`)
	})
}

func TestPlansOfOtherToolsAndEmptyOnesAreExecuted(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("topics create t --replica-assignment 1").succeeds()
		empty := r.run("reassign plan --brokers 1 --json").stdout
		r.runReading(empty, "reassign execute -").prints("No partition needs it.\n")

		executed := r.runReading(`{"version":1,"partitions":[{"topic":"t","partition":0,"replicas":[1,2],
			"log_dirs":["/data/kafka","/data/kafka"],"weight":1,"num_replicas":2}]}`, "reassign execute -")
		executed.succeeds("started")
		executed.ends(exitOK, executed.stderr, []string{`"log_dirs" are not applied`, `["num_replicas" "weight"]`})

		r.runReading(empty, "reassign progress - --json").printsJSON(`[]`)
		r.runReading(empty, "reassign cancel --file -").prints("No partition needs it.\n")
		r.run("reassign progress").succeeds("moving")
	})
}

func TestExecuteCanWaitUntilTheMovesAreDone(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("topics create t --replica-assignment 1").succeeds()
		executing := func(replicas string, meanwhile func()) result {
			ended := make(chan result)
			go func() {
				ended <- r.runReading(`{"partitions":[{"topic":"t","partition":0,"replicas":[`+replicas+`]}]}`, "reassign execute - --wait")
			}()
			for delta, err := range r.node.Client().Watch(r.Context()) {
				must(r.T, err)
				if p, _ := delta.After.Partition("t", 0); p.Reassigning() {
					break
				}
			}
			meanwhile()
			return <-ended
		}
		executing("1,2", func() { r.setISR("t", 1, 2) }).succeeds("t      0          moved")
		executing("1,2,3", func() { r.run("reassign cancel --all").succeeds() }).fails(exitFailed, "cancelled or replaced")
	})
}
