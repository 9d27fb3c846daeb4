package rules_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spillway-go/spillway/rules"
)

// Each document has secrets wherever an attribute's value can stand.
var secretive = []string{
	`
flow:
  - resource: a
    rate: 1/h
    when:
      plan: [zzz, zzzsecret]
    per: user
    overrides:
      zzz: 7/h
      zzzsecret: {rate: 8/h, burst: 2}
      zzz-1@example.com: 9/h
access:
  - resource: a
    deny:
      user:
        - zzz
        - zzzsecret
`,
	"flow: [{resource: a, qps: 1, per: user, overrides: {zzz: 7, zzzsecret: 8}, unless: {plan: [zzz, zzzsecret]}}]",
	"access: [{resource: a, allow: {user: [zzz, zzzsecret], key: zzz}}]",
	`{"flow": [{"resource": "a", "qps": 1, "per": "user", "overrides": {"zzz": 7, "zzzsecret": 8}, "when": {"plan": ["zzz", "zzzsecret"]}}]}`,
}

var endsInLetter, startsWithLetter = regexp.MustCompile(`\pL$`), regexp.MustCompile(`^\pL`)

// slips returns the texts that lack one run of punctuation or indentation, or a part of it.
func slips(text string) (slipped []string) {
	for start := range len(text) {
		for end := start; end < len(text) && strings.IndexByte(" \n:,-{}[]\"", text[end]) >= 0; end++ {
			before, after := text[:start], text[end+1:]
			slipped = append(slipped, before+" "+after)
			// Two words that are run together cannot be told from one that is misspelt.
			if !endsInLetter.MatchString(before) || !startsWithLetter.MatchString(after) {
				slipped = append(slipped, before+after)
			}
		}
	}
	return slipped
}

func TestNoSlipMakesAnErrorQuoteAValue(t *testing.T) {
	withoutBrackets := strings.NewReplacer("{zzz", "zzz", "8}", "8", "{user", "user", "zzz}}", "zzz}", "[zzz", "zzz", "secret]", "secret")
	for _, document := range secretive {
		if _, err := rules.Parse([]byte(document)); err != nil {
			t.Fatal(err)
		}
		for _, slipped := range append(slips(document), slips(withoutBrackets.Replace(document))...) {
			if _, err := rules.Parse([]byte(slipped)); err != nil && strings.Contains(err.Error(), "zzz") {
				t.Errorf("%s\ngives: %v", slipped, err)
			}
		}
	}
}

func TestUnknownKeyIsQuotedAsFarAsItIsAName(t *testing.T) {
	for fields, want := range map[string]string{
		"overrides zzz: 7":              `unknown field "overrides..."; put a colon and a space after overrides`,
		"overides=zzz: 7":               `unknown field "overides..."; put a colon and a space after overrides`,
		"wait:1s":                       `unknown field "wait..."; put a space after the colon`,
		"sk_live_4f9a: 7":               "unknown field; use name",
		"wait\u200b: 1s":                `unknown field "wait\u200b"; did you mean "wait"?`,
		"dry run: true":                 `unknown field "dry run"; did you mean "dry_run"?`,
		"overrides: {a: 1}, brust: 7":   `unknown field "brust"; did you mean "burst"?`,
		"overrides: {a: 1}, zzzzzzz: 7": "unknown field; if it is a part of overrides",
	} {
		_, err := rules.Parse([]byte(flow("qps: 1, per: user, " + fields)))
		checkOneFault(t, err, want)
	}
}
