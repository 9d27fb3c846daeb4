package rulebook

import (
	"maps"
	"slices"

	"github.com/spillway-go/spillway/internal/route"
)

// Routes returns the table of the resources that the rules name. It may be called at any
// time. The table is made when it is first asked for after a change.
func (b *Book) Routes() *route.Table {
	if table := b.routes.Load(); table != nil {
		return table
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	b.routing.Lock()
	defer b.routing.Unlock()
	if b.routes.Load() == nil {
		patterns := slices.Collect(maps.Keys(b.pages))
		for _, g := range b.groups {
			patterns = append(patterns, g.patterns...)
		}
		b.routes.Store(route.NewTable(patterns))
	}
	return b.routes.Load()
}
