package lesson

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller/controllertest"
)

// action returns an error for a mistake in the script. What the cluster refuses is output.
type action func(*stage) error

type verb struct {
	name, usage, summary string
	parse                func(*arguments) action
}

func verbs() []verb { return append(actingVerbs(), readOnlyVerbs()...) }

func actingVerbs() []verb {
	type broker = controllertest.Broker
	return []verb{
		{"cluster", "[controllers=3] [brokers=3] [racks=a,b,c] [log-dirs=1] [elr=on] [handoff=TIME]", "choose the cluster; only as the first command", parseCluster},
		{"create", "TOPIC [partitions=1] [replicas=3] [on=1,2,3/2,3,1] [min-isr=1] [unclean=false] [CONFIG=VALUE] [via=CONTROLLER]", "create a topic", parseCreate},
		{"grow", "TOPIC PARTITIONS [via=CONTROLLER]", "add partitions, up to that many", parseGrow},
		{"delete", "TOPIC [via=CONTROLLER]", "delete a topic", parseDelete},
		{"config", "TOPIC CONFIG=VALUE... [via=CONTROLLER]", "set configs; the value \"default\" unsets one", parseConfig},
		{"reassign", "PARTITION 2,3,4|cancel [via=CONTROLLER]", "move a partition to other brokers", parseReassign},
		{"elect", "preferred|unclean PARTITION [via=CONTROLLER]", "ask for a partition's election", parseElect},

		{"produce", "PARTITION VALUE... [acks=all|1] [timeout=5s] [in=TRANSACTION] [via=BROKER]", "write one batch, without retrying", needsRecords(parseProduce)},
		{"consume", "PARTITION [from=0] [read=uncommitted|committed] [via=BROKER]", "read what a consumer may see", needsRecords(parseConsume)},
		{"begin", "TRANSACTION", "start a transactional producer of that name", needsRecords(parseBegin)},
		{"commit", "TRANSACTION [kill-after-prepare]", "ask its coordinator to commit", needsRecords(parseCommit)},
		{"abort", "TRANSACTION [kill-after-prepare]", "ask its coordinator to abort", needsRecords(parseAbort)},

		{"kill", "NODE", "crash the process; its disk stays", parseKill},
		{"stop", "NODE", "shut it down cleanly", parseStop},
		{"restart", "NODE", "start it again, after a stop if it is running", parseRestart},
		{"power-cut", "BROKER", "kill it, and lose what it wrote since its last clean stop", onBroker((*broker).CutPower)},
		{"wipe", "BROKER", "kill it, and empty its disks", onBroker((*broker).Wipe)},
		{"fail-dir", "BROKER DIRECTORY", "take a log directory offline, counting from 0", parseFailDir},
		{"stall", "BROKER", "stop its copying as a follower", onBroker(func(b *broker) { b.Stall() })},
		{"pause", "BROKER", "silence it towards everyone", onBroker(func(b *broker) { b.Pause() })},
		{"isolate", "NODE", "cut a controller from everyone, or a broker from the controllers", parseIsolate},
		{"cut", "NODE|clients NODE|clients [one-way]", "silence one link", parseCut},
		{"delay", "NODE|clients NODE|clients TIME", "slow one direction of a link", parseDelay},
		{"next-produce", "fail ERROR|delay TIME|drop-reply|kill-after-append", "spoil the next write", needsRecords(parseNextProduce)},
		{"heal", "[NODE]", "undo the stalls, pauses, cuts and delays: all, or a node's", parseHeal},
		{"expire", "BROKER", "end its session at once", throughQuorum((*broker).Expire)},
		{"add-broker", "", "start a broker with the next id", parseAddBroker},
		{"remove", "BROKER", "stop it for good, and unregister it", throughQuorum((*broker).Remove)},

		{"campaign", "CONTROLLER", "let the election timers run out, and have this one stand", parseCampaign},
		{"hand-over", "CONTROLLER", "have the Raft leader pass its role to this one", parseHandOver},
		{"snapshot", "CONTROLLER...", "take a snapshot, and drop the log before it", parseSnapshot},

		{"ask", "leader|isr|leader-epoch|partition-epoch|lost PARTITION, exists TOPIC or term, then [\"QUESTION\"]", "have the student predict what will hold at the next answer", parseAsk},
		{"answer", "", "answer the open questions, with the controller's reasons", parseAnswer},

		{"wait", "TIME", "let whole seconds pass", parseWait},
		{"settle", "", "let time pass until the faults so far have had all their effects", parseSettle},
	}
}

// readOnlyVerbs change nothing, and take no time.
func readOnlyVerbs() []verb {
	return []verb{
		{"partitions", "", "show each partition's leader, ISR, ELR and epochs", parsePartitions},
		{"replicas", "PARTITION", "show each replica's log, with leader epochs and high watermark", parseReplicas},
		{"why", "PARTITION", "explain its leader", parseWhy},
		{"lost", "PARTITION", "show the acknowledged records that are gone", parseLost},
		{"brokers", "", "show each broker's process, standing and broker epoch", parseBrokers},
		{"controllers", "", "show each controller's role and Raft term", parseControllers},
		{"raft", "[from=OFFSET]", "show the controllers' Raft logs, and what is committed", parseRaft},
		{"records", "[from=OFFSET]", "show the committed metadata records", parseRecords},
		{"image", "[OFFSET]", "show the state that the records up to an offset add up to", parseImage},
		{"help", "[VERB]", "list the verbs, or show how one is written", parseHelp},
	}
}

func lookUp(name string) (verb, error) {
	name = strings.ToLower(name)
	var names []string
	for _, v := range verbs() {
		names = append(names, v.name)
		if v.name == name {
			return v, nil
		}
	}
	synonyms := map[string]string{
		"sleep": "wait", "crash": "kill", "start": "restart", "shutdown": "stop", "write": "produce", "send": "produce", "read": "consume",
		"log": "replicas", "logs": "replicas", "topic": "create", "topics": "partitions", "vote": "campaign", "resume": "heal", "undo": "heal",
	}
	if likely := cmp.Or(synonyms[name], nearest(name, names)); likely != "" {
		return verb{}, fmt.Errorf("unknown verb %q; did you mean %q?", name, likely)
	}
	return verb{}, fmt.Errorf("unknown verb %q: \"help\" lists the verbs, and narration begins with %q", name, narrationMark)
}

func (v verb) form() string { return strings.TrimSpace(v.name + " " + v.usage) }

// parseCommand reads one line that holds a command.
func parseCommand(line string) (Command, error) {
	command := Command{Text: line}
	words, err := split(line)
	if err != nil || len(words) == 0 {
		return command, cmp.Or(err, errors.New("there is no verb"))
	}
	v, err := lookUp(words[0].text)
	if err != nil {
		return command, err
	}
	a := newArguments(words[1:])
	command.verb = v.name
	command.action = v.parse(a)
	command.ReadOnly = slices.ContainsFunc(readOnlyVerbs(), func(look verb) bool { return look.name == v.name })
	if err := a.finish(); err != nil {
		return command, fmt.Errorf("%w; write: %s", err, v.form())
	}
	if v.name != "cluster" && v.name != "help" {
		command.action = onCluster(command.action)
	}
	return command, nil
}

func parseHelp(a *arguments) action {
	if !a.more() {
		return look(func(_ *stage, page output.Page) {
			for _, v := range verbs() {
				page.Row(v.name, v.summary)
			}
			page.Line(`"help VERB" shows how one is written.`)
		})
	}
	v, err := lookUp(a.next("a verb"))
	if err != nil {
		a.failf("%w", err)
	}
	return look(func(_ *stage, page output.Page) {
		page.Line("%s", v.form())
		page.Line("  %s", v.summary)
	})
}
