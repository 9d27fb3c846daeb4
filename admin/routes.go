package admin

import (
	"embed"
	"encoding/json"
	"io/fs"
	"net/http"

	"github.com/spillway-go/spillway"
)

//go:embed index.html assets
var files embed.FS

// routes returns all that is served, as if it were mounted at "/".
func routes(guard *spillway.Guard, s settings) *http.ServeMux {
	mux, g := http.NewServeMux(), newGate(s)
	mux.Handle("GET /{$}", serveFile("index.html"))
	assets, _ := fs.Glob(files, "assets/*") // fails only for a bad pattern
	for _, name := range assets {
		mux.Handle("GET /"+name, serveFile(name))
	}

	mux.Handle("GET /api/overview", endpoint(g, viewer, func(*http.Request, role) (map[string]int, error) {
		return map[string]int{"rules": len(guard.Rules())}, nil
	}))

	if s.metrics != nil {
		mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
			if _, err := g.admit(r, viewer); err != nil {
				writeProblem(w, err)
				return
			}
			s.metrics.ServeHTTP(w, r)
		})
	}
	return mux
}

func serveFile(name string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, files, name) }
}

// endpoint serves what answer returns, as JSON, to requests that have the role needed.
func endpoint[T any](g gate, needed role, answer func(*http.Request, role) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var body T
		who, err := g.admit(r, needed)
		if err == nil {
			body, err = answer(r, who)
		}
		if err != nil {
			writeProblem(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(body) // fails only if the client has left
	}
}
