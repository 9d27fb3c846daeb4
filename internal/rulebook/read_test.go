package rulebook

import (
	"reflect"
	"testing"

	"github.com/spillway-go/spillway/rules"
)

// A field that these comparisons forgot would be ignored on a reload.
func TestEveryFieldTellsRulesApart(t *testing.T) {
	checkEachField(t, sameFlow)
	checkEachField(t, sameDegrade)
}

func checkEachField[R any](t *testing.T, same func(a, b *R) bool) {
	t.Helper()
	samples := []any{"x", true, 1, []string{"x"}, rules.Match{"x": {"y"}}, rules.QPS(1), map[string]rules.Limit{"x": {}}}
	for field := range reflect.TypeFor[R]().Fields() {
		var changed R
		for _, sample := range samples {
			if v := reflect.ValueOf(sample); v.CanConvert(field.Type) {
				reflect.ValueOf(&changed).Elem().FieldByIndex(field.Index).Set(v.Convert(field.Type))
			}
		}
		if same(new(R), &changed) || !same(&changed, new(changed)) {
			t.Errorf("%T.%s is not compared", changed, field.Name)
		}
	}
}
