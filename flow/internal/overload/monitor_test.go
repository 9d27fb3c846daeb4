package overload

import (
	"errors"
	"runtime/debug"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/flow/internal/machine"
	"github.com/spillway-go/spillway/internal/engine/refusal"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/rules"
)

// A fullSensor reads 1 until it is broken.
type fullSensor struct{ broken atomic.Bool }

var errBroken = errors.New("broken")

func (s *fullSensor) Read(time.Duration) (float64, bool, error) {
	if s.broken.Load() {
		return 0, false, errBroken
	}
	return 1, true, nil
}

func useFullSensor(t *testing.T, signal Signal) *fullSensor {
	s, saved := new(fullSensor), signals[signal].newSensor
	signals[signal].newSensor = func() machine.Sensor { return s }
	t.Cleanup(func() { signals[signal].newSensor = saved })
	return s
}

func watch(t *testing.T, rule rules.System, onError func(error)) (*Monitor, *Gate) {
	start := time.Now()
	m := &Monitor{Now: func() time.Duration { return time.Since(start) }, OnError: onError}
	t.Cleanup(m.Close)
	return m, m.Bind(NewPolicy(&rule, &refusal.Issuer{DryRun: rule.DryRun}), new(Shedder))
}

func TestWhatCannotBeMeasuredIsRefused(t *testing.T) {
	useFullSensor(t, Load).broken.Store(true)
	var c Checker
	if err := c.Check(&rules.System{CPU: 0.8, Latency: time.Second}); err != nil {
		t.Error(err)
	}
	if err := c.Check(&rules.System{CPU: 0.8, Load: 4}); !errors.Is(err, errBroken) || !strings.HasPrefix(err.Error(), "load: ") {
		t.Errorf("got %v, want an error that names the field and the cause", err)
	}
}

func TestAReadingThatFailsIsReportedOnceAndShedsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reports atomic.Int32
		sensor := useFullSensor(t, CPU)
		m, g := watch(t, rules.System{CPU: 0.5}, func(error) { reports.Add(1) })
		for _, broken := range []bool{false, true, false} {
			sensor.broken.Store(broken)
			time.Sleep(30 * time.Second)
			status, sheds := m.Status(g), g.shedder.pace.Load() != nil
			if sheds == broken || errors.Is(status.Err, errBroken) != broken || (status.Readings[CPU] == 0) != broken {
				t.Errorf("broken = %v: sheds = %v, with %+v", broken, sheds, status)
			}
		}
		check.Equal(t, "reports", reports.Load(), 1)
	})
}

func TestSheddingForMemoryCollectsGarbage(t *testing.T) {
	defer func() { freeMemory = debug.FreeOSMemory }()
	for name, c := range map[string]struct {
		dryRun bool
		takes  time.Duration
		want   int32
	}{
		"a small heap": {false, 0, 10},
		"a large heap": {false, time.Second, 2},
		"a dry run":    {true, 0, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var collections atomic.Int32
			freeMemory = func() { collections.Add(1); time.Sleep(c.takes) }
			useFullSensor(t, Memory)
			watch(t, rules.System{Memory: 0.5, DryRun: c.dryRun}, nil)
			time.Sleep(30 * time.Second)
			check.Equal(t, "collections for "+name, collections.Load(), c.want)
		})
	}
}

func TestReadingsGoOnDuringACollection(t *testing.T) {
	defer func() { freeMemory = debug.FreeOSMemory }()
	synctest.Test(t, func(t *testing.T) {
		var finished atomic.Bool
		sensor := useFullSensor(t, Memory)
		freeMemory = func() { sensor.broken.Store(true); time.Sleep(time.Minute); finished.Store(true) }
		m, g := watch(t, rules.System{Memory: 0.5}, func(error) {})
		time.Sleep(time.Second)
		if err := m.Status(g).Err; !errors.Is(err, errBroken) {
			t.Errorf("got %v, want the error of a later reading", err)
		}
		if m.Close(); !finished.Load() {
			t.Error("the collection outlived Close")
		}
	})
}
