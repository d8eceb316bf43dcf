package main

import (
	"fmt"
	"hash/crc32"
	"log/slog"
	"net/http"
	"net/url"
	"sync"

	"github.com/gokraft/gokraft/controller"
	"github.com/gokraft/gokraft/controller/broker"
	"github.com/gokraft/gokraft/metadata"
)

type service struct {
	id   metadata.NodeID
	node *controller.Node

	mu    sync.Mutex
	owned map[metadata.PartitionID]broker.Role // each counts until its context ends
}

func (s *service) take(role broker.Role) {
	if role.Duty != broker.Lead {
		return
	}
	slog.Info("owning a shard", "shard", role.Partition.ID, "token", role.Token)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.owned[role.Partition.ID] = role
}

func (s *service) owns(shard metadata.PartitionID) (broker.Role, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	role, ok := s.owned[shard]
	return role, ok && role.Context.Err() == nil
}

func (s *service) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /jobs/{name}", s.submit)
	return mux
}

func (s *service) submit(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	shard := metadata.PartitionID(crc32.ChecksumIEEE([]byte(name)) % shards)

	if role, ok := s.owns(shard); ok {
		// A real job would stop when role.Context ends, and send role.Token with each write to its database.
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintf(w, "process %d ran %q in shard %d with token %d\n", role.Partition.Leader, name, shard, role.Token)
		return
	}
	// The lookup is local and takes no lock, so it can be on every request's path.
	if owner, ok := s.node.Image().Leader(topic, shard); ok && owner.ID != s.id {
		there := url.URL{Scheme: "http", Host: owner.Addr, Path: r.URL.Path, RawPath: r.URL.RawPath}
		http.Redirect(w, r, there.String(), http.StatusTemporaryRedirect)
		return
	}
	w.Header().Set("Retry-After", "1")
	http.Error(w, fmt.Sprintf("shard %d has no owner at the moment", shard), http.StatusServiceUnavailable)
}
