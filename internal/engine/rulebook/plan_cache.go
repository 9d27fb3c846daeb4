package rulebook

import (
	"encoding/binary"
	"sync"
)

// mostCachedLinks bounds the plans that are kept for sharing. Callers choose the
// names, and with them how many sets of patterns they match.
const mostCachedLinks = 1 << 16

// A planCache holds the plans that are not just one resource's own. Resources that match the
// same rules share a plan, and those with no chain of their own need not compile it on every
// call. Each revision starts a new cache.
type planCache struct {
	mu    sync.RWMutex
	plans map[string]compiled // by the ids of their bindings
	links int
}

func newPlanCache() *planCache { return &planCache{plans: make(map[string]compiled)} }

// sharedPlan returns the plan of a resource with these matches.
func (b *Book) sharedPlan(resource string, matches ...match) compiled {
	key := make([]byte, 0, 64)
	links := 0
	for _, m := range matches {
		for _, list := range [...][]*binding{m.bindings, m.observers} {
			for _, bound := range list {
				key = binary.AppendUvarint(key, bound.id)
			}
			key = append(key, 0) // no id is 0
			links += len(list)
		}
	}
	c := b.plans
	c.mu.RLock()
	plan, ok := c.plans[string(key)]
	c.mu.RUnlock()
	if ok {
		return plan
	}

	plan = b.plan(resource)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.links += links
	if c.links > mostCachedLinks {
		clear(c.plans)
		c.links = links
	}
	c.plans[string(key)] = plan
	return plan
}
