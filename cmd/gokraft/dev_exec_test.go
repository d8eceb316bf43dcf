package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDevRunsACommandAndEndsAsItDoes(t *testing.T) {
	withoutHome(t)
	r := gokraftReading(t, "input", "dev", "--brokers", "2", "--", "sh", "-c", `cat; echo " $KAFKA_BOOTSTRAP_SERVERS $GOKRAFT_CONTROLLERS"`)
	r.succeeds("input 127.0.0.1:")
	if strings.Count(r.stdout, "127.0.0.1:") != 5 || strings.Count(r.stdout, "\n") != 1 || strings.Contains(r.stdout, ":9092,") {
		t.Errorf("the output is %q", r.stdout)
	}
	gokraft(t, "dev", "--", "sh", "-c", "exit 7").fails(7, "sh has failed: exit status 7", "timeline", "broker 3 is ready")
	gokraft(t, "dev", "--", "sh", "-c", "kill -9 $$").fails(137, "killed")
	gokraft(t, "dev", "--", "./absent").fails(exitFailed, "./absent has failed")
	gokraft(t, "dev", "--").fails(exitMisuse, "nothing follows --")
	gokraft(t, "dev", "true").fails(exitMisuse, "put -- before it")
}

// standInForCommand runs a command that succeeds when act has returned, and gives the test its way to the cluster.
func standInForCommand(t *testing.T, act func(firstBroker string, interrupt func())) result {
	withoutHome(t)
	stdin, toCommand, err := os.Pipe()
	must(t, err)
	defer stdin.Close()
	defer toCommand.Close()
	fromCommand, stdout := io.Pipe()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	args := []string{"dev", "--override", "broker.session.timeout.ms=500", "--",
		"sh", "-c", `echo "$GOKRAFT_DEV_SOCKET $KAFKA_BOOTSTRAP_SERVERS"; exec cat`}
	var stderr strings.Builder
	status := make(chan int, 1)
	go func() {
		defer stdout.Close()
		status <- run(ctx, args, stdin, stdout, &stderr)
	}()
	line, err := bufio.NewReader(fromCommand).ReadString(',')
	must(t, err)
	socket, first, _ := strings.Cut(strings.TrimSuffix(line, ","), " ")
	t.Setenv("GOKRAFT_DEV_SOCKET", socket)
	act(first, interrupt)
	if ctx.Err() == nil {
		must(t, toCommand.Close())
	}
	return result{t, args, <-status, "", stderr.String()}
}

func TestDevFailsIfTheClusterBreaksThoughTheCommandSucceeds(t *testing.T) {
	standInForCommand(t, func(addr string, _ func()) {
		gokraft(t, "dev", "stop", "1").succeeds()
		// With its port taken, the broker fails by itself. The cluster reports that as it does a breach.
		squatter, err := new(net.ListenConfig).Listen(t.Context(), "tcp", addr)
		must(t, err)
		t.Cleanup(func() { _ = squatter.Close() })
		gokraft(t, "dev", "restart", "1")
		// This order meets the failure. It must not take it for its own, and so hide it from the run.
		gokraft(t, "dev", "settle")
	}).fails(exitFailed, "broken invariant: broker 1 has failed", "timeline")
}

func TestDevPassesAnInterruptOn(t *testing.T) {
	standInForCommand(t, func(_ string, interrupt func()) { interrupt() }).fails(143, "terminated")
}

func TestDevRefusesAPlaceForItsSocketThatOthersCanUse(t *testing.T) {
	dir := filepath.Join(withoutHome(t), fmt.Sprint("gokraft-", os.Getuid()))
	must(t, os.Mkdir(dir, 0o750))
	gokraft(t, "dev", "--", "true").fails(exitFailed, "only you can use", "TMPDIR")
	gokraft(t, "dev", "status").fails(exitFailed, "only you can use")
}
