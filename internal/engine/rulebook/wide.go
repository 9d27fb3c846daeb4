package rulebook

import (
	"slices"
	"time"

	"github.com/spillway-go/spillway/internal/syntax/pattern"
)

// mostHomes bounds the old rules that a wide rule takes resources over from. The
// resources of any more start afresh.
const mostHomes = 64

// A wideChange is what a revision does to the wide rules.
//
// Rules are paired for each resource, but the resources of a pattern cannot be
// listed. So rules are paired within their group, and those that are left over move:
// they are paired with each group that may match some of the same resources.
type wideChange struct {
	edits             []*groupEdit
	heirs             map[*Active]*Active
	leaving, arriving pattern.Index[*groupEdit]
}

type groupEdit struct {
	*group
	where string
	next  []*succession // in chain order

	leavers  roster[*binding]
	arrivals roster[*succession]
}

func (r *revision) pairWide() {
	w := &r.wide
	w.heirs = make(map[*Active]*Active)
	edits := make(map[string]*groupEdit)
	for _, a := range slices.Concat(r.fresh, r.gone) {
		if !a.wide {
			continue
		}
		e := edits[a.identity.Resources]
		if e == nil {
			e = r.editGroup(a)
			edits[a.identity.Resources], w.edits = e, append(w.edits, e)
		}
		if !r.isGone(a) {
			e.next = append(e.next, &succession{Active: a})
		}
	}

	r.pairByName()
	for _, e := range w.edits {
		r.pairWithinGroup(e)
	}
	w.eachMove(r.pairAcross)
}

// eachMove calls f for the groups between which rules may be moving.
func (w *wideChange) eachMove(f func(from, to *groupEdit)) {
	for _, to := range w.edits {
		if len(to.arrivals.all) > 0 {
			for _, from := range w.leaving.Overlapping(to.patterns, mostHomes) {
				f(from, to)
			}
		}
	}
}

func (r *revision) editGroup(a *Active) *groupEdit {
	e := &groupEdit{group: r.groups[a.identity.Resources], where: a.identity.Resources}
	if e.group == nil {
		e.group = &group{patterns: a.patterns()}
	}
	for _, b := range e.bindings {
		if !r.isGone(b.Active) {
			e.next = append(e.next, &succession{Active: b.Active})
		}
	}
	return e
}

// pairByName pairs the named rules that have moved to another group.
func (r *revision) pairByName() {
	named := make(map[string]*binding)
	for _, e := range r.wide.edits {
		for _, b := range e.bindings {
			if b.Common.Name != "" {
				named[b.Common.Name] = b
			}
		}
	}
	for _, e := range r.wide.edits {
		for _, s := range e.next {
			if old := named[s.Common.Name]; old != nil && old.identity.Resources != s.identity.Resources {
				r.handOver(old, s)
			}
		}
	}
}

func (r *revision) handOver(old *binding, s *succession) {
	if s.from = r.succeed(old, s.Active); old != nil {
		r.wide.heirs[old.Active] = s.Active
	}
}

func (r *revision) pairWithinGroup(e *groupEdit) {
	w := &r.wide
	slices.SortFunc(e.next, func(a, b *succession) int { return inChainOrder(a.Active, b.Active) })
	old := slices.DeleteFunc(slices.Clone(e.bindings), func(b *binding) bool { return w.heirs[b.Active] != nil })
	next := slices.DeleteFunc(slices.Clone(e.next), func(s *succession) bool { return s.predecessor != nil })
	stays := make(map[*Active]bool)
	for i, before := range pair(old, activesOf(next)) {
		if before != nil && before.shape == next[i].shape {
			r.handOver(before, next[i])
			stays[before.Active], stays[next[i].Active] = true, true
		}
	}

	for _, b := range e.bindings {
		if r.isGone(b.Active) && !stays[b.Active] {
			e.leavers.all = append(e.leavers.all, b)
		}
	}
	for _, s := range e.next {
		if !stays[s.Active] {
			e.arrivals.all = append(e.arrivals.all, s)
		}
	}
	if len(e.leavers.all) > 0 {
		w.leaving.Add(e.patterns, e)
	}
	if len(e.arrivals.all) > 0 && len(r.pages) > 0 {
		w.arriving.Add(e.patterns, e)
	}
}

// movers returns the rules that may be moving from one group to another.
func movers(from, to *groupEdit) ([]*binding, []*succession) {
	return shortlist(&from.leavers, to.arrivals.all), shortlist(&to.arrivals, from.leavers.all)
}

// pairAcross pairs the rules that leave one group with those that arrive in another.
// A state has one heir. Other rules that need some of it borrow it as a home.
func (r *revision) pairAcross(from, to *groupEdit) {
	leavers, arrivals := movers(from, to)
	for i, old := range pair(leavers, activesOf(arrivals)) {
		switch s := arrivals[i]; {
		case old == nil || old == s.from || old.shape != s.shape:
		case s.from == nil && r.wide.heirs[old.Active] == nil:
			r.handOver(old, s)
		case !s.shape.Shared:
			s.donors = append(s.donors, r.succeed(old, s.Active))
		}
	}
}

// pairRestarts pairs the rules that are left over, only to report that they start afresh.
// It comes last, so that it takes no rule away from one that could use its kind.State.
func (r *revision) pairRestarts(from, to *groupEdit) {
	leavers, arrivals := movers(from, to)
	// A shared state cannot be divided, so all but one part of a split start afresh too.
	old := slices.DeleteFunc(slices.Clone(leavers), func(b *binding) bool { return b.succeeded && !b.shape.Shared })
	next := slices.DeleteFunc(activesOf(arrivals), func(a *Active) bool { return a.predecessor != nil })
	for i, before := range pair(old, next) {
		if before != nil {
			r.succeed(before, next[i])
			r.restarted[next[i]] = true
		}
	}
}

func activesOf(list []*succession) []*Active {
	actives := make([]*Active, len(list))
	for i, s := range list {
		actives[i] = s.Active
	}
	return actives
}

// nextIndex returns the index of the groups as they will be.
func (r *revision) nextIndex() *pattern.Index[*group] {
	dropped := make(map[*group]bool)
	var added []*group
	for _, e := range r.wide.edits {
		if len(e.next) == 0 {
			dropped[e.group] = true
		} else if len(e.bindings) == 0 {
			added = append(added, e.group)
		}
	}
	if len(dropped)+len(added) == 0 {
		return r.index
	}
	index := new(pattern.Index[*group])
	for _, g := range r.groups {
		if !dropped[g] {
			index.Add(g.patterns, g)
		}
	}
	for _, g := range added {
		index.Add(g.patterns, g)
	}
	return index
}

func (r *revision) commitWide(now time.Duration) {
	for _, e := range r.wide.edits {
		for _, b := range e.bindings {
			if p := r.pages[b.shape.Relate]; p != nil {
				delete(p.observers, b)
			}
		}
		e.bindings = make([]*binding, len(e.next))
		for i, s := range e.next {
			e.bindings[i] = r.bindWide(*s, now)
			if p := r.pages[s.shape.Relate]; s.shape.Relate != "" {
				if p.observers == nil {
					p.observers = make(map[*binding]bool)
				}
				p.observers[e.bindings[i]] = true
			}
		}
		if r.groups[e.where] = e.group; len(e.next) == 0 {
			delete(r.groups, e.where)
		}
	}
}

func (r *revision) bindWide(s succession, now time.Duration) *binding {
	var bound *binding
	var homes []home
	if s.from == nil {
		bound = r.bind(s.Active, s.policy.NewState(s.keyed() || !s.shape.Shared), r.revisions, now)
	} else if bound, homes = r.inherit(s, now), slices.Clip(s.from.homes); bound == s.from {
		return bound
	}
	if s.from != nil && len(s.donors) > 0 { // what it counted itself comes before what they did
		homes = append(homes, home{pattern.Compile(s.from.patterns()), s.from})
	}
	for _, donor := range s.donors {
		homes = append(append(homes, donor.homes...), home{pattern.Compile(donor.patterns()), donor})
	}
	for _, h := range homes[:min(len(homes), mostHomes)] {
		if h.state != nil {
			bound.homes = append(bound.homes, home{h.covers, r.bind(s.Active, h.state, h.born, now)})
		}
	}
	return bound
}
