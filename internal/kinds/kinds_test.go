package kinds_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/spillway-go/spillway/internal/engine/kind"
	"github.com/spillway-go/spillway/internal/kinds"
	"github.com/spillway-go/spillway/internal/testkit/check"
	"github.com/spillway-go/spillway/rules"
)

func TestEveryListOfADocumentHasItsKind(t *testing.T) {
	var lists, listed []string
	for field := range reflect.TypeFor[rules.Set]().Fields() {
		rule := reflect.New(field.Type.Elem()).Interface().(rules.Rule)
		lists = append(lists, rule.Common().Kind)
	}
	for _, k := range kinds.All(new(kind.Host)) {
		listed = append(listed, k.Name)
	}
	slices.Sort(lists)
	slices.Sort(listed)
	check.Same(t, "kinds", listed, lists)
}
