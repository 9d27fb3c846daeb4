package chain

// A Link is a step in its place in a plan.
type Link struct {
	Step Step
	// Applies reports whether the step concerns a call. Nil stands for all calls.
	Applies func(*Call) bool
	// DryRun is set if the step's errors are only to be reported.
	DryRun bool
	// Plain is set if the step needs only a call's time and weight, and never
	// makes it wait.
	Plain bool
}

// A Plan is the compiled rules of a resource. It is never modified.
type Plan struct {
	// A plain plan has only steps, and its calls skip all that the links are for.
	steps []Step
	plain bool

	links   []Link
	levelOf func(*Call) Level
}

// NewPlan returns the plan with these links. levelOf gives the priority of a call
// that has none of its own, and may be nil.
func (e *Env) NewPlan(links []Link, levelOf func(*Call) Level) *Plan {
	p := &Plan{plain: len(e.Custom) == 0, steps: make([]Step, len(links)), links: links, levelOf: levelOf}
	for i, link := range links {
		p.steps[i] = link.Step
		p.plain = p.plain && link.Plain && !link.DryRun && link.Applies == nil
	}
	return p
}
