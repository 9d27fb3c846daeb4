package rulebook

import (
	"strings"
	"sync/atomic"

	"github.com/spillway-go/spillway/internal/syntax/pattern"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

// A Router names requests by the routes that the rules name.
type Router struct {
	table *route.Table
	// A regular expression cannot be a route. Those that seem meant for one are watched, so that
	// a rule is reported when it misses a request.
	watched    pattern.Index[*watchedRegex]
	unreported atomic.Int64
	report     func(s Shadow, resource string)
}

type watchedRegex struct {
	Shadow
	matcher  *pattern.List
	isBare   bool
	reported atomic.Bool
}

// A Shadow is a rule whose pattern matches requests that it does not get.
type Shadow struct{ Rule, Pattern string }

// Find is as [route.Table.Find].
func (r *Router) Find(method, path string) string {
	resource := r.table.Find(method, path)
	if r.unreported.Load() > 0 {
		r.reportMisses(route.Method(method)+" "+route.Clean(route.Decode(path)), resource)
	}
	return resource
}

func (r *Router) reportMisses(request, resource string) {
	for _, w := range r.watched.Matching(withoutMethod(request), r.watched.Matching(request, nil)) {
		gets := w.matcher.Match(resource) || w.isBare && w.matcher.Match(withoutMethod(resource))
		if !gets && route.Split(resource) == nil && !w.reported.Swap(true) {
			r.unreported.Add(-1)
			r.report(w.Shadow, resource)
		}
	}
}

func withoutMethod(resource string) string {
	_, path, _ := strings.Cut(resource, " ")
	return path
}

// Routes returns the router of the rules in force. It may be called at any time. The router
// is made when it is first asked for after a change.
func (b *Book) Routes() *Router {
	if router := b.routes.Load(); router != nil {
		return router
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	b.routing.Lock()
	defer b.routing.Unlock()
	if b.routes.Load() == nil {
		b.routes.Store(b.newRouter())
	}
	return b.routes.Load()
}

func (b *Book) newRouter() *Router {
	router := &Router{report: b.reportShadow}
	var patterns []string
	seen := make(map[*Active]bool)
	add := func(bindings []*binding) {
		for _, bound := range bindings {
			if seen[bound.Active] {
				continue
			}
			seen[bound.Active] = true
			patterns = append(patterns, bound.written()...)
			if bound.shape.Relate != "" {
				patterns = append(patterns, bound.related.Written)
			}
			b.watchRegexes(router, bound.Active)
		}
	}
	for _, p := range b.pages {
		add(p.bindings)
	}
	for _, g := range b.groups {
		add(g.bindings)
	}
	router.table = route.NewTable(patterns)
	return router
}

func (b *Book) watchRegexes(router *Router, a *Active) {
	for _, p := range a.resources {
		if expr, ok := pattern.IsRegex(p.Written); !ok || !strings.Contains(expr, "/") {
			continue
		}
		s := Shadow{a.Name, p.Written}
		if _, reported := b.shadows.Load(s); !reported && b.config.OnShadow != nil {
			router.watched.Add(p.Matches, &watchedRegex{Shadow: s, matcher: pattern.Compile(a.patterns()), isBare: a.hasBarePath()})
			router.unreported.Add(1)
		}
	}
}

func (b *Book) reportShadow(s Shadow, resource string) {
	if _, reported := b.shadows.LoadOrStore(s, true); !reported {
		b.config.OnShadow(s, resource)
	}
}
