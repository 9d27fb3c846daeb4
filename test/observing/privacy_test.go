package observing

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/rules"
)

// secretive has a secret in every place that takes an attribute's value.
const secretive = `
flow:
  - {resource: rate, rate: 1/h, per: user, max_keys: 1, overrides: {secret-1: 2/h}, SHOW}
  - {resource: pool, concurrency: 0, per: [user, absent], when: {user: secret-*}, SHOW}
  - {resource: dry, qps: 0, per: user, dry_run: true, unless: {user: secret-9}, SHOW}
  - {resource: twins, qps: 0, when: {user: secret-1}, SHOW}
  - {resource: twins, qps: 0, when: {user: "regex:secret-[2]"}, SHOW}
degrade:
  - {resource: breaker, error_count: 1, per: user, SHOW}
access:
  - {resource: allow, allow: {user: secret-9}, SHOW}
  - {resource: deny, deny: {user: [secret-1, secret-2]}, SHOW}
priority:
  - {resource: "*", level: high, when: {user: secret-1}, SHOW}`

// disclosures exercises the secretive rules, and returns all that the Guard has said,
// by where it said it.
func disclosures(t *testing.T, showKeys bool) map[string]string {
	said := make(map[string]string)
	note := func(where string, values ...any) { said[where] += fmt.Sprintf("%+v\n", values) }
	document := strings.ReplaceAll(secretive, "SHOW", fmt.Sprint("show_keys: ", showKeys))
	r := rig.New(t, document,
		spillway.OnBlock(func(_ context.Context, block *entry.BlockError) { note("blocks", block, *block) }),
		spillway.OnEvent(func(e spillway.Event) { note("events", e) }))

	for _, rule := range r.Rules() {
		for _, key := range []entry.Option{rig.User("secret-1"), rig.User("secret-2")} {
			r.Offer(rule.Resource, 60, rig.ErrBoom, key)
			_, err := r.Usage(rule.Name, "elsewhere", key)
			note("errors", err, r.Reset(rule.Name, rule.Resource, key))
		}
	}
	for _, rule := range r.Rules() {
		note("names", rule.Name, rule.Resource)
		note("most blocked", rule.MostBlocked)
	}
	r.MustLoad(strings.ReplaceAll(document, "/h", "/min"))
	note("sources", r.Sources())
	for _, line := range r.Logs.All() {
		note("log", line.Message, line.ContextMap())
	}
	return said
}

func TestAttributeValuesStayPrivate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for where, text := range disclosures(t, false) {
			if strings.Contains(text, "secret") {
				t.Errorf("a value shows in the %s:\n%.2000s", where, text)
			}
		}
		shown := disclosures(t, true)
		for _, where := range []string{"blocks", "events", "names", "most blocked", "log"} {
			check.Equal(t, "with show_keys, a value shows in the "+where, strings.Contains(shown[where], "secret"), true)
		}
	})
}

func TestRefusedRulesDiscloseNoValues(t *testing.T) {
	for _, rule := range []rules.Flow{
		{When: rules.Match{"user": {"regex:secret("}}},
		{Unless: rules.Match{"ip": {"10.0.0.0/8", " secret"}}},
		{Per: []string{"user"}, Overrides: map[string]rules.Limit{"secret": rules.Concurrency(1)}},
		{Overrides: map[string]rules.Limit{"secret": rules.QPS(1)}},
	} {
		r := rig.New(t, "")
		rule.Resource, rule.Limit = "A", rules.QPS(1)
		err := r.Load(rules.Set{Flow: []rules.Flow{rule}})
		if said := fmt.Sprint(err, r.Sources(), r.EventsOf(spillway.RulesRefused)); err == nil || strings.Contains(said, "secret") {
			t.Errorf("want a refusal with no value in it, got %s", said)
		}
	}
}

func TestTakingShowKeysAwayHidesTheKeys(t *testing.T) {
	r := rig.New(t, rig.FlowRule("name: r, qps: 0, per: user, show_keys: true"))
	check.Equal(t, "Key", r.Blocks("A", rig.User("secret")).Key, "secret")
	r.MustLoad(rig.FlowRule("name: r, qps: 0, per: user"))
	check.Equal(t, "Key", r.Blocks("A", rig.User("secret")).Key, "")
	check.Equal(t, "keys listed", len(r.Rule("r").MostBlocked), 0)
}
