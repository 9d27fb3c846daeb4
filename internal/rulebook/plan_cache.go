package rulebook

import (
	"encoding/binary"
	"sync"

	"github.com/spillway-go/spillway/internal/chain"
)

// mostCachedLinks bounds the plans that are kept for sharing. Callers choose the
// names, and with them how many sets of patterns they match.
const mostCachedLinks = 1 << 16

// A planCache holds the plans that consist of wide rules only. Resources that match
// the same rules share one, and those with no chain of their own need not compile
// it on every call.
type planCache struct {
	mu    sync.RWMutex
	plans map[string]*chain.Plan // by the ids of their bindings
	links int
}

func newPlanCache() *planCache { return &planCache{plans: make(map[string]*chain.Plan)} }

func (b *Book) sharedPlan(bindings []*binding) *chain.Plan {
	key := make([]byte, 0, 64)
	for _, bound := range bindings {
		key = binary.AppendUvarint(key, bound.id)
	}
	c := b.plans
	c.mu.RLock()
	plan := c.plans[string(key)]
	c.mu.RUnlock()
	if plan != nil {
		return plan
	}

	plan = b.plan(bindings, nil)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.links += len(bindings); c.links > mostCachedLinks {
		clear(c.plans)
		c.links = len(bindings)
	}
	c.plans[string(key)] = plan
	return plan
}
