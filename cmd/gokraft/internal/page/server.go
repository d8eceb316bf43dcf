package page

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"

	"github.com/gokraft/gokraft/cmd/gokraft/internal/dev"
)

// Live is the page for a running cluster.
type Live struct {
	// Port is the one on 127.0.0.1 where it is served.
	Port     int
	Recorder *Recorder
	Class    *Class
	Execute  func(dev.Command) error
}

// Handler serves the page, and what it asks for.
func (l Live) Handler() (http.Handler, error) {
	html, err := Recording{Title: "gokraft dev"}.HTML()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(html) })
	mux.HandleFunc("GET /steps/{number}", numbered(func(from int) (any, bool) { return l.Recorder.since(from), true }))
	mux.HandleFunc("GET /scenes/{number}", numbered(func(step int) (any, bool) {
		found := l.Recorder.sceneOf(step)
		return found, found != nil
	}))
	mux.HandleFunc("GET /scenes/now", func(w http.ResponseWriter, _ *http.Request) { sendJSON(w, l.Recorder.present()) })
	mux.HandleFunc("POST /orders", posted(func(_ context.Context, command dev.Command) error { return l.Execute(command) }))
	mux.HandleFunc("POST /requests", posted(l.Class.carryOut))
	return l.guard(mux), err
}

// guard keeps out other web pages, which can make a browser send requests to loopback, or point a name of their own at it.
func (l Live) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ours := false
		for _, name := range []string{"127.0.0.1", "localhost"} {
			ours = ours || r.Host == fmt.Sprint(name, ":", l.Port) || (l.Port == 80 && r.Host == name)
		}
		origin := r.Header.Get("Origin")
		site := r.Header.Get("Sec-Fetch-Site")
		followsLink := r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"
		foreign := (origin != "" && origin != "http://"+r.Host) || (site != "" && site != "same-origin" && site != "none" && !followsLink)
		if !ours || foreign {
			http.Error(w, fmt.Sprintf("only the page at http://127.0.0.1:%d/ is answered", l.Port), http.StatusForbidden)
			return
		}
		w.Header().Set("Content-Security-Policy", "frame-ancestors 'none'")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func numbered(find func(number int) (value any, found bool)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		number, err := strconv.ParseUint(r.PathValue("number"), 10, 31)
		value, found := find(int(number))
		if err != nil || !found {
			http.Error(w, fmt.Sprintf("there is no such step: only the last %d are kept", keptSteps), http.StatusNotFound)
			return
		}
		sendJSON(w, value)
	}
}

func sendJSON[Value any](w http.ResponseWriter, value Value) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // If the write fails, the page asks again.
}

func posted[Body any](carryOut func(context.Context, Body) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// No form can send this type, even from a browser too old to name its origin.
		if r.Header.Get("Content-Type") != "application/json" {
			http.Error(w, "send it as application/json", http.StatusUnsupportedMediaType)
			return
		}
		var body Body
		err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 4<<10)).Decode(&body)
		if err == nil {
			err = carryOut(r.Context(), body)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	}
}
