package spillway_test

import (
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// perSecond offers evenly spaced calls, and returns how many started in each second.
func (r *rig) perSecond(offered, seconds int) []int {
	var mu sync.Mutex
	var wg sync.WaitGroup
	started, start := make([]int, seconds+1), time.Now()
	for range offered * seconds {
		wg.Go(func() {
			if r.call("A", nil) == nil {
				mu.Lock()
				defer mu.Unlock()
				started[time.Since(start)/time.Second]++
			}
		})
		time.Sleep(time.Second / time.Duration(offered))
	}
	wg.Wait()
	return started[:seconds]
}

var warmable = []string{"algorithm: sliding-window", "algorithm: leaky-bucket, wait: 100ms"}

func TestWarmUpClimbsStaysAndCools(t *testing.T) {
	for _, rule := range warmable {
		plainAndKeyed(t, rule, func(t *testing.T, more string) {
			r := newRig(t, flowRule("qps: 100, warm_up: 10s, "+rule+more))
			started := r.perSecond(200, 120)
			between(t, "first second", started[0], 30, 45)
			between(t, "sixth second", started[5], 45, 80)
			for i, n := range started[12:] {
				between(t, fmt.Sprint("second ", 13+i), n, 98, 101)
			}
			time.Sleep(time.Minute)
			between(t, "first second after a rest", r.perSecond(200, 1)[0], 30, 45)
		})
	}
}

// With little or no wait, no call starts right at its turn.
func TestLeakyBucketWarmsWhileItBlocks(t *testing.T) {
	for _, wait := range []string{"0s", "1ms"} {
		for _, offered := range []int{100, 200, 1000} {
			plainAndKeyed(t, fmt.Sprint(wait, ", ", offered), func(t *testing.T, more string) {
				r := newRig(t, flowRule("qps: 100, warm_up: 10s, algorithm: leaky-bucket, wait: "+wait+more))
				started := r.perSecond(offered, 13)
				between(t, "first second", started[0], 30, 45)
				between(t, "ninth second", started[8], 45, 85)
				between(t, "twelfth second", started[11], 90, 100)
				between(t, "thirteenth second", started[12], 99, 100)
				time.Sleep(11 * time.Second)
				between(t, "first second after a rest", r.perSecond(offered, 1)[0], 30, 45)
			})
		}
	}
}

func TestRareClumpsDoNotWarmALeakyBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, flowRule("qps: 100, warm_up: 10s, algorithm: leaky-bucket"))
		for range 600 {
			r.admits("A", 1, 2)
			time.Sleep(100 * time.Millisecond)
		}
		between(t, "first busy second", r.perSecond(200, 1)[0], 30, 36)
	})
}

func TestTinyWarmUpKeepsTheLimit(t *testing.T) {
	for _, algorithm := range []string{"sliding-window", "leaky-bucket"} {
		for _, period := range []string{"0s", "1ns", "999ns"} {
			bubble(t, algorithm+", "+period, func(t *testing.T) {
				r := newRig(t, flowRule("name: r, qps: 10, algorithm: "+algorithm+", warm_up: "+period))
				time.Sleep(time.Second)
				passed := 0
				for range 5000 {
					passed += r.offer("A", 1, nil)
					time.Sleep(time.Millisecond)
				}
				between(t, "passed", passed, 45, 50)
				if used := r.rule("r").Used; !(used >= 0 && used <= 10) { // a NaN fails too
					t.Errorf("Used = %v", used)
				}
			})
		}
	}
}

func TestColdFactor(t *testing.T) {
	for _, rule := range warmable {
		for factor, want := range map[int][2]int{1: {100, 100}, 10: {10, 20}, 1000: {1, 12}} {
			bubble(t, fmt.Sprint(rule, ", ", factor), func(t *testing.T) {
				r := newRig(t, flowRule(fmt.Sprintf("qps: 100, warm_up: 10s, cold_factor: %d, %s", factor, rule)))
				between(t, "first second", r.perSecond(200, 1)[0], want[0], want[1])
			})
		}
	}
}

func TestWarmUpIsNeverStuckAtZero(t *testing.T) {
	for _, rule := range warmable {
		bubble(t, rule, func(t *testing.T) {
			started := newRig(t, flowRule("qps: 2, warm_up: 5s, cold_factor: 10, "+rule)).perSecond(20, 20)
			equal(t, "first second", started[0], 1)
			equal(t, "last second", started[19], 2)
		})
	}
}

func TestLightLoadDoesNotWarm(t *testing.T) {
	for _, rule := range warmable {
		bubble(t, rule, func(t *testing.T) {
			r := newRig(t, flowRule("qps: 100, warm_up: 10s, "+rule))
			equal(t, "last light second", r.perSecond(5, 60)[59], 5)
			between(t, "first busy second", r.perSecond(200, 1)[0], 30, 45)
		})
	}
}

func TestReloadKeepsWarmth(t *testing.T) {
	for _, rule := range warmable {
		plainAndKeyed(t, rule, func(t *testing.T, more string) {
			r := newRig(t, flowRule("qps: 50, warm_up: 5s, "+rule+more))
			r.perSecond(100, 8)
			r.load(flowRule("qps: 60, warm_up: 5s, " + rule + more))
			between(t, "second after the reload", r.perSecond(100, 1)[0], 58, 61)
		})
	}
}

func TestReserveDoesNotSlowAWarmUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, flowRule("qps: 100, warm_up: 10s, reserve: 70%"))
		passed := make([]int, 12)
		for i := range 200 * len(passed) {
			passed[i/200] += r.offer("A", 1, nil)
			time.Sleep(5 * time.Millisecond)
		}
		if passed[0] > 13 || passed[11] != 30 {
			t.Errorf("each second admitted %v, want from about 10 to 30", passed)
		}
	})
}
