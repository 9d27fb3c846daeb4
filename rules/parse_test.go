package rules_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/spillway-go/spillway/internal/testkit/rig"
	"github.com/spillway-go/spillway/rules"
)

func checkSet(t *testing.T, got, want rules.Set) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(rules.Limit{})); diff != "" {
		t.Errorf("rules differ (-want +got):\n%s", diff)
	}
}

// flow and degrade return a document of one rule, for the resource a.
func flow(fields string) string    { return "flow: [{resource: a, " + fields + "}]" }
func degrade(fields string) string { return "degrade: [{resource: a, " + fields + "}]" }

func TestParseFlow(t *testing.T) {
	for fields, want := range map[string]rules.Flow{
		"qps: 20":                             {Limit: rules.QPS(20)},
		`qps: "20"`:                           {Limit: rules.QPS(20)},
		"rate: 20/s":                          {Limit: rules.QPS(20)},
		"qps: 0":                              {Limit: rules.QPS(0)},
		"qps: 1e15":                           {Limit: rules.QPS(1e15)},
		"rate: 0/min":                         {Limit: rules.Rate(0, time.Minute)},
		"rate: 0.1/3650d":                     {Limit: rules.Rate(0.1, 3650*24*time.Hour)},
		"burst: 2.5, rate: 7/730ms":           {Limit: rules.Rate(7, 730*time.Millisecond).WithBurst(2.5)},
		"concurrency: 0":                      {Limit: rules.Concurrency(0)},
		"concurrency: 010":                    {Limit: rules.Concurrency(10)},
		"concurrency: 12.0":                   {Limit: rules.Concurrency(12)},
		"concurrency: 1e3":                    {Limit: rules.Concurrency(1000)},
		"concurrency: 2147483647":             {Limit: rules.Concurrency(1<<31 - 1)},
		"name: 1.10, qps: 1":                  {Name: "1.10", Limit: rules.QPS(1)},
		"QPS: 0.5, Algorithm: FIXED_WINDOW":   {Limit: rules.QPS(0.5), Algorithm: rules.FixedWindow},
		"rate: 30r/m, algorithm: leakyBucket": {Limit: rules.Rate(30, time.Minute), Algorithm: rules.LeakyBucket},
		"qps: 1, burst: 0, algorithm: token-bucket":   {Limit: rules.QPS(1).WithBurst(0), Algorithm: rules.TokenBucket},
		"qps: 1, burst: 0.5, algorithm: leaky-bucket": {Limit: rules.QPS(1).WithBurst(0.5), Algorithm: rules.LeakyBucket},
	} {
		t.Run(fields, func(t *testing.T) {
			want.Resource = "a"
			checkSet(t, rig.Parse(t, flow(fields)), rules.Set{Flow: []rules.Flow{want}})
		})
	}
}

func TestParseDegrade(t *testing.T) {
	for fields, want := range map[string]rules.Degrade{
		"error_ratio: 7%":                    {ErrorRatio: 0.07},
		"errorRatio: 1, Min-Calls: 0":        {ErrorRatio: 1, MinCalls: 1},
		"slow_ratio: 0.5, slow_after: 1.5s":  {SlowRatio: 0.5, SlowAfter: 1500 * time.Millisecond},
		"consecutive_errors: 3, window: 1d":  {ConsecutiveErrors: 3, Window: 24 * time.Hour},
		"error_count: 5, max_open_for: 5s":   {ErrorCount: 5, MaxOpenFor: 5 * time.Second},
		"error_count: 5, switched_off: True": {ErrorCount: 5, SwitchedOff: true},
		`switched_off: "yes"`:                {SwitchedOff: true},
		"switched_off: false":                {},
		"error_count: 1, open_for: 1s, max_open_for: 2s, probes: 10000, probe_timeout: 3s": {
			ErrorCount: 1, OpenFor: time.Second, MaxOpenFor: 2 * time.Second, Probes: 10_000, ProbeTimeout: 3 * time.Second,
		},
	} {
		t.Run(fields, func(t *testing.T) {
			want.Resource = "a"
			checkSet(t, rig.Parse(t, degrade(fields)), rules.Set{Degrade: []rules.Degrade{want}})
		})
	}
}

func TestParseResource(t *testing.T) {
	for written, want := range map[string]string{
		"404":              "404",
		"010":              "010",
		"true":             "true",
		"2026-01-02":       "2026-01-02",
		`"null"`:           "null",
		"GET /users/{id}":  "GET /users/{id}",
		`SELECT \* FROM t`: `SELECT \* FROM t`,
		"[only]":           "only",
		"می\u200cخواهم":    "می\u200cخواهم",
		"100%TAG":          "100%TAG",
	} {
		if got := rig.Parse(t, "flow:\n- qps: 1\n  resource: "+written).Flow[0].Resource; got != want {
			t.Errorf("resource: %s read as %q, want %q", written, got, want)
		}
	}
}

func TestSpellingsOfOneDocument(t *testing.T) {
	const (
		yaml    = "flow:\n  - resource: /é😀\n    qps: 20\n"
		json    = `{"flow": [{"resource": "/é😀", "qps": 20}]}`
		escaped = `{"flow": [{"resource": "\/é\ud83d\ude00", "qps": 20}]}`
	)
	utf16 := func(order unicode.Endianness, text string) string {
		encoded, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(text)
		if err != nil {
			t.Fatal(err)
		}
		return encoded
	}
	for name, document := range map[string]string{
		"YAML":           yaml,
		"JSON":           json,
		"CRLF":           strings.ReplaceAll(yaml, "\n", "\r\n"),
		"BOM":            "\ufeff" + yaml,
		"BOM JSON":       "\ufeff" + json,
		"UTF-16LE":       utf16(unicode.LittleEndian, yaml),
		"UTF-16BE JSON":  utf16(unicode.BigEndian, json),
		"markers":        "---\n---\n" + yaml + "---\n# the end \ufffd\n",
		"JSON escapes":   "\t{\n\t\"flow\":[{\"resource\":\"\\/\\u00e9\\ud83d\\ude00\",\"qps\":2e1}]\n}\n\t",
		"marker, JSON":   "---\n" + escaped,
		"JSON, markers":  escaped + "\r\n---\r\n---\r\n",
		"flow style":     "{flow: [{resource: /é😀, qps: 20}]}",
		"trailing comma": `{"flow": [{"resource": "/é😀", "qps": 20,},],}`,
		"version":        "Version: '1'\n" + yaml,
		"empty sections": "degrade:\naccess: []\nsystem:\n" + yaml,
		"merge":          "flow: [{<<: [{qps: 20}, {qps: 1, resource: x}], Resource: /é😀}]",
	} {
		t.Run(name, func(t *testing.T) {
			checkSet(t, rig.Parse(t, document), rules.Set{Flow: []rules.Flow{{Resource: "/é😀", Limit: rules.QPS(20)}}})
		})
	}
}

func TestParseNoRules(t *testing.T) {
	for _, document := range []string{"flow: []", `{"degrade": []}`, "version: 1\naccess: []"} {
		checkSet(t, rig.Parse(t, document), rules.Set{})
	}
}

func TestParseAliases(t *testing.T) {
	got := rig.Parse(t, `
flow:
  - &first {resource: &db db, qps: 5}
  - *first
  - {<<: *first, qps: 7}
degrade:
  - {resource: *db, error_count: 3}
`)
	first := rules.Flow{Resource: "db", Limit: rules.QPS(5)}
	checkSet(t, got, rules.Set{
		Flow:    []rules.Flow{first, first, {Resource: "db", Limit: rules.QPS(7)}},
		Degrade: []rules.Degrade{{Resource: "db", ErrorCount: 3}},
	})
}

func TestParserKey(t *testing.T) {
	const config = `
password: !secret db
loop: &loop [*loop]
port: 1
port: 2
usual: &usual {qps: 5}
service:
  limits:
    flow: [{<<: *usual, resource: a}]
  broken:
    flow: [{resource: a, qps: x}]
  empty:
spillway.rules: {flow: [{resource: a, qps: 5}]}
`
	for _, key := range []string{"service.limits", "spillway.rules"} {
		got, err := rules.Parser{Key: key}.Parse([]byte(config))
		if err != nil {
			t.Errorf("%s: %v", key, err)
		}
		checkSet(t, got, rules.Set{Flow: []rules.Flow{{Resource: "a", Limit: rules.QPS(5)}}})
	}
	for key, want := range map[string]string{
		"service.broken": `app.yaml:11:31: flow rule 1 ("a"): qps: "x" is not a number`,
		"service.empty":  `app.yaml:12:9: the key "service.empty" has no content`,
		"service.other":  `app.yaml:1:1: the key "service.other" is missing`,
	} {
		if _, err := (rules.Parser{File: "app.yaml", Key: key}).Parse([]byte(config)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got error %v, want %s", key, err, want)
		}
	}
}
