// Package rulebook compiles rules into the plans of their resources, and carries
// each rule's kind.State over to its next version.
//
// A rule that counts each of some exact names by itself is filed on their pages.
// Any other is wide, and is filed in the group of its resource patterns. A plan is
// put together from both when a resource is first called, so the time to load rules
// does not depend on how many resources they match.
package rulebook

import (
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/registry"
	"github.com/spillway-go/spillway/internal/syntax/pattern"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

// The defaults of a [Config].
const (
	DefaultMaxResources = 10_000
	// Providers hand each customer a whole network of this size.
	DefaultNetworkBits = 64
)

// OtherResources is the name of the resources for which there was no room.
const OtherResources = "(other)"

// Config describes a Book.
type Config struct {
	// Env is that of the chains. [New] sets its Seed and Resolve.
	Env *chain.Env
	// Kinds enforce the rules, by their lists in a document.
	Kinds []kind.Named
	// VirtualTime says that the Env's time is a replay's, and that one goroutine makes all calls.
	VirtualTime bool
	// MaxResources is the most resources that no rule names with a chain of their own.
	MaxResources int
	// NetworkBits is how much of an IPv6 address names a client.
	NetworkBits int
	// OnFull is told when resources start to share a chain.
	OnFull func()
	// OnOverflow is told when a rule runs out of room for keys.
	OnOverflow func(c *chain.Call, rule string)
	// OnAbsent is told when a rule's first calls have all lacked an attribute.
	OnAbsent func(resource, rule, attribute string)
	// OnShadow, if set, is told when [Book.Routes] first keeps a request from a rule, and of the
	// resource that it gets.
	OnShadow func(s Shadow, resource string)
}

// A Book holds the rules in force. [Book.Resolve] may be called at any time, and
// its other methods one at a time.
type Book struct {
	config    Config
	resources *registry.Registry
	active    map[string]*Active // by name
	revisions uint64
	bindings  uint64

	// Resolve reads the rest. Changing it under the lock holds up the calls whose
	// plans were withdrawn, so that they see a revision as one step.
	mu         sync.RWMutex
	pages      map[string]*page
	routePages int // those that other names than their own have too
	groups     map[string]*group
	index      *pattern.Index[*group]
	plans      *planCache

	routes  atomic.Pointer[Router] // nil until it is asked for
	routing sync.Mutex             // held to make it
	shadows sync.Map               // the Shadows that have been reported
}

// A page is a resource that some rule names exactly.
type page struct {
	name   string // its key
	pinned string // the spelling that has the chain
	chain  *chain.Chain
	// bindings are in chain order. They include a wide rule that has taken over the
	// state of an exact one, and goes on using it for this resource.
	bindings  []*binding
	observers map[*binding]bool // the rules that relate to it
	mentions  int               // by wide rules
	entangled bool              // some state has passed between exact and wide rules
}

// countPage keeps the book's count of routePages as a page comes or goes.
func (b *Book) countPage(p *page, change int) {
	if _, isRoute := route.Parse(p.name); isRoute {
		b.routePages += change
	}
}

func (p *page) byActive() map[*Active]*binding {
	bindings := make(map[*Active]*binding, len(p.bindings))
	for _, b := range p.bindings {
		bindings[b.Active] = b
	}
	return bindings
}

// A group is the wide rules that have the same resources.
type group struct {
	patterns []string
	bindings []*binding // in chain order
}

// New returns a book with no rules.
func New(config Config) *Book {
	b := &Book{
		config: config, active: make(map[string]*Active), pages: make(map[string]*page),
		groups: make(map[string]*group), index: new(pattern.Index[*group]), plans: newPlanCache(),
	}
	env := config.Env
	env.Seed, env.Resolve = maphash.MakeSeed(), b.Resolve
	b.resources = registry.New(registry.Config{Capacity: config.MaxResources, SharedName: OtherResources, Env: env, OnFull: config.OnFull})
	return b
}

// Close stops what the kinds do in the background. It may be called at any time.
func (b *Book) Close() {
	for _, k := range b.config.Kinds {
		if closer, ok := k.Kind.(kind.Closer); ok {
			closer.Close()
		}
	}
}

// Resources returns the chains that the book gives plans to.
func (b *Book) Resources() *registry.Registry { return b.resources }

func byRule(a, b *binding) int { return compare(a.Rule, b.Rule) }
