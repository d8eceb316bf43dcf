package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/gokraft/gokraft/controller/interop/internal/gokraft"
	"github.com/gokraft/gokraft/controller/interop/internal/process"
)

// cluster is what a suite asks for. A port of 0 stands for any.
type cluster struct {
	brokers, port int
	settings      map[string]string
	sasl          bool
}

// A server runs a command against a fresh cluster, whose brokers are in $KAFKA_BOOTSTRAP_SERVERS.
type server interface {
	run(ctx context.Context, c cluster, dir string, out io.Writer, command ...string) error
}

type dev struct{ program gokraft.Program }

func (d dev) run(ctx context.Context, c cluster, dir string, out io.Writer, command ...string) error {
	args := []string{"dev", "--brokers", fmt.Sprint(c.brokers)}
	if c.port != 0 {
		args = append(args, "--port", fmt.Sprint(c.port))
	}
	if c.sasl {
		args = append(args, "--sasl-user", user+"="+password)
	}
	for name, value := range c.settings {
		args = append(args, "--override", name+"="+value)
	}
	cmd := d.program.Command(ctx, append(append(args, "--"), command...)...)
	cmd.Dir = dir
	// Unlike a kill, this lets dev end its command.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.Stdout, cmd.Stderr = out, out
	return cmd.Run()
}

type fake struct{}

func (fake) run(ctx context.Context, c cluster, dir string, out io.Writer, command ...string) error {
	options := []kfake.Opt{kfake.NumBrokers(c.brokers), kfake.BrokerConfigs(c.settings)}
	if c.port != 0 {
		var ports []int
		for i := range c.brokers {
			ports = append(ports, c.port+i)
		}
		options = append(options, kfake.Ports(ports...))
	}
	if c.sasl {
		options = append(options, kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", user, password))
	}
	if c.settings["auto.create.topics.enable"] != "false" {
		options = append(options, kfake.AllowAutoTopicCreation())
	}
	running, err := kfake.NewCluster(options...)
	if err != nil {
		return err
	}
	defer running.Close()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "KAFKA_BOOTSTRAP_SERVERS="+strings.Join(running.ListenAddrs(), ","))
	process.Tether(cmd)
	cmd.Stdout, cmd.Stderr = out, out
	return cmd.Run()
}

// newProxyAPI answers the two calls to Toxiproxy that sarama makes around every test. There is no proxy, so any call
// that would have one do something fails, and its test with it.
func newProxyAPI() *httptest.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /proxies/{name}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") })
	mux.HandleFunc("POST /reset", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	return httptest.NewServer(mux)
}
