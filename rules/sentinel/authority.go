package sentinel

import (
	"strings"

	"github.com/spillway-go/spillway/rules"
)

// convertAuthority converts an authority rule. guarded has the resources that have such a rule already.
func (r *record) convertAuthority(guarded map[string]bool) {
	rule := rules.Access{Resource: r.resource()}
	allows := r.choice("strategy", 0, "allow list", "deny list") == 0
	var names []string
	for name := range strings.SplitSeq(r.requiredText("limitApp"), ",") {
		if name != "" {
			names = append(names, r.exactly("limitApp", name))
		}
	}
	if guarded[rule.Resource] {
		r.note("", "is left out, as Sentinel uses only the first authority rule of a resource")
		return
	}
	guarded[rule.Resource] = true
	switch {
	case len(names) == 0 && !r.refused:
		r.refuse("limitApp", "names no caller; write their names between the commas")
	case allows:
		// A call with no origin passes.
		rule.Allow = rules.Match{originAttribute: names}
		rule.When = rules.Match{originAttribute: anyValue()}
	default:
		rule.Deny = rules.Match{originAttribute: names}
	}
	r.addAccess(rule)
}
