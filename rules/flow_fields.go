package rules

import (
	"errors"
	"strings"
	"time"

	"github.com/spillway-go/spillway/internal/unit"
)

var flowSection = newTable(table[Flow]{
	key:        "flow",
	rules:      func(s *Set) *[]Flow { return &s.Flow },
	identify:   func(f *Flow) (string, string) { return f.Name, f.Resource },
	crossCheck: crossCheckFlow,
	fields: []field[Flow]{
		nameField(func(f *Flow) *string { return &f.Name }),
		resourceField(func(f *Flow) *string { return &f.Resource }),
		newField("qps", grade, qpsType(),
			func(f *Flow) (float64, bool) { return f.Limit.permits, f.Limit.isQPS() },
			func(f *Flow, n float64) { f.Limit = QPS(n) },
			"Permits a second. It may be a fraction; 0 blocks every call."),
		newField("rate", grade, rateType,
			func(f *Flow) (unit.Rate, bool) {
				return unit.Rate{N: f.Limit.permits, Period: f.Limit.period}, f.Limit.grade == GradeRate && !f.Limit.isQPS()
			},
			func(f *Flow, r unit.Rate) { f.Limit = Rate(r.N, r.Period) },
			"Permits in a period, such as 100/s, 6000/min, 30/60s or 1000/day."),
		newField("concurrency", grade, concurrencyType(),
			func(f *Flow) (float64, bool) { return f.Limit.permits, f.Limit.grade == GradeConcurrency },
			func(f *Flow, n float64) { f.Limit = Concurrency(int(n)) },
			"Permits in flight at once; 0 blocks every call."),
		structField("algorithm", tuning, keywordType(SlidingWindow, FixedWindow, TokenBucket, LeakyBucket),
			func(f *Flow) *Algorithm { return &f.Algorithm },
			"How a rate is counted. The default is sliding-window, or token-bucket when burst is given."),
		// Rows are read in order, and this one adds to the limit of a grade.
		newField("burst", tuning, permitsType,
			func(f *Flow) (float64, bool) { return f.Limit.Burst() },
			func(f *Flow, n float64) { f.Limit = f.Limit.WithBurst(n) },
			"The size of a token-bucket (by default the rate's count, at least 1), or how many permits a leaky-bucket may run ahead of its schedule (by default 0)."),
	},
	later: []string{
		"min", "max", "counts", "wait", "queue", "reserve", "warm_up", "cold_factor",
		"overrides", "relate", "cluster", "on_store_error", "local_rate",
	},
})

func (l Limit) isQPS() bool { return l.grade == GradeRate && l.period == time.Second }

func qpsType() valueType[float64] {
	t := permitsType
	t.parse = func(text string) (float64, error) {
		n, err := unit.ParseNumber(text)
		if err != nil {
			if _, notRate := unit.ParseRate(text); notRate == nil {
				return 0, errors.New("has a period; call the field rate, or write a plain number")
			}
		}
		return n, err
	}
	t.check = func(n float64) error { return checkPermitsIn(time.Second, n) }
	return t
}

func concurrencyType() valueType[float64] {
	t := wholeType[float64](0, maxCount)
	parseWhole := t.parse
	t.parse = func(text string) (float64, error) {
		if strings.EqualFold(text, "auto") {
			return 0, errors.New("is " + notSupported + "; write a whole number")
		}
		return parseWhole(text)
	}
	return t
}

func crossCheckFlow(f *Flow, d *draft) {
	if d.lacks(grade) {
		d.refuse("", "has no limit; add "+orList(d.withRole(grade)))
	}
	first := ""
	for field := range d.given(grade) {
		if first == "" {
			first = field
			continue
		}
		d.refuse(field, "does not go with "+first+"; keep one, or write a rule for each")
	}
	if first == "concurrency" {
		for field := range d.given(tuning) {
			d.refuse(field, "does not go with concurrency; remove it, or limit a rate instead")
		}
		return
	}
	if rate := d.entry("rate").Value; d.state("rate") == good && d.state("algorithm") == absent && rate != nil && unit.IsNginxRate(rate.Text) {
		d.refuse("rate", "nginx's spelling needs an algorithm; add algorithm: leaky-bucket to count as nginx does, or leave out the r")
	}
	if d.state("burst") == good {
		checkBurst(f, d)
	}
}

func checkBurst(f *Flow, d *draft) {
	burst := f.Limit.burst
	switch algorithm := d.state("algorithm"); {
	case algorithm == misspelt, algorithm == faulty, f.Algorithm == LeakyBucket:
	case f.Algorithm == SlidingWindow, f.Algorithm == FixedWindow:
		d.refuse("burst", "does not go with "+string(f.Algorithm)+"; remove it, or use token-bucket or leaky-bucket")
	case burst == 0 && algorithm == absent:
		d.refuse("burst", "0 needs an algorithm; add algorithm: leaky-bucket to space calls evenly, or token-bucket to block them all")
	case 0 < burst && burst < 1:
		d.refuse("burst", "a token-bucket smaller than 1 never holds a permit; write 1 or more, or use algorithm: leaky-bucket")
	}
}
