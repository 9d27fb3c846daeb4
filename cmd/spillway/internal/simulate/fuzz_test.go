package simulate_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/spillway-go/spillway/cmd/spillway/internal/simulate"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
)

// Whatever a log says, its calls add up and its report is plain text.
func FuzzRun(f *testing.F) {
	set := rig.Parse(f, `
flow:
  - {resource: "*", per: ip, qps: 2, algorithm: leaky-bucket, wait: 2s, show_keys: true}
  - {resource: [a, "GET /users/{id}"], per: [user, param.id], concurrency: 2, wait: 1s}
  - {resource: "*", rate: 3/day, algorithm: fixed-window, dry_run: true}
degrade: [{resource: "*", consecutive_errors: 2, slow_ratio: 50%, slow_after: 1s}]
access: [{resource: "*", deny: {path: /private}}]
`)
	f.Add(new(logOf).requests(3, 1, "192.0.2.1", "GET /users/7").requests(1, 0, "::1", "GET /private").String())
	f.Add(new(logOf).calls(3, 0, "a", `"user":"ann","weight":2,"latency":"2s","status":500`).String())
	f.Add(`{"msec":1,"request":"GET /","request_time":9}` + "\n" + `{"time":4000000000,"resource":"a"}`)
	f.Fuzz(func(t *testing.T, log string) {
		r, err := simulate.Run(t.Context(), set, strings.NewReader(log), simulate.Options{})
		if err != nil {
			return
		}
		check.Same(t, "calls", r.Passed+r.Blocked, r.Calls)
		check.Same(t, "lines", r.Calls+r.Unreadable+r.NotRequests+r.TooLate, r.Lines)
		if text := output(t, r); strings.ContainsFunc(text, func(c rune) bool { return c != '\n' && !strconv.IsPrint(c) }) {
			t.Errorf("%q is not printable", text)
		}
	})
}
