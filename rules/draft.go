package rules

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"unicode"

	"github.com/spillway-go/spillway/internal/doctree"
)

// A vocabulary is the keys that one kind of map may have.
type vocabulary struct {
	names []string
	roles []role
	// later are the keys of the rule language that this version cannot enforce.
	later []string
}

func (v *vocabulary) withRole(r role) []string {
	var names []string
	for i, name := range v.names {
		if v.roles[i] == r {
			names = append(names, name)
		}
	}
	return names
}

// A state is what became of one field of a rule.
type state uint8

const (
	absent   state = iota
	misspelt       // an unknown key was probably meant for it
	faulty         // given, with a value that has been reported
	good
)

// A draft records which fields one rule gives, so that the checks across fields
// are the same for documents and for Go, and one mistake is reported once.
type draft struct {
	*vocabulary
	report  *report
	node    *doctree.Node   // nil, like the entries, for a rule written in Go
	entries []doctree.Entry // by field
	states  []state         // by field
}

func newDraft(v *vocabulary, r *report) *draft {
	return &draft{
		vocabulary: v,
		report:     r,
		entries:    make([]doctree.Entry, len(v.names)),
		states:     make([]state, len(v.names)),
	}
}

// gather starts the draft afresh from the entries of a map, and reports the
// keys that do not belong. It returns false if it could not see them all.
func (d *draft) gather(n *doctree.Node) bool {
	d.node = n
	clear(d.entries)
	clear(d.states)
	err := n.Entries(func(e doctree.Entry) bool {
		switch i := indexWord(d.names, e.Key.Text); {
		case !e.Key.IsScalar():
			d.report.add(e.Key, "", "a field name is needed here, not "+e.Key.Describe()+"; write field: value")
		case i < 0:
			d.unknown(e)
		case d.entries[i].Key == nil:
			d.entries[i], d.states[i] = e, good
		case d.entries[i].Layer == e.Layer:
			d.report.add(e.Key, d.names[i], fmt.Sprintf("is repeated from line %d; keep one", d.entries[i].Key.Line))
		}
		return !d.report.full()
	})
	if err != nil {
		d.report.addTreeError(err)
	}
	return err == nil && !d.report.full()
}

func (d *draft) unknown(e doctree.Entry) {
	key := e.Key.Text
	if i := indexWord(d.later, key); i >= 0 {
		d.report.add(e.Key, d.later[i], "is "+notSupported+"; remove it")
		return
	}
	d.report.add(e.Key, "", "unknown field "+doctree.Quote(key)+"; "+d.suggest(e))
}

// suggest returns the likeliest fix for an unknown key.
func (d *draft) suggest(e doctree.Entry) string {
	key := e.Key.Text
	if e.Value.Kind == doctree.Null && strings.IndexFunc(key, unicode.IsDigit) == 0 {
		return "a comma ends a value here, so write a thousand as 1000 and a half as 0.5"
	}
	if strings.Contains(key, "\u00a0") {
		return "replace the no-break spaces (U+00A0) with plain ones"
	}
	if strings.HasPrefix(key, "//") || strings.HasPrefix(key, "/*") {
		return "comments start with #, not with // or /*"
	}
	if name, _, ok := strings.Cut(key, ":"); ok && d.excuse(indexWord(d.names, name)) {
		return "put a space after the colon"
	}
	if d.vocabulary == documentKeys && holdsSection(e.Value) {
		return "to read the rules inside it, give their key to --key or file.WithKey"
	}
	if fold(key) == "window" && slices.Contains(d.names, "rate") {
		return "the period is part of the limit, so write rate: N/period, such as rate: 100/min"
	}
	for _, s := range sections {
		if indexWord(s.keys().names, key) >= 0 {
			return "it belongs in a rule under " + s.name() + ":"
		}
	}
	if indexWord(documentKeys.names, key) >= 0 {
		return "it belongs at the top of the document, so check the indentation"
	}
	if isSentinelField(key) {
		return "that is one of Sentinel's, so use " + orList(d.names)
	}
	if i := nearestWord(d.names, key); d.excuse(i) {
		return fmt.Sprintf("did you mean %q?", d.names[i])
	}
	return "use " + orList(d.names)
}

// excuse keeps field i, if there is one, from being reported as missing too.
func (d *draft) excuse(i int) bool {
	if i >= 0 {
		d.states[i] = max(d.states[i], misspelt)
	}
	return i >= 0
}

// judge records the outcome of reading or checking the value of field i.
func (d *draft) judge(i int, err error) {
	d.states[i] = good
	if err == nil {
		return
	}
	d.states[i] = faulty
	d.report.add(d.entries[i].Value, d.names[i], err.Error())
}

func (d *draft) state(field string) state { return d.states[slices.Index(d.names, field)] }

// has reports whether the rule gives a field, whatever its value.
func (d *draft) has(field string) bool { return d.state(field) >= faulty }

// lacks reports whether the rule makes no attempt at any field of a role.
func (d *draft) lacks(r role) bool {
	for i, s := range d.states {
		if s != absent && d.roles[i] == r {
			return false
		}
	}
	return true
}

// given yields the fields of a role that the rule gives.
func (d *draft) given(r role) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i, s := range d.states {
			if s >= faulty && d.roles[i] == r && !yield(d.names[i]) {
				return
			}
		}
	}
}

func (d *draft) entry(field string) doctree.Entry { return d.entries[slices.Index(d.names, field)] }

// refuse reports a fault at a field, or at its rule if the field is not given.
// An empty field stands for the whole rule.
func (d *draft) refuse(field, message string) {
	at := d.node
	if field != "" {
		at = cmp.Or(d.entry(field).Key, at)
	}
	d.report.add(at, field, message)
}
