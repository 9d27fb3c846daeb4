package file

import (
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
// some resource with fewer rules of a kind than the current one.
func givesUpRule(parser rules.Parser, current, next []byte) bool {
	type place struct {
		resource string
		grade    rules.Grade // 0 for a degrade rule
	}
	balance := make(map[place]int)
	for sign, data := range map[int][]byte{-1: current, +1: next} {
		set, err := parser.Parse(data)
		if err != nil {
			return false
		}
		for _, rule := range set.Flow {
			balance[place{rule.Resource, rule.Limit.Grade()}] += sign
		}
		for _, rule := range set.Degrade {
			balance[place{resource: rule.Resource}] += sign
		}
	}
	for _, n := range balance {
		if n < 0 {
			return true
		}
	}
	return false
}
