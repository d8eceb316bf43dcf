package interop

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/controller/interop/internal/gokraft"
	"github.com/gokraft/gokraft/controller/interop/internal/kafka"
	"github.com/gokraft/gokraft/controller/interop/internal/process"
	"github.com/gokraft/gokraft/metadata"
)

// firstRelease is the commit of the release that knows only format version 1.
const firstRelease = "5c3f786"

// buildRelease takes a commit from the checkout's history, and builds its command and testdata/agent against it.
func buildRelease(t *testing.T, commit string) (program gokraft.Program, agent string) {
	need(t, "git", "tar")
	source, built := t.TempDir(), t.TempDir()
	archive := filepath.Join(built, "source.tar")
	execute(t, exec.CommandContext(t.Context(), "git", "-C", "../..", "archive", "--output", archive, commit)).says()
	execute(t, exec.CommandContext(t.Context(), "tar", "-xf", archive, "-C", source)).says()
	must(t, os.CopyFS(filepath.Join(source, "agent"), os.DirFS("testdata/agent")))
	build := exec.CommandContext(t.Context(), "go", "build", "-C", source, "-buildvcs=false", "-trimpath", "-o", built, "./cmd/gokraft", "./agent")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	execute(t, build).says()
	return gokraft.Program(filepath.Join(built, "gokraft")), filepath.Join(built, "agent")
}

// upgrade is a quorum that begins with a release, and an agent that stays with it.
type upgrade struct {
	*testing.T
	voters  map[metadata.NodeID]string
	servers map[metadata.NodeID]*gokraft.Server
	client  *controller.Client
	agent   *process.Process
	topics  int
}

func startReleased(t *testing.T, released gokraft.Program, agent string) *upgrade {
	u := &upgrade{
		T:       t,
		voters:  map[metadata.NodeID]string{3001: freeAddr(t), 3002: freeAddr(t), 3003: freeAddr(t)},
		servers: map[metadata.NodeID]*gokraft.Server{},
	}
	for id, addr := range u.voters {
		u.serve(id, addr, released)
	}
	addrs := slices.Collect(maps.Values(u.voters))
	var err error
	u.client, err = controller.Dial(addrs...)
	must(t, err)
	t.Cleanup(func() { _ = u.client.Close() })
	u.agent, err = process.Start(exec.CommandContext(t.Context(), agent, addrs...), filepath.Join(t.TempDir(), "output"))
	must(t, err)
	killAtEnd(t, "the agent", u.agent)
	u.awaitAgent("started")
	return u
}

func (u *upgrade) serve(id metadata.NodeID, addr string, program gokraft.Program) {
	settings := kafka.ControllerSettings(id, addr).With(kafka.BootstrapServers(u.voters[3001], u.voters[3002]))
	if u.voters[id] != "" {
		settings = kafka.ControllerSettings(id, addr).With(kafka.Voters(u.voters))
	}
	u.servers[id] = &gokraft.Server{Program: program, ClusterID: clusterID, Dir: u.TempDir(), Settings: settings}
	must(u.T, u.servers[id].Start(u.Context()))
	killAtEnd(u.T, fmt.Sprint("controller ", id), u.servers[id])
}

func (u *upgrade) awaitAgent(line string) {
	eventually(u.T, "the agent says "+line, func() error {
		if !u.agent.Running() {
			u.Fatal("the agent has stopped")
		}
		if !strings.Contains(u.agent.Output(), line+"\n") {
			return errors.New("it has not")
		}
		return nil
	})
}

// wantAgentAtWork shows that the agent has read the whole log so far.
func (u *upgrade) wantAgentAtWork() {
	u.topics++
	name := fmt.Sprint("t", u.topics)
	_, err := u.client.CreateTopic(bounded(u.T), controller.TopicSpec{Name: name, Assignment: [][]metadata.NodeID{{1}}})
	must(u.T, err)
	u.awaitAgent("lead " + name)
}

// replace restarts a node with another program, and makes it the active controller.
func (u *upgrade) replace(id metadata.NodeID, program gokraft.Program) {
	must(u.T, u.servers[id].Stop(bounded(u.T)))
	u.servers[id].Program = program
	must(u.T, u.servers[id].Start(u.Context()))
	u.activate(id)
	u.wantAgentAtWork()
}

func (u *upgrade) activate(id metadata.NodeID) {
	eventually(u.T, fmt.Sprint("controller ", id, " is active"), func() error { return u.client.HandOver(attempt(u.T), id) })
}

func (u *upgrade) commit() error {
	return u.client.Commit(bounded(u.T), controller.Txn{Put: map[string][]byte{"checkpoint/7": []byte("41")}})
}

func (u *upgrade) startLabelledBroker() error {
	agent, err := broker.Start(bounded(u.T), u.client, broker.Config{ID: 2, Addr: "127.0.0.1:9192", Labels: map[string]string{"version": "2"}})
	if err != nil {
		return err
	}
	return agent.Shutdown(bounded(u.T))
}

func (u *upgrade) wantRefusal(err error, text string) {
	u.Helper()
	if !errors.Is(err, kerr.UnsupportedVersion) || !strings.Contains(err.Error(), text) {
		u.Fatalf("got %v, want a refusal with %q", err, text)
	}
}

func TestAQuorumOfTheReleaseIsUpgradedNodeByNode(t *testing.T) {
	t.Parallel()
	released, agent := buildRelease(t, firstRelease)
	current := command(t)
	u := startReleased(t, released, agent)
	u.wantRefusal(u.commit(), "does not answer Commit")
	u.wantRefusal(u.startLabelledBroker(), "a broker with Labels needs every voter")

	u.replace(3001, current)
	u.replace(3002, current)
	u.wantRefusal(u.commit(), "voter 3003 runs a release")
	u.wantRefusal(u.startLabelledBroker(), "voter 3003 runs a release")

	// While nothing new is stored, a node can go back, but only after a clean stop has emptied its journal.
	u.servers[3002].Kill()
	execute(t, released.Command(bounded(t), "serve", filepath.Join(u.servers[3002].Dir, "server.properties"))).
		failsWith("has format version 101", "upgrade gokraft")
	must(t, u.servers[3002].Start(t.Context()))
	u.activate(3002)
	u.replace(3002, released)
	u.replace(3003, current)
	u.wantRefusal(u.commit(), "voter 3002 runs a release")
	u.replace(3002, current)
	must(t, u.commit())
	must(t, u.startLabelledBroker())
	u.wantAgentAtWork()
	execute(t, released.Command(bounded(t), "log", "--bootstrap", u.voters[3001])).says(`commit "checkpoint/7"`, "NoOpRecord")

	newcomer := freeAddr(t)
	u.serve(3004, newcomer, released)
	eventually(t, "the released node is refused as a voter", func() error {
		err := u.client.AddVoter(attempt(t), 3004, newcomer)
		if !errors.Is(err, kerr.UnsupportedVersion) {
			return errors.Join(errors.New("it is not"), err)
		}
		return nil
	})

	backup := filepath.Join(t.TempDir(), "backup")
	execute(t, current.Command(bounded(t), "backup", backup, "--bootstrap", u.voters[3001])).says()
	execute(t, released.Command(bounded(t), "log", backup)).failsWith("format version 2", "upgrade gokraft")
	for id := range u.voters {
		u.activate(id) // It has then applied the whole log.
		server := u.servers[id]
		must(t, server.Stop(bounded(t)))
		settings := filepath.Join(server.Dir, "server.properties")
		execute(t, released.Command(bounded(t), "serve", settings)).failsWith("has format version 2", "upgrade gokraft")
		must(t, server.Start(t.Context()))
	}
	execute(t, current.Command(bounded(t), "values", "get", "checkpoint/7", "--bootstrap", u.voters[3001]+","+u.voters[3002]+","+u.voters[3003])).says("^41$")
}
