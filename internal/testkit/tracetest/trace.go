// Package tracetest replays what other limiters answered, and expects the same of a
// Guard. See test/limits/testdata/traces/README.md.
package tracetest

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A Trace is the calls that one limiter was given, with its answers.
type Trace struct {
	// Name is its folder and file.
	Name string

	peer peer
	recording
}

type recording struct {
	Config    config
	Tolerance micros `json:"tolerance_us"`
	Calls     []call
}

// config has the settings of all the limiters, under their own names.
type config struct {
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

type call struct {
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
	rule        func(config) string
	startsEmpty bool
	adjust      func(*call)
}

var peers = map[string]peer{
	"x-time-rate": {rule: func(c config) string {
		return fmt.Sprintf("qps: %v, burst: %d", c.Limit, c.Burst)
	}},
	"redis-cell": {rule: func(c config) string {
		return fmt.Sprintf("rate: %d/%dus, burst: %d", c.CountPerPeriod, c.Period, c.MaxBurst+1)
	}},
	"nginx": {rule: func(c config) string {
		if !c.Nodelay {
			c.Burst = c.Delay // the rest of the burst waits
		}
		return fmt.Sprintf("algorithm: leaky-bucket, rate: %v, burst: %d", c.Rate, c.Burst)
	}},
	"resilience4j": {rule: func(c config) string { // a bubble starts at midnight, on every period's edge
		return fmt.Sprintf("algorithm: fixed-window, rate: %d/%dus", c.LimitForPeriod, c.RefreshPeriod)
	}},
	"spring-cloud-gateway": {
		rule: func(c config) string {
			return fmt.Sprintf("algorithm: token-bucket, qps: %d, burst: %d", c.ReplenishRate, c.BurstCapacity)
		},
		adjust: func(c *call) { c.At -= c.At % 1e6 },
	},
	"redisson": {
		rule: func(c config) string { return fmt.Sprintf("rate: %v/%dus", c.Rate, c.RateInterval) },
		adjust: func(c *call) {
			if c.N > 1 {
				c.RetryAfter = nil
			} else if c.RetryAfter != nil {
				*c.RetryAfter -= 3000
			}
		},
	},
	"guava": {
		rule: func(c config) string {
			rule := fmt.Sprint("algorithm: leaky-bucket, qps: ", c.PermitsPerSecond)
			if c.WarmUp == 0 {
				return fmt.Sprint(rule, ", burst: ", c.PermitsPerSecond)
			}
			return fmt.Sprintf("%s, warm_up: %dus, cold_factor: %v", rule, c.WarmUp, c.ColdFactor)
		},
		startsEmpty: true,
	},
}

// Read returns all the traces in a folder.
func Read(t *testing.T, dir string) (traces []Trace) {
	t.Helper()
	for name, peer := range peers {
		paths, _ := filepath.Glob(filepath.Join(dir, name, "*.json"))
		if len(paths) == 0 {
			t.Errorf("%s has no traces", name)
		}
		for _, path := range paths {
			tr := Trace{Name: name + "/" + filepath.Base(path), peer: peer}
			data, err := os.ReadFile(path)
			if err == nil {
				err = json.Unmarshal(data, &tr.recording)
			}
			if err != nil || len(tr.Calls) == 0 {
				t.Fatalf("%s: %d calls, error %v", path, len(tr.Calls), err)
			}
			if peer.adjust != nil {
				for i := range tr.Calls {
					peer.adjust(&tr.Calls[i])
				}
			}
			traces = append(traces, tr)
		}
	}
	return traces
}

// Rule returns the fields of the equivalent flow rule, without its resource.
func (tr Trace) Rule() string { return "name: " + ruleName + ", wait: 1h, " + tr.peer.rule(tr.Config) }

// WarmsUp reports whether the rule has warm_up.
func (tr Trace) WarmsUp() bool { return tr.Config.WarmUp > 0 }
