package rulebook

import (
	"maps"
	"slices"

	"github.com/spillway-go/spillway/internal/pattern"
	"github.com/spillway-go/spillway/internal/route"
)

// A Shadow is a rule that misses the requests for one of its routes, because they are named
// by another spelling of it.
type Shadow struct {
	Rule string
	route.Rival
}

// Routes returns the table of the resources that the rules name. It may be called at any
// time. The table is made when it is first asked for after a change.
func (b *Book) Routes() *route.Table {
	if table := b.routes.Load(); table != nil {
		return table
	}
	table, news := b.makeRoutes()
	if b.config.OnShadow != nil {
		for _, s := range news {
			b.config.OnShadow(s)
		}
	}
	return table
}

// makeRoutes also returns the shadows that the last table did not have.
func (b *Book) makeRoutes() (table *route.Table, news []Shadow) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	b.routing.Lock()
	defer b.routing.Unlock()
	if table = b.routes.Load(); table != nil {
		return table, nil
	}
	patterns := slices.Collect(maps.Keys(b.pages))
	for _, g := range b.groups {
		patterns = append(patterns, g.patterns...)
	}
	table = route.NewTable(patterns)
	b.routes.Store(table)

	known := b.shadows
	b.shadows = make(map[[2]string]bool)
	for _, s := range b.shadowsOf(table.Rivals()) {
		id := [2]string{s.Rule, s.Pattern} // a route for any method is reported for one
		if !known[id] && !b.shadows[id] {
			news = append(news, s)
		}
		b.shadows[id] = true
	}
	return table, news
}

// shadowsOf returns the rules that name a rival, and do not match the route that beats it.
func (b *Book) shadowsOf(rivals []route.Rival) (shadows []Shadow) {
	for _, rival := range rivals {
		for _, bound := range b.bindingsOf(rival.Pattern, b.pages[rival.Pattern], nil) {
			if own := bound.patterns(); slices.Contains(own, rival.Pattern) && !pattern.Compile(own).Match(rival.Resource) {
				shadows = append(shadows, Shadow{bound.Name, rival})
			}
		}
	}
	return shadows
}
