package main

import (
	"strings"
	"testing"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
)

func TestCheckFailsOnErrorsAlone(t *testing.T) {
	eitherWay(t, func(r *rig) {
		r.run("check --json").printsJSON(`{"error_count": 0, "warning_count": 0, "findings": []}`)
		r.run("configs set --cluster min.insync.replicas=2 unclean.leader.election.enable=true").succeeds()
		r.run("check").succeeds("warning   unclean-election  -", "0 errors, 1 warning.")
		r.run("configs delete --cluster unclean.leader.election.enable").succeeds()

		r.run("topics create safe --replica-assignment 1:2:3").succeeds()
		r.run("check").prints("0 errors, 0 warnings.\n")
		r.run("topics create tight --replica-assignment 1:2").succeeds()
		r.run("topics create lone --replica-assignment 2").succeeds()
		r.run("topics create moving --replica-assignment 1:4 --config min.insync.replicas=1").succeeds()
		r.run("check").succeeds("no-spare-replica  tight", "single-replica    lone", "single-rack       moving", "reassign to 3 replicas", "0 errors, 3 warnings.")

		r.runReading(`{"partitions": [{"topic": "moving", "partition": 0, "replicas": [1, 2]}]}`, "reassign execute -").succeeds()
		r.stop(2)
		broken := r.run("check")
		broken.fails(exitFailed, "the check found 2 errors")
		broken.ends(exitFailed, strings.Join(strings.Fields(broken.stdout), " "), []string{
			"error offline lone", "error under-min-isr tight", "warning under-replicated safe", "warning stuck-reassignment moving partition 0: the move waits for broker 2",
		})
	})
}

func TestCheckSeesTheControllersOwnSettings(t *testing.T) {
	t.Parallel()
	node, err := controller.Open(controller.Config{ClusterID: "test", Dir: t.TempDir(), UncleanElection: true})
	must(t, err)
	defer node.Close()
	agent, err := broker.Start(t.Context(), node.Client(), broker.Config{ID: 1, Addr: listen(t).Addr().String()})
	must(t, err)
	defer agent.Kill()
	gokraft(t, "topics", "create", "t", "--bootstrap", node.Addr()).succeeds()
	gokraft(t, "check", "--json", "--bootstrap", node.Addr()).succeeds(`"kind": "unclean-election"`, `"kind": "no-rack"`)
}
