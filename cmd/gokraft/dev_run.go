package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/dev"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/output"
	"github.com/gokraft/gokraft/controller/controllertest"
)

// devCluster is a cluster that takes orders.
type devCluster struct {
	*controllertest.Cluster
	operator *dev.Operator
	socket   dev.Socket
}

// runDev runs a cluster until it is interrupted or, if there is a command, until that ends.
func runDev(cmd *cobra.Command, f *devFlags, command []string) (err error) {
	ctx := cmd.Context()
	cluster, err := controllertest.Start(f.options)
	if portIsTaken(err) {
		return fmt.Errorf("%w; a port is taken, so choose others with --port or --controller-port", dev.Reword(err))
	} else if err != nil {
		return dev.Reword(err)
	}
	_, portText, _ := net.SplitHostPort(cluster.Addrs()[0])
	port, _ := strconv.Atoi(portText)
	d := devCluster{cluster, dev.NewOperator(cluster), dev.SocketOf(port)}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer func() {
		// A command that has met the breach has already put it in err.
		if broken := d.operator.Close(); broken != nil && !strings.Contains(fmt.Sprint(err), broken.Error()) {
			err = errors.Join(err, broken)
		}
	}()
	control, err := d.socket.Listen(ctx)
	if err != nil {
		return err
	}
	defer control.Close()
	tasks.Go(func() { dev.Serve(control, d.operator.Execute) })

	out := cmd.OutOrStdout()
	if len(command) > 0 {
		out = cmd.ErrOrStderr() // The standard output is the command's.
	}
	next := len(cluster.Timeline())
	introduce(cluster, out)
	if ip := f.options.Listen; ip.IsValid() && !ip.IsLoopback() && len(f.logins) == 0 {
		fmt.Fprintf(out, "Anyone who reaches %v can read and change everything. To demand a login, give --sasl-user.\n", ip)
	}
	if f.ui.on {
		url, stop, err := serveUI(ctx, f, cluster, func(order dev.Command) error {
			_, err := d.operator.Execute(order)
			return err
		})
		if err != nil {
			return err
		}
		defer stop()
		fmt.Fprintf(out, "The page:                   %s\n", url)
	}
	if len(command) > 0 {
		return d.test(cmd, command)
	}
	if settings := f.options.Configs; strings.EqualFold(settings["auto.create.topics.enable"], "true") {
		fmt.Fprintf(out, "Topics are created on demand, with %s replicas. ", strings.TrimSpace(settings["default.replication.factor"]))
	}
	fmt.Fprintln(out, "Records live in memory, and are gone when this stops.")
	fmt.Fprintf(out, "Ready. In another terminal, try: gokraft dev kill %d --port %d\n", cluster.Brokers()[0].ID(), port)
	d.follow(ctx, next, out)
	return nil
}

func introduce(cluster *controllertest.Cluster, out io.Writer) {
	var ids []int32
	for _, b := range cluster.Brokers() {
		ids = append(ids, b.ID())
	}
	brokers := fmt.Sprint("Brokers, from id ", ids[0], ":")
	if consecutive := int(ids[len(ids)-1]-ids[0]) == len(ids)-1; !consecutive {
		brokers = fmt.Sprint("Brokers ", ids, ":")
	}
	fmt.Fprintf(out, "%-27s %s\n", brokers, strings.Join(cluster.Addrs(), ","))
	fmt.Fprintf(out, "%-27s %s\n", fmt.Sprint("Controllers, from id ", cluster.Controllers()[0].ID(), ":"), strings.Join(cluster.ControllerAddrs(), ","))
	for _, omission := range cluster.Omissions() {
		fmt.Fprintf(out, "Unlike in the file, %s.\n", output.Escape(omission))
	}
}

// follow prints the timeline from an event on, until ctx ends or the cluster is broken.
func (d devCluster) follow(ctx context.Context, next int, out io.Writer) {
	for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
		broken := d.operator.Broken()
		if events := d.Timeline().From(next); len(events) > 0 {
			printEvents(out, events)
			next = events[len(events)-1].Number + 1
		}
		if broken != nil {
			return
		}
	}
}

func printEvents(out io.Writer, events controllertest.Timeline) {
	for _, event := range events {
		event.Text = output.Escape(event.Text)
		fmt.Fprint(out, controllertest.Timeline{event})
	}
}

func portIsTaken(err error) bool {
	const onWindows = syscall.Errno(10048) // WSAEADDRINUSE. There, no socket returns package syscall's EADDRINUSE.
	return errors.Is(err, syscall.EADDRINUSE) || errors.Is(err, onWindows)
}
