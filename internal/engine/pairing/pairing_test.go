package pairing_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spillway-go/spillway/internal/engine/pairing"
	"github.com/spillway-go/spillway/internal/testkit/check"
)

// A scene makes rules from short texts, such as "5/h per=user plan=free name=quota". The first word
// is a rate, "N-at-once", "N-errors" or "N-slow". Rules with the same text in the same place are
// the same version of a rule.
type scene struct {
	ids   map[string]pairing.ID
	texts map[pairing.ID]string
}

func newScene() *scene {
	return &scene{make(map[string]pairing.ID), make(map[pairing.ID]string)}
}

// rules returns the rules of a list that is joined by commas. The place may be empty.
func (s *scene) rules(place, list string) []*pairing.Rule {
	var rules []*pairing.Rule
	for text := range strings.SplitSeq(list, ", ") {
		if text != "" {
			rules = append(rules, s.rule(place, text))
		}
	}
	return rules
}

func (s *scene) rule(place, text string) *pairing.Rule {
	r := new(pairing.Rule)
	var terms []string
	for word := range strings.FieldsSeq(text) {
		field, value, _ := strings.Cut(word, "=")
		switch field {
		case "name":
			r.Name = value
		case "source":
			r.Source = value
		case "document":
			r.Document = value
		case "born":
			r.Born, _ = strconv.ParseUint(value, 10, 64)
		case "tripped":
			r.Tripped = true
		default:
			setTerm(r, field, value)
			terms = append(terms, word)
		}
	}
	r.Terms = strings.Join(terms, " ")

	shown := strings.TrimSpace(place + " " + r.Terms + " " + r.Name)
	if s.ids[shown] == 0 {
		s.ids[shown] = pairing.ID(len(s.ids) + 1)
		s.texts[s.ids[shown]] = shown
	}
	r.ID = s.ids[shown]
	return r
}

func setTerm(r *pairing.Rule, field, value string) {
	switch {
	case strings.HasSuffix(field, "/h"):
		r.Shape.Class, r.Shape.Period = "rate", time.Hour
	case strings.HasSuffix(field, "/min"):
		r.Shape.Class, r.Shape.Period = "rate", time.Minute
	case strings.HasSuffix(field, "-at-once"):
		r.Shape.Class = "concurrency"
	case strings.HasSuffix(field, "-errors"):
		r.Shape.Class, r.Triggers[0] = "breaker", true
	case strings.HasSuffix(field, "-slow"):
		r.Shape.Class, r.Triggers[1] = "breaker", true
	case field == "per":
		r.Shape.Per = value
	case field == "algorithm":
		r.Shape.Algorithm = value
	case field == "shared":
		r.Shape.Shared = true
	case field == "plan":
		r.When = map[string][]string{"plan": strings.Split(value, "|")}
	case field == "except":
		r.Unless = map[string][]string{"user": {value}}
	case field == "default":
		r.Default = true
	case field == "dry_run":
		r.DryRun = true
	default:
		panic("unknown word " + field)
	}
}

func TestPair(t *testing.T) {
	const none = pairing.None
	for _, c := range []struct {
		name, old, next string
		want            []int // for each next rule, the position of its predecessor
	}{
		{"a first rule succeeds nothing", "", "5/h", []int{none}},
		{"an edited limit succeeds the old limit", "5/h", "9/h", []int{0}},
		{"an unchanged rule succeeds itself", "5/h, 9/h", "9/h", []int{1}},
		{"an added rule takes nothing from a rule that stays", "9/h", "5/h, 9/h", []int{none, 0}},
		{"ties go in the order of the lists", "5/h, 9/h", "6/h, 8/h", []int{0, 1}},
		{"a rule has one successor", "5/h", "6/h, 7/h", []int{0, none}},

		{"a name counts for more than equal terms", "5/h name=a, 9/h name=b", "5/h name=b, 9/h name=a", []int{1, 0}},
		{"a name holds across shapes", "5/h name=a, 3-at-once", "4-at-once name=a", []int{0}},
		{"a renamed rule goes by its terms", "5/h name=a, 9/h name=b", "9/h name=c", []int{1}},
		{"rules with no name do not have the same name", "3-at-once, 5/h", "6/h", []int{1}},

		{"periods keep rules apart", "5/min, 9/h", "4/h, 10/min", []int{1, 0}},
		{"per keeps rules apart", "5/h per=user, 9/h", "4/h, 10/h per=user", []int{1, 0}},
		{"conditions keep rules apart", "5/h plan=free, 9/h plan=pro", "4/h plan=pro, 10/h plan=free", []int{1, 0}},
		{"triggers keep breakers apart", "5-errors, 9-slow", "4-slow, 10-errors", []int{1, 0}},
		{"a default stays apart from its rival", "5/h default, 9/h", "4/h, 10/h default", []int{1, 0}},
		{"a dry run stays apart from a real rule", "5/h dry_run, 9/h", "4/h, 10/h dry_run", []int{1, 0}},

		{"a dry run may become real", "5/h plan=free|pro, 9/h plan=pro dry_run", "9/h plan=pro", []int{1}},
		{"a breaker may change its trigger", "5-errors", "5-slow", []int{0}},
		{"a rule may gain a condition", "5/h", "5/h plan=free", []int{0}},
		{"a rule may gain a value", "5/h plan=free", "5/h plan=free|trial", []int{0}},
		{"a rule may exempt someone else", "5/h except=ann", "5/h except=bob", []int{0}},
		{"a rule for other values is another rule", "5/h plan=free", "5/h plan=pro", []int{none}},
		{"a rule looks past those for other values", "5/h plan=free, 5/h plan=pro", "5/h plan=pro|team, 5/h plan=free|trial", []int{1, 0}},

		{"the same shape counts for more than the same conditions", "5/min, 5/h plan=free", "5/h", []int{1}},
		{"a new algorithm goes by period and per", "5/min, 5/h", "5/h algorithm=bucket", []int{1}},
		{"a new period goes by class", "3-at-once, 5/min", "5/h", []int{1}},
		{"a new shape with new conditions is another rule", "5/min plan=free", "5/h", []int{none}},
		{"a rule of another class is another rule", "5/h", "5-at-once", []int{none}},

		{"a copy takes the older state when its original goes", "5/h document=a born=1, 9/h document=b born=2", "9/h", []int{0}},
		{"so does a copy that is edited again", "5/h document=a born=1, 9/h name=x document=b born=2", "8/h name=x", []int{0}},
		{"but not from the same document", "5/h document=a born=1, 9/h document=a born=2", "9/h", []int{1}},
		{"nor from another source", "5/h source=s document=a born=1, 9/h document=b born=2", "9/h", []int{1}},
		{"nor a state that is no older", "5/h document=a born=2, 9/h document=b born=2", "9/h", []int{1}},
		{"nor from a rule for other calls", "5/h plan=pro document=a born=1, 9/h document=b born=2", "9/h", []int{1}},
		{"nor once it has tripped", "5-errors document=a born=1, 9-errors tripped document=b born=2", "9-errors", []int{1}},
		{"an original has one copy", "5/h document=a born=1, 8/h document=b born=2, 9/h document=b born=2", "8/h, 9/h", []int{0, 2}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene()
			old, next := s.rules("", c.old), s.rules("", c.next)
			check.Same(t, "predecessors", pairing.Pair(old, next), c.want)
			check.Same(t, "the old rules afterwards", old, s.rules("", c.old))
			check.Same(t, "the next rules afterwards", next, s.rules("", c.next))
		})
	}
}

// groups returns the groups of two documents, each written as "a*: 5/h, 9/h; b*: 5/h".
func (s *scene) groups(old, next string) []pairing.Group {
	var groups []pairing.Group
	for side, document := range []string{old, next} {
		for text := range strings.SplitSeq(document, "; ") {
			pattern, list, _ := strings.Cut(text, ": ")
			i := slices.IndexFunc(groups, func(g pairing.Group) bool { return g.Patterns[0] == pattern })
			if i < 0 {
				i = len(groups)
				groups = append(groups, pairing.Group{Patterns: []string{pattern}})
			}
			if side == 0 {
				groups[i].Old = s.rules(pattern, list)
			} else {
				groups[i].Next = s.rules(pattern, list)
			}
		}
	}
	return groups
}

// show writes successions as "old -> next", or with "~>" if they are partial.
func (s *scene) show(successions []pairing.Succession) string {
	var parts []string
	for _, found := range successions {
		arrow := " -> "
		if found.Partial {
			arrow = " ~> "
		}
		parts = append(parts, s.texts[found.Old]+arrow+s.texts[found.Next])
	}
	return strings.Join(parts, "; ")
}

func TestGroups(t *testing.T) {
	for _, c := range []struct{ name, old, next, successions, restarts string }{
		{"an edit within a group", "a*: 5/h", "a*: 9/h", "a* 5/h -> a* 9/h", ""},
		{"a wider pattern", "a*: 5/h", "*: 5/h", "a* 5/h -> * 5/h", ""},
		{"a narrower pattern", "*: 5/h", "a*: 9/h", "* 5/h -> a* 9/h", ""},
		{"a pattern for other resources", "a*: 5/h", "b*: 5/h", "", ""},
		{"a name, however far it moves", "a*: 5/h name=x", "b*: 5/h name=x", "a* 5/h x -> b* 5/h x", ""},
		{"a name, said once", "a*: 5/h name=x", "*: 5/h name=x", "a* 5/h x -> * 5/h x", ""},
		{"the same group before equal terms", "a*: 5/h", "a*: 9/h; *: 5/h", "a* 5/h -> a* 9/h", ""},
		{"a rule that stays gives nothing away", "a*: 5/h", "a*: 5/h; *: 5/h", "a* 5/h -> a* 5/h", ""},

		{"a merge", "a*: 5/h; b*: 5/h", "*: 5/h", "a* 5/h -> * 5/h; b* 5/h ~> * 5/h", ""},
		{"a split", "*: 5/h", "a*: 5/h; b*: 5/h", "* 5/h -> a* 5/h; * 5/h ~> b* 5/h", ""},
		{"a name that leaves resources behind", "*: 5/h name=x", "a*: 5/h name=x; b*: 5/h", "* 5/h x -> a* 5/h x; * 5/h x ~> b* 5/h", ""},
		{"a merge of shared rules keeps one state", "a*: 5/h shared; b*: 5/h shared", "*: 5/h shared", "a* 5/h shared -> * 5/h shared", ""},
		{
			"a split of a shared rule restarts the rest", "*: 5/h shared", "a*: 5/h shared; b*: 5/h shared",
			"* 5/h shared -> a* 5/h shared", "* 5/h shared -> b* 5/h shared",
		},

		{"a new shape within a group", "a*: 5/h", "a*: 5/min", "", "a* 5/h -> a* 5/min"},
		{"a new shape in another group", "a*: 5/h", "*: 5/h per=user", "", "a* 5/h -> * 5/h per=user"},
		{"a state goes where it can be used", "a*: 5/h", "a*: 5/min; *: 5/h", "a* 5/h -> * 5/h", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene()
			groups := s.groups(c.old, c.next)
			moves := pairing.Groups(groups)
			check.Equal(t, "successions", s.show(moves.Successions), c.successions)

			paired := make(map[pairing.ID]bool)
			for _, found := range moves.Successions {
				paired[found.Old], paired[found.Next] = true, true
			}
			known := len(paired)
			check.Equal(t, "restarts", s.show(moves.Restarts(paired)), c.restarts)
			check.Equal(t, "paired rules afterwards", len(paired), known)
			check.Same(t, "the groups afterwards", groups, s.groups(c.old, c.next))
		})
	}
}

func (s *scene) showIDs(ids []pairing.ID) string {
	var texts []string
	for _, id := range ids {
		texts = append(texts, s.texts[id])
	}
	return strings.Join(texts, "; ")
}

func TestMovesAtAResource(t *testing.T) {
	for _, c := range []struct{ name, oldGroups, nextGroups, old, next, leaving, arriving string }{
		{"a pattern becomes a name", "a*: 5/h", "", "", "5/h", "a* 5/h", ""},
		{"a name becomes a pattern", "", "a*: 5/h", "5/h", "", "", "a* 5/h"},
		{"both at once", "a*: 5/h", "*: 5/h", "", "9/h", "a* 5/h", "* 5/h"},
		{"patterns for other resources", "b*: 5/h", "c*: 5/h", "5/h", "9/h", "", ""},
		{"a rule that stays in its group", "a*: 5/h", "a*: 9/h", "5/h", "6/h", "", ""},
		{"no old rule to succeed", "", "a*: 5/h", "", "5/h", "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newScene()
			moves := pairing.Groups(s.groups(c.oldGroups, c.nextGroups))
			leaving, arriving := moves.At("a1", s.rules("a1", c.old), s.rules("a1", c.next))
			check.Equal(t, "leaving", s.showIDs(leaving), c.leaving)
			check.Equal(t, "arriving", s.showIDs(arriving), c.arriving)
		})
	}
}

func TestEachOfManyTenantsFindsItsOwnRule(t *testing.T) {
	const tenants = 500
	var together, apart, want []string
	for i := range tenants {
		together = append(together, fmt.Sprintf("5/h plan=%d", i))
		apart = append(apart, fmt.Sprintf("t/%d/*: 9/h plan=%d", i, i))
		want = append(want, fmt.Sprintf("t/* 5/h plan=%d -> t/%d/* 9/h plan=%d", i, i, i))
	}
	s := newScene()
	old := "t/*: " + strings.Join(together, ", ")
	moves := pairing.Groups(s.groups(old, strings.Join(apart, "; ")))
	check.Equal(t, "successions", s.show(moves.Successions), strings.Join(want, "; "))

	leaving, _ := pairing.Groups(s.groups(old, "")).At("t/400/a", nil, s.rules("t/400/a", "9/h plan=400"))
	check.Contains(t, s.showIDs(leaving), "t/* 5/h plan=400")
	check.Between(t, "rules to try at one resource", len(leaving), 1, tenants/10)
}

func TestAMergeIsBounded(t *testing.T) {
	var old []string
	for i := range pairing.MaxMerged + 10 {
		old = append(old, fmt.Sprintf("t/%d/*: 5/h", i))
	}
	moves := pairing.Groups(newScene().groups(strings.Join(old, "; "), "t/*: 5/h"))
	check.Equal(t, "successions", len(moves.Successions), pairing.MaxMerged)
}
