package file

import (
	"slices"
	"time"

	"github.com/spillway-go/spillway/internal/syntax/doctree"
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
		if h.seen.dropsRule == nil {
			h.seen.dropsRule = new(dropsRule(t.parser, h.inForce.data, v.data))
		}
		if *h.seen.dropsRule {
			delete(ready, name)
		}
	}
}

// dropsRule reports whether the next version of a document is good, and leaves
// some resource with fewer rules of a kind than the version in force does.
//
// Sentinel's JSON is parsed later, with a dialect and a kind that are not known here. So any
// change to it may give up a rule.
func dropsRule(parser rules.Parser, inForce, next []byte) bool {
	before, err := parser.Parse(inForce)
	if err != nil {
		return isSentinelJSON(inForce)
	}
	after, err := parser.Parse(next)
	if err != nil {
		return false
	}
	kept := countRules(after)
	for at, n := range countRules(before) {
		if kept[at] < n {
			return true
		}
	}
	return false
}

// isSentinelJSON reports whether data is a JSON list with something in it.
func isSentinelJSON(data []byte) bool {
	text, err := doctree.Decode(data)
	if err != nil {
		return false
	}
	root, err := doctree.ReadLooseJSON(text)
	return err == nil && root.Kind == doctree.List && len(root.Items) > 0
}

// A place is a kind of rule on one resource.
type place struct {
	section, resource string
	grade             rules.Grade // of a flow rule
}

// countRules counts a rule for each resource in its list, a pattern by its text,
// and a dry run not at all.
func countRules(set rules.Set) map[place]int {
	counts := make(map[place]int)
	for rule := range set.All() {
		common := rule.Common()
		if common.DryRun {
			continue
		}
		var grade rules.Grade
		if flow, ok := rule.(*rules.Flow); ok {
			grade = flow.Limit.Grade()
		}
		resources := slices.Compact(slices.Sorted(slices.Values(common.Resources)))
		if len(resources) == 0 {
			resources = []string{""} // a system rule may have none
		}
		for _, resource := range resources {
			counts[place{common.Kind, resource, grade}]++
		}
	}
	return counts
}
