package rules

import (
	"fmt"

	"github.com/spillway-go/spillway/internal/syntax/doctree"
)

var matchMap = secretMap{key: "an attribute", example: "plan: free", checkKey: checkAttribute, canonical: canonicalAttribute}

func patternsOf(attribute string) listType {
	if attribute == addressAttribute {
		return listType{example: "10.0.0.0/8", check: checkAddress, secret: true}
	}
	return listType{example: "free", check: checkPattern, secret: true}
}

func matchField[R any](name string, role role, member func(*R) *Match, doc string) field[R] {
	return field[R]{
		name: name, role: role, shape: shape{form: formMatch},
		doc: doc + " It maps attributes to a pattern or a list of them, and matches if each attribute does. ip takes CIDR ranges too.",
		read: func(rule *R, n *doctree.Node, v verdict) {
			m := make(Match)
			matchMap.read(n, v, func(attribute string, patterns *doctree.Node) {
				m[attribute] = patternsOf(attribute).read(patterns, v)
			})
			*member(rule) = m
		},
		check: func(rule *R, v verdict) bool {
			m := *member(rule)
			if len(m) > 0 {
				m.check(v)
			}
			return len(m) > 0
		},
		write:    func(rule *R) (doctree.Node, bool) { return mapNode(*member(rule), listNode) },
		private:  true,
		describe: func(rule *R, showKeys bool) string { return member(rule).describe(showKeys) },
	}
}

// check reports the faults of a Match written in Go. With no line to go by, it
// names the attribute.
func (m Match) check(v verdict) {
	checkKey := matchMap.keyChecker()
	for _, attribute := range sortedKeys(m) {
		refuse := func(err error) {
			if err != nil {
				v.refuse(nil, fmt.Errorf("%s: %w", doctree.Quote(attribute), err))
			}
		}
		refuse(checkKey(attribute))
		t := patternsOf(attribute)
		if len(m[attribute]) == 0 {
			refuse(t.errEmpty())
		}
		for _, p := range m[attribute] {
			refuse(t.fault(p, v))
		}
	}
}

// describe returns `ip,plan`, or with the values `ip="::1",plan="free"|"trial"`.
func (m Match) describe(showKeys bool) string {
	return joinWith(sortedKeys(m), ",", func(attribute string) string {
		if !showKeys {
			return quoteUnlessPlain(attribute)
		}
		return quoteUnlessPlain(attribute) + "=" + joinWith(m[attribute], "|", quote)
	})
}
