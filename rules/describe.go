package rules

import (
	"strconv"
	"strings"

	"github.com/spillway-go/spillway/internal/syntax/doctree"
)

// describe returns the description of a rule in canonical form.
func (t *table[R]) describe(rule *R) Description {
	s := t.scope(rule)
	d := Description{Resources: describeResources(s)}
	var hasValues bool
	d.Terms, hasValues = t.terms(rule, *s.showKeys)
	if hasValues && !*s.showKeys {
		d.Private, _ = t.terms(rule, true)
	}
	return d
}

// line returns the String of a rule in canonical form, which needs no private terms.
func (t *table[R]) line(rule *R) string {
	s := t.scope(rule)
	terms, _ := t.terms(rule, *s.showKeys)
	return Description{Resources: describeResources(s), Terms: terms}.String()
}

// terms returns a rule's fields as "field value field value", and whether any has attribute
// values. They never hold ": ", and a value with a space is in quotes or brackets, so different
// rules never share a line unless their values are hidden.
func (t *table[R]) terms(rule *R, showValues bool) (terms string, hasValues bool) {
	line := make([]byte, 0, 128)
	fields := t.fields
	for i := range fields {
		f := &fields[i]
		if f.role == identity || f.has != nil && !f.has(rule) {
			continue
		}
		text, ok := f.say(rule, showValues)
		if !ok {
			continue
		}
		hasValues = hasValues || f.private
		line = append(append(line, ' '), f.name...)
		if text != "" {
			line = append(append(line, ' '), text...)
		}
	}
	return strings.TrimPrefix(string(line), " "), hasValues
}

// say returns the field's value for describe, if the rule has one. That of a
// flag that is set is empty.
func (f *field[R]) say(rule *R, showKeys bool) (text string, ok bool) {
	if f.describe != nil {
		text = f.describe(rule, showKeys)
		return text, text != ""
	}
	value, ok := f.write(rule)
	switch {
	case !ok, value.Kind == doctree.Literal && value.Text == "true":
		return "", ok
	case f.shape.form == formText:
		return quoteUnlessPlain(value.Text), true
	}
	return value.Text, true
}

func describeResources(s scope) string {
	const separator, none = ", ", "(inbound)"
	if len(*s.resources) == 0 && *s.resource == "" {
		return none
	}
	if len(*s.resources) == 0 && !strings.Contains(*s.resource, separator) && *s.resource != none {
		return *s.resource
	}
	if len(*s.resources) == 0 {
		return strconv.Quote(*s.resource)
	}
	return joinWith(*s.resources, separator, func(resource string) string {
		if strings.Contains(resource, separator) || strings.HasPrefix(resource, `"`) {
			return strconv.Quote(resource)
		}
		return resource
	})
}

// quote returns text as a Go string that does not hold ": ".
func quote(text string) string { return strings.ReplaceAll(strconv.Quote(text), ": ", `:\x20`) }

func quoteUnlessPlain(text string) string {
	if text == "" || strings.ContainsAny(text, ` ",=|:`) {
		return quote(text)
	}
	return text
}

func joinWith(list []string, separator string, format func(string) string) string {
	parts := make([]string, len(list))
	for i, s := range list {
		parts[i] = format(s)
	}
	return strings.Join(parts, separator)
}
