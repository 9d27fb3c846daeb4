// Package rulebook compiles rules into the chains of their resources, and
// carries each rule's state over to its next version.
package rulebook

import (
	"maps"
	"slices"
	"strconv"
	"strings"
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
	config       Config
	pages        []*page // in the order that they were added, which is kind to caches
	index        map[string]*page
	replacements uint64
}

// A page holds the rules of one resource.
type page struct {
	resource string
	chain    *entry.Chain
	active   []*Active // in chain order
	next     []*Rule   // only during Replace: the rules that it is to have
}

// A Diff says what a replacement did.
type Diff struct {
	Added, Changed, Removed int
	// Restarted are the changed rules whose state could not be carried over.
	Restarted []*Active
}

// An edit is a prepared change to one chain.
type edit struct {
	*page
	updated []*Active // the rules whose inherited slots need an update
	slots   []entry.Slot
}

// New returns a book with no rules.
func New(config Config) *Book {
	return &Book{config: config, index: make(map[string]*page)}
}

// Active returns the rules in force, by resource and then in chain order.
func (b *Book) Active() []*Active {
	var all []*Active
	for _, resource := range slices.Sorted(maps.Keys(b.index)) {
		all = append(all, b.index[resource].active...)
	}
	return all
}

// Replace puts exactly these rules in force, as one step. Their given names
// must be unique. Resources whose rules are unchanged are not touched.
func (b *Book) Replace(all []*Rule) Diff {
	b.replacements++
	given := make(map[string]bool)
	for _, r := range all {
		p := b.page(r.Resource)
		p.next = append(p.next, r)
		if r.GivenName != "" {
			given[r.GivenName] = true
		}
	}
	unchanged := func(a *Active, r *Rule) bool {
		keepsName := r.GivenName != "" || !given[a.Name]
		return equal(a.Rule, r) && a.Source == r.Source && a.Document == r.Document && keepsName
	}

	var diff Diff
	var edits []edit
	for _, p := range b.pages {
		slices.SortFunc(p.next, compare)
		if !slices.EqualFunc(p.active, p.next, unchanged) {
			edits = append(edits, b.prepare(p, given, &diff))
		}
		p.next = nil
	}
	b.commit(edits)
	b.pages = slices.DeleteFunc(b.pages, b.dropIfEmpty)
	return diff
}

func (b *Book) page(resource string) *page {
	p := b.index[resource]
	if p == nil {
		p = &page{resource: resource, chain: b.config.Resources.Pin(resource)}
		b.index[resource], b.pages = p, append(b.pages, p)
	}
	return p
}

func (b *Book) dropIfEmpty(p *page) bool {
	if len(p.active) > 0 {
		return false
	}
	delete(b.index, p.resource)
	b.config.Resources.Unpin(p.resource)
	return true
}

// prepare does all the work of a change that calls cannot notice.
func (b *Book) prepare(p *page, given map[string]bool, diff *Diff) edit {
	e, names, old := edit{page: p}, namer{given: given, shorten: b.config.Resources.Shorten}, p.active
	p.active = make([]*Active, len(p.next))
	diff.Removed += len(old)

	for i, before := range pair(old, p.next) {
		a := &Active{Rule: p.next[i], Name: names.next(p.next[i]), born: b.replacements}
		switch {
		case before == nil:
			diff.Added++
			a.slot = b.newSlot(a)
		case before.shape != a.shape:
			diff.Changed, diff.Removed = diff.Changed+1, diff.Removed-1
			diff.Restarted = append(diff.Restarted, a)
			a.slot = b.newSlot(a)
		default:
			diff.Removed--
			a.slot, a.born = before.slot, before.born
			if !equal(before.Rule, a.Rule) || before.Name != a.Name {
				diff.Changed++
				e.updated = append(e.updated, a)
			}
		}
		p.active[i] = a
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
			b.updateSlot(a)
		}
		e.chain.Resume(e.slots)
	}
}

// A namer names the rules of one resource, taken in chain order. A rule with no
// name goes by its content, and repeats of that are numbered.
type namer struct {
	given   map[string]bool
	shorten func(resource string) string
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
	colon := strings.LastIndexByte(r.content, ':') // the end of the resource
	derived := r.content
	if short := n.shorten(r.content[:colon]); len(short) < colon {
		derived = short + r.content[colon:]
	}
	for {
		name := derived
		if n.repeats++; n.repeats > 1 {
			name += " #" + strconv.Itoa(n.repeats)
		}
		if !n.given[name] {
			return name
		}
	}
}
