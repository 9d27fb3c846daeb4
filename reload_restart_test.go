package spillway_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/remote"
)

func TestOverrideIsReportedExactlyIfItsKeyStartsAfresh(t *testing.T) {
	const v4, v6 = "10.0.0.1", "2001:db8::1"
	for _, c := range []struct {
		key, from, to string
		afresh        bool
	}{
		{v4, "", "3/h", false},
		{v4, "3/h", "", false},
		{v4, "", "0", false},
		{v4, "", "3/day", true},
		{v4, "3/day", "", true},
		{v4, "3/day", "3/min", true},
		{v4, "3/h", "{rate: 3/h, burst: 3}", true},
		{v6, "", "3/h", true},
		{v6, "3/h", "2/h", false},
	} {
		bubble(t, fmt.Sprint(c), func(t *testing.T) {
			document := func(override string) string {
				if override != "" {
					override = fmt.Sprintf(", overrides: {%q: %s}", c.key, override)
				}
				return flowRule("per: ip, rate: 3/h" + override)
			}
			r, key := newRig(t, document(c.from)), entry.Attr("ip", c.key)
			r.admits("A", 3, 4, key)
			r.load(document(c.to))
			equal(t, "starts afresh", r.offer("A", 1, nil, key) == 1, c.afresh)
			lines := r.logs.FilterMessage(string(spillway.RuleRestarted)).FilterFieldKey("notes").All()
			equal(t, "is logged", len(lines) == 1, c.afresh)
			equal(t, "the log has the key", strings.Contains(fmt.Sprint(lines), c.key), false)
		})
	}
}

// A keyLog is a store that grants everything, and notes where it was asked to count.
type keyLog map[remote.Key]bool

func (k keyLog) Do(_ context.Context, r remote.Request) (remote.Reply, error) {
	k[r.Key] = true
	return remote.Reply{Granted: true}, nil
}

func TestClusterRuleIsReportedExactlyIfItCountsElsewhere(t *testing.T) {
	for _, c := range [][2]string{
		{"cluster: true, name: a", "cluster: true, name: b"},
		{"cluster: true", "cluster: true, name: a"},
		{"cluster: true", "cluster: true, when: {user: ann}"},
		{"cluster: true, name: a", "cluster: true, name: a, when: {user: ann}"},
		{"cluster: true", "cluster: true, wait: 1s"},
		{"name: a", "cluster: true, name: a"},
		{"cluster: true, name: a", "name: b"},
	} {
		for _, resource := range []string{"A", "A*"} {
			bubble(t, fmt.Sprint(resource, c), func(t *testing.T) {
				keys := keyLog{}
				r := newRig(t, layOut("flow", "rate: 9/h, "+c[0], []string{resource}), spillway.WithStore(keys))
				r.admits("A", 1, 1, user("ann"))
				before := len(keys)
				r.load(layOut("flow", "rate: 9/h, "+c[1], []string{resource}))
				r.admits("A", 1, 1, user("ann"))
				equal(t, "restarts", len(r.eventsOf(spillway.RuleRestarted)), len(keys)-before)
			})
		}
	}
}
