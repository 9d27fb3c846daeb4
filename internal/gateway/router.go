package gateway

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillhttp"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

// A router hands each request to the handler of its route.
type router struct {
	routes     []boundRoute // the most specific first
	healthPath string
	stall      time.Duration
	tunnels    sync.WaitGroup // the requests that ask for an upgrade
}

type boundRoute struct {
	path, host string // path has no slash at its end
	handler    http.Handler
}

func newRouter(s *Settings, guard *spillway.Guard, upstreams *upstreams) *router {
	rt := &router{healthPath: cmp.Or(s.HealthPath, defaultHealthPath), stall: s.Timeouts.Stall}
	for _, r := range s.routes() {
		opts := []spillhttp.Option{spillhttp.WithTrustedProxies(s.TrustedProxies...)}
		if s.QuotaHeaders {
			opts = append(opts, spillhttp.WithQuotaHeaders())
		}
		hasFallback := r.Fallback != Fallback{}
		if hasFallback {
			opts = append(opts, spillhttp.WithBlocked(r.Fallback.forBlocked(s.QuotaHeaders)))
		}
		var handler http.Handler = upstreams.pool(r.Upstreams)
		if guard != nil {
			handler = spillhttp.Middleware(guard, opts...)(handler)
		}
		if hasFallback {
			handler = r.Fallback.beneath(handler)
		}
		rt.routes = append(rt.routes, boundRoute{r.Path, r.Host, handler})
	}
	slices.SortFunc(rt.routes, func(a, b boundRoute) int {
		return cmp.Or(len(b.path)-len(a.path), len(b.host)-len(a.host))
	})
	return rt
}

func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		r = withImpatientBody(w, r, rt.stall)
	}
	if r.URL.Path == rt.healthPath {
		w.Header().Set("Cache-Control", "no-store")
		_, _ = io.WriteString(w, "ok\n") // the client has gone, which is no concern of ours
		return
	}
	upgrade := r.Header["Upgrade"]
	if r.Method == http.MethodConnect || r.URL.Opaque != "" || slices.ContainsFunc(upgrade, isUnprintable) {
		// Further in, these would be taken for an upstream's failure.
		writeProblem(w, http.StatusBadRequest)
		return
	}
	if upgrade != nil {
		rt.tunnels.Add(1)
		defer rt.tunnels.Done()
	}
	path := route.Clean(r.URL.Path)
	for i := range rt.routes {
		if candidate := &rt.routes[i]; candidate.matches(path, r.Host) {
			candidate.handler.ServeHTTP(w, r)
			return
		}
	}
	writeProblem(w, http.StatusNotFound)
}

func (b *boundRoute) matches(path, host string) bool {
	rest, ok := strings.CutPrefix(path, b.path)
	return ok && (rest == "" || rest[0] == '/') &&
		(b.host == "" || b.host == foldHost((&url.URL{Host: host}).Hostname()))
}

func foldHost(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

func isUnprintable(text string) bool {
	return strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' })
}

// awaitTunnels waits for what [http.Server.Shutdown] does not, and must follow it.
func (rt *router) awaitTunnels(ctx context.Context) error {
	done := make(chan struct{})
	go func() {
		rt.tunnels.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
