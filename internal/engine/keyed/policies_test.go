package keyed

import (
	"slices"
	"testing"
)

type version struct{ retired bool }

func (v *version) Retired() bool { return v.retired }

func TestPoliciesLetGoOfRetiredOnes(t *testing.T) {
	var policies Policies[*version]
	kept, last := new(version), new(version)
	policies.Add(kept)
	for range 100 {
		next := new(version)
		policies.Add(next)
		policies.Add(next)
		last.retired, last = true, next
	}
	if got := slices.Collect(policies.InForce()); !slices.Equal(got, []*version{kept, last}) || len(policies.all()) > 8 {
		t.Errorf("%d policies are in force and %d are held, want 2 and a few", len(got), len(policies.all()))
	}
	if _, ok := policies.Sole(); ok {
		t.Error("one of two policies is the sole one")
	}
	last.retired = true
	if sole, ok := policies.Sole(); !ok || sole != kept {
		t.Errorf("Sole() = %p, %t, want %p", sole, ok, kept)
	}
}
