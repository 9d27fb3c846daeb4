// Package rulebook compiles rules into the chains of their resources, and
// carries each rule's state over to its next version.
package rulebook

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spillway-go/spillway/degrade"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/registry"
)

// Config describes a Book.
type Config struct {
	// Resources holds the chains.
	Resources *registry.Registry
	// Now returns the time since Origin.
	Now    func() time.Duration
	Origin time.Time
	// OnChange is told of each change of a breaker's state.
	OnChange func(degrade.Change)
}

// A Book holds the rules in force. It is not safe for concurrent use.
type Book struct {
	config Config
	active map[string][]*Active // by resource, in chain order
}

// A Diff says what a replacement did.
type Diff struct {
	Added, Changed, Removed int
	// Restarted are the changed rules whose state could not be carried over.
	Restarted []*Active
}

// An edit is a prepared change to one resource.
type edit struct {
	resource string
	chain    *entry.Chain
	active   []*Active
	updated  []*Active // those whose inherited slot needs an update
	slots    []entry.Slot
}

// New returns a book with no rules.
func New(config Config) *Book {
	return &Book{config: config, active: make(map[string][]*Active)}
}

// Active returns the rules in force, by resource and then in chain order.
func (b *Book) Active() []*Active {
	var all []*Active
	for _, resource := range slices.Sorted(maps.Keys(b.active)) {
		all = append(all, b.active[resource]...)
	}
	return all
}

// Replace puts exactly these rules in force, as one step. Their given names
// must be unique. Resources whose rules are unchanged are not touched.
func (b *Book) Replace(all []*Rule) Diff {
	byResource := make(map[string][]*Rule, len(all))
	given := make(map[string]bool)
	for _, r := range all {
		byResource[r.Resource] = append(byResource[r.Resource], r)
		if r.GivenName != "" {
			given[r.GivenName] = true
		}
	}
	for resource := range b.active {
		if _, ok := byResource[resource]; !ok {
			byResource[resource] = nil
		}
	}

	var diff Diff
	var edits []edit
	for resource, list := range byResource {
		slices.SortFunc(list, compare)
		unchanged := slices.EqualFunc(b.active[resource], list, func(a *Active, r *Rule) bool {
			keepsName := r.GivenName != "" || !given[a.Name]
			return equal(a.Rule, r) && a.Source == r.Source && a.Document == r.Document && keepsName
		})
		if !unchanged {
			edits = append(edits, b.prepare(resource, list, given, &diff))
		}
	}
	b.commit(edits)
	return diff
}

// prepare does all the work of a change that calls cannot notice.
func (b *Book) prepare(resource string, list []*Rule, given map[string]bool, diff *Diff) edit {
	e := edit{resource: resource, chain: b.config.Resources.Pin(resource)}
	old := b.active[resource]
	diff.Removed += len(old)

	names := namer{given: given}
	for i, before := range pair(old, list) {
		a := &Active{Rule: list[i], Name: names.next(list[i])}
		switch {
		case before == nil:
			diff.Added++
		case before.shape != a.shape:
			diff.Restarted = append(diff.Restarted, a)
		default:
			a.slot = before.slot
		}
		if before != nil {
			diff.Removed--
			if !equal(before.Rule, a.Rule) || before.Name != a.Name {
				diff.Changed++
				e.updated = append(e.updated, a)
			}
		}
		if a.slot == nil {
			a.slot = b.newSlot(a, b.config.Resources.Shorten(resource))
		}
		e.active = append(e.active, a)
		if !a.inert() {
			e.slots = append(e.slots, a.slot)
		}
	}
	return e
}

// commit pauses every edited chain before it changes any, so no caller can see
// a new rule and afterwards an old one.
func (b *Book) commit(edits []edit) {
	for _, e := range edits {
		e.chain.Pause()
	}
	for _, e := range edits {
		for _, a := range e.updated {
			a.updateSlot(b.config.Resources.Shorten(e.resource), b.config.Now())
		}
		e.chain.Resume(e.slots)
	}
	for _, e := range edits {
		if len(e.active) > 0 {
			b.active[e.resource] = e.active
		} else {
			delete(b.active, e.resource)
			b.config.Resources.Unpin(e.resource)
		}
	}
}

// A namer names the rules of one resource, taken in chain order. A rule with no
// name goes by its content, and repeats of that are numbered.
type namer struct {
	given   map[string]bool
	content string
	repeats int
}

func (n *namer) next(r *Rule) string {
	if r.GivenName != "" {
		return r.GivenName
	}
	if r.content != n.content {
		n.content, n.repeats = r.content, 0
	}
	for {
		name := r.content
		if n.repeats++; n.repeats > 1 {
			name += " #" + strconv.Itoa(n.repeats)
		}
		if !n.given[name] {
			return name
		}
	}
}
