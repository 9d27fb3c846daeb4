package rulebook

import (
	"strings"

	"github.com/spillway-go/spillway/rules"
)

// rekeys reports whether the overrides of a rule have changed so that a key cannot keep
// what it has used. The rules are nil unless they are flow rules, and have the same shape.
func rekeys(old, next *rules.Flow) bool {
	if old == nil || next == nil || next.Limit.Grade() != rules.GradeRate {
		return false
	}
	for _, overrides := range []map[string]rules.Limit{old.Overrides, next.Overrides} {
		for value := range overrides {
			before, had := limitOf(old, value)
			after, has := limitOf(next, value)
			_, wasBucket := before.Burst()
			_, isBucket := after.Burst()
			switch {
			case before.Permits() == 0 || after.Permits() == 0: // a ban counts nothing
			case before.Period() != after.Period(), wasBucket != isBucket:
				return true
			case had != has && next.Per[0] == "ip" && strings.Contains(value, ":"): // it joins or leaves its network
				return true
			}
		}
	}
	return false
}

func limitOf(f *rules.Flow, value string) (limit rules.Limit, isOverride bool) {
	if limit, ok := f.Overrides[value]; ok {
		return limit, true
	}
	return f.Limit, false
}
