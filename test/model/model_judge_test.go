package model

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/rules"
)

const (
	// modelTick is more than the permits that any rate here yields in the nanosecond
	// to which a turn is rounded.
	modelTick = 1e-6
	// modelNoise is more than the error of the oracle's own arithmetic.
	modelNoise = 1e-11
)

// A modelAccount is the oracle's count for one rule and key.
type modelAccount struct {
	modelMeter
	rule           *modelRule
	resource, user string
	versions       []modelTerms
}

func (a *modelAccount) String() string {
	return fmt.Sprintf("%s/%s %+v", a.resource, a.user, a.terms())
}

func (a *modelAccount) terms() modelTerms { return a.versions[len(a.versions)-1] }

func (a *modelAccount) covers(c *modelCall) bool {
	r := a.rule
	return slices.Contains(r.resources, c.resource) &&
		(r.base.Shared || c.resource == a.resource) && (len(r.base.Per) == 0 || c.user == a.user)
}

// crowded reports whether the key may have to count together with others.
func (a *modelAccount) crowded() bool { return a.rule.base.MaxKeys > 0 }

// wait returns the longest wait of any version that c has met.
func (a *modelAccount) wait(c *modelCall) (longest time.Duration) {
	for _, t := range a.versions[c.version:] {
		longest = max(longest, min(t.wait, c.maxWait))
	}
	return longest
}

// ceiling returns the most permits that may be in use once c has started.
func (a *modelAccount) ceiling(c *modelCall) float64 {
	ceiling := a.terms().ceiling(c, c.level)
	if c.mayHoldGrants() { // then its turn came earlier, and others may have used the reserve since
		for _, t := range a.versions[c.version:] {
			ceiling = max(ceiling, t.ceiling(c, entry.High))
		}
	}
	return ceiling
}

// mayRefuse reports whether the calls admitted so far may leave no room for c at a time.
func (a *modelAccount) mayRefuse(c *modelCall, at time.Duration) bool {
	t := a.terms()
	used, permits, ceiling := a.used(at).most, t.permits(c), t.ceiling(c, c.level)
	if t.algorithm == rules.SlidingWindow && used > 0 {
		ceiling = math.Round(ceiling / t.coldFactor)
	}
	return permits > 0 && (a.crowded() || used+permits > ceiling+modelNoise)
}

// mayHoldGrants reports whether c could have had its turn in one queue and then waited
// in another.
func (c *modelCall) mayHoldGrants() bool {
	queues := 0
	for _, a := range c.accounts {
		if a.wait(c) > 0 {
			queues++
		}
	}
	return c.queued && queues > 1
}

// bound returns the time by which c must have been decided.
func (c *modelCall) bound() time.Duration {
	var longest time.Duration
	for _, a := range c.accounts {
		longest = max(longest, a.wait(c))
	}
	return min(c.arrival+longest, c.deadline)
}

// doubtBuckets allows for the grants that c may have held in buckets.
func (c *modelCall) doubtBuckets(now time.Duration) {
	for _, a := range c.accounts {
		if b, ok := a.modelMeter.(*modelBucket); ok && c.mayHoldGrants() {
			b.doubt(float64(max(c.weight, 1)), now)
		}
	}
}

// judge checks the calls that were decided at one instant, and counts those that started.
func (m *modelRun) judge(decided []*modelCall, now time.Duration) {
	var started []*modelCall
	for _, c := range decided {
		m.notef(now, "%v: %v", c, cmp.Or(c.err, errors.New("starts")))
		if now > c.bound() {
			m.failf("%v waited past %v", c, c.bound())
		}
		c.doubtBuckets(now)
		if block, ok := errors.AsType[*entry.BlockError](c.err); ok {
			m.judgeBlock(c, block, now)
		} else if !errors.Is(c.err, c.ctxErr) && c.err != nil {
			m.failf("%v got an error that is not its context's", c)
		} else if c.err == nil {
			started = append(started, c)
		}
	}
	for _, a := range m.accounts {
		m.judgeStarts(a, slices.DeleteFunc(slices.Clone(started), func(c *modelCall) bool {
			return !slices.Contains(c.accounts, a)
		}), now)
	}
}

// judgeStarts checks that a limit had room for calls. Their order within the instant is
// not known, but if any order fits then that of their ceilings does.
func (m *modelRun) judgeStarts(a *modelAccount, calls []*modelCall, now time.Duration) {
	slices.SortFunc(calls, func(x, y *modelCall) int { return cmp.Compare(a.ceiling(x), a.ceiling(y)) })
	for _, c := range calls {
		if !a.terms().countsCalls {
			c.weighed = append(c.weighed, a)
		}
		permits, before := a.terms().permits(c), a.used(now).least
		if permits == 0 {
			continue
		}
		a.start(c, permits, now)
		if used := a.used(now).least; used > before && used > a.ceiling(c)+modelTick {
			m.failf("%v brought %v to %v permits", c, a, used)
		}
	}
}

// judgeBlock checks that the rule which blocked c had no room for it in time.
func (m *modelRun) judgeBlock(c *modelCall, block *entry.BlockError, now time.Duration) {
	i := slices.IndexFunc(c.accounts, func(a *modelAccount) bool { return a.rule == m.named[block.Rule] })
	if i < 0 {
		m.failf("%v was blocked by a rule that may not block it", c)
	}
	a := c.accounts[i]
	if a.crowded() || slices.ContainsFunc(m.waiting, func(w *modelCall) bool { return w != c && a.covers(w) }) {
		return
	}
	t := a.terms()
	last := max(now, min(c.arrival+min(t.wait, c.maxWait), c.deadline-1))
	if !a.mayRefuse(c, last) {
		m.failf("%v was blocked, though by %v there are only %v permits in %v", c, last, a.used(last).most, a)
	}
	if t.algorithm == "" && now < last && t.permits(c) <= t.ceiling(c, c.level) {
		m.failf("%v was blocked, though it could wait until %v for %v", c, last, a)
	}
}

// judgeWaiters checks that each waiter lacks room, or shares a queue with one that has
// a reason to wait. So calls that only wait for each other are found too.
func (m *modelRun) judgeWaiters(now time.Duration) {
	for _, c := range m.waiting {
		c.queued = true
		if c.doubtBuckets(now); now >= c.bound() {
			m.failf("%v is waiting past %v", c, c.bound())
		}
	}

	busy := make(map[*modelAccount]bool)
	for left := slices.Clone(m.waiting); len(left) > 0; {
		i := slices.IndexFunc(left, func(c *modelCall) bool {
			return slices.ContainsFunc(c.accounts, func(a *modelAccount) bool {
				return a.wait(c) > 0 && (busy[a] || a.mayRefuse(c, now))
			})
		})
		if i < 0 {
			m.failf("%v could start, yet wait", left)
		}
		for _, a := range left[i].accounts {
			busy[a] = true
		}
		left = slices.Delete(left, i, i+1)
	}
}

// judgeUsage compares what the Guard says of each key with the oracle's count.
func (m *modelRun) judgeUsage(now time.Duration) {
	for _, a := range m.accounts {
		if a.rule.base.DryRun {
			continue
		}
		got, want := m.usage(a).Used, a.used(now)
		if a.crowded() || slices.ContainsFunc(m.waiting, a.covers) {
			want.most = math.Inf(1)
		}
		if got < want.least-modelTick || got > want.most+modelTick {
			m.failf("%v has %v permits in use, want %+v", a, got, want)
		}
	}
}

// judgeRest checks a Guard that has long had no call.
func (m *modelRun) judgeRest() {
	for _, a := range m.accounts {
		if u := m.usage(a); u.Used != 0 || u.Waiting != 0 || u.Remaining != u.Limit && a.terms().coldFactor == 1 {
			m.failf("%v is not whole again: %+v", a, u)
		}
	}
	for _, resource := range modelResources {
		var passed, blocked int64
		for _, c := range m.calls {
			if c.resource == resource && c.err == nil {
				passed++
			} else if c.resource == resource && errors.Is(c.err, entry.ErrBlocked) {
				blocked++
			}
		}
		if s := m.Stats(resource); s.InFlight != 0 || s.Waiting != 0 || s.Passed != passed || s.Blocked != blocked {
			m.failf("%s has %+v, want %d passed, %d blocked and no others", resource, s, passed, blocked)
		}
	}
}
