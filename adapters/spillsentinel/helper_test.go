package spillsentinel_test

import (
	"errors"
	"fmt"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/alibaba/sentinel-golang/api"
	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/circuitbreaker"
	"github.com/alibaba/sentinel-golang/core/flow"
	"github.com/alibaba/sentinel-golang/core/hotspot"
	"github.com/alibaba/sentinel-golang/core/isolation"
	"github.com/alibaba/sentinel-golang/core/stat"
	"github.com/alibaba/sentinel-golang/core/system"
	"github.com/alibaba/sentinel-golang/logging"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/adapters/spillsentinel"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

var errBoom = errors.New("boom")

// TestMain never initializes Sentinel, which would start goroutines and write logs in the
// home folder.
func TestMain(m *testing.M) {
	logging.ResetGlobalLoggerLevel(logging.ErrorLevel + 1)
	os.Exit(m.Run())
}

// epoch is when the last bubble began. Sentinel's statistics are global and ignore a time
// that lies behind one that they have seen, so each bubble begins a day later.
var epoch = time.Now().Truncate(24 * time.Hour)

// bubble runs a test on a fake clock, which Sentinel reads too.
func bubble(t *testing.T, test func(*testing.T)) {
	t.Helper()
	epoch = epoch.Add(24 * time.Hour)
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(epoch))
		t.Cleanup(func() {
			check.Must(t, errors.Join(flow.ClearRules(), isolation.ClearRules(), circuitbreaker.ClearRules(), hotspot.ClearRules(), system.ClearRules()))
			stat.ResetResourceNodeMap()
		})
		test(t)
	})
}

func install(tb testing.TB, guard *spillway.Guard, opts ...spillsentinel.Option) *spillsentinel.Installation {
	tb.Helper()
	in := spillsentinel.Install(guard, opts...)
	tb.Cleanup(in.Uninstall)
	return in
}

// load gives Sentinel rules of one kind.
func load[R any](tb testing.TB, loadRules func([]R) (bool, error), list ...R) {
	tb.Helper()
	_, err := loadRules(list)
	check.Must(tb, err)
}

// call is attempt for a call whose fate does not matter.
func call(resource string, result error, opts ...api.EntryOption) {
	_ = attempt(resource, result, opts...)
}

// attempt makes one call through Sentinel that ends with result, and returns its block or nil.
func attempt(resource string, result error, opts ...api.EntryOption) *base.BlockError {
	e, block := api.Entry(resource, opts...)
	if block == nil {
		api.TraceError(e, result)
		e.Exit()
	}
	return block
}

// admits fails the test unless exactly want of n calls through Sentinel pass.
func admits(t *testing.T, resource string, want, n int, opts ...api.EntryOption) {
	t.Helper()
	passed := 0
	for range n {
		if attempt(resource, nil, opts...) == nil {
			passed++
		}
	}
	check.MustBeSame(t, fmt.Sprintf("passed of %d calls to %s", n, resource), passed, want)
}
