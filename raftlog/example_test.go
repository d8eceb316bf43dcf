package raftlog_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"sync/atomic"

	"github.com/gokraft/gokraft/raftlog"
)

// counter adds up the bytes in the log.
type counter struct{ total atomic.Int64 }

func (c *counter) Apply(entry raftlog.Entry) error {
	c.total.Add(int64(len(entry.Data)))
	return nil
}

func (c *counter) Snapshot() func(io.Writer) error {
	total := c.total.Load()
	return func(w io.Writer) error {
		_, err := fmt.Fprint(w, total)
		return err
	}
}

func (c *counter) Restore(r io.Reader) error {
	var total int64
	_, err := fmt.Fscan(r, &total)
	c.total.Store(total)
	return err
}

// A quorum of one, in memory. For three on disk, set Dir and Voters instead.
func Example() {
	state := new(counter)
	node, err := raftlog.Open(raftlog.Config{ClusterID: "example", Memory: new(raftlog.Memory)}, state)
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	ctx := context.Background()
	leadership, err := node.Lead(ctx)
	if err == nil {
		_, err = leadership.Propose(ctx, []byte("hello"))
	}
	fmt.Println(state.total.Load(), err)
	// Output: 5 <nil>
}
