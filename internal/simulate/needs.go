package simulate

import (
	"maps"
	"slices"

	"github.com/spillway-go/spillway/internal/rulebook"
	"github.com/spillway-go/spillway/rules"
)

// needs are what rules must know of a call, beyond its resource, time and weight.
type needs struct {
	attributes []string
	keys       [][]string
	// latency and outcome are set if those decide anything.
	latency, outcome bool
	// These are for a single rule.
	machine, dryRun bool
}

func needsOf(rule *rulebook.Rule) (n needs) {
	var per []string
	var matches []rules.Match
	switch {
	case rule.Flow != nil:
		f := rule.Flow
		n.dryRun, per, matches = f.DryRun, f.Per, []rules.Match{f.When, f.Unless}
		n.latency = f.Limit.Grade() != rules.GradeRate
	case rule.Degrade != nil:
		d := rule.Degrade
		n.dryRun, per, matches = d.DryRun, d.Per, []rules.Match{d.When, d.Unless}
		n.latency, n.outcome = d.SlowRatio > 0, d.ErrorRatio > 0 || d.ErrorCount > 0 || d.ConsecutiveErrors > 0
	case rule.Access != nil:
		a := rule.Access
		n.dryRun, matches = a.DryRun, []rules.Match{a.When, a.Unless, a.Allow, a.Deny}
	case rule.System != nil:
		// Even one on latency steers by how the service responds, and would shed without end.
		n.machine = true
	case rule.Priority != nil:
		matches = []rules.Match{rule.Priority.When, rule.Priority.Unless}
	}
	if n.attributes = slices.Clone(per); len(per) > 0 {
		n.keys = [][]string{per}
	}
	for _, m := range matches {
		n.attributes = slices.AppendSeq(n.attributes, maps.Keys(m))
	}
	return n
}

func (n *needs) add(more needs) {
	n.attributes, n.keys = append(n.attributes, more.attributes...), append(n.keys, more.keys...)
	n.latency, n.outcome = n.latency || more.latency, n.outcome || more.outcome
}

// compact drops what is there twice.
func (n *needs) compact() {
	slices.Sort(n.attributes)
	slices.SortFunc(n.keys, slices.Compare)
	n.attributes, n.keys = slices.Compact(n.attributes), slices.CompactFunc(n.keys, slices.Equal)
}
