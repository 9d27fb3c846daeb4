package check_test

import (
	"errors"
	"math"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

// A recorder stands in for a test, and notes what a check does to it.
type recorder struct {
	testing.TB
	outcome string
}

func (*recorder) Helper()                 {}
func (r *recorder) Errorf(string, ...any) { r.outcome = "fails" }
func (r *recorder) Fatal(...any)          { r.FailNow() }
func (r *recorder) Fatalf(string, ...any) { r.FailNow() }

func (r *recorder) FailNow() {
	r.outcome = "ends"
	runtime.Goexit()
}

// A check that cannot fail would silence every test that uses it.
func TestChecksFailWhenTheyShould(t *testing.T) {
	type private struct{ n int }
	boom := errors.New("it went boom")
	late := time.Date(2000, 1, 1, 0, 0, 1, 0, time.UTC) // a second into the fake clock
	isLate := func() bool { return time.Now().After(late) }

	for i, c := range []struct {
		want string
		run  func(*recorder)
	}{
		{"passes", func(r *recorder) { check.Must(r, nil) }},
		{"ends", func(r *recorder) { check.Must(r, boom) }},
		{"passes", func(r *recorder) { check.Equal(r, "", 1, 1) }},
		{"fails", func(r *recorder) { check.Equal(r, "", &private{1}, &private{1}) }},
		{"passes", func(r *recorder) { check.Same(r, "", &private{1}, &private{1}) }},
		{"fails", func(r *recorder) { check.Same(r, "", &private{1}, &private{2}) }},
		{"fails", func(r *recorder) { check.Same(r, "", []int{}, nil) }},
		{"passes", func(r *recorder) { check.MustBeSame(r, "", []int{1}, []int{1}) }},
		{"ends", func(r *recorder) { check.MustBeSame(r, "", []int{1}, []int{2}) }},
		{"passes", func(r *recorder) { check.Between(r, "", 1, 1, 1) }},
		{"fails", func(r *recorder) { check.Between(r, "", 0, 1, 2) }},
		{"fails", func(r *recorder) { check.Between(r, "", 3, 1, 2) }},
		{"fails", func(r *recorder) { check.Between(r, "", math.NaN(), 1, 2) }},
		{"passes", func(r *recorder) { check.Mentions(r, boom, "went", "boom") }},
		{"fails", func(r *recorder) { check.Mentions(r, boom, "went", "well") }},
		{"fails", func(r *recorder) { check.Mentions(r, nil) }},
		{"passes", func(r *recorder) { check.Until(r, time.Minute, "", isLate) }},
		{"ends", func(r *recorder) { check.Until(r, time.Millisecond, "", isLate) }},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := &recorder{outcome: "passes"}
			var wg sync.WaitGroup
			wg.Go(func() { c.run(r) })
			wg.Wait()
			if r.outcome != c.want {
				t.Errorf("case %d: the test %s, want that it %s", i, r.outcome, c.want)
			}
		})
	}
}
