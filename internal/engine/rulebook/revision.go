package rulebook

import (
	"slices"
	"time"

	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

// A Diff says what a replacement did.
type Diff struct {
	Added, Changed, Removed int
	// Restarted are the rules whose state could not be carried over.
	Restarted []*Active
	// Rekeyed are the other changed rules in which some keys with an override start afresh.
	Rekeyed []*Active
}

// A revision is one replacement of the rules. All the work that calls cannot notice
// is done first, and then it is committed.
type revision struct {
	*Book
	fresh, gone []*Active
	restarted   map[*Active]bool

	wide        wideChange
	edits       []*pageEdit
	groupStates map[kind.State]bool // nil until it is needed
}

// A succession is a rule, and the binding whose state it is to have.
type succession struct {
	*Active
	from   *binding   // nil if it starts afresh
	donors []*binding // of a wide rule: others whose resources it takes over
}

// Replace puts exactly these rules in force, as one step. Their given names must be
// unique. Resources whose rules are unchanged are not touched.
func (b *Book) Replace(all []*Rule) Diff {
	b.revisions++
	r := &revision{Book: b, restarted: make(map[*Active]bool)}
	r.sortOut(all)
	if len(r.fresh)+len(r.gone) == 0 {
		return Diff{}
	}
	if len(b.active) == 0 {
		b.active = make(map[string]*Active, len(r.fresh))
	}
	r.pairWide()
	r.pairPages()
	r.wide.eachMove(r.pairRestarts)

	diff, reordered := r.diff(), r.watchOrder()
	for _, a := range r.gone {
		delete(b.active, a.Name)
	}
	for _, a := range r.fresh {
		b.compile(a)
		if old := a.predecessor; old != nil && old.identity.Resources == a.identity.Resources && conditions(old.Rule) == conditions(a.Rule) {
			a.matched.Store(old.matched.Load())
		}
		b.active[a.Name], a.predecessor = a, nil
	}
	r.commit()
	b.config.Env.WakeAll()
	diff.Restarted = append(diff.Restarted, reordered()...)
	return diff
}

// sortOut finds the rules that are new or changed, and those that they replace.
func (r *revision) sortOut(all []*Rule) {
	for i, name := range r.nameAll(all) {
		a := r.active[name]
		if a == nil || !equal(a.Rule, all[i]) {
			a = &Active{Rule: all[i], Name: name}
			r.fresh = append(r.fresh, a)
		}
		a.listed, a.seen = all[i], r.revisions
	}
	if len(all)-len(r.fresh) == len(r.active) {
		return
	}
	for _, a := range r.active {
		if r.isGone(a) {
			r.gone = append(r.gone, a)
		}
	}
	slices.SortFunc(r.gone, inChainOrder) // so that the outcome does not depend on a map's order
}

func (r *revision) isGone(a *Active) bool { return a.seen != r.revisions }

func (r *revision) isFresh(a *Active) bool { return r.active[a.Name] != a }

// succeed notes that next replaces a binding, which may be nil. It returns the
// binding if its kind.State still has a meaning for next.
func (r *revision) succeed(old *binding, next *Active) *binding {
	if old == nil {
		return nil
	}
	carries := old.shape == next.shape
	if r.isFresh(next) && r.isGone(old.Active) {
		if next.predecessor == nil && !old.succeeded && carries {
			next.counts = old.counts
		}
		next.predecessor, old.succeeded = old.Active, true
	}
	if !carries {
		r.restarted[next] = true
		return nil
	}
	if movesInStore(old.Rule, next.Rule) {
		r.restarted[next] = true // though what stands in for an outage carries over
	}
	return old
}

func (r *revision) diff() (d Diff) {
	for _, a := range r.fresh {
		if a.predecessor == nil {
			d.Added++
			continue
		}
		if d.Changed++; r.restarted[a] {
			d.Restarted = append(d.Restarted, a)
		} else if k, ok := a.kind.(kind.Rekeyer); ok && a.predecessor.kind == a.kind && k.Rekeys(a.predecessor.Written, a.Written) {
			d.Rekeyed = append(d.Rekeyed, a)
		}
	}
	for _, a := range r.gone {
		if !a.succeeded {
			d.Removed++
		}
	}
	return d
}

// commit withdraws every plan that will change before it changes any state, so no
// caller can see a new rule and afterwards an old one.
func (r *revision) commit() {
	index := r.nextIndex()

	r.mu.Lock()
	defer r.mu.Unlock()
	r.routes.Store(nil)
	for _, e := range r.edits {
		if r.pages[e.name] == nil {
			r.pages[e.name] = e.page
			r.countPage(e.page, +1)
		}
	}
	r.withdrawPlans()
	r.index, r.plans = index, newPlanCache()

	now := r.config.Env.Now()
	r.commitWide(now)
	for _, e := range r.edits {
		r.commitPage(e, now)
	}
	for _, a := range r.gone {
		a.policy.Retire(now)
	}
}

// withdrawPlans makes the resources whose rules change resolve their plans again.
func (r *revision) withdrawPlans() {
	all := len(r.wide.edits) > 0
	routes := make(map[uint64]bool) // each spelling has a chain
	for _, e := range r.edits {
		e.chain.SetPlan(nil)
		if parsed, isRoute := route.Parse(e.name); isRoute {
			routes[e.chain.Hash()] = true
			all = all || parsed.IsBare()
		}
	}
	r.resources.Shared().SetPlan(nil)
	if all || len(routes) > 0 {
		r.resources.Each(func(ch *chain.Chain) {
			if all || routes[ch.Hash()] {
				ch.SetPlan(nil)
			}
		})
	}
}

// inherit returns the binding of a rule that has a predecessor.
func (r *revision) inherit(s succession, now time.Duration) *binding {
	if s.from.Active == s.Active && len(s.donors) == 0 {
		return s.from
	}
	return r.bind(s.Active, s.from.state, s.from.born, now)
}

func inChainOrder(a, b *Active) int { return compare(a.Rule, b.Rule) }
