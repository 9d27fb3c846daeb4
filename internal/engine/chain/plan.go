package chain

// A Link is a step in its place in a plan.
type Link struct {
	Step Step
	// Rule is the name of the rule whose decisions the step makes, if it makes any.
	Rule string
	// Applies reports whether the step concerns a call. Nil stands for all calls.
	Applies func(*Call) bool
	// DryRun is set if the step's errors are only to be reported.
	DryRun bool
	// Last is set if the step is so dear that it is not asked while another postpones the call.
	Last bool
	// Needs is what the step needs of a call.
	Needs Needs
}

// Needs says what a step needs of a call. Each includes the one before, and a call
// pays only for the greatest in its plan.
type Needs uint8

// The needs.
const (
	NeedsWeight  Needs = iota // and its times
	NeedsOptions              // and its context
	NeedsWalk                 // it may be skipped, postponed or only pretend to block
)

// A Plan is the compiled rules of a resource. It is never modified.
type Plan struct {
	needs Needs
	steps []Step // those of the links

	links   []Link
	levelOf func(*Call) Level
	index   Index // nil if every link is to be tried
}

// An Index spares a call the links that cannot apply to it.
type Index interface {
	// Candidates returns the positions of the others, in order. It may use the storage of buffer.
	Candidates(c *Call, buffer []int) []int
}

// NewPlan returns the plan with these links. levelOf gives the priority of a call
// that has none of its own. It and the index may be nil.
func (e *Env) NewPlan(links []Link, levelOf func(*Call) Level, index Index) *Plan {
	p := &Plan{steps: make([]Step, len(links)), links: links, levelOf: levelOf, index: index}
	for i, link := range links {
		p.steps[i], p.needs = link.Step, max(p.needs, link.Needs)
		if link.DryRun || link.Applies != nil {
			p.needs = NeedsWalk
		}
	}
	if len(e.Custom) > 0 {
		p.needs = NeedsWalk
	}
	return p
}
