package metrics

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gokraft/gokraft/controller"
)

// readyTimeout is within the second that Kubernetes gives a probe.
const readyTimeout = 900 * time.Millisecond

// Handler serves three paths, to anyone who can reach it:
//
//   - /metrics: the node's, the Go runtime's and the process's.
//   - /healthz: 200 unless the node has stopped. It needs no quorum, since a restart would not bring one.
//   - /readyz: 200 if there is an active controller and this node has caught up with it.
func Handler(node *controller.Node) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(NewCollector(node), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answer(w, node.Err()) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
		defer cancel()
		answer(w, node.Ready(ctx))
	})
	return mux
}

func answer(w http.ResponseWriter, err error) {
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
