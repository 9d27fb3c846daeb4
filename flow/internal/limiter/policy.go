package limiter

import (
	"cmp"
	"math"
	"sync/atomic"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/engine/chain"
	"github.com/spillway-go/spillway/internal/engine/keyed"
	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/engine/refusal"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/rules"
)

// A Policy is one version of a flow rule, compiled.
type Policy struct {
	base      *limit
	overrides map[uint64]*limit // by the group of their keys
	retired   *atomic.Int64     // apart, because states remember limits and not policies

	algorithm   rules.Algorithm // empty for concurrency
	countsCalls bool
	reserves    bool
	relates     bool
	mixes       bool // some overrides are buckets, and the rule is not
	wait        time.Duration
	queue       int
	maxKeys     int

	issuer *refusal.Issuer
	keys   *scope.Keys
}

// NewPolicy compiles a valid rule with its defaults filled in. The times of calls
// count from origin, which places fixed windows.
func NewPolicy(rule *rules.Flow, issuer *refusal.Issuer, keys *scope.Keys, origin time.Time) *Policy {
	p := &Policy{
		base: newLimit(rule, rule.Limit, origin), retired: new(atomic.Int64),
		algorithm: rule.Algorithm, countsCalls: rule.CountsCalls, reserves: rule.Reserve > 0, relates: rule.Relate != "",
		maxKeys: cmp.Or(rule.MaxKeys, math.MaxInt), issuer: issuer, keys: keys,
	}
	if rule.Queue != rules.NoQueue {
		p.wait, p.queue = rule.Wait, rule.Queue
	}
	p.base.retired = p.retired
	if len(rule.Overrides) > 0 {
		p.overrides = make(map[uint64]*limit, len(rule.Overrides))
	}
	for value, written := range rule.Overrides {
		// Permits cannot be carried over to another period or algorithm, so that changes the key.
		var variant uint64
		if written.Period() != rule.Limit.Period() {
			variant = uint64(written.Period())
		}
		l := newLimit(rule, written, origin)
		if l.pace != nil && rule.Algorithm == rules.SlidingWindow {
			p.mixes, variant = true, ^variant
		}
		l.group, l.retired = keys.SetApart(value, variant), p.retired
		p.overrides[l.group] = l
	}
	return p
}

// Retire notes that the policy was replaced at now. The states of keys are carried
// over as of that time, whenever they are next used.
func (p *Policy) Retire(now time.Duration) { p.retired.Store(int64(now) + 1) }

// Retired reports whether the policy has been replaced.
func (p *Policy) Retired() bool { return p.retired.Load() != 0 }

func (p *Policy) limitOf(group uint64) *limit {
	if group != 0 {
		if l := p.overrides[group]; l != nil {
			return l
		}
	}
	return p.base
}

func (p *Policy) limitsRate() bool { return p.algorithm != "" }

func (p *Policy) adapts() bool { return p.base.auto != nil }

// Reason returns why the policy blocks calls.
func (p *Policy) Reason() entry.Reason {
	switch {
	case p.limitsRate():
		return entry.ReasonRate
	case p.adapts():
		return entry.ReasonOverload
	}
	return entry.ReasonConcurrency
}

// permitsOf returns how many permits a call takes.
func (p *Policy) permitsOf(c *chain.Call) int64 {
	if p.countsCalls {
		return 1
	}
	return c.Weight()
}

// levelOf returns a call's priority, if that makes a difference.
func (p *Policy) levelOf(c *chain.Call) chain.Level {
	switch {
	case p.wait > 0 && !p.limitsRate(), p.adapts():
		return c.Level()
	case p.reserves:
		return max(c.Level(), chain.Normal)
	}
	return chain.Normal
}

// A State is what a rule has counted, for one key or for many. It is safe for
// concurrent use.
type State interface {
	// Bind returns the step that counts in this state under p, which must have the
	// algorithm and period of the policy that made it.
	Bind(p *Policy, now time.Duration) Limiter
	kind.State

	// open locks a key's state and returns its desk. The policy that it is to count
	// under is p, unless the state is for one key and knows a later one.
	open(p *Policy, key keyed.Key, now time.Duration, create bool) *desk
	// close unlocks it.
	close(d *desk)
	// solePolicy returns the policy that counts in it, if there is exactly one.
	solePolicy() (*Policy, bool)
}

// NewState returns a state that has counted nothing. Unless it is for many keys,
// all calls count together.
func (p *Policy) NewState(many bool) kind.State {
	switch p.algorithm {
	case rules.SlidingWindow:
		if many {
			return &slidingTable{newTable[slidingWindow](), newTable[bucket]()}
		}
		return newSingle(new(slidingWindow))
	case rules.FixedWindow:
		return newState[fixedWindow](many)
	case rules.TokenBucket, rules.LeakyBucket:
		return newState[bucket](many)
	default:
		return newState[inFlight](many)
	}
}

// meterOf is the meter whose state is an S.
type meterOf[S any] interface {
	*S
	meter
}

func newState[S any, M meterOf[S]](many bool) State {
	if many {
		return newTable[S, M]()
	}
	return newSingle(M(new(S)))
}
