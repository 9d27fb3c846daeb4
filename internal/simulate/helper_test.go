package simulate_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/spillway-go/spillway/internal/simulate"
	"github.com/spillway-go/spillway/rules"
)

const commonTime = "02/Jan/2006:15:04:05 -0700"

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

// A logOf is a log that is being written.
type logOf struct{ strings.Builder }

// calls adds n lines of JSON at a time after noon. Fields are more members of the object.
func (l *logOf) calls(n int, at time.Duration, resource, fields string) *logOf {
	if fields != "" {
		fields = "," + fields
	}
	for range n {
		fmt.Fprintf(l, "{\"time\":%q,\"resource\":%q%s}\n", noon.Add(at).Format("2006-01-02T15:04:05.000000000Z"), resource, fields)
	}
	return l
}

// requests adds n lines in the common format.
func (l *logOf) requests(n, second int, ip, request string) *logOf {
	for range n {
		fmt.Fprintf(l, "%s - - [%s] \"%s HTTP/1.1\" 200 1\n", ip, noon.Add(time.Duration(second)*time.Second).Format(commonTime), request)
	}
	return l
}

func parse(tb testing.TB, document string) rules.Set {
	tb.Helper()
	set, err := rules.Parse([]byte(document))
	if err != nil {
		tb.Fatal(err)
	}
	return set
}

func replay(t *testing.T, document string, log fmt.Stringer, options ...simulate.Options) *simulate.Report {
	t.Helper()
	report, err := simulate.Run(t.Context(), parse(t, document), strings.NewReader(log.String()), append(options, simulate.Options{})[0])
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func ruleNamed(t *testing.T, report *simulate.Report, name string) simulate.Rule {
	t.Helper()
	for _, rule := range report.Rules {
		if rule.Name == name {
			return rule
		}
	}
	t.Fatalf("no rule is named %q", name)
	return simulate.Rule{}
}

func decided(t *testing.T, c simulate.Counts, passed, waited, blocked int64) {
	t.Helper()
	equal(t, "passed, waited and blocked", [...]int64{c.Passed, c.Waited, c.Blocked}, [...]int64{passed, waited, blocked})
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// output returns a report in both of its forms.
func output(t *testing.T, report *simulate.Report) string {
	t.Helper()
	var text strings.Builder
	if err := report.Print(&text); err != nil {
		t.Fatal(err)
	}
	if err := json.NewEncoder(&text).Encode(report); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func says(t *testing.T, report *simulate.Report, phrases ...string) {
	t.Helper()
	text := output(t, report)
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in\n%s", phrase, text)
		}
	}
}
