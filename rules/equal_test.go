package rules

import (
	"reflect"
	"testing"
	"unsafe"

	"github.com/spillway-go/spillway/internal/testkit/check"
)

// sample returns a new value of a type. Those for 1 and for 2 differ, and neither is zero.
func sample(t reflect.Type, n int) reflect.Value {
	v := reflect.New(t).Elem()
	switch t.Kind() {
	case reflect.String:
		v.SetString(string(rune('a' + n)))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Slice:
		v.Set(reflect.Append(v, sample(t.Elem(), n)))
	case reflect.Map:
		v.Set(reflect.MakeMap(t))
		v.SetMapIndex(sample(t.Key(), 1), sample(t.Elem(), n))
	case reflect.Struct:
		v.Set(reflect.ValueOf(QPS(float64(n))))
	default:
		v.Set(reflect.ValueOf(n).Convert(t))
	}
	return v
}

// eachMember calls f for each member of a struct, and of the structs in it.
func eachMember(t reflect.Type, offset uintptr, f func(reflect.StructField, uintptr)) {
	for member := range t.Fields() {
		if member.Type.Kind() == reflect.Struct {
			eachMember(member.Type, offset+member.Offset, f)
		} else {
			f(member, offset+member.Offset)
		}
	}
}

func TestALayoutComparesEveryMemberByValue(t *testing.T) {
	for list := range reflect.TypeFor[Set]().Fields() {
		kind := list.Type.Elem()
		var l layout
		l.add(kind, 0)
		eachMember(kind, 0, func(member reflect.StructField, offset uintptr) {
			with := func(n int) unsafe.Pointer {
				rule := reflect.New(kind).UnsafePointer()
				reflect.NewAt(member.Type, unsafe.Add(rule, offset)).Elem().Set(sample(member.Type, n))
				return rule
			}
			name := kind.Name() + "." + member.Name
			check.Equal(t, name+" equals a copy", l.equal(with(1), with(1)), true)
			check.Equal(t, name+" equals none", l.equal(with(1), reflect.New(kind).UnsafePointer()), false)
			check.Equal(t, name+" equals another", l.equal(with(1), with(2)), member.Type.Kind() == reflect.Bool)
		})
	}
}

func TestIndexFilled(t *testing.T) {
	filled := []Rule{
		WithDefaults(&Priority{Resource: "a", Level: High}),
		WithDefaults(&Flow{Resource: "a", Limit: QPS(1)}),
		WithDefaults(&Flow{Resource: "a", Limit: QPS(2), When: Match{"plan": {"free", "pro"}}}),
	}
	for want, rule := range map[int]Rule{
		-1: &Flow{Resource: "a", Limit: QPS(2), When: Match{"plan": {"free"}}},
		0:  &Priority{Resources: []string{"a"}, Level: High},
		1:  &Flow{Resource: "a", Limit: QPS(1)},
		2:  &Flow{Resource: "a", Limit: QPS(2), Algorithm: SlidingWindow, When: Match{"plan": {"pro", "free"}}},
	} {
		check.Equal(t, rule.String(), IndexFilled(filled, rule), want)
	}
}
