package spillway_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/spillway-go/spillway/entry"
)

func TestAccess(t *testing.T) {
	// Calls are separated by commas; the empty one has no attributes.
	for rule, c := range map[string]struct{ admitted, blocked string }{
		"allow: {role: [admin, op*]}":                {"role=admin, role=operator", "role=guest, role=,"},
		"allow: {role: admin, ip: 10.0.0.0/8}":       {"role=admin ip=10.0.0.1", "role=admin, role=admin ip=192.0.2.1, ip=10.0.0.1"},
		"deny: {ip: 192.0.2.0/24}":                   {"ip=192.0.3.1,", "ip=192.0.2.1, ip=::ffff:192.0.2.1"},
		"deny: {role: guest, plan: free}":            {"role=guest, plan=free", "role=guest plan=free"},
		"deny: {role: '*'}, unless: {user: root}":    {"role=a user=root,", "role=a"},
		"allow: {role: admin}, when: {method: POST}": {"method=GET, method=POST role=admin", "method=POST"},
		"allow: {role: admin}, unless: {path: /up}":  {"path=/up, role=admin", "path=/,"},
		"allow: {a: 1}}, {resource: A, deny: {b: 1}": {"a=1", "a=1 b=1,"},
	} {
		t.Run(rule, func(t *testing.T) {
			r := newRig(t, "access: [{resource: A*, "+rule+"}]")
			for call := range strings.SplitSeq(c.admitted, ",") {
				equal(t, "block of {"+call+"}", r.call("A", nil, attrs(call)...), nil)
			}
			for call := range strings.SplitSeq(c.blocked, ",") {
				equal(t, "reason for {"+call+"}", r.blocks("A", attrs(call)...).Reason, entry.ReasonAccess)
				r.admits("B", 1, 1, attrs(call)...)
			}
		})
	}
}

func TestAccessComesFirstAndCostsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, `
flow: [{resource: A, rate: 1/h}]
degrade: [{resource: A, error_count: 1}]
access: [{resource: A, name: banned, deny: {user: eve}}]`)
		want := entry.BlockError{Resource: "A", Rule: "banned", Reason: entry.ReasonAccess, Permanent: true}
		equal(t, "block", r.blocks("A", user("eve"), entry.Weight(0), high), want)
		equal(t, "passed", r.offer("A", 2, errBoom), 1)
		equal(t, "block when the others would block too", r.blocks("A", user("eve")), want)
		equal(t, "Blocked", r.rule("banned").Blocked, 2)
	})
}
