package file

import (
	"testing"

	"github.com/spillway-go/spillway/rules"
)

func TestGivesUpRule(t *testing.T) {
	const pair = "flow: [{resource: [a, 'b*'], qps: 1}]"
	for _, tc := range []struct {
		current, next string
		want          bool
	}{
		{pair, "flow: [{resource: 'b*', qps: 2}, {resource: a, qps: 3}]", false},
		{pair, "flow: [{resource: a, qps: 1}]", true},
		{pair, "flow: [{resource: [a, 'b*'], qps: 1, dry_run: true}]", true},
		{"flow: [{resource: [a, a], qps: 1}]", "flow: [{resource: a, qps: 1}]", false},
		{"access: [{resource: a, deny: {b: c}}]", "degrade: [{resource: a, error_count: 1}]", true},
		{"priority: [{resource: a, level: low}]", "priority: [{resource: a, level: high}]", false},
		{"priority: [{resource: a, level: low}]", "flow: []", true},
		{"system: [{cpu: 80%}]", "system: [{cpu: 90%}]", false},
		{"system: [{cpu: 80%}]", "flow: []", true},
		{"system: [{resource: a, cpu: 80%}]", "access: [{resource: a, deny: {b: c}}]", true},
		{pair, "flow: [", false},
		{`[{"resource": "a", "count": 1}]`, "[]", true},
		{"[]", `[{"resource": "a", "count": 1}]`, false},
		{"", pair, false},
	} {
		if got := dropsRule(rules.Parser{}, []byte(tc.current), []byte(tc.next)); got != tc.want {
			t.Errorf("from %s to %s: got %v", tc.current, tc.next, got)
		}
	}
}
