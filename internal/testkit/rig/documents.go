package rig

import (
	"fmt"
	"testing"

	"github.com/spillway-go/spillway/rules"
)

// Starved is a system rule's threshold that any process is above.
const Starved = "memory: 0.000001%"

// Parse returns the rules of a document.
func Parse(tb testing.TB, document string) rules.Set {
	tb.Helper()
	set, err := rules.Parse([]byte(document))
	if err != nil {
		tb.Fatalf("Parse(%q):\n%v", document, err)
	}
	return set
}

// FlowRule returns a document with one flow rule, on the resource A.
func FlowRule(fields string) string { return "flow: [{resource: A, " + fields + "}]" }

// DegradeRule returns a document with one degrade rule, on the resource A.
func DegradeRule(fields string) string { return "degrade: [{resource: A, " + fields + "}]" }

// SystemRule returns a document with one system rule.
func SystemRule(fields string) string { return "system: [{" + fields + "}]" }

// AutoRule returns a document with one auto limit, named "auto", on the resource A.
func AutoRule(fields string) string { return FlowRule("name: auto, concurrency: auto, " + fields) }

// LimitOn returns a document that limits a resource to n calls a second.
func LimitOn(resource string, n int) string {
	return fmt.Sprintf("flow: [{resource: %s, qps: %d}]\n", resource, n)
}
