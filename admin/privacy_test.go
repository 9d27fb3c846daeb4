package admin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/spillway-go/spillway/entry"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/rules"
)

// secretive has "written" in every place that takes an attribute's value.
const secretive = `# written-comment
flow:
  - {resource: 'odd"name: x', rate: 1/h, per: user, overrides: {'written"1': 2/h}, SHOW}
  - {resource: rate, rate: 1/h, per: user, unless: {key: [written-2, 'written: 3\']}, SHOW}
degrade:
  - {resource: breaker, error_count: 1, per: user, unless: {key: "regex:written-[4]"}, SHOW}
access:
  - {resource: allow, allow: {user: written-5}, SHOW}
system:
  - {resource: busy, latency: 1h, unless: {user: written-7}, SHOW}
priority:
  - {resource: "*", level: high, when: {user: written-6}, SHOW}
`

// everything returns all that the API shows.
func (r site) everything() (all string) {
	for _, view := range append(views, "resource?name=rate", "rules?resource=rate") {
		all += marshal(r, r.get(view))
	}
	return all
}

func TestViewersSeeNoWrittenValue(t *testing.T) {
	for _, showKeys := range []bool{false, true} {
		document := strings.ReplaceAll(secretive, "SHOW", fmt.Sprint("show_keys: ", showKeys))
		withSite(t, document, func(r site) {
			for _, rule := range r.guard.Rules() {
				r.offer(rule.Resource, 3, errBoom, user("caller"))
				if rule.Flow != nil || rule.Degrade != nil {
					r.ask(200, "POST", "reset", object{"rule": rule.Name, "resource": rule.Resource, "attributes": object{"user": "caller"}})
				}
			}
			r.ask(200, "PUT", "document"+theDocument, r.edited("1/h", "1/min"))
			r.source.set(document + "  - {resource: bad, level: low, when: {user: \"regex:written(\", written}}\n")
			time.Sleep(time.Second)

			shown, logged := r.asViewer().everything(), fmt.Sprint(r.logs.All())
			if i := strings.Index(shown, "written"); i >= 0 {
				r.Errorf("a value shows: %.300s", shown[max(i-150, 0):])
			}
			check.Contains(r.T, shown, "rules.yaml:13:")
			scraper := r
			scraper.bearer = viewToken
			check.Same(r.T, "what the view token shows", scraper.everything(), shown)
			check.Same(r.T, "a viewer sees keys", strings.Contains(shown, "caller"), showKeys)
			check.Same(r.T, "an editor sees values outside the document", strings.Contains(r.everything(), "written"), showKeys)
			check.Same(r.T, "the log has keys", strings.Contains(logged, "caller"), showKeys)
			check.Same(r.T, "the log has the token", strings.Contains(logged, token), false)

			// Nor can a value be guessed from what a search finds.
			for _, list := range []string{"rules", "events"} {
				r.has(r.asViewer().get(list+"?q=written"), object{"total": 0})
			}
		})
	}
}

func TestViewersSeeNoValueInANameThatWasCut(t *testing.T) {
	for padding := range 3 { // so that a cut falls inside an escape too
		value := "written" + strings.Repeat("x", padding) + strings.Repeat(`"`, 200)
		withSite(t, "degrade: [{resource: rate, error_count: 1, show_keys: true, unless: {key: '"+value+"'}}]\n", func(r site) {
			r.offer("rate", 1, errBoom)
			check.Contains(r.T, r.first("rules").text("name"), "written")
			check.Same(r.T, "a viewer sees the value", strings.Contains(r.asViewer().everything(), "written"), false)
		})
	}
}

func TestTakingShowKeysAwayHidesThoseOfPastEvents(t *testing.T) {
	const document = "degrade: [{name: fuse, resource: rate, error_count: 1, per: user, show_keys: true}]\n"
	withSite(t, document, func(r site) {
		r.offer("rate", 1, errBoom, user("caller"))
		r.has(r.asViewer().first("events"), object{"key": "caller"})
		r.source.set(strings.Replace(document, "true", "false", 1))
		check.Same(r.T, "a viewer sees the key", strings.Contains(r.asViewer().everything(), "caller"), false)
		r.has(r.asViewer().get("events?q=caller"), object{"total": 0})
	})
}

func TestViewersSeeNoValueThatASlipMadeAField(t *testing.T) {
	withSite(t, "flow: [{resource: rate, qps: 1}]\n", func(r site) {
		r.source.set("flow:\n  - {resource: A, qps: 1, per: user, written: 7}\n  - {resource: B, qsp: 1}\n")
		check.Contains(r.T, r.everything(), "written")
		check.Same(r.T, "a viewer sees the value", strings.Contains(r.asViewer().everything(), "written"), false)

		shown := r.asViewer().first("documents").text("error")
		check.Contains(r.T, shown, `rules.yaml:2:38: flow rule 1 ("A"): unknown field "…"`)
		check.Contains(r.T, shown, `unknown field "qsp"; did you mean "qps"?`)
	})
}

func TestViewersSeeNothingThatAnotherParserQuotes(t *testing.T) {
	withSite(t, "flow: [{resource: rate, qps: 1}]\n", func(r site) {
		source := &memory{data: []byte("good"), changed: make(chan struct{}), parse: func(data []byte) (rules.Set, error) {
			if string(data) == "good" {
				return rules.Set{}, nil
			}
			return rules.Set{}, fmt.Errorf("a stray \" before %q is no rule\nnor is '%[1]s' or\n`%[1]s`", data)
		}}
		check.Must(r, r.guard.Watch(r.Context(), source))
		source.set("written")

		shown := r.asViewer().everything()
		check.Contains(r.T, shown, "is no rule")
		check.Same(r.T, "a viewer sees the value", strings.Contains(shown, "written"), false)
		check.Contains(r.T, r.everything(), "written")
	})
}

func TestViewersSeeNotesWithoutQuotations(t *testing.T) {
	withSite(t, "flow: []\n", func(r site) {
		const notes = "Sentinel's window isn't ours\nthe key \"written\" is left out"
		check.Must(r, r.guard.Watch(r.Context(), &memory{data: []byte("flow: []"), notes: strings.Split(notes, "\n")}))
		r.has(r.first("events"), object{"kind": "rules approximated", "notes": notes})
		want := object{"notes": strings.Replace(notes, "written", "…", 1)}
		r.has(r.asViewer().first("events"), want)
		r.has(r.asViewer().first("documents?offset=1"), want)
	})
}

func TestNamesAreNeverMarkup(t *testing.T) {
	withSite(t, "flow: []\n", func(r site) {
		r.offer("<script>", 1, nil, entry.Inbound())
		for _, target := range []string{"/api/resources", "/api/resource?name=%3Cscript%3Ex"} {
			w := serve(r.handler, http.MethodGet, target, "")
			check.Contains(r.T, w.Body.String(), `\u003cscript\u003e`)
			check.Contains(r.T, w.Header().Get("Content-Type"), "json")
			check.Same(r.T, "sniffing", w.Header().Get("X-Content-Type-Options"), "nosniff")
		}
	})
}
