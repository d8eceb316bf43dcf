// Package dev lets another process act on a running development cluster.
//
// It uses a Unix socket in a directory of the user's own, so no other user or web page can.
package dev

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/gokraft/gokraft/controller/controllertest"
	"github.com/gokraft/gokraft/metadata"
)

// Command is something to do to a cluster. Its verb says which of the other fields count.
type Command struct {
	Verb string          `json:"verb"`
	Node metadata.NodeID `json:"node"`
	// To is the other end of a link that begins at Node.
	To     metadata.NodeID `json:"to"`
	OneWay bool            `json:"one_way"`
	Delay  time.Duration   `json:"delay"`
	Dir    int32           `json:"dir"`
	Topic  string          `json:"topic"`
	Fault  FaultID         `json:"fault"`

	// Key and Match choose requests, and Code is the error to fail them with.
	Key   kmsg.Key             `json:"key"`
	Match controllertest.Match `json:"match"`
	Code  int16                `json:"code"`
}

// Result is what a command has made or found. Most make nothing.
type Result struct {
	Fault  *Fault  `json:"fault,omitempty"`
	Broker *Broker `json:"broker,omitempty"`
	Status *Status `json:"status,omitempty"`
}

type reply struct {
	Result
	Error string `json:"error"`
}

// Serve carries out commands until the listener is closed, and returns when the last has ended.
func Serve(listener net.Listener, execute func(Command) (Result, error)) {
	var callers sync.WaitGroup
	defer callers.Wait()
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		callers.Go(func() { answer(conn, execute) })
	}
}

func answer(conn net.Conn, execute func(Command) (Result, error)) {
	defer conn.Close()
	const patience = 10 * time.Second
	_ = conn.SetReadDeadline(time.Now().Add(patience)) // If this fails, the read fails too.
	var command Command
	var answer reply
	err := json.NewDecoder(conn).Decode(&command)
	if err == nil {
		answer.Result, err = execute(command)
	}
	if err != nil {
		answer.Error = err.Error()
	}
	_ = conn.SetWriteDeadline(time.Now().Add(patience))
	_ = json.NewEncoder(conn).Encode(answer) // If the reply is lost, the sender reports that.
}

// ErrNoCluster is in the error of Send if it has reached none.
var ErrNoCluster = errors.New(`no "gokraft dev" of yours is running`)

// Send returns when the command has been carried out.
func (s Socket) Send(ctx context.Context, command Command) (Result, error) {
	conn, err := s.dial(ctx)
	if err != nil {
		return Result{}, fmt.Errorf("%w (%w)", ErrNoCluster, err)
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var answer reply
	if err := errors.Join(json.NewEncoder(conn).Encode(command), json.NewDecoder(conn).Decode(&answer)); err != nil {
		return Result{}, fmt.Errorf("the cluster did not answer: %w", err)
	}
	if answer.Error != "" {
		return Result{}, errors.New(answer.Error)
	}
	return answer.Result, nil
}
