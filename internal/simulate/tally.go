package simulate

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/chain"
	"github.com/spillway-go/spillway/internal/rulebook"
	"github.com/spillway-go/spillway/internal/scope"
)

// A tally counts what becomes of calls.
type tally struct {
	calls, waited   int64
	longestWait     time.Duration
	passed, blocked series
}

func (t *tally) wait(d time.Duration) {
	t.waited += count(d > 0)
	t.longestWait = max(t.longestWait, d)
}

// A ruleTally is the tally of the calls that a rule applies to. Blocked are those that
// it blocks itself, or as a dry run would; passed are the others, if no rule blocks them.
type ruleTally struct {
	tally
	needs needs
	// concerns is for an access rule, whose link applies only to the calls that it blocks.
	concerns func(*chain.Call) bool
	isAccess bool

	keys                  *scope.Keys // nil if it has none
	seenKeys, blockedKeys distinct
	overflowed            bool
}

func newRuleTally(rule *rulebook.Rule, env *chain.Env) *ruleTally {
	t := &ruleTally{needs: needsOf(rule), seenKeys: distinct{most: exactKeys}, blockedKeys: distinct{most: exactKeys}}
	if a := rule.Access; a != nil {
		t.concerns, t.isAccess = scope.Condition(a.When, a.Unless), true
	}
	for _, per := range t.needs.keys {
		t.keys = newKeys(per, env)
	}
	if rule.Flow != nil {
		for value := range rule.Flow.Overrides {
			t.keys.SetApart(value, 0)
		}
	}
	return t
}

func newKeys(per []string, env *chain.Env) *scope.Keys {
	return &scope.Keys{Per: per, Seed: env.Seed, NetworkBits: rulebook.DefaultNetworkBits}
}

// hashOf returns a hash of a call's key which, unlike a Guard's, is the same in every run. It
// reports whether the call has all the attributes.
func hashOf(keys *scope.Keys, c *chain.Call) (hash uint64, complete bool) {
	complete = true
	for _, attribute := range keys.Per {
		value := keys.Value(c, attribute)
		hash, complete = combine(hash, xxhash.Sum64String(value)), complete && value != ""
	}
	return hash, complete
}

func combine(before, hash uint64) uint64 {
	const oddPrime = 0x9E3779B185EBCA87
	return before*oddPrime + hash
}

// count adds a call that has been decided to the tallies.
func (r *replay) count(f *flight) {
	c, waited := f.attempt.Call(), f.attempt.Waited()
	block, isBlocked := f.attempt.Err().(*entry.BlockError) //nolint:errorlint // Rules do not wrap it.
	if r.total.calls++; isBlocked {
		r.total.blocked.add(f.offset)
	} else {
		r.total.passed.add(f.offset)
		r.total.wait(waited)
	}

	for link, met := range f.attempt.Encounters() {
		t, applies := r.rules[link.Rule], link.Applies
		if t != nil && t.isAccess {
			applies = t.concerns
		}
		if t == nil || applies != nil && !applies(c) {
			continue
		}
		t.calls++
		refused := met.WouldBlock || isBlocked && block.Rule == link.Rule
		if refused {
			t.blocked.add(f.offset)
		} else if !isBlocked {
			if t.passed.add(f.offset); met.Waited {
				t.wait(waited)
			}
		}
		if t.keys != nil {
			key, _ := hashOf(t.keys, c)
			if t.seenKeys.add(key); refused {
				t.blockedKeys.add(key)
			}
		}
	}
}
