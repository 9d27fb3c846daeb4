package sentinel

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spillway-go/spillway/internal/syntax/doctree"
	"github.com/spillway-go/spillway/internal/syntax/unit"
)

// maxNumber is the highest limit that a rule can have, and exact as a float64.
const maxNumber = 1e15

// required reports whether r has a field without which Sentinel drops a rule.
func (r *record) required(name string) bool {
	if !r.has(name) {
		r.invalid(name, "is missing")
	}
	return r.has(name)
}

// text returns a copy, so that a rule does not hold its whole document in memory.
func (r *record) text(name string) string {
	n := r.value(name)
	if n == nil {
		return ""
	}
	if !n.IsScalar() {
		r.refuse(name, "takes text, not "+n.Kind.String())
	}
	return strings.Clone(n.Text)
}

// requiredText is for a field that must not be blank.
func (r *record) requiredText(name string) string {
	text := r.text(name)
	if r.required(name) && r.value(name).IsScalar() && strings.TrimSpace(text) == "" {
		r.invalid(name, "is blank")
	}
	return text
}

func (r *record) flag(name string, standard bool) bool {
	n := r.value(name)
	if n == nil {
		return standard
	}
	set, err := strconv.ParseBool(n.Text)
	if err != nil {
		r.refuse(name, "takes true or false, not "+n.Describe())
	}
	return set
}

// signed returns a number that a rule can hold, and whether the field has one. People
// write the largest value of a type to mean no limit.
func (r *record) signed(name string) (float64, bool) {
	value, ok := r.anyNumber(name)
	if value > maxNumber {
		r.note(name, "is out of any traffic's reach, and is lowered to the most that a rule can hold")
	}
	return max(-maxNumber, min(value, maxNumber)), ok
}

func (r *record) anyNumber(name string) (float64, bool) {
	n := r.value(name)
	if n == nil {
		return 0, false
	}
	value, err := unit.ParseNumber(n.Text)
	if err != nil {
		r.refuse(name, n.Describe()+" "+err.Error())
	} else if n.Kind == doctree.String && r.file.form.dialect == Go {
		r.note(name, "is a number in quotes, for which sentinel-golang refuses the whole file; it is read as a number")
	}
	return value, err == nil
}

// amount returns a number that is not negative.
func (r *record) amount(name string, standard float64) float64 {
	value, ok := r.signed(name)
	if value < 0 {
		r.invalid(name, "is negative")
	}
	if !ok || value < 0 {
		return standard
	}
	return value
}

// limit returns the number that a rule is about. Sentinel reads a missing one as 0.
func (r *record) limit(name string) float64 {
	switch {
	case r.has(name), r.rule.refused:
	case r.hasUnknown:
		r.refuse(name, "is missing beside an unknown field, and would be 0; correct that field's name, or write the 0")
	default:
		r.note(name, "is missing, so it is 0, as in Sentinel")
	}
	return r.amount(name, 0)
}

// whole returns a whole number that is not below least. standard is the default. If the default is
// below least, the field is required.
func (r *record) whole(name string, standard, least int64) int64 {
	if standard < least && !r.required(name) {
		return least
	}
	switch value, ok := r.signed(name); {
	case !ok:
	case value != math.Trunc(value):
		r.refuse(name, "takes a whole number, not "+r.value(name).Describe())
	case int64(value) < least:
		r.invalid(name, fmt.Sprintf("is less than %d", least))
	default:
		return int64(value)
	}
	return max(standard, least)
}

// duration returns a whole number of some unit, as whole does.
func (r *record) duration(name string, of time.Duration, standard, least int64) time.Duration {
	return r.times(name, float64(r.whole(name, standard, least)), of)
}

// times returns n of some unit, where n comes from the field name.
func (r *record) times(name string, n float64, of time.Duration) time.Duration {
	const longest = 3650 * 24 * time.Hour
	if n > float64(longest/of) {
		r.note(name, "is lowered to ten years, the longest time that a rule can hold")
		return longest
	}
	whole, fraction := math.Modf(n)
	return time.Duration(whole)*of + time.Duration(math.Round(fraction*float64(of)))
}

// choice returns a number that stands for one of some meanings, which count from 0.
func (r *record) choice(name string, standard int, meanings ...string) int {
	value, ok := r.signed(name)
	if !ok {
		return standard
	}
	if value == math.Trunc(value) && 0 <= value && value < float64(len(meanings)) {
		return int(value)
	}
	var choices []string
	for i, meaning := range meanings {
		choices = append(choices, fmt.Sprintf("%d (%s)", i, meaning))
	}
	r.refuse(name, fmt.Sprintf("%s means nothing in %s; write %s", r.value(name).Describe(), r.file.form, orList(choices)))
	return standard
}

// count returns a number of calls. No process has more than the bound in flight.
func count(n float64) int { return int(min(n, math.MaxInt32)) }

func orList(words []string) string {
	last := len(words) - 1
	if last == 0 {
		return words[0]
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}
