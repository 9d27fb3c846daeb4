package rulebook

import (
	"slices"
	"time"

	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/syntax/route"
)

// A pageEdit is what a revision does to one resource that rules name.
type pageEdit struct {
	*page
	fresh []*Active    // its new exact rules
	next  []succession // its bindings to be
}

func (r *revision) pairPages() {
	edits := make(map[string]*pageEdit, len(r.fresh))
	edit := func(name string) *pageEdit {
		key := route.Key(name)
		e := edits[key]
		if e == nil {
			e = &pageEdit{page: r.pages[key]}
			if e.page == nil {
				e.page = &page{name: key, pinned: name, chain: r.resources.Pin(name)}
			}
			edits[key], r.edits = e, append(r.edits, e)
		}
		return e
	}
	visit := func(a *Active, mention int) {
		for _, name := range a.names() {
			if e := edit(name); a.wide {
				e.mentions += mention
			} else if mention > 0 {
				e.fresh = append(e.fresh, a)
			}
		}
		if a.shape.Relate != "" {
			edit(a.related.Name).mentions += mention
		}
	}
	for _, a := range r.fresh {
		visit(a, +1)
	}
	for _, a := range r.gone {
		visit(a, -1)
	}
	if len(r.wide.edits) > 0 {
		for name, p := range r.pages {
			if p.entangled {
				edit(name)
			}
		}
	}
	for _, e := range r.edits {
		r.pairPage(e)
	}
}

// pairPage pairs the rules of one resource: those on its page, and the wide rules
// that stop or start matching it.
func (r *revision) pairPage(e *pageEdit) {
	old, next := slices.Clone(e.bindings), e.fresh
	for _, b := range e.bindings {
		switch heir := r.wide.heirs[b.Active]; {
		case !r.isGone(b.Active):
			next = append(next, b.Active)
		case heir != nil && heir.identity.Resources == b.identity.Resources && r.isFresh(heir):
			next = append(next, heir)
		}
	}
	var onPage map[*Active]*binding
	if len(r.wide.edits) > 0 || e.entangled {
		onPage = e.byActive()
		old, next = r.withMovers(e, onPage, old, next)
	}
	slices.SortFunc(old, byRule)
	slices.SortFunc(next, inChainOrder)

	for i, before := range pair(old, next) {
		// A wide rule needs no place on the page unless it takes a state from there.
		if next[i].wide && (before == nil || onPage[before.Active] != before) {
			continue
		}
		s := succession{Active: next[i], from: r.succeed(before, next[i])}
		if !s.wide || s.from != nil && s.from.state != nil {
			e.next = append(e.next, s)
		}
	}
}

func (r *revision) withMovers(e *pageEdit, onPage map[*Active]*binding, old []*binding, next []*Active) ([]*binding, []*Active) {
	arriving := r.wide.arriving.Matching(e.name, nil)
	for _, from := range r.wide.leaving.Matching(e.name, nil) {
		leavers := from.leavers.all
		if len(arriving) == 0 { // so next is complete
			leavers = shortlist(&from.leavers, next)
		}
		for _, w := range leavers {
			if onPage[w.Active] == nil {
				old = append(old, w.at(e.name, func(s kind.State) bool { return holds(e.bindings, s) }))
			}
		}
	}
	if len(old) > 0 {
		for _, to := range arriving {
			next = append(next, activesOf(shortlist(&to.arrivals, old))...)
		}
	}
	return old, next
}

func (r *revision) commitPage(e *pageEdit, now time.Duration) {
	bindings := make([]*binding, len(e.next))
	inUse := make(map[kind.State]bool)
	for i, s := range e.next {
		if s.from == nil {
			continue
		}
		bindings[i], e.entangled = r.inherit(s, now), e.entangled || s.wide || s.from.wide
		inUse[s.from.state] = true
		if s.keyed() && s.table == nil && !e.entangled {
			s.table = s.from.state
		}
	}
	for i, s := range e.next {
		if s.from == nil {
			bindings[i] = r.bind(s.Active, exactState(s.Active, inUse), r.revisions, now)
			inUse[bindings[i].state] = true
		}
	}
	if e.bindings = bindings; e.entangled && slices.ContainsFunc(bindings, r.sharesWithGroup) {
		r.separate(e.page, inUse, now)
	}

	if len(e.bindings) == 0 && e.mentions == 0 {
		delete(r.pages, e.name)
		r.countPage(e.page, -1)
		r.resources.Unpin(e.pinned)
	}
}

// exactState returns a new state for an exact rule at one resource. A rule with keys
// has one table for all its resources, unless another rule here has inherited that.
func exactState(a *Active, inUse map[kind.State]bool) kind.State {
	if !a.keyed() {
		return a.policy.NewState(false)
	}
	if a.table == nil {
		a.table = a.policy.NewState(true)
	} else if inUse[a.table] {
		return a.policy.NewState(true)
	}
	return a.table
}

// sharesWithGroup reports whether any group counts in the state of b. The groups must
// have been committed.
func (r *revision) sharesWithGroup(b *binding) bool {
	if r.groupStates == nil {
		r.groupStates = make(map[kind.State]bool)
		for _, g := range r.groups {
			for _, w := range g.bindings {
				r.groupStates[w.state] = true
				for _, h := range w.homes {
					r.groupStates[h.state] = true
				}
			}
		}
	}
	return r.groupStates[b.state]
}

// separate gives a new state to each wide rule that would otherwise count a resource
// in one that a rule on its page has taken over.
func (r *revision) separate(p *page, inUse map[kind.State]bool, now time.Duration) {
	for _, w := range r.bindingsOf(p.name, p.pinned, nil)[len(p.bindings):] {
		if w.state != nil && inUse[w.state] {
			p.bindings = append(p.bindings, r.bind(w.Active, w.policy.NewState(w.keyed()), r.revisions, now))
		}
	}
	slices.SortFunc(p.bindings, byRule)
}
