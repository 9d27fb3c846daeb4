package limits

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

var warmable = []string{"algorithm: sliding-window", "algorithm: leaky-bucket, wait: 100ms"}

func TestWarmUpClimbsStaysAndCools(t *testing.T) {
	for _, rule := range warmable {
		rig.PlainAndKeyed(t, rule, func(t *testing.T, more string) {
			r := rig.New(t, rig.FlowRule("qps: 100, warm_up: 10s, "+rule+more))
			started := r.PerSecond(200, 120)
			check.Between(t, "first second", started[0], 30, 45)
			check.Between(t, "sixth second", started[5], 45, 80)
			for i, n := range started[12:] {
				check.Between(t, fmt.Sprint("second ", 13+i), n, 98, 101)
			}
			time.Sleep(time.Minute)
			check.Between(t, "first second after a rest", r.PerSecond(200, 1)[0], 30, 45)
		})
	}
}

// With little or no wait, no call starts right at its turn.
func TestLeakyBucketWarmsWhileItBlocks(t *testing.T) {
	for _, wait := range []string{"0s", "1ms"} {
		for _, offered := range []int{100, 200, 1000} {
			rig.PlainAndKeyed(t, fmt.Sprint(wait, ", ", offered), func(t *testing.T, more string) {
				r := rig.New(t, rig.FlowRule("qps: 100, warm_up: 10s, algorithm: leaky-bucket, wait: "+wait+more))
				started := r.PerSecond(offered, 13)
				check.Between(t, "first second", started[0], 30, 45)
				check.Between(t, "ninth second", started[8], 45, 85)
				check.Between(t, "twelfth second", started[11], 90, 100)
				check.Between(t, "thirteenth second", started[12], 99, 100)
				time.Sleep(11 * time.Second)
				check.Between(t, "first second after a rest", r.PerSecond(offered, 1)[0], 30, 45)
			})
		}
	}
}

func TestRareClumpsDoNotWarmALeakyBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.FlowRule("qps: 100, warm_up: 10s, algorithm: leaky-bucket"))
		for range 600 {
			r.Admits("A", 1, 2)
			time.Sleep(100 * time.Millisecond)
		}
		check.Between(t, "first busy second", r.PerSecond(200, 1)[0], 30, 36)
	})
}

func TestTinyWarmUpKeepsTheLimit(t *testing.T) {
	for _, algorithm := range []string{"sliding-window", "leaky-bucket"} {
		for _, period := range []string{"0s", "1ns", "999ns"} {
			rig.Bubble(t, algorithm+", "+period, func(t *testing.T) {
				r := rig.New(t, rig.FlowRule("name: r, qps: 10, algorithm: "+algorithm+", warm_up: "+period))
				time.Sleep(time.Second)
				passed := 0
				for range 5000 {
					passed += r.Offer("A", 1, nil)
					time.Sleep(time.Millisecond)
				}
				check.Between(t, "passed", passed, 45, 50)
				if used := r.Rule("r").Used; !(used >= 0 && used <= 10) { // a NaN fails too
					t.Errorf("Used = %v", used)
				}
			})
		}
	}
}

func TestColdFactor(t *testing.T) {
	for _, rule := range warmable {
		for factor, want := range map[int][2]int{1: {100, 100}, 10: {10, 20}, 1000: {1, 12}} {
			rig.Bubble(t, fmt.Sprint(rule, ", ", factor), func(t *testing.T) {
				r := rig.New(t, rig.FlowRule(fmt.Sprintf("qps: 100, warm_up: 10s, cold_factor: %d, %s", factor, rule)))
				check.Between(t, "first second", r.PerSecond(200, 1)[0], want[0], want[1])
			})
		}
	}
}

func TestWarmUpIsNeverStuckAtZero(t *testing.T) {
	for _, rule := range warmable {
		rig.Bubble(t, rule, func(t *testing.T) {
			started := rig.New(t, rig.FlowRule("qps: 2, warm_up: 5s, cold_factor: 10, "+rule)).PerSecond(20, 20)
			check.Equal(t, "first second", started[0], 1)
			check.Equal(t, "last second", started[19], 2)
		})
	}
}

func TestLightLoadDoesNotWarm(t *testing.T) {
	for _, rule := range warmable {
		rig.Bubble(t, rule, func(t *testing.T) {
			r := rig.New(t, rig.FlowRule("qps: 100, warm_up: 10s, "+rule))
			check.Equal(t, "last light second", r.PerSecond(5, 60)[59], 5)
			check.Between(t, "first busy second", r.PerSecond(200, 1)[0], 30, 45)
		})
	}
}

func TestReloadKeepsWarmth(t *testing.T) {
	for _, rule := range warmable {
		rig.PlainAndKeyed(t, rule, func(t *testing.T, more string) {
			r := rig.New(t, rig.FlowRule("qps: 50, warm_up: 5s, "+rule+more))
			r.PerSecond(100, 8)
			r.MustLoad(rig.FlowRule("qps: 60, warm_up: 5s, " + rule + more))
			check.Between(t, "second after the reload", r.PerSecond(100, 1)[0], 58, 61)
		})
	}
}

func TestReserveDoesNotSlowAWarmUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, rig.FlowRule("qps: 100, warm_up: 10s, reserve: 70%"))
		passed := make([]int, 12)
		for i := range 200 * len(passed) {
			passed[i/200] += r.Offer("A", 1, nil)
			time.Sleep(5 * time.Millisecond)
		}
		if passed[0] > 13 || passed[11] != 30 {
			t.Errorf("each second admitted %v, want from about 10 to 30", passed)
		}
	})
}
