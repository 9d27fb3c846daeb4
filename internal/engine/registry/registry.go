// Package registry finds a resource's chain by name, in bounded memory.
//
// A resource that a rule names is pinned and always has a chain of its own. The
// others have one while there is room, and past that share a single chain.
//
// A name is known by a 64-bit hash with a random seed. Among
// 100,000 names, the chance that any two are confused is below one in a billion.
package registry

import (
	"hash/maphash"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/syntax/route"
	"github.com/spillway-go/spillway/stat"
)

const (
	// maxSweep is how many resources a new name examines to find an idle one.
	maxSweep = 10_000
	// sweepRest is the pause after a sweep has found none.
	sweepRest = time.Second
	// fullAgainAfter is how long no name must have had to share for the next one
	// that does to be reported.
	fullAgainAfter = time.Minute
)

// Config describes a Registry.
type Config struct {
	// Capacity is the most resources without a pin that have their own chain.
	Capacity int
	// SharedName is a name that always gets the shared chain, unless it is pinned.
	SharedName string
	// Env makes the chains.
	Env *chain.Env
	// OnFull is called, with no lock held, when names start to share a chain.
	OnFull func()
}

// A Registry is safe for concurrent use. Finding a known name takes no lock.
type Registry struct {
	config Config
	seed   maphash.Seed
	known  table
	shared *chain.Chain

	restUntil atomic.Int64 // before this time, new names share without looking for room

	mu        sync.Mutex
	unpinned  []resource
	index     map[uint64]int // in unpinned, by hash
	hand      int            // where the sweep goes on
	fullUntil time.Duration  // before this time, being full is no news
}

type resource struct {
	hash  uint64
	added time.Duration
}

// New returns an empty registry.
func New(config Config) *Registry {
	r := &Registry{config: config, seed: config.Env.Seed, shared: config.Env.NewOverflow(), index: make(map[uint64]int)}
	r.known.init()
	return r
}

// Shared returns the chain of the resources for which there was no room.
func (r *Registry) Shared() *chain.Chain { return r.shared }

// Find returns a resource's own chain, or nil if it has none.
func (r *Registry) Find(name string) *chain.Chain { return r.known.find(r.hash(name)) }

// FindShortened returns the chain of the long name that is shown as this one, or nil.
func (r *Registry) FindShortened(shown string) *chain.Chain {
	hash, err := strconv.ParseUint(shown[strings.LastIndexByte(shown, '#')+1:], 16, 64)
	if ch := r.known.find(hash); err == nil && ch != nil && ch.Name() == shown {
		return ch
	}
	return nil
}

// Add returns the chain for a call to a resource that Find did not know.
func (r *Registry) Add(name string, now time.Duration) *chain.Chain {
	if routes := route.Split(name); routes != nil {
		first := r.Find(routes[0])
		if first == nil {
			first = r.Add(routes[0], now)
		}
		return first.Joined(name)
	}
	if int64(now) < r.restUntil.Load() || name == r.config.SharedName {
		return r.shared
	}
	ch, becameFull := r.add(name, now)
	if becameFull {
		r.config.OnFull()
	}
	return ch
}

// Pin returns a resource's own chain, and keeps it until Unpin.
func (r *Registry) Pin(name string) *chain.Chain {
	hash := r.hash(name)
	r.mu.Lock()
	defer r.mu.Unlock()

	r.unlist(hash)
	if ch := r.known.find(hash); ch != nil {
		return ch
	}
	return r.create(name, hash)
}

// Unpin makes a pinned resource like any other, which drops it if there is no room. One that
// was never called is dropped too: only its rule gave it a reason to be listed.
func (r *Registry) Unpin(name string) {
	hash := r.hash(name)
	r.mu.Lock()
	defer r.mu.Unlock()

	if len(r.unpinned) < r.config.Capacity && name != r.config.SharedName && r.known.find(hash).Stats().Snapshot(0) != (stat.Snapshot{}) {
		r.list(resource{hash: hash})
	} else {
		r.known.remove(hash)
	}
}

// Each calls f for every chain, the shared one too.
func (r *Registry) Each(f func(*chain.Chain)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f(r.shared)
	r.known.each(f)
}

// Own returns the chains that resources have to themselves. It takes no lock, and so may
// miss those that are added meanwhile.
func (r *Registry) Own() (chains []*chain.Chain) {
	r.known.each(func(ch *chain.Chain) { chains = append(chains, ch) })
	return chains
}

func (r *Registry) hash(name string) uint64 { return maphash.String(r.seed, name) }

func (r *Registry) add(name string, now time.Duration) (ch *chain.Chain, becameFull bool) {
	hash := r.hash(name)
	r.mu.Lock()
	defer r.mu.Unlock()

	if ch := r.known.find(hash); ch != nil {
		return ch, false
	}
	if len(r.unpinned) >= r.config.Capacity && !r.dropIdle(now) {
		becameFull = now >= r.fullUntil
		r.fullUntil = now + fullAgainAfter
		return r.shared, becameFull
	}
	r.list(resource{hash, now})
	return r.create(name, hash), false
}

func (r *Registry) create(name string, hash uint64) *chain.Chain {
	ch := r.config.Env.NewChain(name)
	r.known.add(hash, ch)
	return ch
}

// dropIdle drops one idle resource. Each sweep goes on from where the last one
// stopped, and a vain one starts a rest, so that a flood of names costs little.
func (r *Registry) dropIdle(now time.Duration) bool {
	if int64(now) < r.restUntil.Load() {
		return false
	}
	for range min(maxSweep, len(r.unpinned)) {
		r.hand = (r.hand + 1) % len(r.unpinned)
		// One that was added just now looks idle until its first call is counted.
		if res := r.unpinned[r.hand]; now-res.added > sweepRest && r.known.find(res.hash).Stats().Idle(now) {
			r.unlist(res.hash)
			r.known.remove(res.hash)
			return true
		}
	}
	r.restUntil.Store(int64(now + sweepRest))
	return false
}

func (r *Registry) list(res resource) {
	r.index[res.hash] = len(r.unpinned)
	r.unpinned = append(r.unpinned, res)
}

func (r *Registry) unlist(hash uint64) {
	if i, ok := r.index[hash]; ok {
		last := len(r.unpinned) - 1
		r.unpinned[i] = r.unpinned[last]
		r.index[r.unpinned[i].hash] = i
		r.unpinned = r.unpinned[:last]
		delete(r.index, hash)
	}
}
