package calls

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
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
			r := rig.New(t, "access: [{resource: A*, "+rule+"}]")
			for call := range strings.SplitSeq(c.admitted, ",") {
				check.Equal(t, "block of {"+call+"}", r.Call("A", nil, rig.Attrs(call)...), nil)
			}
			for call := range strings.SplitSeq(c.blocked, ",") {
				check.Equal(t, "reason for {"+call+"}", r.Blocks("A", rig.Attrs(call)...).Reason, entry.ReasonAccess)
				r.Admits("B", 1, 1, rig.Attrs(call)...)
			}
		})
	}
}

func TestAccessComesFirstAndCostsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rig.New(t, `
flow: [{resource: A, rate: 1/h}]
degrade: [{resource: A, error_count: 1}]
access: [{resource: A, name: banned, deny: {user: eve}}]`)
		want := entry.BlockError{Resource: "A", Rule: "banned", Reason: entry.ReasonAccess, Permanent: true}
		check.Equal(t, "block", r.Blocks("A", rig.User("eve"), entry.Weight(0), rig.High), want)
		check.Equal(t, "passed", r.Offer("A", 2, rig.ErrBoom), 1)
		check.Equal(t, "block when the others would block too", r.Blocks("A", rig.User("eve")), want)
		check.Equal(t, "Blocked", r.Rule("banned").Blocked, 2)
	})
}
