// Package rules defines the rule document: which resources are limited, how,
// and when they are cut off.
//
// A [Set] comes from YAML or JSON through [Parse]:
//
//	flow:
//	  - resource: checkout
//	    qps: 20
//	degrade:
//	  - resource: payments
//	    error_ratio: 50%
//
// or is written in Go:
//
//	rules.Set{
//		Flow:    []rules.Flow{{Resource: "checkout", Limit: rules.QPS(20)}},
//		Degrade: []rules.Degrade{{Resource: "payments", ErrorRatio: 0.5}},
//	}
//
// Both pass the same checks. Nothing is dropped or guessed: a set with a fault
// is refused whole, by an [*Error] that lists every fault with its fix.
package rules

//go:generate go test -run TestSchemaIsCurrent -update
