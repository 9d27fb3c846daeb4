package rulebook

import (
	"slices"
	"time"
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
		e := edits[name]
		if e == nil {
			if e = (&pageEdit{page: r.pages[name]}); e.page == nil {
				e.page = &page{name: name, chain: r.config.Resources.Pin(name)}
			}
			edits[name], r.edits = e, append(r.edits, e)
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
		if a.shape.relate != "" {
			edit(a.shape.relate).mentions += mention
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
		case heir != nil && heir.where == b.where && r.isFresh(heir):
			next = append(next, heir)
		}
	}
	if len(r.wide.edits) > 0 {
		old, next = r.withMovers(e, old, next)
	}
	slices.SortFunc(old, byRule)
	slices.SortFunc(next, inChainOrder)

	for i, before := range pair(old, next) {
		// A wide rule needs no place on the page unless it takes a state from there.
		if next[i].wide && !slices.Contains(e.bindings, before) {
			continue
		}
		s := succession{Active: next[i], from: r.succeed(before, next[i])}
		if !s.wide || s.from != nil && s.from.state != (state{}) {
			e.next = append(e.next, s)
		}
	}
}

func (r *revision) withMovers(e *pageEdit, old []*binding, next []*Active) ([]*binding, []*Active) {
	for _, from := range r.wide.leaving.Matching(e.name, nil) {
		for _, w := range from.leavers {
			if !slices.ContainsFunc(e.bindings, func(b *binding) bool { return b.Active == w.Active }) {
				old = append(old, w.at(e.name, func(s state) bool { return holds(e.bindings, s) }))
			}
		}
	}
	if len(old) > 0 {
		for _, to := range r.wide.arriving.Matching(e.name, nil) {
			next = append(next, activesOf(to.arrivals)...)
		}
	}
	return old, next
}

func (r *revision) commitPage(e *pageEdit, now time.Duration) {
	bindings := make([]*binding, len(e.next))
	for i, s := range e.next {
		if s.from == nil {
			continue
		}
		bindings[i], e.entangled = r.inherit(s, now), e.entangled || s.wide || s.from.wide
		if s.keyed() && s.table == (state{}) && !e.entangled {
			s.table = s.from.state
		}
	}
	for i, s := range e.next {
		if s.from == nil {
			bindings[i] = r.bind(s.Active, exactState(s.Active, bindings), r.revisions, now)
		}
	}
	if e.bindings = bindings; e.entangled {
		r.separate(e.page, now)
	}

	if len(e.bindings) == 0 && e.mentions == 0 {
		delete(r.pages, e.name)
		r.config.Resources.Unpin(e.name)
	}
}

// exactState returns a new state for an exact rule at one resource. A rule with keys
// has one table for all its resources, unless another rule here has inherited that.
func exactState(a *Active, others []*binding) state {
	if !a.keyed() {
		return a.newState(false)
	}
	if a.table == (state{}) {
		a.table = a.newState(true)
	} else if slices.ContainsFunc(others, func(b *binding) bool { return b != nil && b.state == a.table }) {
		return a.newState(true)
	}
	return a.table
}

// separate gives a new state to each wide rule that would otherwise count a resource
// in one that a rule on its page has taken over.
func (r *revision) separate(p *page, now time.Duration) {
	for _, w := range r.bindingsOf(p.name, p, nil)[len(p.bindings):] {
		if holds(p.bindings, w.state) {
			p.bindings = append(p.bindings, r.bind(w.Active, w.newState(w.keyed()), r.revisions, now))
		}
	}
	slices.SortFunc(p.bindings, byRule)
}
