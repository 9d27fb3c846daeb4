package rules

import (
	"maps"
	"reflect"
	"slices"
	"unsafe"
)

// IndexFilled returns the position in filled of the rule that [WithDefaults] would return for a
// valid rule, or -1. The rules in filled must have come from WithDefaults. It lets a reload
// recognize the rules that are unchanged, at a small part of the cost of [reflect.DeepEqual].
func IndexFilled(filled []Rule, rule Rule) int { return rule.section().indexFilled(filled, rule) }

func (t *table[R]) indexFilled(filled []Rule, rule Rule) int {
	if len(filled) == 0 {
		return -1
	}
	wanted := rule.(interface{ WithDefaults() R }).WithDefaults()
	for i, other := range filled {
		if r, ok := any(other).(*R); ok && t.layout.equal(unsafe.Pointer(r), unsafe.Pointer(&wanted)) {
			return i
		}
	}
	return -1
}

// A layout says where a type of rule has its members, so that two rules can be compared quickly.
// Go cannot compare structs that hold lists or maps, and a comparison written by hand would miss
// the next field that someone adds. A layout is read from the type itself, and so misses none.
type layout struct {
	// These are the offsets of the members of each type.
	strings, lists, matches, overrides []uintptr
	// The rest are compared as bytes. That suits numbers and flags. It is also safe for a list or a
	// map of any other type, because two deep copies have equal bytes only if both are nil.
	rest []span
}

type span struct{ offset, size uintptr }

// add adds the members of a value of type t that lies at an offset.
func (l *layout) add(t reflect.Type, offset uintptr) {
	last := len(l.rest) - 1
	switch {
	case t.Kind() == reflect.Struct: // member by member, because padding may hold anything
		for f := range t.Fields() {
			l.add(f.Type, offset+f.Offset)
		}
	case t.Kind() == reflect.String:
		l.strings = append(l.strings, offset)
	case t == reflect.TypeFor[[]string]():
		l.lists = append(l.lists, offset)
	case t == reflect.TypeFor[Match]():
		l.matches = append(l.matches, offset)
	case t == reflect.TypeFor[map[string]Limit]():
		l.overrides = append(l.overrides, offset)
	case last >= 0 && l.rest[last].offset+l.rest[last].size == offset:
		l.rest[last].size += t.Size() // neighbors are compared in one go
	default:
		l.rest = append(l.rest, span{offset, t.Size()})
	}
}

// equal reports whether two rules of the layout's type are the same.
func (l *layout) equal(a, b unsafe.Pointer) bool {
	for _, at := range l.strings {
		if x, y := membersAt[string](a, b, at); len(x)+len(y) > 0 && x != y {
			return false
		}
	}
	for _, s := range l.rest {
		if s.in(a) != s.in(b) {
			return false
		}
	}
	for _, at := range l.lists {
		if x, y := membersAt[[]string](a, b, at); !slices.Equal(x, y) {
			return false
		}
	}
	for _, at := range l.matches {
		if x, y := membersAt[Match](a, b, at); len(x)+len(y) > 0 && !maps.EqualFunc(x, y, slices.Equal) {
			return false
		}
	}
	for _, at := range l.overrides {
		if x, y := membersAt[map[string]Limit](a, b, at); len(x)+len(y) > 0 && !maps.Equal(x, y) {
			return false
		}
	}
	return true
}

// membersAt returns the member of type T that each of two rules has at an offset.
func membersAt[T any](a, b unsafe.Pointer, offset uintptr) (x, y T) {
	return *(*T)(unsafe.Add(a, offset)), *(*T)(unsafe.Add(b, offset))
}

// in returns the bytes that a rule has in the span.
func (s span) in(rule unsafe.Pointer) string {
	return unsafe.String((*byte)(unsafe.Add(rule, s.offset)), s.size)
}
