package rulebook

// A likeness is a respect in which an old and a new rule may be the same rule.
type likeness struct {
	text     string
	shape    shape
	triggers [4]bool
}

// likenesses are tried in order. Each reports false for a rule it cannot judge.
var likenesses = []func(*Rule) (likeness, bool){
	func(r *Rule) (likeness, bool) { return likeness{text: r.GivenName}, r.GivenName != "" },
	func(r *Rule) (likeness, bool) { return likeness{text: r.content}, true },
	func(r *Rule) (likeness, bool) {
		l := likeness{shape: r.shape}
		if d := r.Degrade; d != nil {
			l.triggers = [...]bool{d.ErrorRatio > 0, d.ErrorCount > 0, d.ConsecutiveErrors > 0, d.SlowRatio > 0}
		}
		return l, true
	},
	func(r *Rule) (likeness, bool) {
		return likeness{shape: shape{kind: r.shape.kind, period: r.shape.period}}, true
	},
	func(r *Rule) (likeness, bool) { return likeness{shape: shape{kind: r.shape.kind}}, true },
}

// pair returns for each new rule of a resource the old one that it replaces, or
// nil. Both lists are in chain order, so ties pair up in order of limit.
func pair(old []*Active, next []*Rule) []*Active {
	replaced := make([]*Active, len(next))
	taken := make([]bool, len(old))
	left := min(len(old), len(next))

	for _, likenessOf := range likenesses {
		if left == 0 {
			break
		}
		candidates := make(map[likeness][]int)
		for i, a := range old {
			if l, ok := likenessOf(a.Rule); ok && !taken[i] {
				candidates[l] = append(candidates[l], i)
			}
		}
		for j, r := range next {
			l, ok := likenessOf(r)
			if queue := candidates[l]; ok && replaced[j] == nil && len(queue) > 0 {
				replaced[j], taken[queue[0]] = old[queue[0]], true
				candidates[l] = queue[1:]
				left--
			}
		}
	}
	return replaced
}
