package limiter

import (
	"math/big"
	"sync"
	"time"

	"github.com/spillway-go/spillway/internal/engine/keyed"
	"github.com/spillway-go/spillway/internal/engine/refusal"
	"github.com/spillway-go/spillway/internal/engine/scope"
	"github.com/spillway-go/spillway/internal/engine/store"
	"github.com/spillway-go/spillway/rules"
)

// A ClusterPolicy is one version of a cluster rule, compiled.
type ClusterPolicy struct {
	// Local is the policy that stands in while the store is lost.
	Local *Policy

	policy   *Policy
	limits   map[*limit]store.Limit
	fallback rules.Fallback
	shared   bool
	store    store.Store
	refusals *keyed.Table[recentRefusal, struct{}]

	mu      sync.Mutex
	waiting map[keyed.Key]int // in this process
}

// NewClusterPolicy is like [NewPolicy], for a rule that counts in a store.
func NewClusterPolicy(rule *rules.Flow, issuer *refusal.Issuer, keys *scope.Keys, origin time.Time, counts store.Store) *ClusterPolicy {
	p := &ClusterPolicy{
		Local: NewPolicy(localShare(rule), issuer, keys, origin), policy: NewPolicy(rule, issuer, keys, origin),
		limits: make(map[*limit]store.Limit), fallback: rule.OnStoreError, shared: rule.Shared, store: counts,
		refusals: keyed.New(refusalRules{}), waiting: make(map[keyed.Key]int),
	}
	p.limits[p.policy.base] = p.policy.base.remote(rule.Algorithm)
	for _, l := range p.policy.overrides {
		p.limits[l] = l.remote(rule.Algorithm)
	}
	return p
}

// Waiting returns the number of this process's calls that wait for a booked turn.
func (p *ClusterPolicy) Waiting() (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, calls := range p.waiting {
		n += calls
	}
	return n
}

// localShare returns a cluster rule as one process enforces it by itself.
func localShare(rule *rules.Flow) *rules.Flow {
	local, own := *rule, rule.LocalRate
	if own.Grade() == 0 || rule.Limit.Permits() == 0 {
		return rule
	}
	share := own.Permits() / rule.Limit.Permits() * float64(rule.Limit.Period()) / float64(own.Period())
	withBurst := func(scaled, whole rules.Limit) rules.Limit {
		burst, ok := whole.Burst()
		if !ok {
			return scaled
		}
		least := 0.0
		if rule.Algorithm != rules.LeakyBucket {
			least = min(burst, 1)
		}
		return scaled.WithBurst(min(max(tidy(burst*share), least), mostWritten))
	}
	local.Limit, local.Overrides = withBurst(own, rule.Limit), make(map[string]rules.Limit, len(rule.Overrides))
	for value, whole := range rule.Overrides {
		permits := min(tidy(whole.Permits()*share), mostWritten)
		if permits > 0 {
			permits = max(permits, float64(whole.Period())/float64(longestInterval))
		}
		local.Overrides[value] = withBurst(rules.Rate(permits, whole.Period()), whole)
	}
	return &local
}

// The bounds that rules keep to, and that scaling must not carry a limit past.
const (
	mostWritten     = 1e15
	longestInterval = 100 * 365 * 24 * time.Hour
)

// tidy rounds away the error of a few multiplications, which could cost a whole permit.
func tidy(x float64) float64 {
	rounded, _ := new(big.Float).SetPrec(40).SetFloat64(x).Float64()
	return rounded
}

// remote returns the limit as a store counts it, or a zero one if it admits nothing.
func (l *limit) remote(algorithm rules.Algorithm) store.Limit {
	switch p := l.pace; {
	case l.permits == 0:
		return store.Limit{}
	case p == nil:
		kind := store.SlidingWindow
		if algorithm == rules.FixedWindow {
			kind = store.FixedWindow
		}
		return store.Limit{Algorithm: kind, Size: float64(l.permits), Unit: float64((l.period-1)/time.Microsecond + 1)}
	default:
		kind := store.TokenBucket
		if p.nextPays {
			kind = store.LeakyBucket
		}
		// Coarser ticks keep the numbers within what a float64 holds exactly.
		coarse := float64(new(big.Int).GCD(nil, nil, new(big.Int).SetUint64(p.interval), big.NewInt(1000)).Int64())
		return store.Limit{Algorithm: kind, Size: p.burst.Float() / coarse, Unit: float64(p.interval) / coarse, Rate: float64(p.perNano) * (1000 / coarse)}
	}
}
