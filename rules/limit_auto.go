package rules

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/doctree"
	"github.com/spillway-go/spillway/internal/syntax/unit"
)

const auto = "auto"

var errAutoOverride = errors.New("cannot be auto; write a whole number, or give that key a rule of its own")

func isAuto(text string) bool { return strings.EqualFold(strings.TrimSpace(text), auto) }

// fixedType is the type of a concurrency in an override.
func fixedType() valueType[float64] {
	t := wholeType[float64](0, maxCount)
	parseWhole := t.parse
	t.parse = func(text string) (float64, error) {
		if isAuto(text) {
			return 0, errAutoOverride
		}
		return parseWhole(text)
	}
	return t
}

// concurrencyOrAutoField is the concurrency of a rule.
var concurrencyOrAutoField = func() field[Flow] {
	f := newField("concurrency", grade, concurrencyType(),
		func(f *Flow) (Limit, bool) { return f.Limit, f.Limit.grade == GradeConcurrency },
		func(f *Flow, l Limit) { f.Limit = l },
		"Permits in flight at once; 0 blocks every call. With auto, the limit is learnt from latency and throughput.")
	write := f.write
	f.write = func(rule *Flow) (doctree.Node, bool) {
		if rule.Limit.isAuto {
			return textNode(auto), true
		}
		return write(rule)
	}
	return f
}()

func concurrencyType() valueType[Limit] {
	whole := wholeType[float64](0, maxCount)
	whole.shape.words = []string{auto}
	return valueType[Limit]{
		shape: whole.shape,
		parse: func(text string) (Limit, error) {
			if isAuto(text) {
				return AutoConcurrency(0, 0), nil
			}
			n, err := whole.parse(text)
			if _, notNumber := unit.ParseNumber(text); notNumber != nil {
				err = fmt.Errorf("%w, or auto", err)
			}
			return Concurrency(int(n)), err
		},
		check:  func(l Limit) error { return whole.check(l.permits) },
		format: func(l Limit) string { return whole.format(l.permits) },
	}
}

// boundFields add to the limit of a grade, so they are read after that.
var boundFields = []field[Flow]{
	structField("min", option, wholeType[int](1, maxCount), func(f *Flow) *int { return &f.Limit.least },
		"The lowest limit that concurrency: auto may set. The default is 1."),
	structField("max", option, wholeType[int](1, maxCount), func(f *Flow) *int { return &f.Limit.most },
		"The highest limit that concurrency: auto may set, and its limit while the service is healthy. The default is 10000."),
}

// checkAuto reports the fields that need an auto limit, or do not go with one.
func checkAuto(f *Flow, d *draft) {
	least, most, ok := f.Limit.Auto()
	if !ok {
		for _, bound := range boundFields {
			if d.has(bound.name) && d.isSettled("concurrency") {
				d.refuse(bound.name, "needs concurrency: auto; remove it, or make that the rule's limit")
			}
		}
		return
	}
	if least > most && d.state("min") == good && d.isSettled("max") {
		d.refuse("min", fmt.Sprintf("is above max, which is %d; lower it, or raise max", most))
	}
	refuseBeside(d, "concurrency: auto", presence{"overrides", len(f.Overrides) > 0})
}
