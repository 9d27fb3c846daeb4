package spillway_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/spillway-go/spillway/entry"
)

// A trace is what another limiter answered. See testdata/traces/README.md.
type trace struct {
	Config    traceConfig
	Tolerance micros `json:"tolerance_us"`
	Calls     []tracedCall
}

// traceConfig has the settings of all the limiters, under their own names.
type traceConfig struct {
	Rate                         any // a number, or a text for nginx
	Limit, PermitsPerSecond      float64
	Burst, Delay, LimitForPeriod int
	ReplenishRate, BurstCapacity int
	Nodelay                      bool
	ColdFactor                   float64

	MaxBurst       int    `json:"max_burst"`
	CountPerPeriod int    `json:"count_per_period"`
	Period         micros `json:"period_us"`
	RateInterval   micros `json:"rateInterval_us"`
	RefreshPeriod  micros `json:"limitRefreshPeriod_us"`
	WarmUp         micros `json:"warmupPeriod_us"`
}

type tracedCall struct {
	At         micros `json:"at_us"`
	N          int
	MaxWait    micros `json:"max_wait_us"`
	OK         bool
	Wait       micros `json:"wait_us"`
	Remaining  *int64
	RetryAfter *micros `json:"retry_after_us"`
	Reset      *micros `json:"reset_after_us"`
}

type micros int64

func (m micros) duration() time.Duration { return time.Duration(m) * time.Microsecond }

// A peer says how the traces of one limiter translate.
type peer struct {
	rule    func(traceConfig) string
	prepare func(*rig, traceConfig)
	adjust  func(*tracedCall)
}

var peers = map[string]peer{
	"x-time-rate": {rule: func(c traceConfig) string {
		return fmt.Sprintf("qps: %v, burst: %d", c.Limit, c.Burst)
	}},
	"redis-cell": {rule: func(c traceConfig) string {
		return fmt.Sprintf("rate: %d/%dus, burst: %d", c.CountPerPeriod, c.Period, c.MaxBurst+1)
	}},
	"nginx": {rule: func(c traceConfig) string {
		if !c.Nodelay {
			c.Burst = c.Delay // the rest of the burst waits
		}
		return fmt.Sprintf("algorithm: leaky-bucket, rate: %v, burst: %d", c.Rate, c.Burst)
	}},
	"resilience4j": {rule: func(c traceConfig) string { // a bubble starts at midnight, on every period's edge
		return fmt.Sprintf("algorithm: fixed-window, rate: %d/%dus", c.LimitForPeriod, c.RefreshPeriod)
	}},
	"spring-cloud-gateway": {
		rule: func(c traceConfig) string {
			return fmt.Sprintf("algorithm: token-bucket, qps: %d, burst: %d", c.ReplenishRate, c.BurstCapacity)
		},
		adjust: func(c *tracedCall) { c.At -= c.At % 1e6 },
	},
	"redisson": {
		rule: func(c traceConfig) string { return fmt.Sprintf("rate: %v/%dus", c.Rate, c.RateInterval) },
		adjust: func(c *tracedCall) {
			if c.N > 1 {
				c.RetryAfter = nil
			} else if c.RetryAfter != nil {
				*c.RetryAfter -= 3000
			}
		},
	},
	"guava": {
		rule: func(c traceConfig) string {
			rule := fmt.Sprint("algorithm: leaky-bucket, qps: ", c.PermitsPerSecond)
			if c.WarmUp == 0 {
				return fmt.Sprint(rule, ", burst: ", c.PermitsPerSecond)
			}
			return fmt.Sprintf("%s, warm_up: %dus, cold_factor: %v", rule, c.WarmUp, c.ColdFactor)
		},
		prepare: func(r *rig, c traceConfig) {
			if c.WarmUp == 0 { // spend the burst in whole permits, and sit out what was too much
				whole := math.Ceil(c.PermitsPerSecond)
				r.admits("A", 1, 1, user("ann"), entry.Weight(int(whole)))
				time.Sleep(time.Duration(math.Ceil((whole/c.PermitsPerSecond - 1) * 1e9)))
			}
		},
	},
}

func TestDecidesAsOtherLimitersDo(t *testing.T) {
	for name, peer := range peers {
		paths, _ := filepath.Glob(filepath.Join("testdata", "traces", name, "*.json"))
		if len(paths) == 0 {
			t.Errorf("%s has no traces", name)
		}
		for _, path := range paths {
			plainAndKeyed(t, name+"/"+filepath.Base(path), func(t *testing.T, more string) {
				tr := peer.read(t, path)
				r := newRig(t, flowRule("name: traced, wait: 1h, "+peer.rule(tr.Config)+more))
				if peer.prepare != nil {
					peer.prepare(r, tr.Config)
				}
				tr.replay(r)
			})
		}
	}
}

func (p peer) read(t *testing.T, path string) (tr trace) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	must(t, json.Unmarshal(data, &tr))
	if len(tr.Calls) == 0 {
		t.Fatal("the trace has no calls")
	}
	if p.adjust != nil {
		for i := range tr.Calls {
			p.adjust(&tr.Calls[i])
		}
	}
	return tr
}

func (tr trace) replay(r *rig) {
	t, start, slack := r.t, time.Now(), tr.Tolerance.duration()
	callers, quotas := make([]*caller, len(tr.Calls)), make([]entry.Quota, len(tr.Calls))
	for i, call := range tr.Calls {
		advance(call.At.duration() - time.Since(start))
		callers[i] = r.start(user("ann"), entry.Weight(call.N), entry.MaxWait(call.MaxWait.duration()))
		quotas[i] = r.usage("traced", "A", user("ann")).Quota
		if callers[i].outcome() == "admitted 0s" {
			own, _ := callers[i].Quota()
			equal(t, fmt.Sprintf("Quota of call %d", i), own, quotas[i])
		}
	}

	for i, want := range tr.Calls {
		got, of := callers[i], fmt.Sprintf(" of call %d at %v", i, want.At.duration())
		<-got.done
		equal(t, "admission"+of, got.err == nil, want.OK)
		between(t, "wait"+of, got.took, want.Wait.duration()-slack, want.Wait.duration()+slack)
		if want.Remaining != nil {
			equal(t, "Remaining"+of, quotas[i].Remaining, max(*want.Remaining, 0))
		}
		if want.Reset != nil {
			between(t, "Reset"+of, quotas[i].Reset, want.Reset.duration()-slack, want.Reset.duration()+slack)
		}
		if block, ok := errors.AsType[*entry.BlockError](got.err); ok && want.RetryAfter != nil {
			retry := want.RetryAfter.duration()
			between(t, "RetryAfter"+of, block.RetryAfter, upToMillisecond(retry-slack), upToMillisecond(retry+slack))
		}
		if t.Failed() {
			return // later calls would only differ because of this one
		}
	}
}

func upToMillisecond(d time.Duration) time.Duration {
	return (d + time.Millisecond - 1).Truncate(time.Millisecond)
}
