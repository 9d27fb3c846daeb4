package spillprom_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	dto "github.com/prometheus/client_model/go"

	"github.com/spillway-go/spillway/adapters/internal/measure"
	"github.com/spillway-go/spillway/adapters/internal/measure/measuretest"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

const manual = "../../docs/metrics.md"

func TestAlertsAndManualNameRealMetricsAndLabels(t *testing.T) {
	selector, matcher := regexp.MustCompile(`(spillway_\w+)(\{.*?\})?`), regexp.MustCompile(`(\w+)[=!~]+"`)
	synctest.Test(t, func(t *testing.T) {
		_, families := scrape(t, measuretest.Busy(t))
		for _, path := range []string{"alerts.yaml", manual} {
			uses := selector.FindAllStringSubmatch(check.ReadFile(t, path), -1)
			if len(uses) == 0 {
				t.Errorf("%s names no metric", path)
			}
			for _, use := range uses {
				family := families[strings.TrimSuffix(use[1], "_bucket")]
				if family == nil {
					t.Errorf("%s: there is no metric %s", path, use[1])
					continue
				}
				for _, label := range matcher.FindAllStringSubmatch(use[2], -1) {
					if !slices.ContainsFunc(family.Metric[0].Label, func(p *dto.LabelPair) bool { return p.GetName() == label[1] }) {
						t.Errorf("%s: %s has no label %s", path, use[1], label[1])
					}
				}
			}
		}
	})
}

func TestManualListsEveryMetric(t *testing.T) {
	text := check.ReadFile(t, manual)
	for _, m := range measure.All {
		if row := "| `" + m.Name + "` | `" + m.OTelName + "` |"; !strings.Contains(text, row) {
			t.Errorf("the manual has no row %s", row)
		}
	}
}
