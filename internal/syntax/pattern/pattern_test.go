package pattern_test

import (
	"testing"

	"github.com/spillway-go/spillway/internal/syntax/pattern"
)

func TestLiteral(t *testing.T) {
	for _, tc := range []struct {
		pattern, name string
		ok            bool
	}{
		{"GET /users/{id}", "GET /users/{id}", true},
		{`SELECT \* FROM t`, "SELECT * FROM t", true},
		{`\*\*`, "**", true},
		{`C:\temp`, `C:\temp`, true},
		{"my regex:a", "my regex:a", true},
		{"*", "", false},
		{`a\**`, "", false},
		{"regex:a", "", false},
		{"Regex:a.+", "", false},
		{"regex", "regex", true},
	} {
		if name, ok := pattern.Literal(tc.pattern); name != tc.name || ok != tc.ok {
			t.Errorf("Literal(%q) = %q, %v; want %q, %v", tc.pattern, name, ok, tc.name, tc.ok)
		}
	}
}
