package rules

import (
	"cmp"
	"slices"
	"time"

	"github.com/spillway-go/spillway/internal/syntax/unit"
)

var degradeSection = newTable(table[Degrade]{
	key:        "degrade",
	rules:      func(s *Set) *[]Degrade { return &s.Degrade },
	scope:      (*Degrade).scope,
	crossCheck: crossCheckDegrade,
	fields: slices.Concat(
		degradeFields,
		keyingFields((*Degrade).keying),
		conditionFields((*Degrade).scope),
		[]field[Degrade]{dryRunField(func(d *Degrade) *bool { return &d.DryRun })},
	),
})

var degradeFields = []field[Degrade]{
	structField("error_ratio", trigger, ratioType, func(d *Degrade) *float64 { return &d.ErrorRatio },
		"Opens the breaker when this share of the calls in the window has failed: 50% or 0.5."),
	structField("error_count", trigger, wholeType[int](1, maxCount), func(d *Degrade) *int { return &d.ErrorCount },
		"Opens the breaker when this many calls in the window have failed."),
	structField("consecutive_errors", trigger, wholeType[int](1, maxCount), func(d *Degrade) *int { return &d.ConsecutiveErrors },
		"Opens the breaker when this many calls in a row have failed."),
	structField("slow_ratio", trigger, ratioType, func(d *Degrade) *float64 { return &d.SlowRatio },
		"Opens the breaker when this share of the calls in the window was slow. It needs slow_after."),
	structField("slow_after", trigger, durationType, func(d *Degrade) *time.Duration { return &d.SlowAfter },
		"The latency above which a call is slow. It needs slow_ratio."),
	structField("window", tuning, durationType, func(d *Degrade) *time.Duration { return &d.Window },
		"How long a call counts after it ends. The default is 10s."),
	structField("min_calls", tuning, minCallsType(), func(d *Degrade) *int { return &d.MinCalls },
		"How many calls the window must hold before it can open the breaker. The default is 20 for the ratios, and none for error_count."),
	structField("open_for", tuning, durationType, func(d *Degrade) *time.Duration { return &d.OpenFor },
		"How long the breaker stays open before it lets probes through. The default is 5s."),
	structField("max_open_for", tuning, durationType, func(d *Degrade) *time.Duration { return &d.MaxOpenFor },
		"If given, each failed probe doubles the time that the breaker stays open, up to this."),
	structField("probes", tuning, wholeType[int](1, maxProbes), func(d *Degrade) *int { return &d.Probes },
		"How many calls a half-open breaker lets through. All must succeed for it to close. The default is 1."),
	structField("probe_timeout", tuning, durationType, func(d *Degrade) *time.Duration { return &d.ProbeTimeout },
		"How long a probe holds its place before another call may take it. The default is 10s."),
	newField("switched_off", action, booleanType,
		// A rule with no trigger is a switch, whichever way it is set.
		func(d *Degrade) (bool, bool) { return d.SwitchedOff, d.SwitchedOff || !d.HasTrigger() },
		func(d *Degrade, off bool) { d.SwitchedOff = off },
		"If true, blocks every call, so that the fallback runs."),
}

// minCallsType reads "min_calls: 0" as 1, which has the same effect. In Go, a MinCalls of 0
// stands for the default.
func minCallsType() valueType[int] {
	t := wholeType[int](0, maxCount)
	parseWhole := t.parse
	t.parse = func(text string) (int, error) {
		n, err := parseWhole(text)
		return cmp.Or(n, 1), err
	}
	return t
}

func crossCheckDegrade(rule *Degrade, d *draft) {
	if d.lacks(trigger) {
		const triggers = "error_ratio, error_count, consecutive_errors or slow_ratio"
		if d.lacks(action) {
			d.refuse("", "has no trigger; add "+triggers+", or else switched_off")
			return
		}
		for field := range d.given(tuning) {
			d.refuse(field, "sets up a breaker that has no trigger; remove it, or add "+triggers)
		}
		return
	}
	if d.has("slow_ratio") && d.state("slow_after") == absent {
		d.refuse("slow_ratio", "needs slow_after; add the latency above which a call is slow, such as slow_after: 500ms")
	}
	if d.has("slow_after") && d.state("slow_ratio") == absent {
		d.refuse("slow_after", "needs slow_ratio; add the share of slow calls that opens the breaker, such as slow_ratio: 50%")
	}
	openFor := cmp.Or(rule.OpenFor, defaultOpenFor)
	if rule.MaxOpenFor != 0 && rule.MaxOpenFor < openFor && d.isSettled("open_for") && d.state("max_open_for") == good {
		d.refuse("max_open_for", "is shorter than open_for, which is "+unit.FormatDuration(openFor)+"; raise it, or lower open_for")
	}
}
