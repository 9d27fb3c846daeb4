package file

import (
	"slices"
	"time"

	"github.com/spillway-go/spillway/rules"
)

// handoverTime is the longest that a file waits for another to take its rules over.
const handoverTime = 2 * settleTime

// awaitHandover takes back from ready the files that give up a rule while another
// file is still being held. The rule may be moving there, as in a checkout that
// changes both, and must not lapse on the way.
func (t *tracker) awaitHandover(ready map[string]version, now time.Time) {
	held := false
	for name, h := range t.files {
		_, isReady := ready[name]
		held = held || !isReady && h.seen.exists()
	}
	if !held {
		return
	}
	for name, v := range ready {
		h := t.files[name]
		if !v.exists() || !h.changed() || h.seen.lasted(handoverTime, now) {
			continue
		}
		if h.seen.givesUp == nil {
			h.seen.givesUp = new(givesUpRule(t.parser, h.inForce.data, v.data))
		}
		if *h.seen.givesUp {
			delete(ready, name)
		}
	}
}

// givesUpRule reports whether the next version of a document is good, and leaves
// some resource with fewer rules of a kind than the current one. A rule counts
// for each resource in its list, a pattern by its text, and a dry run not at all.
func givesUpRule(parser rules.Parser, current, next []byte) bool {
	type place struct {
		section, resource string
		grade             rules.Grade // of a flow rule
	}
	balance := make(map[place]int)
	for sign, data := range map[int][]byte{-1: current, +1: next} {
		set, err := parser.Parse(data)
		if err != nil {
			return false
		}
		count := func(section string, grade rules.Grade, resource string, resources []string, dryRun bool) {
			if dryRun {
				return
			}
			if resource != "" {
				resources = []string{resource}
			}
			for _, r := range slices.Compact(slices.Sorted(slices.Values(resources))) {
				balance[place{section, r, grade}] += sign
			}
		}
		for _, r := range set.Flow {
			count("flow", r.Limit.Grade(), r.Resource, r.Resources, r.DryRun)
		}
		for _, r := range set.Degrade {
			count("degrade", 0, r.Resource, r.Resources, r.DryRun)
		}
		for _, r := range set.Access {
			count("access", 0, r.Resource, r.Resources, r.DryRun)
		}
		for _, r := range set.System {
			count("access", 0, r.Resource, r.Resources, r.DryRun)
		}
		for _, r := range set.Priority {
			count("priority", 0, r.Resource, r.Resources, false)
		}
	}
	for _, n := range balance {
		if n < 0 {
			return true
		}
	}
	return false
}
