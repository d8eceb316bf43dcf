package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/dev"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/page"
	"github.com/gokraft/gokraft/cmd/gokraft/internal/scene"
	"github.com/gokraft/gokraft/controller/controllertest"
)

type uiOptions struct {
	on   bool
	port uint16
}

// serveUI serves the web page until stop is called.
func serveUI(ctx context.Context, f *devFlags, cluster *controllertest.Cluster, execute func(dev.Command) error) (url string, stop func(), _ error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", fmt.Sprint("127.0.0.1:", f.ui.port))
	if err != nil {
		return "", nil, fmt.Errorf("the page has no port: %w; choose another with --ui-port", err)
	}
	recorder := page.NewRecorder(cluster, scene.Timers{
		SessionTimeout: f.millis("broker.session.timeout.ms", 9*time.Second),
		MaxReplicaLag:  f.millis("replica.lag.time.max.ms", 30*time.Second),
	})
	handler, err := page.Live{
		Port: listener.Addr().(*net.TCPAddr).Port, Recorder: recorder, Execute: execute,
		Class: &page.Class{Cluster: cluster, Recorder: recorder, NeedsLogin: len(f.logins) > 0},
	}.Handler()
	if err != nil {
		_ = listener.Close()
		return "", nil, err
	}
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	ctx, cancel := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	tasks.Go(func() { _ = server.Serve(listener) }) // Serve always ends in an error, once the server is closed.
	tasks.Go(func() {
		for tick := time.Tick(200 * time.Millisecond); ; recorder.Look() {
			select {
			case <-tick:
			case <-ctx.Done():
				return
			}
		}
	})
	return fmt.Sprintf("http://%s/", listener.Addr()), func() {
		cancel()
		_ = server.Close()
		tasks.Wait()
	}, nil
}

// millis returns a time that --override may have set. The cluster has refused a faulty one by now.
func (f *devFlags) millis(key string, byDefault time.Duration) time.Duration {
	if millis, err := strconv.Atoi(strings.TrimSpace(f.options.Configs[key])); err == nil {
		return time.Duration(millis) * time.Millisecond
	}
	return byDefault
}
