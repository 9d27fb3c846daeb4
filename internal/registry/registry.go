// Package registry finds a resource's chain by name, in bounded memory.
//
// A resource that a rule names is pinned and always has a chain of its own. The
// others have one while there is room, and past that share a single chain.
package registry

import (
	"hash/maphash"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/entry"
)

const (
	// maxName is the length in bytes of the longest name that is kept whole.
	maxName = 256
	// sweepStep is how many resources a new name examines to find an idle one.
	sweepStep = 32
	// sweepRest is the pause after a sweep has been round all of them in vain.
	sweepRest = time.Second
)

// Config describes a Registry.
type Config struct {
	// Capacity is the most resources without a pin that have their own chain.
	Capacity int
	// NewChain makes the chain of a resource without rules.
	NewChain func() *entry.Chain
	// OnFull is called, with no lock held, when names start to share a chain.
	OnFull func()
}

// A Registry is safe for concurrent use. Finding a known name takes no lock.
type Registry struct {
	config Config
	seed   maphash.Seed
	known  table
	shared *entry.Chain

	restUntil atomic.Int64 // before this time, new names share without looking for room

	mu       sync.Mutex
	unpinned []*resource
	hand     int           // where the sweep goes on
	busy     int           // resources that it has found busy in a row
	lastFull time.Duration // when a name last had to share; 0 if none has
}

type resource struct {
	chain *entry.Chain
	hash  uint64
	name  string        // empty for a long name, which is known by its hash alone
	index int           // in unpinned, or pinned
	added time.Duration // when a call added it
}

const pinned = -1

// New returns an empty registry.
func New(config Config) *Registry {
	r := &Registry{config: config, seed: maphash.MakeSeed(), shared: config.NewChain()}
	r.known.init()
	return r
}

// Shared returns the chain of the resources for which there was no room.
func (r *Registry) Shared() *entry.Chain { return r.shared }

// Find returns a resource's own chain, or nil if it has none.
func (r *Registry) Find(name string) *entry.Chain {
	if res := r.known.find(maphash.String(r.seed, name), name); res != nil {
		return res.chain
	}
	return nil
}

// Add returns the chain for a call to a resource that Find did not know.
func (r *Registry) Add(name string, now time.Duration) *entry.Chain {
	if int64(now) < r.restUntil.Load() {
		return r.shared
	}
	chain, becameFull := r.add(name, now)
	if becameFull {
		r.config.OnFull()
	}
	return chain
}

// Pin returns a resource's own chain, and keeps it until Unpin.
func (r *Registry) Pin(name string) *entry.Chain {
	r.mu.Lock()
	defer r.mu.Unlock()
	res := r.find(name)
	if res == nil {
		res = r.create(name)
	} else if res.index != pinned {
		r.unlist(res)
	}
	return res.chain
}

// Unpin makes a pinned resource like any other, which drops it if there is no room.
func (r *Registry) Unpin(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if res := r.find(name); len(r.unpinned) < r.config.Capacity {
		r.list(res)
	} else {
		r.known.remove(res)
	}
}

// Shorten returns a name as it is shown: whole, or if it is long, its beginning
// and a hash.
func (r *Registry) Shorten(name string) string {
	if len(name) <= maxName {
		return name
	}
	suffix := "#" + strconv.FormatUint(maphash.String(r.seed, name), 16)
	return strings.ToValidUTF8(name[:maxName-len(suffix)], "") + suffix
}

func (r *Registry) find(name string) *resource {
	return r.known.find(maphash.String(r.seed, name), name)
}

func (r *Registry) create(name string) *resource {
	res := &resource{chain: r.config.NewChain(), hash: maphash.String(r.seed, name), index: pinned}
	if len(name) <= maxName {
		// The caller's string may be part of a large or reused buffer.
		res.name = strings.Clone(name)
	}
	r.known.add(res)
	return res
}

func (r *Registry) add(name string, now time.Duration) (chain *entry.Chain, becameFull bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	res := r.find(name)
	if res == nil {
		if len(r.unpinned) >= r.config.Capacity && !r.dropIdle(now) {
			becameFull = r.lastFull == 0 || now-r.lastFull > time.Minute
			r.lastFull = max(now, 1)
			return r.shared, becameFull
		}
		res = r.create(name)
		res.added = now
		r.list(res)
	}
	return res.chain, false
}

// dropIdle drops one idle resource if it finds one within a few steps, so that
// no call pays for the whole table.
func (r *Registry) dropIdle(now time.Duration) bool {
	for range min(sweepStep, len(r.unpinned)) {
		r.hand = (r.hand + 1) % len(r.unpinned)
		// One that was added just now looks idle until its first call is counted.
		if res := r.unpinned[r.hand]; now-res.added > sweepRest && res.chain.Stats().Idle(now) {
			r.unlist(res)
			r.known.remove(res)
			r.busy = 0
			return true
		}
		r.busy++
	}
	if r.busy >= len(r.unpinned) {
		r.busy = 0
		r.restUntil.Store(int64(now + sweepRest))
	}
	return false
}

func (r *Registry) list(res *resource) {
	res.index = len(r.unpinned)
	r.unpinned = append(r.unpinned, res)
}

func (r *Registry) unlist(res *resource) {
	last := len(r.unpinned) - 1
	r.unpinned[res.index] = r.unpinned[last]
	r.unpinned[res.index].index = res.index
	r.unpinned[last] = nil
	r.unpinned = r.unpinned[:last]
	res.index = pinned
}
