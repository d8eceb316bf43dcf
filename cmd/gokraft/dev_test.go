package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/gokraft/gokraft/metadata"
)

// background is a command that runs until the test ends.
type background struct {
	t      *testing.T
	lines  chan string
	stderr strings.Builder
	status int
	stop   func()
}

func inBackground(t *testing.T, args ...string) *background {
	ctx, interrupt := context.WithCancel(t.Context())
	b := &background{t: t, lines: make(chan string, 10_000)}
	reader, writer := io.Pipe()
	go func() {
		b.status = run(ctx, args, strings.NewReader(""), writer, &b.stderr)
		_ = writer.Close()
	}()
	go func() {
		defer close(b.lines)
		for lines := bufio.NewScanner(reader); lines.Scan(); {
			b.lines <- lines.Text()
		}
	}()
	b.stop = func() {
		interrupt()
		for running := true; running; {
			_, running = <-b.lines
		}
	}
	t.Cleanup(b.stop)
	return b
}

// next returns the next line that has a fragment, or nothing if the command ends first.
func (b *background) next(fragment string) string {
	for line := range b.lines {
		if strings.Contains(line, fragment) {
			return line
		}
	}
	return ""
}

func (b *background) prints(fragment string) {
	b.t.Helper()
	if b.next(fragment) == "" {
		b.t.Fatalf("it ended with status %d before printing %q: %s", b.status, fragment, &b.stderr)
	}
}

// withoutHome also gives the test a place of its own for control sockets, and returns it.
func withoutHome(t *testing.T) string {
	dir, err := os.MkdirTemp("", "dev") // t.TempDir is too long for a socket's name
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	t.Setenv("TMPDIR", dir)
	for _, name := range []string{"HOME", "XDG_CACHE_HOME", "GOKRAFT_DEV_SOCKET"} {
		t.Setenv(name, "")
	}
	return dir
}

// startDev needs ports in a row, which the system does not hand out. It tries some below those that it does.
func startDev(t *testing.T, args ...string) (cluster *background, port string) {
	withoutHome(t)
	for {
		port = strconv.Itoa(20_000 + rand.IntN(10_000))
		cluster = inBackground(t, append([]string{"dev", "--port", port}, args...)...)
		if cluster.next(":"+port) != "" {
			return cluster, port
		} else if !strings.Contains(cluster.stderr.String(), "has no port") {
			t.Fatal(&cluster.stderr)
		}
	}
}

func TestDevAtARelease(t *testing.T) {
	cluster, port := startDev(t, "--release-version", "3.9", "--controllers", "1", "--brokers", "1")
	cluster.prints("Ready")
	gokraft(t, "log", "--bootstrap", "127.0.0.1:"+port).succeeds(`name="metadata.version" featureLevel=21`)
}

func TestDev(t *testing.T) {
	cluster, port := startDev(t)
	cluster.prints("Records live in memory")
	cluster.prints("Ready")
	client, err := kgo.NewClient(kgo.SeedBrokers("127.0.0.1:"+port), kgo.AllowAutoTopicCreation())
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	if err := client.ProduceSync(t.Context(), &kgo.Record{Topic: "orders"}).FirstErr(); err != nil {
		t.Fatal(err)
	}
	cluster.prints(`create topic "orders"`)

	gokraft(t, "dev", "restart", "2", "--port", port).succeeds("Node 2 is restarted")
	cluster.prints("broker 2 shut down")
	gokraft(t, "dev", "kill", "1002", "--port", port).succeeds("Node 1002 is killed")
	cluster.prints("controller 1002 is killed")

	gokraft(t, "dev", "kill", "7", "--port", port).fails(exitFailed, "the ids are [1 2 3 1001 1002 1003]")
	gokraft(t, "dev", "kill", "one", "--port", port).fails(exitMisuse, "is no node's id")
	gokraft(t, "dev", "kill", "1").fails(exitFailed, "on port 9092", "give its --port")
	gokraft(t, "dev", "--port", port).fails(exitFailed, "choose others with --port")
	gokraft(t, "dev", "--ui-port", "8080").fails(exitMisuse, "without --ui")
	gokraft(t, "dev", "--brokers", "0").fails(exitMisuse, "at least 1")
	gokraft(t, "dev", "kill", "1", "--port", port).succeeds()
}

func TestDevFromASnapshot(t *testing.T) {
	id := metadata.TopicID{1}
	replicas := metadata.NodesOf(0, 1001)
	builder := metadata.NewBuilder(new(metadata.Image))
	must(t, builder.Apply(metadata.Batch{Records: []metadata.Record{
		&metadata.RegisterBrokerRecord{Broker: 0}, &metadata.RegisterBrokerRecord{Broker: 1001}, &metadata.TopicRecord{Name: "orders", ID: id},
		&metadata.PartitionRecord{TopicID: id, Leader: 1001, Replicas: replicas, ISR: replicas},
		&metadata.ConfigRecord{Resource: metadata.TopicResource("orders"), Name: "cleanup.policy", Value: metadata.Some("compact")},
	}}))
	var snapshot bytes.Buffer
	must(t, builder.Image().WriteSnapshot(&snapshot))
	path := filepath.Join(t.TempDir(), "00000000000000000005-0000000000.checkpoint")
	must(t, os.WriteFile(path, snapshot.Bytes(), 0o600))

	fromDirectory, _ := startDev(t, "--layout", filepath.Dir(path))
	fromDirectory.prints("gokraft dev kill 0")
	fromDirectory.stop()

	cluster, port := startDev(t, "--layout", path)
	cluster.prints("Controllers, from id 2001")
	cluster.prints("Unlike in the file, topics are empty")
	cluster.prints("gokraft dev kill 0")
	gokraft(t, "dev", "restart", "1001", "--port", port).succeeds()
	cluster.prints("orders-0: leader 1001 -> 0")

	gokraft(t, "dev", "--layout", path, "--brokers", "2").fails(exitMisuse, "brokers")
	gokraft(t, "dev", "--layout", "dev_test.go").fails(exitFailed, "name a backup")
}

func TestATakenPortIsKnownByWindowsNumberToo(t *testing.T) {
	for errno, want := range map[syscall.Errno]bool{syscall.EADDRINUSE: true, 10048: true, 10049: false} {
		if got := portIsTaken(fmt.Errorf("bind: %w", errno)); got != want {
			t.Errorf("portIsTaken is %v for the error number %d", got, uintptr(errno))
		}
	}
}
