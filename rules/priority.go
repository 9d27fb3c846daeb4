package rules

// A Level is how much a call matters when there is not room for all.
type Level string

// The levels. A call is Normal unless it or a rule says otherwise.
const (
	Low    Level = "low"
	Normal Level = "normal"
	High   Level = "high"
)

// A Priority rule sets the level of the matching calls that gave none. Of
// several that match, the highest wins.
type Priority struct {
	// Name is shown in errors and must be unique in a Guard. If it is empty,
	// the rule is named by [Priority.String].
	Name string
	// Resource is the name that calls give to Entry, or a pattern as in a [Match].
	Resource string
	// Resources takes the place of Resource for a rule that has several.
	Resources []string
	// When, if set, applies the rule only to the calls that match it.
	When Match
	// Unless, if set, exempts the calls that match it.
	Unless Match
	// ShowKeys shows the rule's attribute values, which may be secrets, in errors, logs and status.
	ShowKeys bool

	// Level is required.
	Level Level
}

// WithDefaults returns a deep copy of p in the canonical form of [Flow.WithDefaults].
func (p Priority) WithDefaults() Priority {
	p.scope().canonicalize()
	return p
}

// String says what the rule does, leaving out its name, as in "api: level high
// when plan". It hides attribute values, and tells rules apart, as [Flow.String]
// does.
func (p Priority) String() string { return prioritySection.line(new(p.WithDefaults())) }

// Describe implements [Rule].
func (p *Priority) Describe() Description { return prioritySection.describe(new(p.WithDefaults())) }

// Common implements [Rule].
func (p *Priority) Common() Common { return p.scope().common(prioritySection.key) }

func (*Priority) section() section { return prioritySection }

func (p *Priority) scope() scope {
	return scope{&p.Name, &p.Resource, &p.Resources, &p.When, &p.Unless, &p.ShowKeys, nil}
}

var prioritySection = newTable(table[Priority]{
	key:   "priority",
	rules: func(s *Set) *[]Priority { return &s.Priority },
	scope: (*Priority).scope,
	crossCheck: func(_ *Priority, d *draft) {
		if d.lacks(action) {
			d.refuse("level", "is missing; add level: low, normal or high")
		}
	},
	fields: append([]field[Priority]{
		structField("level", action, keywordType(Low, Normal, High), func(p *Priority) *Level { return &p.Level },
			"The priority of the matching calls that gave none. Of several rules, the highest wins."),
	}, conditionFields((*Priority).scope)...),
	inapplicable: stateless(inapplicable{"dry_run", "block nothing"}),
})
