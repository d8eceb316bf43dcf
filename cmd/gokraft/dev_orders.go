package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/dev"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
)

// order is a command for a running dev cluster.
type order struct {
	// usage is the verb, and then the names of its arguments, by which parseOrderArgument reads them.
	usage, summary string
	// done is what to say afterwards, with %s for the first argument. A new fault or broker speaks for itself.
	done  string
	flags func(*cobra.Command, *dev.Command)
}

func orders() []order {
	return []order{
		{"status", "Show the nodes, the partitions and the faults in force", "", nil},
		{"settle", "Wait until the faults so far have had all their effects", "The cluster has settled.", nil},

		{"kill ID", "Kill a broker or a controller; what it has stored stays", "Node %s is killed.", nil},
		{"stop ID", "Shut a broker or a controller down cleanly", "Node %s is stopped.", nil},
		{"restart ID", "Start it again, after a clean stop if it is running", "Node %s is restarted.", nil},
		{"power-cut BROKER", "Kill a broker, and lose what it has not flushed", "Broker %s has lost power.", nil},
		{"wipe BROKER", "Kill a broker, and empty its disks", "Broker %s is killed and wiped.", nil},
		{"fail-dir BROKER DIRECTORY", "Take a log directory offline, counting from 0", "The directory of broker %s has failed.", nil},
		{"expire BROKER", "End a broker's session, without waiting for its timeout", "The session of broker %s has ended.", nil},
		{"add-broker", "Start a broker with the next id", "", nil},
		{"remove BROKER", "Stop a broker for good, and unregister it", "Broker %s is removed.", nil},
		{"hand-over CONTROLLER", "Make a controller the active one", "Controller %s is active.", nil},
		{"compact TOPIC", "Compact a topic now", "Topic %s is compacted.", nil},

		{"stall BROKER", "Stop a broker's fetching as a follower", "", nil},
		{"pause BROKER", "Make a broker fall silent, with its connections open", "", nil},
		{"isolate ID", "Cut a broker off from the controllers, or a controller from everyone", "", nil},
		{"cut FROM TO", `Silence the link between two nodes, or a node and "clients"`, "", oneWayFlag},
		{"delay FROM TO TIME", "Slow one direction of a link", "", nil},
		{"fail-requests REQUEST ERROR", "Answer requests with an error, and apply nothing", "", matchFlags},
		{"delay-requests REQUEST TIME", "Hold requests, and then apply them", "", matchFlags},
		{"drop-replies REQUEST", "Apply requests, and close the connection instead of answering", "", matchFlags},
		{"kill-after-append", "Kill a leader that has appended a write, before any follower has it", "", matchFlagsOf(kmsg.Produce)},
		{"kill-after-prepare", "Kill a coordinator between the two phases of a transaction", "", matchFlagsOf(kmsg.EndTxn)},
		{"undo FAULT", "End one fault, by the number that it was given", "Fault %s is undone.", nil},
		{"heal [ID]", "End every fault that undo can, or those on one node", "The faults are undone.", nil},
	}
}

func oneWayFlag(cmd *cobra.Command, command *dev.Command) {
	cmd.Flags().BoolVar(&command.OneWay, "one-way", false, "cut only the direction from FROM to TO")
}

func matchFlags(cmd *cobra.Command, command *dev.Command) {
	match := &command.Match
	cmd.Flags().Var(parsedFlag(&match.Topic, "", parseName), "topic", "only requests that name this `topic`")
	cmd.Flags().Var(parsedFlag(&match.Broker, "", parseCount[int32]), "broker", "only requests to the broker with this `id`")
	cmd.Flags().Var(parsedFlag(&match.Skip, "", asInt(parseID[int32])), "skip", "let this `number` of requests pass first")
	cmd.Flags().Var(parsedFlag(&match.Count, "", asInt(parseCount[int32])), "count", "end after this `number` of requests")
}

func matchFlagsOf(key kmsg.Key) func(*cobra.Command, *dev.Command) {
	return func(cmd *cobra.Command, command *dev.Command) {
		command.Key = key
		matchFlags(cmd, command)
	}
}

func (o order) command(port *int) *cobra.Command {
	words := strings.Fields(o.usage)
	command := dev.Command{Verb: words[0]}
	names := words[1:]
	cmd := &cobra.Command{Use: o.usage, Short: o.summary, ValidArgsFunction: cobra.NoFileCompletions}
	asJSON := cmd.Flags().Bool("json", false, "print JSON")
	if o.flags != nil {
		o.flags(cmd, &command)
	}
	optional := strings.Count(o.usage, "[")
	cmd.Args = cobra.MatchAll(takes(len(names)-optional, len(names)), func(_ *cobra.Command, args []string) error {
		var problems []error
		for i, arg := range args {
			problems = append(problems, parseOrderArgument(&command, names[i], arg))
		}
		return errors.Join(problems...)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if command.Verb == "heal" && len(args) == 0 {
			command.Verb = "heal-all"
		}
		result, err := sendOrder(cmd, *port, command)
		if err != nil {
			return err
		}
		return o.print(session{args: args, stdout: cmd.OutOrStdout(), asJSON: *asJSON}, result)
	}
	return cmd
}

func sendOrder(cmd *cobra.Command, port int, command dev.Command) (dev.Result, error) {
	if inherited := os.Getenv(dev.SocketVariable); inherited != "" && !cmd.Flags().Changed("port") {
		return dev.Socket(inherited).Send(cmd.Context(), command)
	}
	result, err := dev.SocketOf(port).Send(cmd.Context(), command)
	if errors.Is(err, dev.ErrNoCluster) {
		err = fmt.Errorf("on port %d, %w: start one, or give its --port", port, err)
	}
	return result, err
}

func (o order) print(s session, result dev.Result) error {
	switch {
	case result.Status != nil:
		return s.print(result.Status, func(page output.Page) { printDevStatus(page, result.Status) })
	case result.Fault != nil:
		return s.print(result.Fault, func(page output.Page) { page.Line("Fault %d: %s.", result.Fault.ID, result.Fault.Text) })
	case result.Broker != nil:
		return s.print(result.Broker, func(page output.Page) { page.Line("Broker %d is added, at %s.", result.Broker.ID, result.Broker.Addr) })
	}
	done := o.done
	if len(s.args) > 0 {
		done = strings.Replace(done, "%s", s.args[0], 1)
	}
	return s.print(struct{}{}, func(page output.Page) { page.Line("%s", done) })
}

func printDevStatus(page output.Page, status *dev.Status) {
	page.Row("BROKER", "ADDRESS", "RUNNING", "FENCED")
	for _, b := range status.Brokers {
		page.Row(b.ID, b.Addr, b.Running, b.Fenced)
	}
	page.Break()
	page.Row("CONTROLLER", "ADDRESS", "RUNNING", "ACTIVE")
	for _, k := range status.Controllers {
		page.Row(k.ID, k.Addr, k.Running, k.Active)
	}
	if len(status.Partitions) > 0 {
		page.Break()
		page.Row("TOPIC", "PARTITION", "LEADER", "REPLICAS", "ISR", "LOST RECORDS")
	}
	for _, p := range status.Partitions {
		page.Row(p.Topic, p.ID, p.Leader, output.List(p.Replicas), output.List(p.ISR), p.Lost)
	}
	if len(status.Faults) > 0 {
		page.Break()
		page.Row("FAULT", "HITS", "WHAT")
	}
	for _, f := range status.Faults {
		page.Row(f.ID, f.Hits, f.Text)
	}
}
