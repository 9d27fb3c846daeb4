package simulate_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spillway-go/spillway/cmd/spillway/internal/simulate"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/internal/testkit/rig"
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

func replay(t *testing.T, document string, log fmt.Stringer, options ...simulate.Options) *simulate.Report {
	t.Helper()
	report, err := simulate.Run(t.Context(), rig.Parse(t, document), strings.NewReader(log.String()), append(options, simulate.Options{})[0])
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
	check.Same(t, "passed, waited and blocked", [...]int64{c.Passed, c.Waited, c.Blocked}, [...]int64{passed, waited, blocked})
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
	check.Contains(t, output(t, report), phrases...)
}
