package dev

import (
	"errors"
	"strings"
	"sync"

	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

// Operator carries out commands on a cluster.
type Operator struct {
	cluster *controllertest.Cluster

	// turn is held during a command. The cluster keeps all errors in one place, so that is how a command knows its own.
	turn   sync.Mutex
	broken error
	// nodeFaults has the last fault of each verb on each node, which may have been undone since.
	nodeFaults map[nodeFault]*controllertest.Fault

	mu       sync.Mutex
	faultIDs map[*controllertest.Fault]FaultID
	lastID   FaultID
}

type nodeFault struct {
	verb string
	node metadata.NodeID
}

// NewOperator takes a cluster that was started without a test.
func NewOperator(cluster *controllertest.Cluster) *Operator {
	return &Operator{cluster: cluster, nodeFaults: map[nodeFault]*controllertest.Fault{}}
}

// Execute carries out a command, after any that is under way. It does not wait for the cluster to react.
func (o *Operator) Execute(command Command) (Result, error) {
	if command.Verb == "status" {
		return Result{Status: o.status()}, nil
	}
	o.turn.Lock()
	defer o.turn.Unlock()
	result, err := o.carryOut(command)
	return result, errors.Join(err, o.collect(o.cluster.Err()))
}

// collect takes an error of the cluster's, and remembers it if it is more than a command's mistake.
func (o *Operator) collect(err error) error {
	if err == nil {
		return nil
	}
	reworded := Reword(err)
	if errors.Is(err, controllertest.ErrBroken) && o.broken == nil {
		o.broken = reworded
	}
	return reworded
}

// Broken returns the first breach that the audit has found. While a command is under way it has no news.
func (o *Operator) Broken() error {
	if !o.turn.TryLock() {
		return nil
	}
	defer o.turn.Unlock()
	_ = o.collect(o.cluster.Err()) // Between commands there are only errors that it remembers.
	return o.broken
}

// Close stops the cluster, which ends any command, and returns the first breach.
func (o *Operator) Close() error {
	err := o.cluster.Close()
	o.turn.Lock()
	defer o.turn.Unlock()
	_ = o.collect(err) // Other errors, such as that of a command that was cut short, do not fail the run.
	return o.broken
}

// Reword puts an error of the test kit's in the terms of the command line, and leaves out the timeline.
func Reword(err error) error {
	text, _, _ := strings.Cut(err.Error(), "\ntimeline:\n")
	text = strings.NewReplacer(
		"controllertest: invalid options: ", "",
		"controllertest: ", "",
		"Options.LogDirs", "--log-dirs",
		"GroupSessionTimeout", "group.consumer.session.timeout.ms",
		"GroupHeartbeatInterval", "group.consumer.heartbeat.interval.ms",
		"leave Match.Topic empty", "leave out --topic",
	).Replace(text)
	var lines []error
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, errors.New(line))
	}
	return errors.Join(lines...)
}
